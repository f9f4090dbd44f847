"""The API of Gitea and Forgejo, where it differs from GitHub's."""

from collections.abc import Collection, Iterator
from itertools import chain, islice

from makegood.forges.forge import PullRequest
from makegood.forges.github import GitHub, PullJson, RepositoryJson

_PAGE = 50


class Gitea(GitHub):
    def _api(self) -> str:
        return f"{self.login.root.url}/api/v1"

    def _refusal(self, found: RepositoryJson) -> str | None:
        # Gitea lets a reader begin a push, so trying one does not tell.
        may_push = (found.permissions or {}).get("push", True)
        return super()._refusal(found) or (None if may_push else "your login may not push to it")

    def pull_requests(self, branches: Collection[str]) -> Iterator[PullRequest]:
        """The list cannot be filtered by branch, so of the closed ones only the latest are read."""
        opened = self._client.pages(list[PullJson], "/pulls", state="open", limit=_PAGE)
        closed = self._client.pages(list[PullJson], "/pulls", state="closed", sort="recentupdate", limit=_PAGE)
        for each in chain(opened, islice(closed, _PAGE)):
            if each.head.label in branches and not each.is_from_fork:  # `ref` changes when the branch is deleted
                yield each.on(each.head.label)
