"""What makegood needs of a repository on a forge."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from makegood.forges.logins import Login


@dataclass(frozen=True)
class Comment:
    author: str
    text: str


@dataclass(frozen=True)
class Issue:
    title: str
    author: str
    text: str
    is_pull_request: bool = False


@dataclass(frozen=True)
class Repository:
    path: str  # as it is now, if it was renamed
    default_branch: str
    refusal: str | None  # why it can take no pull request from this login, if the forge says so


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    branch: str
    commit: str
    description: str


class Forge(Protocol):
    """Each call raises ForgeError."""

    login: Login
    git_user: str  # the name that goes with a token in a push
    longest_description: int  # in characters

    def issue(self, number: int) -> Issue: ...

    def comments(self, number: int) -> Iterator[Comment]:
        """What people wrote, oldest first."""

    def repository(self) -> Repository: ...

    def pull_requests(self, branches: Collection[str]) -> Iterator[PullRequest]:
        """Those from these branches of the repository itself, in any state. A fork's may have any name."""

    def open(self, branch: str, base: str, title: str, description: str) -> PullRequest: ...

    def describe(self, number: int, description: str) -> None: ...
