"""The `worker` command."""

from pathlib import Path
from typing import Annotated

import typer

from makegood.cli.options import AsJson, Overrides
from makegood.cli.screen import print_json, screen_for
from makegood.core.errors import Halt, UsageError


def register(app: typer.Typer) -> None:
    app.command()(worker)


def worker(
    folder: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="Where its makegood.toml is, and where it keeps its files.")
    ] = Path(),
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Lend this machine to the runs that share a database.

    It needs --set database.url=postgresql://…, and works until Ctrl-C.
    """
    import time

    from makegood.runtime.fleet.worker import work

    with screen_for(folder, as_json) as screen:
        try:
            name = work(folder, overrides or (), lambda text: screen.say(text, label=(time.strftime("%X "), "dim")))
        except Halt as halt:
            fix = "" if halt.next.startswith("makegood ") else f"\n  {halt.next}"
            raise UsageError(f"{halt.sentence}{fix}") from halt
        screen.say(f"{name} has left.")
        if as_json:
            print_json({"worker": name})
