"""The contract that a run in an existing project begins with: the checks of earlier runs."""

from contextlib import suppress

from makegood.core.checks import Contract, is_under, paths_of
from makegood.core.errors import WorkLost
from makegood.core.state import State
from makegood.git import Repo


def with_earlier_checks(repo: Repo, state: State, content: str) -> Contract:
    """Its commit is `content`, without the files of retired checks, and with those that were deleted put back."""
    memory, before = state.memory, repo.files(state.base)
    kept = [check for check in memory.checks if check.criterion not in state.waived]
    paths = set(paths_of(kept))
    retired = set(paths_of(memory.checks)) - paths
    content = repo.with_files(content, dict.fromkeys(retired & before.keys()))
    if memory.commit and (gone := [path for path in paths if not any(is_under(file, (path,)) for file in before)]):
        with suppress(WorkLost):  # the check then fails, and its missing file is reported
            content = repo.overlay(content, memory.commit, gone)
    return Contract(
        commit=content,
        skeleton=content,
        checks=tuple(check.but(frozen=[path for path in check.frozen if path not in retired]) for check in kept),
        start=memory.start,
        web=memory.web,
        baseline=state.survey.baseline if state.survey else None,
    )
