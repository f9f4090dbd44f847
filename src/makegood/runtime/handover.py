"""Puts the finished commit into the operator's folder: checked out where that is safe, and otherwise as a branch."""

import re
import shlex
import unicodedata
from contextlib import suppress
from pathlib import Path

from makegood.agents.context import RunServices
from makegood.core.errors import Halt
from makegood.core.jobs import Delivered, Job
from makegood.core.state import State
from makegood.core.text import one_line, printable, some_of
from makegood.git import Repo, deliver
from makegood.git.delivery import is_under_way
from makegood.git.disk import put
from makegood.git.existing import OperatorRepo
from makegood.git.process import GitError, git
from makegood.views.pull_request import pull_request_of

_DESCRIPTIONS = ".makegood/pull-requests"
_REWRITTEN = (
    "It is built on {}, which your branch no longer holds. A merge would bring that commit back, so cherry-pick. "
    "The checks have not run on your new history."
)


def hand_over(services: RunServices, state: State, job: Job) -> Delivered:
    assert job.base
    repo, commit, folder = services.repo, job.base, services.folder
    repo.objects.fetch(commit)
    if state.policy.delivery == "checkout":
        deliver(repo, commit, folder)
        return Delivered(commit=commit)
    clone, unfiltered = OperatorRepo(folder), _unfiltered(repo, state.base, commit)
    # Whatever stands in the way of the operator's checkout, a branch can still be added.
    with suppress(Halt, GitError, FileNotFoundError):
        in_place = state.policy.delivery == "main" and clone.branch == "main" and clone.head in (state.base, commit)
        if in_place and not state.terms.pr and (is_under_way(folder) or not clone.uncommitted()):
            deliver(repo, commit, folder)
            return Delivered(commit=commit, warnings=unfiltered)
    assert state.charter
    assert state.base_project
    slug = slug_of(state.charter.title)
    try:
        branch = clone.add_branch(repo, state.base, commit, slug)
    except (GitError, FileNotFoundError) as error:
        raise _blocked(repo, state.base, commit, folder / _DESCRIPTIONS / f"{slug}.patch", error) from error
    tip = clone.commit_of(f"refs/heads/{state.base_project.branch}") or clone.head
    rewritten = not clone.holds(state.base, tip) if tip else False
    warnings = [*unfiltered, *[_REWRITTEN.format(state.base[:10])] * rewritten]
    if yours := clone.untracked_among(repo.written(state.base, commit)):
        warnings.append(f"Taking it would replace files of yours that git does not track: {some_of(yours)}.")
    description = f"{_DESCRIPTIONS}/{branch.removeprefix('makegood')[1:]}.md"
    put(folder / description, pull_request_of(state, warnings).encode(errors="replace"))
    return Delivered(
        commit=commit, branch=branch, description=description, rewritten=rewritten, warnings=tuple(warnings)
    )


def _unfiltered(repo: Repo, base: str, commit: str) -> tuple[str, ...]:
    found = repo.filtered(base, commit)
    return tuple(
        f"The git filter `{name}` was not run on: {some_of([path for path in found if found[path] == name])}."
        for name in sorted(set(found.values()))
    )


def _blocked(repo: Repo, base: str, commit: str, patch: Path, error: Exception) -> Halt:
    """Writes the work as a patch, in case no branch can ever be added, and returns the Halt to raise."""
    patch.parent.mkdir(exist_ok=True)
    with patch.open("wb") as file:
        git(repo.path, "format-patch", "--stdout", "--binary", f"{base}..{commit}", stdout=file)
    sentence = printable(f"No branch could be added: {one_line(str(error), 400)} The work is also in {patch}.")
    if "lock" in str(error).lower():  # another git is running, or was killed
        return Halt("delivery_blocked", sentence)
    taking = shlex.join(["git", "-C", str(patch.parents[2]), "am", "--3way", "--keep-cr", str(patch)])
    advice = "Resume if you can put that right; or else take the patch, and end the run."
    return Halt("delivery_blocked", f"{sentence} {advice}", f"{taking} && makegood cancel")


def slug_of(title: str) -> str:
    """The title as a short name in ASCII, which is valid in every locale."""
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", plain.lower())
    while len(words) > 1 and len("-".join(words)) > 40:
        words.pop()
    return "-".join(words)[:40] or "change"
