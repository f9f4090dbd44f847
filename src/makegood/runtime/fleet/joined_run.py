"""A worker's part in one run, under one driver. It ends when a job is taken from it, and another may then begin."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from makegood.agents.context import RunServices
from makegood.agents.outside import probe_agent
from makegood.agents.recorder import JobRecorder
from makegood.agents.role import Suspended
from makegood.core import events as ev
from makegood.core.errors import Halt, Unreachable, UsageError
from makegood.core.jobs import Outcome
from makegood.core.settings import SandboxSettings
from makegood.core.stages import Stop
from makegood.core.state import OpenJob
from makegood.ecosystems.registry import open_sandbox
from makegood.git.disk import remove
from makegood.models import Gateway
from makegood.runtime.dependencies import agreed_versions
from makegood.runtime.fleet.budget import SharedBudget
from makegood.runtime.fleet.holding import WorkerJournal
from makegood.runtime.fleet.needs import Needs, needs_of
from makegood.runtime.fleet.profile import READINESS
from makegood.runtime.jobs import carry_out, ending_of, stop_for
from makegood.runtime.project import Project
from makegood.runtime.services import open_services
from makegood.store.database import Schema
from makegood.store.ledger import Ledger
from makegood.store.transcript import Transcript


class JoinedRun:
    def __init__(self, schema: Schema, run: str, project: Project, sandbox: SandboxSettings) -> None:
        """`project` is a folder for this object alone, and `sandbox` is the worker's own setting."""
        self.stop = threading.Event()
        self._pause = threading.Event()
        self._worker = schema.client
        self._project = project
        self._sandbox = sandbox
        self._services: RunServices | None = None
        self._opening = threading.Lock()
        self._proved: set[str] = set()  # models and agents
        self._unended: list[tuple[str, ev.JobPaused | ev.JobReturned]] = []  # job endings that could not be written yet
        with ExitStack() as opened:
            self._journal = WorkerJournal(opened.enter_context(closing(Ledger(schema))), run, self._worker)
            self._budget = SharedBudget(self._journal, self._worker)
            opened.callback(remove, project.folder)
            self._opened = opened.pop_all()

    def tend(self, *, wanted: bool) -> None:
        """Stops or pauses the jobs as the run requires. If no more work is `wanted`, they pause after their call."""
        state = self._journal.refresh()
        if self._journal.overtaken:
            self.stop.set()
        (self._pause.set if state.halt or state.stop or not wanted else self._pause.clear)()

    def close(self) -> None:
        """Call it when no job is running. Raises Unreachable, and may then be tried again."""
        try:
            for job, ending in self._unended:
                self._journal.end(job, ending.delivery, [ending])
            self._budget.release_all()
        except UsageError as error:  # any but Unreachable means that the run's ledger no longer exists
            if isinstance(error, Unreachable):
                raise
        self._opened.close()

    def do(self, id: str, delivery: int, tell: Callable[[str], None], *, leaving: bool) -> None:
        try:
            if open_job := self._journal.take(id, delivery):
                tell(f"{id}: taken")
                events = [self._returned(delivery, "It is leaving.", READINESS)] if leaving else self._do(open_job)
                written = self._journal.end(id, delivery, events)
                tell(f"{id}: {_told(events[-1]) if written else 'no longer ours'}")
        except Exception as error:
            # If the job were only paused, it would come back to this worker and fail in the same way for ever.
            stop, _ = stop_for(self._journal.state, error, self._project.folder.parent)
            returned = self._returned(delivery, stop.sentence, READINESS)
            self._unended.append((id, ev.JobPaused(delivery=delivery) if isinstance(error, Unreachable) else returned))
            self.stop.set()
            raise

    def _do(self, open_job: OpenJob) -> list[ev.Event]:
        with self._journal.reading() as state:
            needs = needs_of(state, open_job.job)
        events = ending_of(state, open_job, self._project.folder.parent, partial(self._work, open_job, needs))
        if not (isinstance(last := events[-1], ev.JobPaused) and last.stop):
            return events
        if last.stop.mechanism == "database_unreachable":
            return [ev.JobPaused(delivery=open_job.delivery)]
        lacking = self._lacking(last.stop, needs)
        return [self._returned(open_job.delivery, last.stop.sentence, lacking)] if lacking else events

    def _lacking(self, stop: Stop, needs: Needs) -> str | None:
        """What this machine turns out to lack, if the stop is one that another machine might not have."""
        if stop.mechanism in ("sandbox_unavailable", "sandbox_lacks", "registry_unreachable", "disk_full"):
            return READINESS
        if stop.mechanism.startswith("provider_") and (unproved := self._unproved(needs)):
            return unproved[0]
        return needs.models[0] if stop.mechanism in ("provider_auth", "provider_quota") else None

    def _returned(self, delivery: int, sentence: str, lacking: str) -> ev.JobReturned:
        reason = f"{self._worker} cannot do it. {sentence}"
        return ev.JobReturned(delivery=delivery, reason=reason, lacks=(lacking,))

    def _work(self, open_job: OpenJob, needs: Needs) -> Outcome | Suspended:
        with self._opening:
            self._services = services = self._services or self._open()
            self._prove(services, open_job.job.id, needs)
        if lacking := services.sandbox.lacks(needs.sandbox):
            raise Halt("sandbox_lacks", f"Its sandbox no longer has {' or '.join(sorted(lacking))}.")
        with agreed_versions(self._project, self._journal):
            return carry_out(services, self._journal.snapshot(), open_job.job)

    def _open(self) -> RunServices:
        project, settings = self._project, self._journal.state.terms.settings
        project.scratch.mkdir(parents=True, exist_ok=True)
        own = {"kind": self._sandbox.kind} | ({"browser": "off"} if self._sandbox.browser == "off" else {})
        sandbox = open_sandbox(settings.sandbox.model_copy(update=own), project.scratch / "sandbox")
        gateway = self._opened.enter_context(Gateway(settings, self._budget, self.stop))
        return open_services(project, self._journal, sandbox, gateway, self.stop, self._pause)

    def _unproved(self, needs: Needs) -> tuple[str, ...]:
        return tuple(name for name in (needs.agent, *needs.models) if name and name not in self._proved)

    def _prove(self, services: RunServices, job: str, needs: Needs) -> None:
        """Tests the job's models and agent. They may work for the driver but not here, which must cost no attempt."""
        settings = self._journal.state.terms.settings
        for name in self._unproved(needs):
            if name != needs.agent:
                services.gateway.probe(name, JobRecorder(Transcript(self._journal, job)))
            else:
                probe_agent(name, services.sandbox, settings, services.trees, services.stop)
            self._proved.add(name)


def _told(ending: ev.Event) -> str:
    match ending:
        case ev.JobReturned():
            return f"given back. {ending.reason}"
        case ev.JobPaused():
            return f"put down. {ending.stop.sentence}" if ending.stop else "put down"
        case ev.Asked():
            return "waits for the operator's answer"
        case _:
            return "done"
