"""From an issue to a pull request on a real Gitea. Only the model is scripted."""

import time

import httpx2
import pytest
from support import existing
from support.gitea import Gitea

import makegood
from makegood.forges.addresses import issue_address
from makegood.forges.issues import brief_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def gitea(needs):
    needs("gitea")
    with Gitea() as server:
        yield server


def merge(gitea, pull, **how):
    for _ in range(100):  # it refuses until it has tested the merge
        try:
            return gitea.api("POST", f"{pull}/merge", **how)
        except httpx2.HTTPStatusError:
            time.sleep(0.3)
    pytest.fail("Gitea did not merge it")


def test_an_issue_becomes_a_pull_request_that_changes_add_to_until_it_is_merged(gitea, run, typed, export):
    repo = f"/repos/{gitea.new_repository(run.folder)}"
    export(gitea.variables)
    gitea.api("POST", f"{repo}/issues", title="Another matter")
    issue = gitea.api("POST", f"{repo}/issues", by="sam", title="Add Kelvin", body="Celsius should become Kelvin.")
    gitea.api("POST", f"{repo}/issues/2/comments", body="Use 273.")

    code, first, screen = typed("build", issue["html_url"], "--pr")

    assert code == 0, screen
    assert "Comment by pat:\n> Use 273." in run.seen("builder")[0].text
    [pull] = gitea.api("GET", f"{repo}/pulls?state=all")
    assert (pull["html_url"], pull["title"]) == (first["pull_request_url"], "Add Kelvin")
    assert (pull["head"]["sha"], pull["base"]["ref"]) == (first["commit"], "main")
    with pytest.raises(makegood.UsageError, match="is a pull request"):
        makegood.build(issue["html_url"][:-1] + "3", run.folder)

    edited = f"Please look soon.\r\n\r\n{pull['body']}\r\n\r\nI tried it."
    gitea.api("PATCH", f"{repo}/pulls/3", body=edited)
    run.git("switch", "-q", first["branch"])
    code, second, screen = typed("change", "Add Rankine for @sam, which fixes #1", "--pr")

    assert (code, second["pull_request_url"]) == (0, pull["html_url"]), screen
    [pull] = gitea.api("GET", f"{repo}/pulls?state=all")
    assert pull["body"].startswith(edited)
    assert "Add Rankine" in pull["body"]
    assert gitea.git(run.folder, "ls-remote", "origin", f"refs/heads/{first['branch']}").split()[0] == second["commit"]

    merge(gitea, f"{repo}/pulls/3", Do="squash", delete_branch_after_merge=True)
    for record in (run.folder / ".makegood/pull-requests").glob("*.json"):
        record.unlink()
    code, again, _ = typed("resume", "--pr")
    assert (code, again["pull_request_url"]) == (0, pull["html_url"])
    assert [gitea.api("GET", f"{repo}/issues/{number}")["state"] for number in (1, 2)] == ["open", "closed"]

    run.git("switch", "-q", second["branch"])
    code, third, screen = typed("change", "Add Delisle", "--pr")

    assert code == 0, screen
    [new] = gitea.api("GET", f"{repo}/pulls?state=open")
    assert (new["html_url"], new["number"], new["base"]["ref"]) == (third["pull_request_url"], 4, "main")
    assert "Add Kelvin" not in new["body"]


def test_a_standard_run_in_a_shallow_clone_describes_its_criteria(gitea, run, export, tmp_path):
    path = gitea.new_repository(tmp_path / "first", private=True)
    existing.commit(tmp_path / "first", existing.FILES)
    gitea.git(tmp_path / "first", "push", "-q")
    gitea.git(tmp_path, "clone", "-q", "--depth=1", f"{gitea.url}/{path}.git", str(run.folder))
    export(gitea.variables)
    run.cast.update(existing.cast())
    assert run.build(brief=existing.BRIEF).pull_request_url is None
    assert gitea.api("GET", f"/repos/{path}/pulls?state=all") == []

    status = makegood.resume(run.folder, pr=True)

    [pull] = gitea.api("GET", f"/repos/{path}/pulls?state=all")
    assert (status.pull_request_url, status.warnings) == (pull["html_url"], ())
    assert "C1 (met, by pytest" in pull["body"]
    assert "test_never_worked" in pull["body"]


def test_a_login_that_may_only_read_is_refused_before_any_model_is_called(gitea, run, typed, export):
    gitea.new_repository(run.folder)
    export(gitea.variables | {"GITEA_TOKEN": gitea.tokens["sam"]})

    code, said, _ = typed("build", "Add Kelvin", "--pr")

    assert (code, run.seen()) == (2, [])
    assert "may not push" in said["error"]


def test_a_public_issue_needs_no_login_and_a_private_one_takes_teas(gitea, home, tmp_path):
    def issue_in(name, **how):
        repo = f"/repos/{gitea.new_repository(tmp_path / name, **how)}"
        url = gitea.api("POST", f"{repo}/issues", title="Add Kelvin")["html_url"]
        gitea.api("PATCH", f"{repo}/issues/1", state="closed")  # a system note
        return repo, issue_address(url)

    (repo, public), (_, private) = issue_in("public"), issue_in("private", private=True)
    for number in range(55):
        gitea.api("POST", f"{repo}/issues/1/comments", by="sam", body=f"Note {number}.")

    assert brief_of(public).comments == 55
    with pytest.raises(makegood.UsageError, match="tea login add"):
        brief_of(private)
    existing.put(home, {".config/tea/config.yml": f"logins:\n- url: {gitea.url}\n  token: {gitea.tokens['pat']}\n"})
    assert brief_of(private).title == "Add Kelvin"
