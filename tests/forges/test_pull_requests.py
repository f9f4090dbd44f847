"""`--pr`, against local servers that answer as GitHub and GitLab do."""

import os
import re
import shutil
import signal
import subprocess

import pytest
from support import story
from support.existing import commit, git, put
from support.forges import TOKEN
from support.server import call, error, write

import makegood
from makegood.runtime import runs
from makegood.runtime.project import Project

BRANCH = "makegood/add-kelvin"
OPENING = "POST .*/(pulls|merge_requests)$"


@pytest.fixture
def hosted(forge, run, export):
    forge.host(run.folder)
    export(forge.variables)
    return forge


@pytest.fixture
def hub(github, run, export):
    github.host(run.folder)
    export(github.variables)
    return github


def script(path, text):
    put(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)


def forget(run):
    for record in (run.folder / ".makegood/pull-requests").glob("*.json"):
        record.unlink()


def push_as_another(forge, folder, branch):
    git(folder.parent, "clone", "-q", "-b", branch, str(forge.bare), str(folder))
    commit(folder, {"theirs.txt": "A reviewer's fix.\n"})
    git(folder, "push", "-q")
    return forge.branches()[branch]


def test_an_issue_becomes_one_pull_request_and_the_token_is_kept_nowhere(hosted, run, typed, home, tmp_path):
    script(home / "bin/git", f'echo "$@" >> {tmp_path}/arguments 2>/dev/null\nexec {shutil.which("git")} "$@"')
    script(run.folder / ".git/hooks/pre-push", "exit 1")
    git(run.folder, "config", f"http.{hosted.url}/.extraheader", "Authorization: Basic left-by-a-checkout")
    git(run.folder, "config", "push.followTags", "true")
    git(run.folder, "tag", "-am", "Mine", "private")
    put(run.folder, {"untracked.txt": "Not for the issue's author."})
    hosted.text += f" See untracked.txt. Somebody pasted {TOKEN}."
    hosted.add_pull(BRANCH, "trunk", "From a fork", "", fork=True)

    code, status, screen = typed("build", hosted.issue_url, "--pr", "--yes", first=[call("shell", command="env")])

    assert code == 0, screen
    [_, pull] = hosted.pulls
    assert (pull["branch"], pull["base"], pull["title"]) == (BRANCH, "trunk", "Add Kelvin")
    assert "\nCloses #7\n" in pull["text"]
    assert hosted.branches()[BRANCH] == status["commit"]
    assert git(hosted.bare, "tag") == ""
    assert status["pull_request_url"].endswith("/9")
    assert screen.rstrip().endswith(status["pull_request_url"])
    assert (run.folder / status["pull_request"]).is_file()
    assert (run.state.issue_url, run.state.attachments) == (hosted.issue_url, ())
    assert run.status.pull_request_url == status["pull_request_url"]
    assert "PATH=" in run.seen("builder")[-1].last
    stored = [file.read_bytes().decode("latin-1") for file in run.folder.rglob("*") if file.is_file()]
    arguments = (tmp_path / "arguments").read_text()
    assert " push " in arguments
    assert "Authorization" not in arguments.replace("Authorization: Basic left", "")
    assert not any(TOKEN in text for text in [screen, arguments, *stored, *(seen.text for seen in run.seen())])

    for state in ("open", "closed"):
        pull["state"] = state
        forget(run)
        assert typed("resume", "--pr")[1]["pull_request_url"] == status["pull_request_url"]
    assert len(hosted.pulls) == 2


def test_a_change_adds_to_the_open_request_and_only_when_asked(hosted, run, typed):
    first = typed("build", "Add Kelvin", "--pr")[1]
    [pull] = hosted.pulls
    pull["text"] = edited = "Please look soon.\r\n" + pull["text"].replace("\n", "\r\n") + "\r\nI tried it."
    run.git("merge", "-q", BRANCH)
    hosted.requests.clear()

    second = typed("change", "Add Rankine")[1]
    assert (second["pull_request_url"], hosted.requests) == (None, [])
    run.git("switch", "-q", second["branch"])
    code, third, screen = typed("change", "Add Delisle", "--pr")

    assert (code, third["pull_request_url"], third["warnings"]) == (0, first["pull_request_url"], []), screen
    assert hosted.branches() == {"trunk": hosted.branches()["trunk"], BRANCH: third["commit"]}
    assert pull["text"].startswith(edited)
    assert re.findall(r"(?m)^# (.*?)\r?$", pull["text"]) == ["Add Kelvin", "Add Rankine", "Add Delisle"]


