"""What every test runner in the registry must do, shown on the sample that it brings."""

import threading

import pytest

from makegood.checks import Checker
from makegood.core.checks import Baseline, Check, Contract
from makegood.core.settings import ProjectSettings, SandboxSettings
from makegood.ecosystems import registry
from makegood.ecosystems.dependencies import Dependencies, read_declared
from makegood.ecosystems.files import Files
from makegood.ecosystems.test_runner import TestRunner as Runner
from makegood.git import Repo


def each(runners):
    def is_quick(runner):
        files = Files((), lambda name: None).edited(runner.sample.files)
        declares = any(declared.requirements for declared in read_declared(files).values())
        return not declares and set(runner.needs) <= {"python", "node"}

    cases = [pytest.param(r, id=r.name, marks=[] if is_quick(r) else [pytest.mark.slow]) for r in runners]
    return pytest.mark.parametrize("runner", cases)


def detects(runner):
    return type(runner).detect is not Runner.detect


each_kind_of_check = each(registry.CHECK_KINDS.values())
each_kind_of_suite = each(r for r in registry.TEST_RUNNERS.values() if detects(r) or not r.prompt)


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    return registry.open_sandbox(SandboxSettings(), tmp_path_factory.mktemp("sandbox"))


class Sample:
    def __init__(self, runner, sandbox, folder):
        self.repo, self.folder, stop = Repo.open(folder / "repo", registry.FILE_CONVENTIONS), folder, threading.Event()
        files = {path: text.encode() for path, text in runner.sample.files.items()}
        self.commit = self.repo.with_files(self.repo.empty_commit(), files)
        self.files = Files.at(self.repo, self.commit)
        dependencies = Dependencies(sandbox, ProjectSettings(), self.files, lambda: False, folder / "run", stop)
        self.checker = Checker(
            self.repo, dependencies, folder / "my checks é", lambda blob: blob.decode(errors="replace"), 120, stop
        )
        self.contract = Contract(commit=self.commit, skeleton=self.commit, checks=(), start=runner.sample.start)

    def run(self, check, *, expected=(), **contract):
        contract = self.contract.model_copy(update={"checks": (check,), **contract})
        record = self.checker.run(check, self.commit, contract, expected=expected, retry=False)
        assert str(self.folder) not in "".join([record.command, record.reason, record.output, *record.tests])
        return record


@pytest.fixture
def sample(runner, sandbox, tmp_path):
    if lacking := sandbox.lacks(runner.needs):
        pytest.skip(f"this sandbox has no {' or '.join(sorted(lacking))}")
    return Sample(runner, sandbox, tmp_path)


def outcomes(names):
    return sorted(word for name in names for word in ("passes", "fails") if word in name.lower())


@each_kind_of_check
def test_as_a_check_it_names_every_test_and_the_one_that_failed(runner, sample):
    given = runner.sample
    check = Check(kind=runner.name, origin="architect", path=given.path, command=given.command, frozen=(*given.files,))

    record = sample.run(check)

    assert (record.passed, record.broken) == (False, False), record.reason
    assert outcomes(record.tests) == ["fails", "passes"]
    assert outcomes([record.reason]) == ["fails"]


@each_kind_of_suite
def test_as_a_suite_it_excuses_an_old_failure_and_misses_a_lost_test(runner, sample):
    command = runner.sample.command or runner.detect(sample.files)
    check = Check(kind="suite", origin="project", runner=runner.name, command=command, native=True)
    baseline = Baseline(commit=sample.commit)

    first = sample.run(check, baseline=baseline)

    assert (first.passed, first.broken) == (False, False), first.reason
    assert (outcomes(first.tests), outcomes(first.failing)) == (["passes"], ["fails"])
    known = baseline.model_copy(update={"failing": first.failing})
    assert sample.run(check, baseline=known, expected=first.tests).passed
    assert sample.run(check, baseline=known, expected=(*first.tests, "gone")).lost == ("gone",)


@pytest.mark.parametrize("runner", [*filter(detects, registry.TEST_RUNNERS.values())], ids=lambda runner: runner.name)
def test_of_all_runners_it_alone_is_chosen_for_its_sample(runner, sandbox, tmp_path):
    found = registry.detect_suites(Sample(runner, sandbox, tmp_path).files)
    assert [chosen.name for chosen, *_ in found] == [runner.name]
