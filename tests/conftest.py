import gc
import os
import shutil
import signal

import pytest
from support import story
from support.run import Run
from support.server import Server


def pytest_configure():
    gc.set_threshold(20_000, 20)
    # A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """The providers' SDKs are loaded by now, and every full collection would walk them again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _own_consent(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture
def run(tmp_path):
    """A whole run of the weather story, in a folder whose name is awkward on purpose."""
    with Server(story.cast()) as server:
        yield Run(tmp_path / "météo app", server)


@pytest.fixture
def one_criterion(run):
    """The story with `convert` alone, for a test in which the second unit and the panel would play no part."""
    run.cast["interviewer"][-1] = story.charter(story.CRITERIA[:1])
    run.cast["architect"] = [story.contract(checks=story.CHECKS[:1])]
    run.cast["planner"] = [story.plan(story.unit("convert", ["C1"]))]
    run.cast["evaluator"] = [story.verdicts("C1")]


@pytest.fixture(scope="session")
def needs():
    """Gives a program's path. If it is missing, the test is skipped, or in CI, fails."""

    def need(program, path=None):
        if not (found := shutil.which(program, path=path)):
            (pytest.fail if os.environ.get("MAKEGOOD_TESTS_NEED_PROGRAMS") else pytest.skip)(f"{program} is missing")
        return found

    return need


@pytest.fixture(scope="session")
def cluster(needs):
    from support import postgres

    needs("initdb", postgres.programs())
    with postgres.Cluster() as cluster:
        yield cluster


@pytest.fixture
def database(cluster):
    """The URL of an empty one."""
    return cluster.new_database()
