"""The one process that coordinates a run: it stores what `decide` says, and sends out the jobs."""

import math
import os
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from functools import partial
from typing import Protocol

from makegood.agents.context import RunServices
from makegood.agents.outside import probe_agent
from makegood.agents.recorder import JobRecorder
from makegood.agents.role import Suspended
from makegood.core import events as ev
from makegood.core.decide import actor_of, decide
from makegood.core.errors import RESUME, Interrupted, Unreachable, UsageError
from makegood.core.jobs import Chartered, Job, Outcome
from makegood.core.stages import Stop
from makegood.core.state import State
from makegood.ecosystems.registry import open_sandbox
from makegood.git.disk import put, remove
from makegood.models import Gateway, Source
from makegood.models.relay import Relay
from makegood.runtime.dependencies import agreed_versions
from makegood.runtime.executors import Executor, JobThreads, open_executor
from makegood.runtime.jobs import carry_out, ending_of, stop_for
from makegood.runtime.project import Project
from makegood.runtime.screenshots import keep_screenshots
from makegood.runtime.services import open_services
from makegood.runtime.signals import catching_signals
from makegood.store.journal import Journal
from makegood.store.room import is_disk_full, require_room
from makegood.store.transcript import Transcript
from makegood.views.evidence import evidence_of

_LOOK_SECONDS = 0.2  # how soon input from another terminal is noticed
_BACKUP_SECONDS = 30


class Observer(Protocol):
    """Watches the run, and may store what the operator says."""

    def look(self, journal: Journal) -> bool:
        """Called on the driver's thread after each change, and a few times a second, so it must not block.

        True means that the operator is about to answer, so a run that waits for them should not exit.
        """


class OfflineModel(Source, Protocol):
    """A model with no server behind it: the relay, or a recording."""

    def ending(self, job: Job, events: Sequence[ev.Event], stop: threading.Event) -> AbstractContextManager[None]:
        """Wraps the writing of any job's last events, and the decisions that follow. It may delay them."""


