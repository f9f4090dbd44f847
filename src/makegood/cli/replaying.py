"""The commands for recordings: `export`, `replay` and `demo`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from makegood.cli.options import AsJson, Folder, Open, Overrides
from makegood.cli.previewing import serve_app
from makegood.cli.screen import Screen, print_json, screen_for
from makegood.core.errors import UsageError
from makegood.core.text import count

if TYPE_CHECKING:
    from makegood.rounds.recording import Recording
    from makegood.views.status import Status

NewFolder = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="The project's folder. If it is in use: a new one inside.")
]


def register(app: typer.Typer) -> None:
    for command in (demo, export, replay):
        app.command()(command)


def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The recording to write, such as run.jsonl.")],
    note: Annotated[str, typer.Option("--note", metavar="TEXT", help="Such as who wrote the replies.")] = "",
    folder: Folder = Path(),
    as_json: AsJson = False,
) -> None:
    """Write the run's recording, which `replay` runs again with no model."""
    from makegood.rounds.annotating import plain
    from makegood.rounds.export import export
    from makegood.runtime.project import Project

    with screen_for(folder, as_json) as screen:
        replies = len(export(Project(folder), file, plain(note)).replies)
    screen.say(f"{file} holds {count(replies, 'reply', 'replies')}. To run it again:")
    screen.command(f"makegood replay {shlex.quote(str(file))}")
    if as_json:
        print_json({"file": str(file), "replies": replies})


def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording, from `export`.")],
    folder: NewFolder = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Run a recording's replies through real git, sandbox and checks. It spends nothing."""
    from makegood.cli.ending import exit_code
    from makegood.rounds.recording import read_recording

    recording = read_recording(file)
    with screen_for(folder or Path(), as_json) as screen:
        raise typer.Exit(exit_code(_play(screen, recording, overrides or [], "replay", named=folder is not None)))


def demo(folder: NewFolder = None, overrides: Overrides = None, open: Open = True, as_json: AsJson = False) -> None:
    """Watch a Tetris game being built from recorded replies, and play it. It needs no key."""
    from makegood.cli.ending import exit_code
    from makegood.rounds.recording import read_recording
    from makegood.rounds.replay import DEMO

    if not DEMO.is_file():
        raise UsageError("This copy of makegood lacks the demo's recording. Install it again.")
    recording = read_recording(DEMO)
    with screen_for(folder or Path(), as_json) as screen:
        status = _play(screen, recording, overrides or [], "tetris-demo", named=folder is not None)
        if status.state != "completed":
            raise typer.Exit(exit_code(status))
        screen.heading("To play:")
        screen.command(screen.with_dir("makegood preview"))
        if open and not as_json and sys.stdin and sys.stdin.isatty() and screen.console.is_terminal:
            screen.gap()
            serve_app(screen, None, open)


def _play(screen: Screen, recording: "Recording", overrides: list[str], name: str, *, named: bool) -> "Status":
    from makegood.cli.ending import show_ending
    from makegood.cli.watch import Watch
    from makegood.rounds import replay, running
    from makegood.runtime.folders import new_folder
    from makegood.runtime.project import Project

    head, parent = recording.head, Project(screen.folder).folder
    replay.require_no_model(Project(parent), recording, overrides)
    in_place = named and running.is_fresh(parent)
    screen.folder = parent if in_place else new_folder(parent, name, numbered=True)
    screen.title("A replay: the replies are recorded, and nothing is spent")
    screen.say("No model is called. Git, the sandbox and every check run for real.")
    tokens = f"{count(head.spend.tokens, 'token')}{' (estimated)' if head.spend.estimated else ''}"
    screen.say(f"The replies came from {', '.join(head.models) or 'no model'}, in a run of {tokens}. {head.note}")
    screen.say(head.brief, label=("Brief: ", "bold"))
    if not in_place:
        screen.say("It runs in a new folder: ", (f"{screen.where}/", "bold"))
    screen.gap()
    project = Project(screen.folder)
    with Watch(project, screen, prompting=False) as watch:
        replay.replay(project, recording, overrides, watch)
    status = show_ending(project, screen)
    screen.gap()
    screen.say("This was a replay: the replies were recorded, and nothing was spent.")
    if screen.as_json:
        recorded = head.model_dump(mode="json", include={"models", "note", "spend"})
        print_json(status.model_dump(mode="json") | {"recorded": recorded, "dir": str(project.folder)})
    return status
