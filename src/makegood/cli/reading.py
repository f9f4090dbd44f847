"""`status`, `evidence`, `check` and `log`. They change nothing, and work while a run is going."""

from pathlib import Path
from typing import Annotated

import typer

from makegood.cli.options import AsJson, Folder, Overrides
from makegood.cli.screen import print_json, screen_for
from makegood.core.errors import UsageError
from makegood.core.text import one_line

_TALLEST = 60


def register(app: typer.Typer) -> None:
    for command in (status, evidence, check, log):
        app.command()(command)


def status(folder: Folder = Path(), as_json: AsJson = False) -> None:
    """Show where the run stands, and what it needs from you."""
    from makegood.runtime.project import Project
    from makegood.views.status import status_of, status_with_dir

    with screen_for(folder, as_json) as screen:
        project = Project(folder)
        if as_json:
            print_json(status_with_dir(project.status(), screen.where))
            return
        from makegood.cli.board import board
        from makegood.cli.ending import show_status

        driven = project.driven
        with project.journal() as journal:
            state = journal.state
        standing = status_with_dir(status_of(state, driven=driven or project.driven), screen.where)
        if standing.state != "completed":
            screen.say((one_line(standing.title or state.brief), "bold"), f" · {standing.state}")
            # A plan that waits for approval is shown in full below.
            glance = standing.model_copy(update={"units": ()}) if standing.plan else standing
            for row in board(state, glance, _TALLEST, screen.with_dir):
                screen.console.print(row, soft_wrap=True)
        show_status(project, screen, state, standing)


def evidence(
    criterion: Annotated[str | None, typer.Argument(metavar="[ID]", help="One criterion, with its output.")] = None,
    folder: Folder = Path(),
    verify: Annotated[bool, typer.Option("--verify", help="Run every check again, on a clean checkout.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each criterion, and what the checks saw of it."""
    from makegood.cli.criteria import show_criterion, show_evidence
    from makegood.runtime.project import Project
    from makegood.views.evidence import evidence_of

    if verify and criterion is not None:
        raise UsageError("--verify runs every check. Give it without an ID.")
    with screen_for(folder, as_json) as screen, Project(folder).journal() as journal:
        if verify:
            from makegood.cli.verifying import verify_evidence

            verify_evidence(screen)
        whole = evidence_of(journal.state)
        if criterion is None:
            if as_json:
                print_json(whole)
            elif whole.criteria or whole.commit:
                screen.say(f"On commit {whole.commit[:10]}." if whole.commit else "Nothing is built yet.")
                show_evidence(screen, whole)
            else:
                screen.say("There are no criteria yet: the charter is still being written.")
            return
        one = next((c for c in whole.criteria if c.id.casefold() == criterion.strip().casefold()), None)
        if not one:
            known = ", ".join(c.id for c in whole.criteria) or "none yet"
            raise UsageError(f"{criterion} is not a criterion. The criteria: {known}.")
        if as_json:
            outputs = {record.output: journal.ledger.text(record.output) for record in one.records if record.output}
            print_json(one.model_dump(mode="json") | {"outputs": outputs})
        else:
            show_criterion(screen, one, whole.commit, journal.ledger.text)


def check(folder: Folder = Path(), overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Run the project's standing checks on its files as they are now, with no model."""
    from makegood.cli.verifying import check_files

    with screen_for(folder, as_json) as screen:
        check_files(screen, overrides or ())


def log(
    folder: Folder = Path(),
    job: Annotated[
        str | None, typer.Option("--job", metavar="ID", help="One job's transcript, such as builder/game/1.")
    ] = None,
    faults: Annotated[bool, typer.Option("--faults", help="The faults that the run absorbed, grouped.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show everything that happened in the run."""
    from makegood.cli import log
    from makegood.runtime.project import Project

    if job is not None and faults:
        raise UsageError("Give --job or --faults, not both.")
    with screen_for(folder, as_json) as screen, Project(folder).journal() as journal:
        if faults:
            log.show_faults(screen, journal)
        elif job is not None:
            log.show_job(screen, journal, job.strip())
        else:
            log.show_log(screen, journal)
