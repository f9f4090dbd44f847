"""The `serve` and `report` commands."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from makegood.cli.options import AsJson, BaseUrl, Folder, Model, Open, Overrides, Port
from makegood.cli.screen import open_in_browser, print_json, screen_for
from makegood.core.errors import UsageError


def register(app: typer.Typer) -> None:
    for command in (serve, report):
        app.command()(command)


def serve(
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="A project, or a folder of projects.")] = Path(),
    port: Port = None,
    open: Open = True,
    model: Model = None,
    base_url: BaseUrl = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Start, follow and answer runs in your browser.

    The model and settings are the defaults of new runs.
    """
    import gc

    from makegood.web.bodies import Flags
    from makegood.web.server import Dashboard

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with screen_for(folder, as_json) as screen:
        dashboard = Dashboard(folder, Flags(model=model, base_url=base_url, overrides=tuple(overrides or ())), port)
        with suppress(KeyboardInterrupt):
            screen.say(f"The dashboard of {screen.where or 'this folder'} is at:")
            screen.command(dashboard.url)
            screen.say("The link holds its key, so keep it to yourself. Ctrl-C stops the dashboard; runs go on.")
            if as_json:
                print_json({"url": dashboard.url, "origin": dashboard.origin, "token": dashboard.token})
            if open:
                open_in_browser(dashboard.url)
            # At the usual thresholds, half the time that a large ledger takes to read goes on looking for cycles.
            gc.freeze()
            gc.set_threshold(100_000)
            dashboard.serve()


def report(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Where to write it. Without it: .makegood/report.html.")
    ] = None,
    folder: Folder = Path(),
    as_json: AsJson = False,
) -> None:
    """Write the run as one HTML file, to send to someone."""
    from makegood.runtime.project import Project
    from makegood.web.report import report_of

    with screen_for(folder, as_json) as screen:
        project = Project(folder)
        path = (file or project.home / "report.html").absolute()
        if path.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"A report is a web page, so its name must end in .html, and {file} does not.")
        with project.journal() as journal:
            page, completed = report_of(project, journal, driven=project.driven), journal.state.stage == "completed"
        try:
            path.write_text(page, "utf-8")
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Name another file.") from error
        if as_json:
            print_json({"file": str(path), "completed": completed})
        screen.say("The report is written:" if completed else "The run is not completed, and its report says so:")
        screen.command(str(path))
