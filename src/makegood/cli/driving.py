"""The commands that drive a run: `build`, `change` and `resume`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from makegood.cli.options import Answers, AsJson, BaseUrl, Folder, Mode, Model, Overrides, with_mode
from makegood.cli.screen import screen_for
from makegood.cli.trust import with_consent
from makegood.core.errors import UsageError

_YES = "Approve the charter and the plan, and take the suggestion where there is no answer."
_PR = "Once the run is completed, push its branch and open a pull request."
_FORMS = "text, an issue's URL, @FILE, or - for standard input."
Checks = Annotated[
    list[str] | None,
    typer.Option("--check", metavar="COMMAND", help="A check of your own, which passes on exit 0. Repeatable."),
]
Attach = Annotated[
    list[Path] | None,
    typer.Option(
        "--attach", metavar="PATH", readable=False, help="A file or folder that belongs to the brief. Repeatable."
    ),
]


def register(app: typer.Typer) -> None:
    app.command()(build)
    app.command()(change)
    app.command()(resume)


def build(
    brief: Annotated[str, typer.Argument(metavar="BRIEF", help=f"What to build: {_FORMS}")],
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="The project's folder. Without it: this one if empty, or a new one."),
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    overrides: Overrides = None,
    answers: Answers = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help=_YES)] = False,
    checks: Checks = None,
    attach: Attach = None,
    mode: Mode = None,
    pr: Annotated[bool, typer.Option("--pr", help=_PR)] = False,
    as_json: AsJson = False,
) -> None:
    """Build software from a brief, or add to a git repository."""
    from makegood.runtime.inputs import read_answers, read_brief

    text, given = read_brief(brief), read_answers(answers) if answers else {}

    from makegood.cli.ending import finish
    from makegood.cli.subfolder import place_for
    from makegood.cli.watch import Watch
    from makegood.runtime import runs
    from makegood.runtime.project import Project

    options = runs.Options(model, base_url, with_mode(overrides, mode), given, yes, pr=pr, attach=attach or ())
    with screen_for(folder or Path(), as_json) as screen:
        text, options = runs.from_issue(text, replace(options, tell=screen.say))
        if folder is None and not pr:  # a pull request can only be for this repository
            options = with_consent(Path(), lambda: place_for(text, options, checks or (), screen))
        project = Project(screen.folder)
        try:
            with Watch(project, screen) as watch:
                status = with_consent(project.folder, lambda: runs.build(project, text, options, checks or (), watch))
        except UsageError:
            if folder is None and screen.where:
                with suppress(OSError):
                    project.folder.rmdir()  # we made it, and nothing came of it
            raise
        finish(project, screen, watch, status)


def change(
    text: Annotated[str, typer.Argument(metavar="TEXT", help=f"What to change: {_FORMS}")],
    folder: Folder = Path(),
    model: Model = None,
    base_url: BaseUrl = None,
    overrides: Overrides = None,
    answers: Answers = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help=_YES)] = False,
    checks: Checks = None,
    attach: Attach = None,
    mode: Mode = None,
    pr: Annotated[bool, typer.Option("--pr", help=_PR)] = False,
    retire: Annotated[
        list[str] | None,
        typer.Option("--retire", metavar="ID", help="An earlier criterion that is to hold no longer. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change what an earlier run completed.

    Its criteria still bind, and its settings stay unless others are given.
    """
    from makegood.cli.ending import finish
    from makegood.cli.watch import Watch
    from makegood.runtime import runs
    from makegood.runtime.inputs import read_answers, read_brief
    from makegood.runtime.project import Project

    with screen_for(folder, as_json) as screen:
        project, brief = Project(folder), read_brief(text)
        given = read_answers(answers) if answers else {}
        options = runs.Options(model, base_url, with_mode(overrides, mode), given, yes, pr=pr, attach=attach or ())
        brief, options = runs.from_issue(brief, replace(options, tell=screen.say))
        with Watch(project, screen) as watch:
            status = with_consent(
                project.folder, lambda: runs.change(project, brief, options, checks or (), watch, retire or ())
            )
        finish(project, screen, watch, status)


def resume(
    folder: Folder = Path(),
    model: Model = None,
    base_url: BaseUrl = None,
    overrides: Overrides = None,
    answers: Answers = None,
    yes: Annotated[bool | None, typer.Option("--yes/--no-yes", "-y", help=_YES)] = None,
    pr: Annotated[bool | None, typer.Option("--pr/--no-pr", help=_PR)] = None,
    as_json: AsJson = False,
) -> None:
    """Go on from wherever the run is.

    What is not given stays as it was.
    """
    from makegood.cli.ending import finish
    from makegood.cli.measuring import resume_if_round
    from makegood.cli.watch import Watch
    from makegood.runtime import runs
    from makegood.runtime.inputs import read_answers
    from makegood.runtime.project import Project

    with screen_for(folder, as_json) as screen:
        project = Project(folder)
        given = read_answers(answers) if answers else {}
        options = runs.Options(model, base_url, overrides or (), given, yes, pr=pr, tell=screen.say)
        resume_if_round(screen, options)
        with Watch(project, screen) as watch:
            status = with_consent(project.folder, lambda: runs.resume(project, options, watch))
        finish(project, screen, watch, status)
