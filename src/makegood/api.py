"""The public calls. Each takes the project's folder, and acts on its latest run."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from makegood.core import words
from makegood.core.errors import UsageError as UsageError
from makegood.runtime.inputs import clean_answers
from makegood.runtime.project import Project
from makegood.views.evidence import Evidence as Evidence
from makegood.views.status import Status as Status

Folder = str | PathLike[str]


def build(
    brief: str,
    dir: Folder,
    *,
    model: str | None = None,
    base_url: str | None = None,
    settings: Mapping[str, str | float] | None = None,
    answers: Mapping[str, str] | None = None,
    yes: bool = False,
    checks: Sequence[str] = (),
    attach: Sequence[Folder] = (),
    pr: bool = False,
) -> Status:
    """Start a run, and return when it is completed or waits. `settings` are as for `--set`, and `pr` as `--pr`."""
    from makegood.runtime import runs

    options = runs.Options(
        model, base_url, _overrides(settings), clean_answers(answers or {}), yes, pr=pr, attach=_paths(attach)
    )
    brief, options = runs.from_issue(brief, options)
    return runs.build(Project(Path(dir)), brief, options, checks)


def change(
    text: str,
    dir: Folder,
    *,
    model: str | None = None,
    base_url: str | None = None,
    settings: Mapping[str, str | float] | None = None,
    answers: Mapping[str, str] | None = None,
    yes: bool = False,
    checks: Sequence[str] = (),
    retire: Sequence[str] = (),
    attach: Sequence[Folder] = (),
    pr: bool = False,
) -> Status:
    """Start a run that follows a completed one, with its settings. Its criteria still apply, except `retire`."""
    from makegood.runtime import runs

    options = runs.Options(
        model, base_url, _overrides(settings), clean_answers(answers or {}), yes, pr=pr, attach=_paths(attach)
    )
    text, options = runs.from_issue(text, options)
    return runs.change(Project(Path(dir)), text, options, checks, retire=retire)


def resume(
    dir: Folder,
    *,
    model: str | None = None,
    base_url: str | None = None,
    settings: Mapping[str, str | float] | None = None,
    answers: Mapping[str, str] | None = None,
    yes: bool | None = None,
    pr: bool | None = None,
) -> Status:
    """Go on from wherever the run is. What is not given stays as it was."""
    from makegood.runtime import runs

    options = runs.Options(model, base_url, _overrides(settings), clean_answers(answers or {}), yes, pr=pr)
    return runs.resume(Project(Path(dir)), options)


def status(dir: Folder) -> Status:
    return Project(Path(dir)).status()


def evidence(dir: Folder) -> Evidence:
    return Project(Path(dir)).evidence()


def answer(dir: Folder, text: str, *, question: str | None = None) -> Status:
    """Answer a question (by default the first that is open), or give guidance at the cap on replanning."""
    return Project(Path(dir)).say(lambda state: words.answer(state, text, question))


def approve(dir: Folder, *, changes: str | None = None) -> Status:
    """Approve the charter or the plan, or ask for changes to it."""
    return Project(Path(dir)).say(lambda state: words.approve(state, changes))


def steer(dir: Folder, text: str) -> Status:
    """Tell every job something, from its next turn on."""
    return Project(Path(dir)).say(lambda state: words.steer(state, text))


def amend(dir: Folder, criterion: str, text: str) -> Status:
    return Project(Path(dir)).say(lambda state: words.amend(state, criterion, text))


def waive(dir: Folder, criterion: str) -> Status:
    return Project(Path(dir)).say(lambda state: words.waive(state, criterion))


def cancel(dir: Folder) -> Status:
    return Project(Path(dir)).say(words.cancel)


def _overrides(settings: Mapping[str, str | float] | None) -> list[str]:
    return [f"{name}={value}" for name, value in (settings or {}).items()]


def _paths(attach: Sequence[Folder]) -> list[Path]:
    if isinstance(attach, str | PathLike):
        raise UsageError("`attach` takes a list of paths.")
    return [*map(Path, attach)]
