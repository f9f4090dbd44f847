"""`makegood check` runs the standing checks on the files as they are now."""

import json
import shutil

import pytest
from support import existing, story
from support.run import Run

LIST = "acceptance/checks.json"


@pytest.fixture
def built(run, one_criterion):
    run.assert_completed(run.build())
    run.server.requests.clear()
    return run


def results(run):
    code, report = run.json("check")
    return code, [each["result"] for each in report["checks"]]


def test_it_sees_the_owners_edits_which_verify_only_warns_of(built):
    run, events = built, len(built.entries)
    assert results(run) == (0, ["passed"])
    assert run.json("evidence", "--verify")[1]["edited"] == []

    existing.put(run.folder, {"convert.py": "from formula import celsius\n", "formula.py": story.CELSIUS})
    assert results(run) == (0, ["passed"])
    existing.commit(run.folder, {"formula.py": story.WRONG})
    failed = run.command("check")
    assert (failed.returncode, "0 != 100" in failed.stdout) == (3, True)
    verified = run.command("evidence", "--verify")
    assert verified.returncode == 0
    assert "this says nothing of: convert.py, formula.py" in " ".join(verified.stdout.split())

    existing.put(run.folder, {"acceptance/test_convert.py": story.acceptance("convert", ("celsius(32)", 0))})
    assert run.json("check")[1]["edited_checks"] == ["acceptance/test_convert.py"]
    (run.folder / "acceptance/test_convert.py").unlink()
    assert results(run) == (3, ["failed"])
    assert (run.server.requests, len(run.entries)) == ([], events)


def test_it_needs_no_ledger_and_no_repository(built, tmp_path):
    clone = Run(tmp_path / "clone", built.server)
    built.git("clone", "-q", ".", str(clone.folder))
    assert results(clone) == (0, ["passed"])
    assert clone.git("status", "--porcelain", "--ignored") == ""

    shutil.rmtree(clone.folder / ".git")
    (clone.folder / "convert.py").write_text(story.WRONG)
    assert results(clone) == (3, ["failed"])


def test_in_anothers_project_its_own_tests_stand_too(run):
    existing.commit(run.folder, existing.FILES)
    run.cast |= existing.cast()
    branch = run.build(brief=existing.BRIEF).branch
    assert "no standing checks" in run.json("check")[1]["error"]

    run.git("merge", "-q", branch)
    assert results(run) == (0, ["passed", "passed"])
    existing.put(run.folder, {"tests/test_convert.py": "def test_it():\n    assert False\n"})
    assert results(run) == (3, ["passed", "failed"])


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("{", "Invalid JSON"),
        (json.dumps({"format": 2, "checks": []}), "format"),
        (json.dumps({"format": 1, "checks": []}), "no standing checks"),
        (json.dumps({"format": 1, "checks": [{"kind": "pytest", "origin": "tester", "path": "../x"}]}), "not a path"),
        (json.dumps({"format": 1, "checks": [{"kind": "cobol", "origin": "tester"}]}), "lacks: cobol"),
    ],
)
def test_a_list_that_cannot_be_used_is_refused_with_the_cause(run, text, told):
    existing.put(run.folder, {LIST: text})
    code, report = run.json("check")
    assert (code, told in report["error"]) == (2, True), report
