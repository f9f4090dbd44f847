"""GitHub's REST API, on github.com and on GitHub Enterprise."""

from collections.abc import Collection, Iterator

from pydantic import BaseModel

from makegood.forges.client import Client
from makegood.forges.forge import Comment, Issue, PullRequest, Repository
from makegood.forges.logins import Login


class _User(BaseModel):
    login: str


class _Comment(BaseModel):
    user: _User | None = None
    body: str | None = None

    @property
    def author(self) -> str:
        return self.user.login if self.user else "a deleted account"


class _Issue(_Comment):
    title: str
    pull_request: dict[str, object] | None = None


class RepositoryJson(BaseModel):
    full_name: str
    default_branch: str = ""
    archived: bool = False
    has_pull_requests: bool = True
    permissions: dict[str, bool] | None = None


class _RepositoryId(BaseModel):
    id: int


class _Branch(BaseModel):
    ref: str
    label: str = ""
    sha: str
    repo: _RepositoryId | None = None


class PullJson(BaseModel):
    number: int
    html_url: str
    state: str
    merged_at: str | None = None
    body: str | None = None
    head: _Branch
    base: _Branch

    @property
    def is_from_fork(self) -> bool:
        return self.head.repo != self.base.repo

    def on(self, branch: str) -> PullRequest:
        return PullRequest(
            self.number,
            self.html_url,
            "open" if self.state == "open" else "merged" if self.merged_at else "closed",
            branch,
            self.head.sha,
            self.body or "",
        )


class GitHub:
    git_user = "x-access-token"
    longest_description = 65_536

    def __init__(self, login: Login, path: str) -> None:
        self.login = login
        self._path = path
        self._client = Client(login, f"{self._api()}/repos/{path}")

    def _api(self) -> str:
        root = self.login.root
        is_hosted = root.host == "github.com" or root.host.endswith(".ghe.com")
        return f"https://api.{root.host}" if is_hosted else f"{root.url}/api/v3"

    def issue(self, number: int) -> Issue:
        found = self._client.call(_Issue, "GET", f"/issues/{number}")
        return Issue(found.title, found.author, found.body or "", found.pull_request is not None)

    def comments(self, number: int) -> Iterator[Comment]:
        for each in self._client.pages(list[_Comment], f"/issues/{number}/comments", per_page=100):
            yield Comment(each.author, each.body or "")

    def repository(self) -> Repository:
        found = self._client.call(RepositoryJson, "GET", "")
        return Repository(found.full_name, found.default_branch, self._refusal(found))

    def _refusal(self, found: RepositoryJson) -> str | None:
        """`permissions` describes a user, so it does not tell what a workflow's token may do."""
        return "it is archived" if found.archived else None if found.has_pull_requests else "they are turned off"

    def pull_requests(self, branches: Collection[str]) -> Iterator[PullRequest]:
        owner = self._path.partition("/")[0]
        for branch in branches:
            for each in self._client.pages(list[PullJson], "/pulls", state="all", head=f"{owner}:{branch}"):
                if each.head.ref == branch and not each.is_from_fork:
                    yield each.on(branch)

    def open(self, branch: str, base: str, title: str, description: str) -> PullRequest:
        asked = {"head": branch, "base": base, "title": title, "body": description}
        return self._client.call(PullJson, "POST", "/pulls", asked).on(branch)

    def describe(self, number: int, description: str) -> None:
        self._client.call(PullJson, "PATCH", f"/pulls/{number}", {"body": description})
