"""The commands that show the built app: `preview` and `screenshots`."""

import signal
from contextlib import suppress
from pathlib import Path

import typer

from makegood.cli.options import AsJson, Folder, Open, Port
from makegood.cli.screen import Screen, open_in_browser, print_json, screen_for
from makegood.core.errors import Halt


def register(app: typer.Typer) -> None:
    for command in (preview, screenshots):
        app.command()(command)


def preview(folder: Folder = Path(), port: Port = None, open: Open = True, as_json: AsJson = False) -> None:
    """Open the built app in your browser, while it stays in the sandbox."""
    with screen_for(folder, as_json) as screen:
        serve_app(screen, port, open)


def serve_app(screen: Screen, port: int | None, open: bool) -> None:
    from makegood.runtime.preview import AppEnded, preview
    from makegood.runtime.project import Project

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    told = False
    try:
        with suppress(KeyboardInterrupt), preview(Project(screen.folder), port) as served:
            what = "The delivered commit" if served.delivered else "Unfinished work, at commit"
            screen.say(f"{what} {served.commit[:10]} is running in the {served.sandbox} sandbox:")
            screen.command(served.url)
            screen.say("What it saves is kept for the next preview. Ctrl-C stops it.")
            if screen.as_json:
                print_json({"url": served.url, "commit": served.commit, "delivered": served.delivered})
                told = True
            if open:
                open_in_browser(served.url)
            served.wait()
    except Halt as halt:
        screen.halt(halt)
    except AppEnded as ended:
        screen.say(str(ended), label=("The app is not running: ", "bold red"), under="  ")
        if screen.as_json and not told:
            print_json({"error": str(ended)})
        raise typer.Exit(3) from None


def screenshots(folder: Folder = Path(), as_json: AsJson = False) -> None:
    """Write the evidence's screenshots as PNG files, and list them."""
    from makegood.runtime.project import Project
    from makegood.runtime.screenshots import keep_screenshots

    with screen_for(folder, as_json) as screen, Project(folder).journal() as journal:
        paths = keep_screenshots(Project(folder), journal)
    for path in paths.values():
        screen.command(str(path), indent=0)
    if not paths:
        screen.say("The evidence has no screenshot. Only a web app that was checked in a browser has any.")
    if as_json:
        print_json({digest: str(path) for digest, path in paths.items()})
