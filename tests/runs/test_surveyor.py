import json
import shutil

import pytest
from support import existing, story
from support.server import call, calls, write

NEEDY = """import os
from pathlib import Path

import pytest


@pytest.mark.parametrize("number", range(4))
def test_needy(number):
    assert Path("made/table.txt").read_text() == os.environ["UNIT"]
"""
MAKE = "mkdir -p made && printf $UNIT > made/table.txt"
UNIT = [{"name": "UNIT", "value": "K"}]
GOOD = call("submit_setup", setup=[MAKE], env=UNIT)


@pytest.fixture
def needy(run):
    run.folder.mkdir(exist_ok=True)
    existing.commit(run.folder, existing.FILES | {"tests/test_needy.py": NEEDY, "Makefile": "table:\n\tthe recipe\n"})
    run.cast.update(existing.cast())
    return run


@pytest.mark.slow
def test_a_proposal_counts_once_it_is_seen_to_help_and_is_remembered(needy):
    needy.cast["surveyor"] = [
        call("submit_setup", env=UNIT),
        call("submit_setup", setup=[MAKE, "sed -i /assert/d tests/test_convert.py"], env=UNIT),
        call("submit_setup", setup=[MAKE], env=UNIT, packages=["unheard-of"]),
        GOOD,
    ]
    work = needy.cast["builder"][0]
    needy.cast["builder"] = [call("shell", command="cat made/table.txt"), work]

    status = needy.build(brief=existing.BRIEF)

    assert status.state == "completed", status.stop
    said = [request.text for request in needy.seen("surveyor")]
    assert "the recipe" in said[0]
    assert "2 tests pass, which is no more" in said[1]
    assert "may not change the tests, and it writes tests/test_convert.py" in said[2]
    assert "No file of the project names unheard-of" in said[3]
    assert "K\n[exit 0]" in needy.seen("builder")[-1].text
    protection = needy.evidence.protection
    assert (protection.tests, f"They run with `{MAKE}`, `UNIT=K`, as a model proposed." in protection.by) == (6, True)
    assert needy.git("diff", "--name-only", "HEAD", status.commit).split() == [
        "src/weather/convert.py",
        "tests/test_kelvin.py",
    ]

    needy.cast["interviewer"] = existing.cast("C2")["interviewer"]
    needy.assert_waits(needy.build(brief="Add Rankine.", yes=False), "needs_approval")
    assert (len(needy.seen("surveyor")), len(needy.state.survey.suites[0].tests)) == (4, 6)


def test_a_surveyor_that_finds_nothing_is_quoted_and_the_run_goes_on(needy):
    needy.cast["surveyor"] = [call("give_up", reason="They need a licence server.")]
    needy.assert_waits(needy.build(brief=existing.BRIEF, yes=False), "needs_approval")
    protection = needy.evidence.protection
    assert protection.tests == 2
    assert "The surveyor found no set-up: They need a licence server." in protection.gaps


@pytest.mark.parametrize("settings", [{"project.surveyor": False}, {"project.setup": "true"}])
def test_the_operators_own_settings_leave_the_surveyor_out(needy, settings):
    needy.assert_waits(needy.build(brief=existing.BRIEF, yes=False, settings=settings), "needs_approval")
    assert needy.seen("surveyor") == []


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_packages_in_subfolders_each_guard_the_run_and_commits_follow_the_project(run):
    web = {
        "web/package.json": json.dumps({"scripts": {"build": "cp source.js built.js", "test": "node --test"}}),
        "web/source.js": "exports.word = 'one'",
        "web/a.test.js": "require('node:test')('word', () => require('assert').equal(require('./built').word, 'one'))",
    }
    run.folder.mkdir(exist_ok=True)
    existing.commit(run.folder, {f"api/{path}": text for path, text in existing.FILES.items()} | web)
    existing.git(run.folder, "commit", "--amend", "-qm", "feat: start")
    work = {"api/src/weather/convert.py": existing.CODE + existing.KELVIN}
    run.cast.update(existing.cast(path="api/tests/test_kelvin.py", work=work))
    run.cast["builder/kelvin/1"] = [story.work(work | {"web/source.js": "exports.word = 'two'"})]
    run.cast["builder/kelvin/2"] = [calls(call("shell", command="true"), write(web), story.SUBMIT)]

    status = run.build(brief=existing.BRIEF)

    assert status.state == "completed", status.stop
    assert run.seen("surveyor") == []
    assert "web/a.test.js::word" in run.seen("builder/kelvin/2")[0].text
    assert run.evidence.protection.by[:2] == (
        "`cd api && pytest`: 2 tests must go on passing.",
        "`cd web && node --test`: 1 test must go on passing.",
    )
    assert run.git("diff", "--name-only", "HEAD", status.commit).split() == [*work, "api/tests/test_kelvin.py"]
    assert run.git("log", "--format=%s", f"HEAD..{status.commit}").splitlines() == [
        "feat: add kelvin",
        "test: add checks: Add Kelvin",
    ]
