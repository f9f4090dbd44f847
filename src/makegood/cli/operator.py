"""Commands that store what the operator says, from any terminal. They never drive the run."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from makegood.cli.options import AsJson, Folder
from makegood.cli.screen import print_json, screen_for
from makegood.core.decode import from_argument
from makegood.core.errors import UsageError

if TYPE_CHECKING:
    from makegood.views.status import Status

Criterion = Annotated[str, typer.Argument(metavar="ID", help="The criterion, such as C2.")]


def register(app: typer.Typer) -> None:
    for command in (answer, approve, steer, amend, waive, cancel):
        app.command()(command)


def answer(
    given: Annotated[list[str], typer.Argument(metavar="[ID] TEXT", help="Without an ID, the first open question.")],
    folder: Folder = Path(),
    as_json: AsJson = False,
) -> None:
    """Answer a question, or give guidance at the cap on replanning."""
    from makegood import api

    named = bool(re.fullmatch(r"[qa]\d+" if given[1:] else r"q\d+", given[0].strip(), re.IGNORECASE))
    if len(given) != 1 + named:
        raise UsageError(f'Give the answer as one text, in quotes: makegood answer {given[0] if named else "Q1"} "…"')
    question = given[0] if named else None
    _say(folder, as_json, "Your answer is stored.", lambda: api.answer(folder, _text(given[-1]), question=question))


def approve(
    folder: Folder = Path(),
    changes: Annotated[str | None, typer.Option("--changes", metavar="TEXT", help="Ask for this instead.")] = None,
    as_json: AsJson = False,
) -> None:
    """Approve the charter or the plan, or ask for changes to it."""
    from makegood import api

    receipt = "Approved." if changes is None else "Your request for changes is stored."
    _say(folder, as_json, receipt, lambda: api.approve(folder, changes=changes and _text(changes)))


def steer(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What the agents are to bear in mind.")],
    folder: Folder = Path(),
    as_json: AsJson = False,
) -> None:
    """Tell every job something, without stopping the run.

    It changes no criterion: `amend` and `waive` do that.
    """
    from makegood import api

    _say(folder, as_json, "Each job hears it at its next turn.", lambda: api.steer(folder, _text(text)))


def amend(
    criterion: Criterion,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What it is to say.")],
    folder: Folder = Path(),
    as_json: AsJson = False,
) -> None:
    """Reword a criterion. Its checks are written again."""
    from makegood import api

    _say(folder, as_json, f"{criterion} is amended.", lambda: api.amend(folder, criterion, _text(text)))


def waive(criterion: Criterion, folder: Folder = Path(), as_json: AsJson = False) -> None:
    """Do without a criterion. It is shown as waived, never as met."""
    from makegood import api

    _say(folder, as_json, f"{criterion} is waived.", lambda: api.waive(folder, criterion))


def cancel(folder: Folder = Path(), as_json: AsJson = False) -> None:
    """Give the run up for good."""
    from makegood import api

    _say(folder, as_json, "The run is cancelled. Its history is kept.", lambda: api.cancel(folder))


def _text(argument: str) -> str:
    return from_argument(argument, "The text")


def _say(folder: Path, as_json: bool, receipt: str, store: Callable[[], "Status"]) -> None:
    from makegood.runtime.project import Project
    from makegood.views.status import status_with_dir

    with screen_for(folder, as_json) as screen:
        status, project = status_with_dir(store(), screen.where), Project(folder)
        if as_json:
            print_json(status)
            return
        from makegood.cli.documents import show_question
        from makegood.cli.ending import show_choices

        screen.say(receipt, label=("✓ ", "green"))
        for question in status.questions[:1]:
            show_question(screen, question, project)
        show_choices(screen, status)
        if not status.choices and status.state != "cancelled":
            screen.say("The run is going, and takes it from here. To see how:")
            screen.command(screen.with_dir("makegood status"))
