"""Pushes a completed run's commit and opens its pull request. Any step may be repeated, after a fault or a crash."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from makegood.core.errors import Interrupted, UsageError
from makegood.core.state import State
from makegood.core.text import one_line
from makegood.forges.addresses import issue_address
from makegood.forges.forge import PullRequest
from makegood.git.existing import OperatorRepo
from makegood.git.process import GitError
from makegood.runtime.destination import Destination, Origin, branch_of, origin_of
from makegood.runtime.project import NoRun, Project
from makegood.runtime.publication import UNFINISHED, Publication, keep_publication, publication_of
from makegood.store.journal import Journal
from makegood.store.ledger import Ledger
from makegood.views.pull_request import description_with, title_of

_NEW_PROJECT = (
    "A new project has no remote, and no branch for a pull request to go into. "
    "Push it to a forge once it is built; later changes can then have --pr."
)


def check_before_start(project: Project) -> tuple[str, ...]:
    """Refuses `--pr` if it is known to fail, and otherwise returns warnings."""
    with _refusing("Nothing was started."):
        if not (clone := OperatorRepo.at(project.folder)):
            raise UsageError(f"{project.folder} is not the top of a repository that has a commit. {_NEW_PROJECT}")
        origin, runs = origin_of(clone, clone.branch), []
        with suppress(NoRun), project.ledger() as ledger:
            runs = _completed(ledger)
        place = _tried(project, origin, clone.head, clone.branch, runs)
        if (request := place.open) and not place.has(place.tips.get(request.branch, request.commit), clone.head):
            pull = _git(project, "pull", "--no-rebase", origin.name, request.branch)
            raise UsageError(f"{request.url} has commits that HEAD lacks. Take them first: `{pull}`.")
        return place.unpushed("will also publish")


def check_before_resume(project: Project, journal: Journal) -> tuple[str, ...]:
    state = journal.state
    with _refusing("To go on without it: `makegood resume --no-pr`."):
        origin = _origin(project, state)
        place = _tried(project, origin, state.base, _began_on(state), _completed(journal.ledger))
        return place.unpushed("will also publish")


def publish_run(project: Project, journal: Journal) -> Publication:
    """For a completed run, with the project's lock held. A fault on the way to the forge is returned, not raised."""
    state = journal.state
    before = publication_of(project.home, state)
    if before.url:
        return before
    if not before.error:  # it is asked for only now
        with _refusing("Nothing was pushed."):
            _origin(project, state)
    kept = before.model_copy(update={"error": UNFINISHED.error})
    steps = _steps(project, state, _completed(journal.ledger), kept)
    try:
        keep_publication(project.home, state, kept)
        for kept in steps:
            keep_publication(project.home, state, kept)
    except (UsageError, GitError, OSError, Interrupted) as error:
        if not kept.url:
            kept = kept.model_copy(update={"error": one_line(str(error), 2000) or UNFINISHED.error})
        with suppress(OSError):
            keep_publication(project.home, state, kept)
    return kept


def _steps(project: Project, state: State, runs: Sequence[State], kept: Publication) -> Iterator[Publication]:
    """Yields what is known after each step that changes the forge."""
    place = _destination(project, _origin(project, state), state.trunk, _began_on(state), runs)
    request = place.request_of(state) or place.open
    if request and request.state != "open":
        ended = f"That pull request is {request.state} already, so no other was opened."
        yield Publication(url=request.url, branch=request.branch, warnings=(*kept.warnings, ended))
        return
    if not request and place.is_in_base(state.trunk):
        raise UsageError(f"{place.base} on {place.remote.name} has this work already.")
    branch = request.branch if request else place.free_branch(branch_of(state))
    warnings = kept.warnings or place.unpushed("also published")
    _push(project, state, place, branch, request)
    yield kept.model_copy(update={"branch": branch, "warnings": warnings})

    before = request.description if request else ""
    issues = {run.trunk: _issue_link(run, place) for run in place.runs}
    description = description_with(before, place.runs, issues, place.forge.longest_description)
    if not request:
        request = place.forge.open(branch, place.base, title_of(state), description)
    elif description != before:
        place.forge.describe(request.number, description)
    yield Publication(url=request.url, branch=branch, warnings=warnings)


def _push(project: Project, state: State, place: Destination, branch: str, request: PullRequest | None) -> None:
    tip, remote = place.tips.get(branch), place.remote.name
    if tip and place.has(state.trunk, tip):
        return
    if request and tip and not place.has(tip, state.trunk):
        own = (state.delivery and state.delivery.branch) or _began_on(state) or "main"
        commands = [("switch", own), ("pull", "--no-rebase", remote, branch), ("push", remote, f"HEAD:{branch}")]
        raise UsageError(
            f"{request.url} has commits that this work lacks, and makegood never forces a push. The checks have not "
            f"run with them. Merge them and push first: `{' && '.join(_git(project, *words) for words in commands)}`."
        )
    try:
        place.remote.push(state.trunk, branch)
    except UsageError as error:
        by_hand = _git(project, "push", remote, f"{state.trunk}:refs/heads/{branch}")
        raise UsageError(f"{error} Put that right, or push it yourself: `{by_hand}`.") from None


def _issue_link(run: State, place: Destination) -> str:
    """Only an issue of the same repository is closed by the merge."""
    if not (issue := issue_address(run.issue_url or "")):
        return ""
    is_here = issue.repository.url.casefold() == place.url.casefold()
    return f"Closes #{issue.number}" if is_here else f"For <{issue.url}>"


def _tried(project: Project, origin: Origin, commit: str, branch: str | None, runs: Sequence[State]) -> Destination:
    place = _destination(project, origin, commit, branch, runs)
    place.remote.push(commit, place.free_branch("makegood/trial"), dry_run=True)
    return place


def _destination(
    project: Project, origin: Origin, commit: str, branch: str | None, runs: Sequence[State]
) -> Destination:
    pushed = {run.trunk: name for run in runs if (name := publication_of(project.home, run).branch)}
    return Destination(origin, commit, branch, runs, pushed)


def _origin(project: Project, state: State) -> Origin:
    if not (state.base_project and (clone := OperatorRepo.at(project.folder))):
        raise UsageError(_NEW_PROJECT)
    return origin_of(clone, _began_on(state))


def _began_on(state: State) -> str | None:
    return state.base_project.branch if state.base_project else None


def _completed(ledger: Ledger) -> list[State]:
    return [state for run in ledger.runs() if (state := Journal(ledger, run).state).stage == "completed"]


def _git(project: Project, *words: str) -> str:
    return shlex.join(["git", "-C", str(project.folder), *words])


@contextmanager
def _refusing(ending: str) -> Iterator[None]:
    try:
        yield
    except (UsageError, GitError) as error:
        raise UsageError(f"--pr cannot work here. {error} {ending}") from None
