"""Shows a run as it goes: a live board on a terminal, and plain lines anywhere else."""

import time
from typing import Self

from rich.console import Group
from rich.live import Live
from rich.text import Text

from makegood.cli import documents
from makegood.cli.board import WAITING, board
from makegood.cli.keyboard import Keyboard
from makegood.cli.prompts import Pending, Prompt, pending_of, show_pending
from makegood.cli.screen import Screen
from makegood.core import events as ev
from makegood.core.fold import fold
from makegood.core.state import State
from makegood.core.text import one_line
from makegood.runtime.project import Project
from makegood.store.journal import Journal
from makegood.views.charter import charter_of
from makegood.views.figures import clock
from makegood.views.log import LogLine, base_of, line_of
from makegood.views.plan import plan_of
from makegood.views.status import OpenQuestion, status_of

_MARKS = {"plain": ("· ", "dim"), "stage": ("▸ ", "cyan"), "good": ("✓ ", "green"), "bad": ("✗ ", "red")}
_TALLEST = 20
_FRAME_SECONDS = 0.1


class Watch:
    """Shows a run as it is driven; use it in a `with`. It prompts only if `prompting` and stdin is a terminal."""

    def __init__(self, project: Project, screen: Screen, *, prompting: bool = True) -> None:
        self.shown: Pending | None = None  # the question, charter or plan that was shown last
        self.interrupted = False  # interrupted at a prompt, which leaves the run's stop as it was
        self._project = project
        self._screen = screen
        self._keyboard = Keyboard() if prompting and Keyboard.is_available() else None
        self._listening = self._keyboard is not None
        # A prompt must be seen even when the output goes to a file.
        self._prompt_screen = screen if screen.console.is_terminal else Screen(screen.folder, stderr=True)
        self._prompt: Prompt | None = None
        self._live: Live | None = None
        self._drawn_at = 0.0
        # Folded separately, so that each event is shown with the state just after it, and no job waits on the screen.
        self._state: State | None = None
        self._held: list[LogLine] = []  # lines held back while the operator types
        self._typed = False  # what was typed here is on the screen already
        self._absorbed: set[str] = set()
        self._equipment: ev.Equipped | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clear_board()
        self.interrupted = bool(self._prompt and self._state and self._state.stop)
        self._drop_prompt("")

    def look(self, journal: Journal) -> bool:
        self._hear(journal)
        state = self._catch_up(journal)
        matter = pending_of(state) if self._listening else None
        if self._prompt and self._prompt.matter != matter:
            stopping = state.halt or (state.stop and not state.stop.for_operator)
            self._drop_prompt("" if stopping else "Settled from another terminal.")
        if matter and not self._prompt:
            self._ask(matter, state)
        if not self._prompt:
            self._draw(state)
        return self._prompt is not None

    def _catch_up(self, journal: Journal) -> State:
        if not self._state:
            self._state = fold(journal.ledger.entries(journal.run))
            if not self._state.over:
                documents.show_terms(self._screen, self._state.terms.settings)
                if self._state.policy.base == "head":
                    self._screen.say(base_of(self._state), label=("Base     ", "dim"))
        state = self._state
        for entry in journal.ledger.entries(journal.run, state.seq):
            fold([entry], state)
            self._notice(entry, state)
        return state

    def _notice(self, entry: ev.Entry, state: State) -> None:
        line = line_of(entry, state)
        match event := entry.event:
            case ev.Answered() | ev.Approved() | ev.ChangesRequested() if entry.actor == "operator" and self._typed:
                self._typed = False
                return
            case ev.Moved(to="approval" | "completed") if self._can_animate:
                return  # a title follows that says as much
            case ev.Equipped() if event != self._equipment and not self._prompt:
                self._equipment = event
                documents.show_sandbox(self._screen, event)
                self._screen.gap()
            case ev.Approved() if entry.actor != "operator":
                self.shown = charter_of(state) if event.what == "charter" else plan_of(state)
                show_pending(self._screen, self.shown, state, self._project)
            case ev.Absorbed() if state.terms.settings.models.is_replay:
                pass  # the fault comes from the recording, and says nothing about this machine
            case ev.Absorbed() if event.mechanism not in self._absorbed and event.mechanism != "bug":
                self._absorbed.add(event.mechanism)  # some come with every reply
                line = line.model_copy(update={"weight": "step"})
            case ev.Asked() if not self._listening and state.running and (asked := _for_a_person(state, event)):
                self._held += [line.model_copy(update={"text": text, "weight": "milestone"}) for text in asked]
        self._held.append(line)
        if not self._prompt:
            self._release()

    def _release(self) -> None:
        for line in self._held:
            text = "\n".join(one_line(part, 300) for part in line.text.split("\n")[:4] if part.strip())
            if line.type == "Asked":
                text = self._screen.with_dir_in_text(text)
            if not self._screen.console.is_terminal:
                if line.weight != "detail":
                    self._screen.say(text, label=f"{clock(line.time)} ")
            elif line.weight == "milestone" or (line.weight == "step" and not self._can_animate):
                self._screen.say((text, "bold" if line.tone == "stage" else ""), label=_MARKS[line.tone])
        self._held.clear()

    def _ask(self, matter: Pending, state: State) -> None:
        assert self._keyboard
        self._clear_board()
        self.shown = matter
        show_pending(self._prompt_screen, matter, state, self._project)
        if isinstance(matter, OpenQuestion) and state.stage == "executing" and state.running:
            self._prompt_screen.say(("Other units go on meanwhile.", "dim"))
        self._prompt = Prompt(matter, self._prompt_screen, self._keyboard)
        self._prompt.open()

    def _hear(self, journal: Journal) -> None:
        try:
            if self._prompt and self._prompt.hear(journal):
                self._prompt = None
                self._typed = True
                self._prompt_screen.gap()
                self._release()
        except EOFError:
            self._listening = False
            self._drop_prompt("")

    def _drop_prompt(self, why: str) -> None:
        if self._prompt:
            self._prompt.keyboard.forget()
            self._prompt = None
            self._prompt_screen.say((why, "dim"))
            self._prompt_screen.gap()
        self._release()

    @property
    def _can_animate(self) -> bool:
        return self._screen.console.is_terminal and not self._screen.console.is_dumb_terminal

    def _draw(self, state: State) -> None:
        console, now = self._screen.console, time.time()
        if not self._can_animate or state.over or state.stop:
            self._clear_board()
            return
        # A frame's cost grows with the plan, so a large one is drawn less often.
        if self._live and abs(now - self._drawn_at) < _FRAME_SECONDS * max(1, len(state.plan.units) / 200):
            return
        self._drawn_at = now
        if not self._live:
            self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
            if self._keyboard:
                self._keyboard.echo(False)  # a stray key would shift the board
        status = status_of(state, driven=True)
        status = status.model_copy(update={"seconds": status.seconds + max(0, now - state.time)})
        frames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if console.encoding.startswith("utf") else "|/-\\"
        spinner = frames[int(now * 5) % len(frames)]
        rows = board(state, status, min(_TALLEST, console.height - 6), self._screen.with_dir, spinner)
        for row in rows:
            lines = 2 if row.plain.startswith(WAITING) else 1  # its end may be a command
            row.truncate(lines * (console.width - 3), overflow="ellipsis")
        self._live.update(Group(Text(), *rows), refresh=True)

    def _clear_board(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None
            if self._keyboard:
                self._keyboard.echo(True)


def _for_a_person(state: State, asked: ev.Asked) -> list[str]:
    """A line for each new question that will wait while other work goes on."""
    if not pending_of(state):
        return []
    return [
        f'{asking.asker} asks: {one_line(asking.question.text)}\nTo answer: `makegood answer {asking.id} "…"`'
        for asking in state.unanswered
        if asking.question in asked.questions
    ]
