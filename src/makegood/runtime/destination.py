"""Where a pull request would go: the remote, its forge, the base branch, and any request that is open already."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from makegood.core.errors import UsageError
from makegood.core.state import State
from makegood.core.text import count, some_of
from makegood.forges.addresses import Address, remote_address
from makegood.forges.forge import Forge, PullRequest
from makegood.forges.registry import connect, forge_of_remote
from makegood.git.existing import OperatorRepo
from makegood.git.remote import Remote, push_remote
from makegood.runtime.handover import slug_of
from makegood.views.pull_request import is_described


@dataclass(frozen=True)
class Origin:
    """The remote and the login for it, which are found with no network."""

    clone: OperatorRepo
    name: str
    url: str = field(repr=False)  # it may hold a password
    address: Address
    forge: Forge


def origin_of(clone: OperatorRepo, branch: str | None) -> Origin:
    if not (found := push_remote(clone, branch)):
        raise UsageError("This repository has no remote to push to. Add one: `git remote add origin URL`.")
    name, url = found
    if not ((address := remote_address(url)) and re.fullmatch(r"[\w.+~-]+(/[\w.+~-]+)+", address.path, re.ASCII)):
        raise UsageError(f"The remote {name} is not a repository on GitHub, GitLab, Gitea or Forgejo.")
    return Origin(clone, name, url, address, forge_of_remote(address))


class Destination:
    """For `commit`, which was made on `branch`. Making one asks the forge, and changes nothing there."""

    def __init__(
        self, origin: Origin, commit: str, branch: str | None, runs: Sequence[State], pushed: Mapping[str, str]
    ) -> None:
        """`runs` are the project's completed ones. `pushed` names the branch that a run's commit was pushed to."""
        self._clone, self._commit, self._pushed = origin.clone, commit, pushed
        login, repository = origin.forge.login, origin.forge.repository()
        self.url = f"{login.root.url}/{repository.path}"
        if repository.refusal:
            raise UsageError(f"{self.url} takes no pull request: {repository.refusal}.")
        self.forge = connect(login, repository.path)
        if origin.address.scheme == "ssh":
            self.remote = Remote(self._clone, origin.name, origin.url)
        else:
            self.remote = Remote(self._clone, origin.name, f"{self.url}.git", self.forge.git_user, login.token)
        self.tips = self.remote.branches()
        self.base = self._base(branch, runs) or repository.default_branch
        if self.base not in self.tips:
            raise UsageError(f"{self.url} has no branch for a pull request to go into. Push yours first.")

        held = [run for run in runs if self._is_new(run.trunk)]
        # A person may have rewritten a request's branch, so that it no longer holds the run's own commit.
        rewritten = [name for run in runs for name in self._names(run) if self._is_new(self.tips.get(name))]
        names = sorted({*(name for run in held for name in self._names(run)), *rewritten} - {self.base})
        self._requests = [*self.forge.pull_requests(names)] if names else []
        merged = [request for request in self._requests if request.state == "merged"]
        # Those whose work the request would hold. After a squash, only the forge knows what was merged.
        self.runs = [run for run in held if not any(self._is_of(run, request) for request in merged)]
        opened = (
            request
            for run in reversed(runs)
            for request in self._requests
            if request.state == "open"
            and self._is_of(run, request)
            and (self._is_new(run.trunk) or self._is_new(self.tips.get(request.branch)))
        )
        self.open = next(opened, None)

    def request_of(self, run: State) -> PullRequest | None:
        """One that was made for this very run, in any state."""
        own = (request for request in self._requests if self._is_of(run, request))
        return min(own, key=lambda request: request.state != "open", default=None)

    def is_in_base(self, commit: str) -> bool:
        tracked = f"refs/remotes/{self.remote.name}/{self.base}"  # the remote's own tip may not have been fetched
        return self.has(commit, self.tips[self.base]) or self.has(commit, tracked)

    def has(self, commit: str, tip: str) -> bool:
        return bool(self._clone.commit_of(tip)) and self._clone.holds(commit, tip)

    def free_branch(self, name: str) -> str:
        """A name that is free on the remote, or that an earlier try pushed this commit to."""
        if "makegood" in self.tips:  # git cannot have both a branch and a folder of branches under one name
            name = name.replace("/", "-")
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        return next(name for name in names if self.tips.get(name, self._commit) == self._commit)

    def unpushed(self, verb: str) -> tuple[str, ...]:
        """A warning, if the push takes commits of the operator's own with it."""
        own = self.remote.unpushed(self._commit, self.tips.values())
        what = f"{count(len(own), 'commit')} of yours that {self.remote.name} did not have"
        return (f"The push {verb} {what}: {some_of(own, 5)}.",) if own else ()

    def _base(self, branch: str | None, runs: Sequence[State]) -> str | None:
        """The branch that the work began on, before any of makegood's own, if the remote has it."""
        for run in reversed(runs):
            if branch in self._names(run) and run.base_project:
                branch = run.base_project.branch
        upstream = self._clone.ask("config", "--get", f"branch.{branch}.merge").removeprefix("refs/heads/")
        return next((name for name in (branch, upstream) if name in self.tips), None)

    def _is_new(self, commit: str | None) -> bool:
        return commit is not None and self.has(commit, self._commit) and not self.is_in_base(commit)

    def _names(self, run: State) -> list[str]:
        """The branches that the run's work may be on."""
        name = branch_of(run)
        pattern = f"({re.escape(name)}|{re.escape(name.replace('/', '-'))})(-[0-9]+)?"
        return [name, self._pushed.get(run.trunk, name), *(each for each in self.tips if re.fullmatch(pattern, each))]

    def _is_of(self, run: State, request: PullRequest) -> bool:
        is_there = self._pushed.get(run.trunk) == request.branch and self.has(run.trunk, request.commit)
        return is_there or request.commit == run.trunk or is_described(run, request.description)


def branch_of(run: State) -> str:
    """Work that was checked out in place has no branch of its own, and gets one on the remote only."""
    assert run.charter
    return (run.delivery and run.delivery.branch) or f"makegood/{slug_of(run.charter.title)}"