@pytest.mark.parametrize(("state", "titles"), [("merged", ["Add Rankine"]), ("closed", ["Add Kelvin", "Add Rankine"])])
def test_a_change_after_the_request_has_ended_opens_another(hub, run, typed, state, titles):
    first = typed("build", "Add Kelvin", "--pr")[1]
    hub.pulls[0]["state"] = state
    run.git("switch", "-q", BRANCH)

    typed("change", "Add Rankine", "--pr")

    assert (hub.pulls[1]["branch"], hub.pulls[1]["base"]) == ("makegood/add-rankine", "trunk")
    assert re.findall(r"(?m)^# (.*)", hub.pulls[1]["text"]) == titles
    assert hub.branches()[BRANCH] == first["commit"]


def test_commits_that_a_person_pushed_are_never_replaced(hub, run, typed, tmp_path):
    typed("build", "Add Kelvin", "--pr")
    run.git("switch", "-q", BRANCH)
    theirs = push_as_another(hub, tmp_path / "theirs", BRANCH)
    run.server.requests.clear()

    code, said, _ = typed("change", "Add Rankine", "--pr")
    assert (code, run.seen()) == (2, [])
    assert f"pull --no-rebase origin {BRANCH}" in said["error"]

    typed("change", "Add Rankine")
    code, status, _ = typed("resume", "--pr")
    assert (code, hub.branches()[BRANCH]) == (5, theirs)

    local = f'[url "{hub.bare}"]\ninsteadOf = {hub.url}/{hub.path}.git\n[user]\nname = Pat\nemail = pat@example.org\n'
    (tmp_path / "config").write_text(local)
    advice = status["pull_request_error"].split("`")[1]
    subprocess.run(advice, shell=True, check=True, env=os.environ | {"GIT_CONFIG_GLOBAL": str(tmp_path / "config")})
    assert typed("resume")[0] == 0
    assert ["# Add Rankine" in pull["text"] for pull in hub.pulls] == [True]


def test_after_a_failure_the_run_is_completed_and_resume_tries_again(hub, run, typed):
    git(hub.bare, "branch", BRANCH, "trunk")  # somebody else's
    commit(run.folder, {"mine.txt": "Not pushed yet.\n"})
    script(hub.bare / "hooks/pre-receive", "echo No pushes today; exit 1")

    code, status, screen = typed("build", "Add Kelvin", "--pr")

    assert (code, status["state"], status["pull_request_url"]) == (5, "completed", None)
    assert screen.startswith("The push will also publish 1 commit of yours that origin did not have: ")
    assert "No pushes today" in status["pull_request_error"]
    assert status["choices"][0]["command"].startswith("makegood resume --pr --dir ")
    assert screen.rstrip().endswith(status["choices"][0]["command"])
    assert run.git("rev-parse", BRANCH).strip() == status["commit"]

    (hub.bare / "hooks/pre-receive").unlink()
    hub.faults[OPENING] = 403, {}, {"message": f"Not with {TOKEN}"}
    assert "answered 403: Not with [token]" in makegood.resume(run.folder).pull_request_error
    assert (typed("resume", "--no-pr")[0], typed("resume")[0], hub.pulls) == (0, 0, [])

    hub.faults.clear()
    published = runs.publish(Project(run.folder))
    assert (published.pull_request_error, published.choices) == (None, ())
    assert published.warnings[0].startswith("The push also published 1 commit of yours")
    assert [pull["branch"] for pull in hub.pulls] == [f"{BRANCH}-2"]
    assert hub.branches()[BRANCH] == hub.branches()["trunk"]


