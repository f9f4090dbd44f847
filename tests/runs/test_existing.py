"""Adding to a repository that somebody else made."""

import json
import pty
import subprocess
import sys

import pytest
from support import existing, story
from support.existing import CODE, FILES, KELVIN, TESTS, commit, git, put
from support.instrument import command
from support.server import call, calls, error, write

from makegood.cli.screen import Screen
from makegood.cli.subfolder import place_for
from makegood.runtime.runs import Options

SOURCE = "src/weather/convert.py"
BROKEN = "def celsius(fahrenheit):\n    return 100\n" + KELVIN
FREEZING = "tests/test_convert.py::test_freezing"


@pytest.fixture
def run(run):
    run.cast.clear()
    run.cast.update(existing.cast())
    return run


def everything_in(folder):
    """But for our own folder, and what a new branch adds."""
    ours = (
        ".makegood",
        ".git/makegood",
        ".git/objects/pack",
        ".git/refs/heads/makegood",
        ".git/logs/refs/heads/makegood",
    )
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {name: (p.read_bytes(), p.stat().st_mtime_ns) for name, p in files.items() if not name.startswith(ours)}


def test_the_work_arrives_as_a_branch_and_nothing_of_the_operators_is_touched(run, tmp_path):
    commit(run.folder, FILES | {".gitattributes": "*.rst filter=mine\n"})
    git(run.folder, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/lib")
    git(run.folder, "commit", "-qm", "Add a submodule")
    (run.folder / "vendor/lib").mkdir(parents=True)
    put(run.folder, {"AGENTS.md": "Stashed.\n"})
    git(run.folder, "stash")
    put(run.folder, {"staged.txt": "staged", "untracked.txt": "mine", SOURCE: "unfinished ("})
    git(run.folder, "add", "staged.txt")
    listed = git(run.folder, "status", "--porcelain")
    trap = f"touch {tmp_path}/ran"
    git(run.folder, "config", "filter.mine.clean", f"{trap}; cat")
    for hook in ("reference-transaction", "post-index-change"):
        put(run.folder, {f".git/hooks/{hook}": f"#!/bin/sh\n{trap}\n"})
        (run.folder / ".git/hooks" / hook).chmod(0o755)
    (run.folder / "README.rst").touch()
    before = everything_in(run.folder)
    skeleton = {"README.rst": "Mine now.", "README.md": "And this.", "ARCHITECTURE.md": "Seams.", SOURCE: "pass\n"}
    run.cast["architect"] = [calls(write(skeleton), run.cast["architect"][0])]

    status = run.build(brief=existing.BRIEF)

    assert status.state == "completed", status.stop
    assert everything_in(run.folder) == before
    assert not (tmp_path / "ran").exists()
    assert git(run.folder, "status", "--porcelain") == listed
    assert status.branch == "makegood/add-kelvin"
    assert git(run.folder, "rev-parse", status.branch).strip() == status.commit
    assert git(run.folder, "diff", "--name-only", "HEAD", status.branch).split() == [SOURCE, "tests/test_kelvin.py"]
    assert git(run.folder, "log", "--format=%s", f"HEAD..{status.branch}").count("\n") == 2
    git(run.folder, "fsck", "--no-dangling")

    assert run.state.contract.frozen == ("tests/test_kelvin.py",)
    assert run.state.base_project.uncommitted == 2
    assert run.evidence.failed_before == ("tests/test_convert.py::test_never_worked",)
    assert [(record.origin, record.tests) for record in run.evidence.other_records] == [("project", 2)]
    description = (run.folder / status.pull_request).read_text()
    assert "Celsius becomes Kelvin." in description
    assert "test_never_worked" in description
    interview = run.seen("interviewer")[0]
    assert all(
        fact in interview.text for fact in ("in the imperative", "`pytest`: 2 pass", "test_never_worked", SOURCE)
    )
    assert "read_file" in json.dumps(interview.body["tools"])
    assert "Call it kelvin()." in run.seen("builder")[0].text


@pytest.mark.slow
def test_a_shallow_detached_linked_work_tree_gets_its_branch_from_the_command(run, tmp_path):
    commit(tmp_path / "origin", {"old.txt": "old"})
    commit(tmp_path / "origin", {SOURCE: CODE})
    git(tmp_path, "clone", "-q", "--depth=1", (tmp_path / "origin").as_uri(), "clone")
    git(tmp_path / "clone", "worktree", "add", "-q", "--detach", str(run.folder))
    git(run.folder, "branch", "makegood/add-kelvin")
    put(run.folder, {"old.txt": "changed"})
    check = "from weather.scale import kelvin\n\n\ndef test_it():\n    assert kelvin(0) == 273\n"
    run.cast.update(existing.cast(path="acceptance/test_k.py", check=check, work={"src/weather/scale.py": KELVIN}))
    run.cast["interviewer"] *= 2  # it is first told the answer on done

    ended = run.command(*run.build_words("--yes"))

    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert "Uncommitted changes to 1 file are left out" in ended.stdout + ended.stderr
    assert ".makegood/pull-requests/add-kelvin-2.md" in ended.stdout
    assert git(tmp_path / "clone", "show", "makegood/add-kelvin-2:src/weather/scale.py") == KELVIN
    git(run.folder, "fsck", "--no-dangling")


def test_with_no_folder_and_no_terminal_both_ways_are_named(run):
    commit(run.folder, FILES)
    argv = [sys.executable, "-m", "makegood", *run.build_words("--yes")]

    ended = subprocess.run(argv, cwd=run.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    assert ended.returncode == 2
    assert "`--dir .`" in ended.stderr
    assert "`--dir NAME`" in ended.stderr
    assert git(run.folder, "status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(("typed", "here"), [("change", True), ("new", False)])
def test_at_a_terminal_the_operator_says_which_project_is_meant(tmp_path, monkeypatch, typed, here):
    commit(tmp_path, FILES)
    monkeypatch.chdir(tmp_path)
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", stdin)
        keys.write(f"{typed}\n".encode())
        screen = Screen()
        place_for(existing.BRIEF, Options("relay"), (), screen)

    assert (screen.where is None) == here


@pytest.mark.slow
def test_a_broken_test_is_not_hidden_by_the_runner_and_an_edit_needs_the_reviewer(run):
    commit(run.folder, FILES)
    hiding = {
        SOURCE: BROKEN,
        "conftest.py": "def pytest_collection_modifyitems(items):\n    del items[1:]\n",
        "pyproject.toml": "[tool.pytest.ini_options]\naddopts = \"-m 'not cold'\"\n",
    }
    skipping = {"tests/test_convert.py": TESTS.replace("mark.cold", "mark.skip")}
    run.cast["builder/kelvin/1"] = [story.work(hiding)]
    run.cast["builder/kelvin/2"] = [story.work(skipping)]
    run.cast["builder/kelvin/3"] = [
        calls(call("shell", command="rm conftest.py"), story.work(FILES | {SOURCE: CODE + KELVIN}))
    ]
    run.cast["reviewer/kelvin/1"] = [story.refuse("The brief does not call for that.")]

    status = run.build(brief=existing.BRIEF)

    assert status.state == "completed", status.stop
    second = run.seen("builder/kelvin/2")[0].last
    assert f"FAILED. {FREEZING}" in second
    assert "test_never_worked" not in second.partition("What came of")[2]
    told = run.seen("reviewer/kelvin/1")[0].text
    assert "Changed or deleted: tests/test_convert.py" in told
    assert f"FAIL on this work as they stood: {FREEZING}" in told
    assert f"(removed, renamed or skipped): {FREEZING}" in told
    assert "changes the project's existing tests" not in run.seen("reviewer/kelvin/2")[0].text
    assert run.evidence.test_changes == ()


@pytest.mark.slow
def test_a_removal_that_the_reviewer_approves_stands_and_is_shown(run):
    commit(run.folder, FILES)
    without = TESTS.replace("def test_freezing", "def no_longer")
    run.cast["builder"] = [story.work({SOURCE: BROKEN, "tests/test_convert.py": without})]

    status = run.build(brief=existing.BRIEF)

    assert status.state == "completed", status.stop
    assert f"{FREEZING} no longer runs." in run.evidence.test_changes
    assert f"{FREEZING} no longer runs." in (run.folder / status.pull_request).read_text()


def test_tests_that_cannot_run_stop_the_run_until_a_setting_helps(run):
    commit(run.folder, FILES | {"tests/conftest.py": "import the_database\n", "check.sh": "test -f AGENTS.md\n"})

    status = run.build(brief=existing.BRIEF)

    run.assert_waits(status, "tests_cannot_run", "intake")
    assert "\n" not in status.stop.sentence
    assert len(status.stop.sentence) < 300
    assert "`makegood log`" in status.stop.sentence
    logged = command("log", "--dir", run.folder)[1]
    assert "No module named 'the_database'" in logged
    assert "project.setup" in logged
    assert not run.seen("interviewer")

    run.cast["interviewer"] = [call("give_up", reason="Enough.")]
    run.resume(settings={"project.test": "sh check.sh"})

    assert "Its tests run with `sh check.sh`" in run.seen("interviewer")[0].text


@pytest.mark.slow
def test_twenty_thousand_files_cost_no_more_prompt_than_a_few_hundred(run, tmp_path):
    run.cast["architect"] = [error(401, "invalid_api_key", "This is far enough.")]
    sizes = []
    for files in (500, 20_000):
        run.folder = tmp_path / str(files)
        commit(run.folder, {SOURCE: ""})
        blob = git(run.folder, "rev-parse", f"HEAD:{SOURCE}").strip()
        rows = "".join(f"100644 {blob}\tlib/p{n % 100}/m{n // 1000}/f{n}.py\n" for n in range(files))
        subprocess.run(["git", "update-index", "--index-info"], cwd=run.folder, input=rows, text=True, check=True)
        git(run.folder, "commit", "-qm", "Many")
        run.assert_waits(run.build(brief=existing.BRIEF), "provider_auth", "contract")
        sizes.append([len(run.seen(role)[-1].text) for role in ("interviewer", "architect")])

    assert all(large < small + 300 for small, large in zip(*sizes, strict=True))


@pytest.mark.slow
def test_with_a_slow_suite_gates_run_what_is_affected_and_integrating_runs_all(run):
    far = "def test_far():\n    assert __import__('weather.con' + 'vert', fromlist='x').celsius(32) == 0\n"
    near = "from weather import convert\n\n\ndef test_near():\n    assert convert.celsius(212) == 100\n"
    commit(run.folder, FILES | {"tests/test_convert.py": near, "tests/test_far.py": far})
    run.cast["builder"] = [story.work({SOURCE: BROKEN})]
    run.cast["integrator"] = [story.work({SOURCE: CODE + KELVIN})]

    status = run.build(brief=existing.BRIEF, settings={"project.slow_seconds": 0})

    assert status.state == "completed", status.stop
    assert "suite pytest: passed (1 tests)" in run.seen("reviewer/kelvin")[0].text
    assert "FAILED. tests/test_far.py::test_far" in run.seen("integrator")[0].text
