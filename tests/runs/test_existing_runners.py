"""The survey finds each runner by itself, and then holds it to what passed."""

import threading
from types import SimpleNamespace

import pytest

from makegood.checks import Checker
from makegood.checks.verdicts import suite_verdict
from makegood.core.bounds import Bounds
from makegood.core.checks import Check, Contract
from makegood.core.errors import Halt
from makegood.core.existing import Memory
from makegood.core.jobs import Job
from makegood.core.settings import ProjectSettings, SandboxSettings, Settings
from makegood.ecosystems.dependencies import Dependencies
from makegood.ecosystems.files import Files
from makegood.ecosystems.registry import FILE_CONVENTIONS, open_sandbox
from makegood.ecosystems.test_runner import RunnerReport
from makegood.execution.report import ReportEntry
from makegood.execution.workspace import CheckResult, CheckRun
from makegood.git import Repo
from makegood.runtime.survey import survey

UNITTEST = """import unittest
import lib
class T(unittest.TestCase):
    def test_one(self):
        "With a docstring."
        self.assertEqual(lib.N, 1)
    def test_bad(self):
        self.assertEqual(lib.N, 9)
"""
NODE = """const test = require("node:test"), assert = require("node:assert"), n = require("../lib.js");
test("one", () => assert.equal(n, 1));
test("bad", () => assert.equal(n, 9));
"""
GO = """package lib
import "testing"
func TestOne(t *testing.T) { if N != 1 { t.Fatal(N) } }
func TestBad(t *testing.T) { if N != 9 { t.Fatal(N) } }
"""
RUST = "pub const N: u8 = 1;\n#[test]\nfn one() { assert_eq!(N, 1) }\n#[test]\nfn bad() { assert_eq!(N, 9) }\n"
CARGO = '[package]\nname = "lib"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
PYTHON = {"lib.py": "N = 1\n", "tests/test_lib.py": UNITTEST}
# The runner, what it needs, project.test, and the files, of which the first holds the code.
PROJECTS = {
    "unittest": ("unittest", None, None, PYTHON),
    "node": ("node", "node", None, {"lib.js": "module.exports = 1;\n", "test/lib.js": NODE}),
    "go": ("go", "go", None, {"lib.go": "package lib\nvar N = 1\n", "lib_test.go": GO, "go.mod": "module lib\n"}),
    "cargo": ("cargo", "cargo", None, {"src/lib.rs": RUST, "Cargo.toml": CARGO}),
    "a command that starts pytest": ("command", None, "python3 -m pytest -q", PYTHON),
    "a command that only prints": ("command", None, "python3 -m unittest discover -s tests", PYTHON),
}


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    return open_sandbox(SandboxSettings(browser="off"), tmp_path_factory.mktemp("sandbox"))


def surveyed(sandbox, folder, files, command=None):
    """With a time limit that no suite meets."""
    repo, stop, project = Repo.open(folder / "repo", FILE_CONVENTIONS), threading.Event(), ProjectSettings(test=command)
    base = repo.with_files(repo.empty_commit(), {path: text.encode() for path, text in files.items()})
    dependencies = Dependencies(sandbox, project, Files((), lambda name: None), lambda: False, folder / "run", stop)
    checker = Checker(repo, dependencies, folder / "checks", bytes.decode, 60, stop)
    terms = SimpleNamespace(settings=Settings(project=project.model_copy(update={"surveyor": False})))
    state = SimpleNamespace(base=base, memory=Memory(), proposal=None, terms=terms, bounds=Bounds(check_seconds=0.01))
    transcript = SimpleNamespace(write=lambda *_: None)
    services = SimpleNamespace(
        repo=repo, checker=checker, ledger=SimpleNamespace(text=str), transcript_of=lambda job: transcript
    )
    return survey(services, state, Job(role="survey", subject="root", number=1, base=base)).survey, repo, checker


@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": "[pytest]\naddopts = --from-a-missing-plugin\n", "test_a.py": "def test_a():\n    pass\n"},
        {"test_a.py": "import absent\n", "test_b.py": "import also_absent\n"},
        {"test_a.py": "def test_a():\n    open('db')\ndef test_b():\n    open('db')\n"},
    ],
    ids=["an unknown option", "no file loads", "one reason for every failure"],
)
def test_a_suite_that_never_began_is_not_taken_for_a_baseline(sandbox, tmp_path, files):
    with pytest.raises(Halt, match="cannot run"):
        surveyed(sandbox, tmp_path, files)


def test_a_test_that_skips_itself_has_not_failed(sandbox, tmp_path):
    tests = "import pytest\ndef test_a():\n    pytest.skip('Not here.')\ndef test_b():\n    assert False\n"
    tests += "def test_c():\n    pass\n"
    assert surveyed(sandbox, tmp_path, {"test_a.py": tests})[0].baseline.failing == ("test_a.py::test_b",)


@pytest.mark.parametrize(("runner", "need", "command", "files"), PROJECTS.values(), ids=PROJECTS)
@pytest.mark.slow
def test_an_old_failure_is_excused_and_a_new_one_is_not(sandbox, tmp_path, runner, need, command, files):
    if need and sandbox.lacks([need]):
        pytest.skip(f"this sandbox has no {need}")

    found, repo, checker = surveyed(sandbox, tmp_path, files, command)

    base = found.baseline.commit
    [before] = found.suites
    assert before.check.runner == runner
    assert before.check.seconds > before.seconds, "its time limit was not raised to fit"
    [bad] = found.baseline.failing
    assert "bad" in bad.lower()
    contract = Contract(commit=base, skeleton=base, checks=(), baseline=found.baseline)
    assert checker.run(before.check, base, contract, expected=before.tests).passed
    code = next(iter(files))
    broken = repo.with_files(base, {code: files[code].replace("= 1", "= 2", 1).encode()})
    after = checker.run(before.check, broken, contract, expected=before.tests, retry=False)
    assert not after.passed
    assert ["one" in name.lower() for name in after.failing] == [True]


def test_a_test_that_one_suite_passes_is_not_excused_because_another_fails_it():
    check = Check(kind="suite", origin="project", runner="node")
    both = frozenset({"web/a.test.js::word"})
    entries = [ReportEntry(event=event, name="web/a.test.js::word") for event in ("found", "failed", "end")]
    report = RunnerReport(CheckResult("node --test", exit_code=1), entries)

    assert suite_verdict(report, CheckRun(check, (), None, both, True, False, both)).failing == tuple(both)
