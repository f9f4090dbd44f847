"""One run in the dashboard. Its state stays in memory between requests."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Literal

from makegood.core import events as ev
from makegood.core.errors import UsageError
from makegood.core.stages import Stop
from makegood.core.state import State
from makegood.core.value import Value
from makegood.git import Repo
from makegood.runtime.checking import CheckReport
from makegood.runtime.project import Project
from makegood.store.journal import Journal
from makegood.store.ledger import Ledger
from makegood.views.jobs import JobView, Owner, job_ids, job_of
from makegood.views.timeline import RunLog
from makegood.web.bodies import Flags
from makegood.web.launch import Launch
from makegood.web.previews import PreviewRunner
from makegood.web.wording import for_a_page

_LEAVING_SECONDS = 60  # a driver that holds a stopped run for longer has a person at its prompt
_LOOK_SECONDS = 0.1


class Checking(Value):
    state: Literal["off", "running", "ended"] = "off"
    report: CheckReport | None = None
    error: str | None = None


class Run:
    def __init__(self, id: str, project: Project, ledger: Ledger, name: str, number: int) -> None:
        self._unlogged: list[ev.Entry] = []  # folded, but not yet added to the RunLog
        self.id = id
        self.project = project
        self.journal = Journal(ledger, name, self._unlogged)
        self.number = number  # among its project's runs, from 1
        self.latest = True
        self.current = self  # the project's latest run that was not cancelled, or else its latest
        self.showing = PreviewRunner(project, name)
        self._log = RunLog()
        self._last = self.journal.state.seq
        self._launch: Launch | None = None
        self._launched_at: tuple[Stop | None, int] = (None, 0)
        self._going_on = 0
        self._check: Launch | None = None

    @cached_property
    def repo(self) -> Repo:
        return self.project.repo(self.journal.ledger, self.journal)

    @property
    def cancelled(self) -> bool:
        return self.journal.refresh().cancelled

    def last_terms(self) -> ev.Terms:
        """Those of the project's latest run."""
        if self.latest:
            return self.journal.refresh().terms
        return Journal(self.journal.ledger, self.journal.ledger.runs()[-1]).state.terms

    @contextmanager
    def reading(self) -> Iterator[tuple[State, bool]]:
        """The newest state, and whether a process drives the run or is about to."""
        with self.journal.reading():
            # Checked before and after the read, so that a run that is just starting or ending does not look abandoned.
            driven = self._is_held() or self._going_on > 0
            yield self.journal.refresh(), driven or self._is_held()

    def _is_held(self) -> bool:
        return self.latest and (bool(self._launch and self._launch.alive) or self.project.driven)

    def is_resuming(self, state: State, driven: bool) -> bool:
        """Whether the current stop is about to end, with nothing more needed from the operator."""
        if not (state.stop and driven):
            return False
        launched = self._launch and self._launch.alive and state.stop is self._launched_at[0]
        heard = state.heard and state.stop.for_operator and not (state.awaiting or state.unanswered)
        return bool(launched or heard)

    def refusal(self, state: State, driven: bool) -> str | None:
        """Why the last resume failed, until the run has a new event or a driver."""
        launch = self._unheard(state)
        return for_a_page(launch.refusal) if launch and launch.refusal and not driven else None

    def progress(self, state: State) -> str | None:
        """How far a resume is with downloading its model."""
        return launch.progress if (launch := self._unheard(state)) else None

    def _unheard(self, state: State) -> Launch | None:
        return self._launch if state.seq == self._launched_at[1] else None

    def version(self) -> str:
        """A string that changes whenever a page of this run might."""
        with self.reading() as (state, driven):
            newer = self.journal.ledger.entries(self.journal.run, max(self._last, state.seq), transcripts=True)
            self._last = newer[-1].seq if newer else max(self._last, state.seq)
            flags = (driven, self.is_resuming(state, driven), bool(self.refusal(state, driven)))
            told = (self._last, "".join(str(int(flag)) for flag in flags), self.showing.view.state)
            return "-".join(map(str, (*told, self.checking().state, abs(hash(self.progress(state) or 0)))))

    def run_log(self) -> RunLog:
        """The run's log, up to the same event as the state. Use it within `reading`."""
        self._log.take(self._unlogged)
        self._unlogged.clear()
        return self._log

    def jobs(self, owner: Owner) -> list[JobView]:
        """The owner's jobs, in the order of their first events."""
        with self.reading() as (state, driven):
            heard = {id: self.journal.ledger.entries(self.journal.run, job=id) for id in job_ids(state, owner)}
            order = sorted(heard, key=lambda id: heard[id][0].seq if heard[id] else float("inf"))
            return [job_of(id, heard[id], state, driven=driven) for id in order]

    def say(self, words: Callable[[State], Sequence[ev.Event]]) -> None:
        """Stores all of the operator's events or none, and makes sure that the run goes on."""
        with self.journal.reading():
            self.journal.write_from(lambda state: [(event, "operator") for event in words(state)])
            state = self.journal.state
            self.project.after_write(state)
            if state.over or state.awaiting:
                return
            if not self._is_held():
                self._resume(Flags())
            elif state.stop:
                self._going_on += 1
                threading.Thread(target=self._go_on_after_driver, daemon=True).start()

    def _go_on_after_driver(self) -> None:
        """Waits for a stopped driver to act on the operator's input. If it exits instead, this resumes the run."""
        deadline = time.monotonic() + _LEAVING_SECONDS
        try:
            with suppress(UsageError):  # the page offers Resume, which says what is wrong
                while time.monotonic() < deadline:
                    with self.journal.reading():
                        held, state = self._is_held(), self.journal.refresh()
                        if state.over or not (state.stop and state.heard):
                            return
                        if not held:
                            self._resume(Flags())
                            return
                    time.sleep(_LOOK_SECONDS)
        finally:
            with self.journal.reading():
                self._going_on -= 1

    def resume(self, flags: Flags) -> None:
        deadline = time.monotonic() + 10
        while self._is_leaving() and time.monotonic() < deadline:
            time.sleep(_LOOK_SECONDS)
        with self.reading() as (state, _):
            if state.over:
                raise UsageError(f"This run is {'cancelled' if state.cancelled else 'completed'}.")
            if self._is_held():
                raise UsageError("A process is driving this run already.")
            self._resume(flags)

    def pause(self) -> None:
        """Returns once no process drives the run."""
        deadline = time.monotonic() + _LEAVING_SECONDS
        try:
            while self._is_held():
                if time.monotonic() > deadline:
                    raise UsageError("The process that drives this run has not stopped yet. Try again.")
                self.project.pause_path.touch()  # each time, since a driver that is just starting removes it
                time.sleep(_LOOK_SECONDS)
        finally:
            self.project.pause_path.unlink(missing_ok=True)

    def check(self) -> None:
        with self.journal.reading():
            if not (self._check and self._check.alive):
                self._check = Launch(self.project, ["check"])

    def checking(self) -> Checking:
        if not (launch := self._check):
            return Checking()
        if launch.alive:
            return Checking(state="running")
        if launch.refusal:
            return Checking(state="ended", error=for_a_page(launch.refusal))
        return Checking(state="ended", report=CheckReport.model_validate(launch.printed))

    def _is_leaving(self) -> bool:
        with self.reading() as (state, driven):
            return bool(driven and state.stop and not self.is_resuming(state, driven))

    def _resume(self, flags: Flags) -> None:
        self._launched_at = (self.journal.state.stop, self.journal.state.seq)
        self._launch = Launch(self.project, ["resume", *flags.words()])
