"""What can be asked of a finished run: the evidence contract, the checks again, and a preview."""

import json
import signal
import socket
import subprocess
from dataclasses import replace

import pytest
from support import story
from support.instrument import as_web_app, fetch, require
from support.run import Run
from support.server import Server

from makegood.core import events as ev
from makegood.core.errors import UsageError
from makegood.core.fold import fold
from makegood.core.jobs import Checked, Evaluated
from makegood.core.stages import Stop
from makegood.rounds.queries import ask_ledger
from makegood.runtime.preview import AppEnded, preview
from makegood.runtime.project import Project
from makegood.runtime.verification import verify
from makegood.sandbox.backends import LINUX_BACKENDS


@pytest.fixture(scope="module")
def delivered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("delivered")
    require("loopback", folder)
    with Server(story.cast()) as server:
        run = Run(folder / "météo app", server)
        as_web_app(run)
        run.assert_completed(run.build())
    return run


def control(run):
    return [entry for entry in run.entries if not isinstance(entry.event, ev.TRANSCRIPT)]


def changing(run, monkeypatch, change):
    """Whatever reads the run from now on sees its state so changed."""

    def changed(entries, state=None):
        change(state := fold(entries, state))
        return state

    monkeypatch.setattr("makegood.store.journal.fold", changed)
    return Project(run.folder)


def setting_sandbox(**values):
    def change(state):
        settings = state.terms.settings
        settings = settings.model_copy(update={"sandbox": settings.sandbox.model_copy(update=values)})
        state.terms = state.terms.model_copy(update={"settings": settings})

    return change


def outcomes(entries, kind, **fields):
    """With each outcome of this kind given these fields, which are functions of it."""

    def altered(entry):
        if not isinstance(outcome := getattr(entry.event, "outcome", None), kind):
            return entry
        outcome = outcome.model_copy(update={name: make(outcome) for name, make in fields.items()})
        return replace(entry, event=entry.event.model_copy(update={"outcome": outcome}))

    return [altered(entry) for entry in entries]


def failing(entries, state, needs=()):
    return [query.claim for query in ask_ledger(entries, state, needs) if not query.holds]


def test_each_query_of_the_half_that_completes_can_fail(delivered):
    entries, state = control(delivered), delivered.state
    *before, move = entries
    elsewhere = {"commit": state.base}
    forged = {
        "one verdict per criterion": outcomes(entries, Evaluated, verdicts=lambda o: o.verdicts * 2),
        "each has a passing record on the final commit": outcomes(
            entries,
            Checked,
            records=lambda o: [r.model_copy(update=elsewhere) if r.check.criterion else r for r in o.records],
        ),
        "the report was stored before the move": [*before, replace(move, seq=state.report.seq - 1)],
        "the move was made by the evaluator": [*before, replace(move, actor="builder")],
        "the deliverable runs": outcomes(
            entries, Checked, records=lambda o: [r for r in o.records if r.check.kind != "start"]
        ),
    }

    assert [query.claim for query in ask_ledger(entries, state, ())] == list(forged)
    assert failing(entries, state) == []
    for claim, ledger in forged.items():
        assert failing(ledger, state) == [claim]


def test_each_query_of_the_half_that_refuses_can_fail(delivered):
    entries, state = control(delivered), delivered.state
    stop = replace(
        entries[-1], event=ev.Stopped(stop=Stop(stage="integrating", mechanism="sandbox_lacks", sentence="No."))
    )
    moves = {entry.event.to: entry for entry in entries if isinstance(entry.event, ev.Moved)}
    report = next(entry for entry in entries if entry.seq == state.report.seq)
    green = entries[: entries.index(moves["evaluating"])]
    waiting = outcomes(green, Checked, records=lambda _: (), tried=lambda _: ())
    in_browser = state.charter.criteria[0].model_copy(update={"needs": ("browser",)})
    needs = ["browser"]

    assert failing([*waiting, stop], state, needs) == ["has no passing record for the criterion"]  # there is none such
    state.charter = state.charter.model_copy(update={"criteria": (in_browser,)})
    assert failing([*waiting, stop], state, needs) == []
    assert failing([*green, stop], state, needs) == ["has no passing record for the criterion"]
    assert failing([*waiting[:3], stop], state, needs) == ["reached integrating", "stayed at integrating"]
    assert failing([*waiting, moves["planning"], stop], state, needs) == ["stayed at integrating"]
    assert failing([*waiting, report, stop], state, needs) == ["wrote no evaluation report"]
    assert failing(waiting, state, needs) == ["named its stop to the operator"]


def test_verifying_runs_every_check_on_the_commit_and_writes_nothing(delivered):
    before = delivered.entries
    (delivered.folder / "convert.py").write_text(story.WRONG)

    code, verification = delivered.json("evidence", "--verify")

    assert (code, verification["commit"]) == (0, delivered.status.commit)
    checks = [(check["check"].split()[0], check["result"], check["tests"]) for check in verification["checks"]]
    assert checks == [
        ("unittest", "passed", 2),
        ("start", "passed", 0),
        ("readme", "passed", 0),
        ("container", "passed", 0),
    ]
    assert delivered.entries == before


def test_verifying_fails_on_a_commit_that_does_not_work(delivered, monkeypatch):
    verification = verify(
        changing(delivered, monkeypatch, lambda state: setattr(state, "trunk", state.contract.skeleton))
    )

    assert not verification.passed
    assert verification.checks[0].result == "failed"
    assert "NotImplementedError" in verification.checks[0].output


def test_verifying_fails_where_a_check_cannot_run(delivered, monkeypatch):
    monkeypatch.setattr(
        "makegood.sandbox.backends.LINUX_BACKENDS", {"landlock": LINUX_BACKENDS["landlock without namespaces"]}
    )

    verification = verify(Project(delivered.folder))

    assert not verification.passed
    assert [check.result for check in verification.checks] == ["passed", "cannot run", "cannot run", "cannot run"]


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
def test_a_preview_serves_a_copy_and_keeps_its_data(delivered, monkeypatch, tmp_path, kind):
    require("loopback", tmp_path, kind)
    project, score = changing(delivered, monkeypatch, setting_sandbox(kind=kind)), kind.encode() * 100_000

    with preview(project) as first:
        assert (first.sandbox, first.delivered) == (kind, True)
        assert b"Take a coat" in fetch(first.url)
        fetch(first.url, score)
    with pytest.raises(OSError, match="refused"):
        fetch(first.url)
    with preview(project) as second:
        assert second.url == first.url
        assert fetch(f"{second.url}saved.txt") == score
    assert not (delivered.folder / "saved.txt").exists()


def test_ctrl_c_ends_a_preview_cleanly(delivered):
    argv = delivered.argv("preview", "--no-open", "--json")
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert b"Take a coat" in fetch(json.loads(process.stdout.readline())["url"])
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 0
    assert not list((delivered.folder / ".makegood" / "preview").glob("work-*"))


@pytest.mark.parametrize(
    ("contract", "error", "said"),
    [
        ({"web": False}, UsageError, "no web app"),
        ({"start": "echo out of cheese; exit 7"}, AppEnded, r"(?s)out of cheese.*exited with 7"),
    ],
)
def test_a_preview_says_why_there_is_nothing_to_open(delivered, monkeypatch, contract, error, said):
    project = changing(delivered, monkeypatch, lambda s: setattr(s, "contract", s.contract.model_copy(update=contract)))
    with pytest.raises(error, match=said), preview(project):
        pass


def test_a_port_that_is_taken_is_refused(delivered):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match="--port"):
        preview(Project(delivered.folder), taken.getsockname()[1]).__enter__()