@pytest.mark.parametrize("is_opened", [False, True])
def test_a_crash_after_the_push_leads_to_one_request(hub, run, typed, is_opened):
    run.cast["builder"] = [story.work({"kelvin.py": "KELVIN = 273\n"})]

    def crash():
        if is_opened:
            hub.add_pull(BRANCH, "trunk", "Add Kelvin", "")
        process.kill()
        return 500, {}, {}

    hub.faults[OPENING] = crash
    process = subprocess.Popen(run.argv("build", "Add Kelvin", *run.build_words("--mode", "quick", "--pr")[2:]))
    assert process.wait(120) == -signal.SIGKILL
    assert run.status.pull_request_error
    hub.faults.clear()

    code, status, _ = typed("resume")

    assert (code, len(hub.pulls), sorted(hub.branches())) == (0, 1, [BRANCH, "trunk"])
    assert status["commit"][:10] in hub.pulls[0]["text"]


def test_it_is_stored_with_a_run_that_stops(hub, run, typed, monkeypatch):
    assert typed("build", "Add Kelvin", "--pr", first=[error(401, "invalid_api_key", "No.")])[0] == 3
    assert list(hub.branches()) == ["trunk"]
    run.cast["builder"] = [story.work({"kelvin.py": "KELVIN = 273\n"})]
    with monkeypatch.context() as without:
        without.delenv("GH_ENTERPRISE_TOKEN")
        code, said, _ = typed("resume")
    assert (code, "makegood resume --no-pr" in said["error"]) == (2, True)

    assert (typed("resume")[0], len(hub.pulls)) == (0, 1)


def test_a_project_that_makegood_started_gets_a_branch_and_is_pushed_by_ssh(github, run, typed, export, home):
    assert typed("build", "Add Kelvin", first=[write({"README.md": "# Weather\n"})])[0] == 0
    code, said, _ = typed("resume", "--pr")
    assert (code, "A new project" in said["error"]) == (2, True)
    git(run.folder, "clone", "-q", "--bare", ".", str(github.bare))
    git(run.folder, "remote", "add", "hub", f"git@127.0.0.1:{github.path}.git")
    script(home / "bin/ssh", f'for last; do :; done\ncd {github.folder} && exec sh -c "git ${{last#git-}}"')
    export(github.variables)
    before = run.git("rev-parse", "main")

    code, status, screen = typed("change", "Add Rankine", "--pr")

    assert (code, run.git("rev-parse", "main")) == (0, before), screen
    assert (github.pulls[0]["base"], github.branches()[status["branch"]]) == ("main", status["commit"])
    assert not any(".git/" in path for _, path, _ in github.requests)


def test_what_is_known_beforehand_is_refused_before_anything_is_stored(github, gitlab, run, typed, export, tmp_path):
    def refusal():
        code, said, _ = typed("build", "Add Kelvin", "--pr")
        assert (code, run.seen(), (run.folder / ".makegood").exists()) == (2, [], False)
        return said["error"]

    assert "A new project has no remote" in refusal()
    github.host(run.folder)
    run.git("remote", "remove", "origin")
    assert "git remote add origin" in refusal()
    run.git("remote", "add", "origin", str(tmp_path))
    assert "is not a repository on GitHub" in refusal()
    run.git("remote", "set-url", "origin", f"{github.url}/{github.path}".replace("//", "//pat:hunter2@"))
    assert "cannot tell which forge" in refusal()
    assert "hunter2" not in refusal()
    export(github.variables | {"GH_ENTERPRISE_TOKEN": "expired"})
    assert "refused the token from GH_ENTERPRISE_TOKEN" in refusal()
    export(github.variables)
    github.faults["info/refs"] = 403, {}, {}
    assert "403" in refusal()
    github.faults["info/refs"] = 302, {"Location": f"{gitlab.url}/a/b.git/info/refs?service=git-upload-pack"}, {}
    assert "302" in refusal()
    assert gitlab.requests == []
    github.faults["weather$"] = 200, {}, {"full_name": github.path, "archived": True}
    assert "it is archived" in refusal()
