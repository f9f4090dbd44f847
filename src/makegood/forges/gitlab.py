"""GitLab's REST API. It calls a pull request a merge request."""

from collections.abc import Collection, Iterator
from urllib.parse import quote

from pydantic import BaseModel

from makegood.forges.client import Client
from makegood.forges.forge import Comment, Issue, PullRequest, Repository
from makegood.forges.logins import Login


class _User(BaseModel):
    username: str


class _Issue(BaseModel):
    title: str
    author: _User
    description: str | None = None


class _Note(BaseModel):
    author: _User
    body: str | None = None
    system: bool = False
    internal: bool = False
    confidential: bool | None = None  # the older name of `internal`


class _Project(BaseModel):
    path_with_namespace: str
    default_branch: str | None = None
    archived: bool = False
    merge_requests_access_level: str = "enabled"


class _MergeRequest(BaseModel):
    iid: int
    web_url: str
    state: str
    source_branch: str
    source_project_id: int | None
    target_project_id: int
    sha: str | None = None
    description: str | None = None

    def plain(self) -> PullRequest:
        return PullRequest(
            self.iid,
            self.web_url,
            "open" if self.state == "opened" else "closed" if self.state == "closed" else "merged",
            self.source_branch,
            self.sha or "",
            self.description or "",
        )


class GitLab:
    git_user = "oauth2"
    longest_description = 250_000  # its limit is a megabyte

    def __init__(self, login: Login, path: str) -> None:
        self.login = login
        self._client = Client(login, f"{login.root.url}/api/v4/projects/{quote(path, safe='')}")

    def issue(self, number: int) -> Issue:
        found = self._client.call(_Issue, "GET", f"/issues/{number}")
        return Issue(found.title, found.author.username, found.description or "")

    def comments(self, number: int) -> Iterator[Comment]:
        """Internal notes are left out, since what a model reads may reach a public pull request."""
        path = f"/issues/{number}/notes"
        for note in self._client.pages(list[_Note], path, order_by="created_at", sort="asc", per_page=100):
            if not (note.system or note.internal or note.confidential):
                yield Comment(note.author.username, note.body or "")

    def repository(self) -> Repository:
        found = self._client.call(_Project, "GET", "")
        is_off = found.merge_requests_access_level == "disabled"
        refusal = "it is archived" if found.archived else "they are turned off" if is_off else None
        return Repository(found.path_with_namespace, found.default_branch or "", refusal)

    def pull_requests(self, branches: Collection[str]) -> Iterator[PullRequest]:
        for branch in branches:
            for each in self._client.pages(list[_MergeRequest], "/merge_requests", state="all", source_branch=branch):
                if each.source_project_id == each.target_project_id:
                    yield each.plain()

    def open(self, branch: str, base: str, title: str, description: str) -> PullRequest:
        asked = {"source_branch": branch, "target_branch": base, "title": title, "description": description}
        return self._client.call(_MergeRequest, "POST", "/merge_requests", asked).plain()

    def describe(self, number: int, description: str) -> None:
        self._client.call(_MergeRequest, "PUT", f"/merge_requests/{number}", {"description": description})
