"""Whole runs on what people's repositories hold, and on what people do to them meanwhile."""

import shutil
import subprocess

import pytest
from support import existing, story
from support.existing import CODE, FILES, KELVIN, commit, git, put
from support.instrument import command
from support.server import call, calls, error, write

import makegood
from makegood.core.errors import UsageError
from makegood.runtime.project import Project
from makegood.runtime.verification import verify

WORK = {"src/weather/convert.py": CODE + KELVIN}
ONE_TRY = {"replans": 0, "unit_attempts": 1}
TIDY = """import subprocess


def test_no_tabs():
    for name in subprocess.check_output(["git", "ls-files"], text=True).split():
        assert not name.startswith(".makegood")
        assert chr(9) not in open(name).read()
"""


@pytest.fixture
def run(run):
    commit(run.folder, FILES)
    run.cast.clear()
    run.cast.update(existing.cast())
    return run


def build(run, **more):
    return run.build(brief=existing.BRIEF, **more)


def delivered(run, status):
    assert status.state == "completed", status.stop
    assert git(run.folder, "rev-parse", status.branch).strip() == status.commit
    git(run.folder, "fsck", "--connectivity-only")
    return git(run.folder, "diff", "--name-only", run.state.base, status.branch).split()


def stop_mid_build(run):
    run.cast["builder"] = [write(WORK), error(401, "invalid_api_key", "Revoked."), story.SUBMIT]
    run.assert_waits(build(run), "provider_auth", "executing")


def test_a_test_that_asks_git_guards_new_files_too_and_a_builder_has_git(run):
    commit(run.folder, {"tests/test_tidy.py": TIDY})
    shown = call("shell", command="git log --format=%s; git diff")
    run.cast["builder"] = [calls(write(WORK | {"tests/test_more.py": "#\t\n"}), shown), story.SUBMIT]

    status = build(run, **ONE_TRY)

    run.assert_waits(status, "replan_cap")
    assert "test_no_tabs" in status.stop.sentence
    assert "Their work\nTheir work\n" in run.seen("builder")[-1].last
    assert "+def kelvin" in run.seen("builder")[-1].last


def test_a_filtered_path_is_refused_until_the_operator_allows_it(run):
    commit(run.folder, {".gitattributes": "private/** filter=vault\n"})
    run.cast["builder"] = [story.work(WORK | {"private/plan.txt": "secret"})]

    status = build(run, **ONE_TRY)
    assert "filter `vault`" in status.stop.sentence
    assert "private/plan.txt" in run.seen("builder")[-1].last

    status = run.resume(settings={"project.skip_filters": "vault"}, unit_attempts=2)
    assert "private/plan.txt" in delivered(run, status)
    assert status.warnings == ("The git filter `vault` was not run on: private/plan.txt.",)
    assert status.warnings[0] in (run.folder / status.pull_request).read_text()


@pytest.mark.parametrize(
    ("made", "named"),
    [("head -c 3M /dev/zero > dump.bin", "dump.bin (3.0 MB)"), ("mkdir out; touch out/{1..30}", "out/ (30)")],
)
def test_a_change_past_its_limits_goes_back_with_its_paths_named(run, made, named):
    run.cast["builder/kelvin/1"] = [calls(write(WORK), call("shell", command=made))]  # and it never submits
    run.cast["builder/kelvin/2"] = [calls(call("shell", command="rm -rf dump.bin out"), story.SUBMIT)]

    status = build(run, change_mb=2, change_files=20, job_turns=2)

    assert named in run.seen("builder/kelvin/2")[0].text
    assert delivered(run, status) == ["src/weather/convert.py", "tests/test_kelvin.py"]
    assert run.jobs("reviewer/kelvin") == ["reviewer/kelvin/1"]


def test_an_architect_is_held_to_the_same_limits(run):
    run.cast["architect"].insert(0, call("shell", command="head -c 3M /dev/zero > tests/dump.bin"))

    run.assert_waits(build(run, change_mb=2, job_turns=3), "no_usable_reply", "contract")

    assert "tests/dump.bin (3.0 MB)" in run.seen("architect")[-1].text


def test_a_branch_that_would_replace_an_ignored_file_says_so(run):
    commit(run.folder, {".gitignore": "*.db\n"})
    put(run.folder, {"scores.db": "three years"})
    run.cast["builder"] = [story.work(WORK | {".gitignore": "", "scores.db": "trial"})]

    assert "scores.db" in build(run).warnings[0]
    assert "Warning: Taking it would replace" in command("status", "--dir", run.folder)[1]


def test_cleaning_and_stashing_while_the_run_is_going_lose_nothing(run):
    def clean(_):
        for words in (["clean", "-fdx"], ["stash", "--all"], ["add", "-A"]):
            git(run.folder, *words)
        return story.SUBMIT

    run.cast["builder"] = [write(WORK), clean]

    assert "src/weather/convert.py" in delivered(run, build(run))
    assert git(run.folder, "status", "--porcelain") == ""
    assert not (run.folder / ".makegood/.git").exists()


@pytest.mark.parametrize(
    "damage", ["git clean -ffdxq", "rm -r .makegood/repo.git", "rm -r .makegood/repo.git/objects/??"]
)
def test_a_stopped_run_outlives_the_loss_of_its_folder(run, damage):
    stop_mid_build(run)
    makegood.steer(run.folder, "Said after the stop.")
    subprocess.run(damage, shell=True, cwd=run.folder, check=True)

    assert "src/weather/convert.py" in delivered(run, run.resume())
    assert len(run.seen("builder")) == 3
    assert "Said after the stop." in run.seen("builder")[-1].text


def test_a_folder_that_is_deleted_under_a_run_is_told_and_its_copy_goes_on(run):
    def clean(_):
        run.cast["builder"] = [story.work(WORK)]
        git(run.folder, "clean", "-ffdxq")
        return story.work(WORK)

    run.cast["builder"] = [clean]
    with pytest.raises(UsageError, match=r"was deleted while the run was going.*makegood resume"):
        build(run)

    assert "src/weather/convert.py" in delivered(run, run.resume())


def test_a_lost_store_is_filled_from_the_projects_own_git(run):
    git(run.folder, "merge", "-q", build(run).branch)
    for lost in (".makegood/repo.git", ".git/makegood"):
        shutil.rmtree(run.folder / lost)

    assert verify(Project(run.folder)).passed
    shutil.rmtree(run.folder / ".makegood/repo.git")
    assert makegood.change("More.", run.folder).stage == "intake"
    assert run.state.inherited == {"C1"}


@pytest.mark.parametrize("dropped", [False, True])
def test_after_the_base_is_amended_the_branch_arrives_with_a_way_to_take_it(run, dropped):
    stop_mid_build(run)
    put(run.folder, {"README.rst": "Amended\n"})
    git(run.folder, "commit", "-qa", "--amend", "-m", "Better words")
    if dropped:
        git(run.folder, "reflog", "expire", "--expire=now", "--all")
        git(run.folder, "gc", "-q", "--prune=now")

    status = run.resume()

    assert delivered(run, status) == ["src/weather/convert.py", "tests/test_kelvin.py"]
    assert "no longer holds" in status.warnings[0]
    git(run.folder, *command("status", "--dir", run.folder)[1].split()[-2:])
    assert (run.folder / "src/weather/convert.py").read_text() == CODE + KELVIN
    assert "Their work" not in git(run.folder, "log")
