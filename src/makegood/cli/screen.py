"""Prints to the terminal. Everything is shown as plain text: markup and control codes in it have no effect."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import typer
from rich.console import Console
from rich.text import Text

from makegood.core.errors import RESUME, Halt, UsageError
from makegood.core.text import printable

Part = str | tuple[str, str]  # text, or text and its style

_WIDEST = 100  # longer lines are hard to read


def styled(*parts: Part) -> Text:
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(text), style) for text, style in pairs))


def print_json(value: object) -> None:
    """Prints JSON in ASCII, so it is the same in every locale. The value may contain views at any depth."""
    print(json.dumps(value, default=lambda view: view.model_dump(mode="json")), flush=True)


def open_in_browser(url: str) -> None:
    """Opens the URL on a thread, since some browsers do not return until they are closed."""
    import threading
    import webbrowser

    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


class Screen:
    """Prints the output that is meant for a person. With `--json` it goes to standard error."""

    def __init__(self, folder: Path = Path(), as_json: bool = False, *, stderr: bool = False) -> None:
        self.folder = folder
        self.as_json = as_json
        stream = sys.stderr if as_json or stderr else sys.stdout
        # `force_terminal` is given, since FORCE_COLOR would otherwise put a live view into a pipe.
        self.console = Console(file=stream, force_terminal=stream.isatty(), markup=False, highlight=False, emoji=False)
        self._after_gap = True

    @property
    def where(self) -> str | None:
        """The project's folder as one would type it, unless it is the current one."""
        folder, here = self.folder.expanduser().resolve(), Path.cwd()
        if folder == here:
            return None
        short = str(folder.relative_to(here)) if folder.is_relative_to(here) else str(folder)
        return f"./{short}" if short.startswith(("-", "~")) else short

    def say(self, *parts: Part, label: Part = "", indent: int = 0, under: Part | None = None) -> None:
        """Prints text. Later lines are indented past the label, so that no text can pose as a line of makegood's."""
        head, body = styled(" " * indent, label), styled(*parts)
        body.expand_tabs(4)
        hang = Text(" " * head.cell_len) if under is None else styled(" " * indent, under)
        if self.console.is_terminal:
            lines = body.wrap(self.console, max(10, min(self.console.width, _WIDEST) - head.cell_len), overflow="fold")
        else:
            lines = body.split("\n", allow_blank=True)
        whole = [(hang if number else head) + line for number, line in enumerate(lines)]
        for line in whole:
            line.rstrip()
        self.console.print(Text("\n").join(whole), soft_wrap=True)
        self._after_gap = False

    def gap(self) -> None:
        if not self._after_gap:
            self.console.print()
        self._after_gap = True

    def title(self, text: str, style: str = "bold cyan") -> None:
        self.gap()
        self.say((text, style), label=("── ", style))

    def heading(self, text: str, style: str = "bold") -> None:
        self.gap()
        self.say((text, style))

    def bullets(self, heading: str, items: Iterable[str], style: str = "bold") -> None:
        for number, item in enumerate(items):
            if not number:
                self.heading(heading, style)
            self.say(item, label="- ", indent=2)

    def command(self, command: str, indent: int = 2) -> None:
        """Prints a command without wrapping it, so that it can be copied."""
        if launcher := os.environ.get("MAKEGOOD_COMMAND"):
            command = re.sub(r"^makegood\b", lambda _: shlex.quote(launcher), command, flags=re.MULTILINE)
        line = styled(" " * indent, (command.replace("\n", "\n" + " " * indent), "bold cyan"))
        self.console.print(line, soft_wrap=True)
        self._after_gap = False

    def halt(self, halt: Halt) -> NoReturn:
        """Shows a `Halt` and exits. It is for commands that drive no run, so it never suggests `resume`."""
        self.say(halt.sentence)
        if not halt.next.startswith(RESUME):
            self.command(halt.next)
        if self.as_json:
            print_json({"error": halt.sentence, "mechanism": halt.mechanism})
        raise typer.Exit(3)

    def with_dir(self, command: str) -> str:
        from makegood.views.choices import with_dir

        return with_dir(command, self.where)

    def with_dir_in_text(self, sentence: str) -> str:
        from makegood.views.choices import with_dir_in_text

        return with_dir_in_text(sentence, self.where)


@contextmanager
def screen_for(folder: Path, as_json: bool) -> Iterator[Screen]:
    """Yields a command's screen. Any command that a `UsageError` names gets `--dir` for this folder, if needed."""
    screen = Screen(folder, as_json)
    try:
        folder.expanduser()
    except RuntimeError:
        raise UsageError(f"{folder} starts with the home of no known user. Name another --dir.") from None
    try:
        yield screen
    except UsageError as error:
        raise UsageError(screen.with_dir_in_text(str(error))) from None