class Driver:
    def __init__(
        self,
        project: Project,
        journal: Journal,
        observer: Observer | None,
        offline_models: Mapping[str, OfflineModel] = {},
    ) -> None:
        self._offline_models = dict(offline_models)
        self._project = project
        self._journal = journal
        self._observer = observer
        self._stop = threading.Event()
        self._pause = threading.Event()
        self._interrupted = False
        self._threads: JobThreads | None = None
        self._executor: Executor  # set when the run is opened
        self._decided = 0
        self._trial_at: str | None = None
        self._backed_up_at = -math.inf
        self._lock_file = project.lock_path.stat()
        project.pause_path.unlink(missing_ok=True)  # it was meant for an earlier driver

    def drive(self, terms: ev.Terms | None = None) -> Stop | None:
        """Drives the run until it is over or waits. A run that was driven before is given its `terms` again.

        Returns a stop only if it could not be stored: the disk is full, or the database is gone.
        """
        with catching_signals(self._interrupt), ExitStack() as opened:
            try:
                self._drive(terms, opened)
            except Exception as error:
                self._require_state()
                if unstored := self._stop_for(error):
                    return unstored
        self._require_state()
        self._project.after_write(self._journal.state)
        self._look()
        return None

    def _drive(self, terms: ev.Terms | None, opened: ExitStack) -> None:
        journal, state = self._journal, self._journal.state
        opened.callback(remove, self._project.scratch)
        while not state.over:
            if not _is_stuck(state, terms or state.terms):
                journal.ledger.database.reserve()
                if terms or state.stop:
                    journal.write([ev.Resumed(terms=terms or state.terms)], "system")
                self._look()
                self._threads = self._threads or self._open(opened)
                self._coordinate(self._threads)
            terms = None
            if not self._wait_for_operator():
                break
        if state.stage == "completed":
            put(self._project.evidence_path, f"{evidence_of(state).model_dump_json(indent=2)}\n".encode())
            keep_screenshots(self._project, journal)

    def _stop_for(self, error: Exception) -> Stop | None:
        journal = self._journal
        stop, traces = stop_for(journal.state, Interrupted() if self._interrupted else error, self._project.home)
        self._stop.set()
        if self._threads:
            self._threads.close()
        try:
            journal.write(traces, "system")
            stored = journal.write_from(
                lambda state: [] if state.over or state.stop else [(ev.Stopped(stop=stop), "system")]
            )
        except (OSError, Unreachable) as failure:
            if isinstance(failure, OSError) and not is_disk_full(failure):
                raise
            return stop_for(journal.state, failure, self._project.home)[0]
        if not stored and stop.mechanism == "bug":
            raise error  # the run had already ended or stopped, so no stop reports this
        return stop if not stored and stop.mechanism == "disk_full" else None

    def _require_state(self) -> None:
        """Raises if `.makegood` was deleted, since the open ledger would go on taking writes that nobody can read."""
        project = self._project
        with suppress(FileNotFoundError):
            if os.path.samestat(project.lock_path.stat(), self._lock_file):
                return
        self._stop.set()
        left = (
            f"A copy of it is kept, which lacks at most the last {_BACKUP_SECONDS} s. Go on from there: `{RESUME}`."
            if project.backup.exists
            else 'Its work is gone. Start again: `makegood build "…"`.'
        )
        raise UsageError(f"{project.home} was deleted while the run was going. {left}")

    def _open(self, opened: ExitStack) -> JobThreads:
        """Tests the sandbox and then every model, before anything costly is paid for."""
        project, journal, state = self._project, self._journal, self._journal.state
        settings = state.terms.settings
        remove(project.scratch)
        project.scratch.mkdir()
        require_room(project.scratch)
        sandbox = open_sandbox(settings.sandbox, project.scratch / "sandbox")
        if "relay" in settings.models.roster():
            self._offline_models["relay"] = opened.enter_context(closing(Relay(project.relay_path)))
        # An offline model answers only on this machine, and can delay the end of every job.
        self._executor = opened.enter_context(open_executor(journal, sandbox, alone=bool(self._offline_models)))
        journal.write([self._executor.equipped(state.charter)], "system")
        self._look()

        gateway = opened.enter_context(Gateway(settings, self._executor.budget, self._stop, self._offline_models))
        services = open_services(project, journal, sandbox, gateway, self._stop, self._pause)
        if journal.sync:  # send the commits that were made before there could be workers
            journal.sync([entry.event for entry in journal.ledger.entries(journal.run, transcripts=True)])
        threads = opened.enter_context(closing(JobThreads(settings.bounds.parallel, partial(self._do, services))))
        opened.callback(self._stop.set)  # so that nothing is left running when the rest closes
        services.repo.objects.fetch(state.trunk)  # if it is lost, nothing more is paid for
        self._probe(services)
        return threads

    def _probe(self, services: RunServices) -> None:
        """Tests each agent and model. It uses a thread, so that the operator sees each retry."""

        def probe() -> None:
            recorder = JobRecorder(Transcript(self._journal, "probe/root/1"))
            settings = self._journal.state.terms.settings
            for command in settings.models.agents():
                probe_agent(command, services.sandbox, settings, services.trees, services.stop)
            for model in settings.models.roster():
                services.gateway.probe(model, recorder)

        with ThreadPoolExecutor(1) as thread:
            probing = thread.submit(probe)
            try:
                while not wait([probing], _LOOK_SECONDS).done and not self._journal.refresh().over:
                    self._look()
            finally:
                if not probing.done():
                    self._stop.set()
        probing.result()

    def _coordinate(self, threads: JobThreads) -> None:
        journal, state = self._journal, self._journal.state
        while True:
            journal.changed.clear()
            if self._stop.is_set():
                raise Interrupted
            self._require_state()
            if time.monotonic() > self._backed_up_at + _BACKUP_SECONDS:
                self._project.backup.update()
                self._backed_up_at = time.monotonic()
            self._settle()
            (self._pause.set if state.halt else self._pause.clear)()
            threads.start(self._executor.share_out())
            self._lay_out_trial()
            if state.over or state.stop:
                return
            self._look()
            journal.changed.wait(_LOOK_SECONDS)

    def _do(self, services: RunServices, id: str, delivery: int) -> None:
        state = self._journal.state
        if open_job := state.current(id, delivery):
            job = open_job.job
            self._end(job, ending_of(state, open_job, services.trees, partial(self._carry_out, services, job)))

    def _carry_out(self, services: RunServices, job: Job) -> Outcome | Suspended:
        with agreed_versions(self._project, self._journal):
            return carry_out(services, self._journal.snapshot(), job)

    def _end(self, job: Job, events: list[ev.Event]) -> None:
        """Each outcome is decided on before the next is written, so the order of outcomes fixes the whole run."""
        with ExitStack() as held:
            for model in self._offline_models.values():
                held.enter_context(model.ending(job, events, self._stop))
            with self._journal.reading():
                if isinstance(last := events[-1], ev.JobEnded) and isinstance(last.outcome, Chartered):
                    events = [self._executor.equipped(last.outcome.charter), *events]
                self._journal.write(events, job.role, job.id)
                self._settle()

    def _settle(self) -> None:
        while not self._stop.is_set() and self._journal.refresh().news != self._decided:
            self._journal.write_from(self._decide)

    def _decide(self, state: State) -> list[tuple[ev.Event, str]]:
        self._decided = state.news
        return [(decision, actor_of(state, decision)) for decision in decide(state)]

    def _lay_out_trial(self) -> None:
        state = self._journal.state
        if state.trunk != self._trial_at and any(asking.question.purpose == "verdict" for asking in state.unanswered):
            remove(self._project.trial)
            self._project.trial.mkdir()
            self._project.repo(self._journal.ledger, self._journal).layout.check_out(state.trunk, self._project.trial)
            self._trial_at = state.trunk

    def _wait_for_operator(self) -> bool:
        """Waits while the operator is about to answer. Returns whether they said something that lets the run go on."""
        state = self._journal.state
        if not (state.stop and state.stop.for_operator):
            return False
        with self._executor.budget.clock_paused() if self._threads else nullcontext():
            while self._look() and not self._interrupted:
                self._journal.changed.clear()
                self._journal.changed.wait(_LOOK_SECONDS / 4)
                self._journal.refresh()
        return self._journal.refresh().heard and not self._interrupted

    def _look(self) -> bool:
        if self._project.pause_path.exists():
            self._interrupt()
        observer, self._observer = self._observer, None  # one that raises is not called again
        staying = bool(observer and observer.look(self._journal))
        self._observer = observer
        return staying

    def _interrupt(self) -> None:
        self._interrupted = True
        if not self._stop.is_set():  # a second signal may come while the first holds the event's lock
            self._stop.set()


def _is_stuck(state: State, terms: ev.Terms) -> bool:
    """Whether the run waits for the operator, who has said nothing new. Then nothing is written and nothing paid."""
    return bool(state.stop and state.stop.for_operator and not state.heard and terms == state.terms)
