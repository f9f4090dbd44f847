"""A worker: it does the jobs of any run in its database, until it is told to leave."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.core.settings import Settings
from makegood.core.text import count
from makegood.ecosystems.registry import open_sandbox
from makegood.git.disk import remove
from makegood.runtime.config import load_settings
from makegood.runtime.fleet.joined_run import JoinedRun
from makegood.runtime.fleet.profile import WorkerProfile
from makegood.runtime.fleet.queues import Queues, Ticket
from makegood.runtime.project import Project
from makegood.runtime.runs import require_git
from makegood.runtime.signals import catching_signals
from makegood.store.database import Schema
from makegood.store.lock import driving, is_driven
from makegood.store.postgres import create
from makegood.store.roster import Roster, new_member

_LOOK_SECONDS = 0.5


def work(folder: Path, overrides: Sequence[str], tell: Callable[[str], None]) -> str:
    """Runs a worker until it leaves, and returns its id."""
    project = Project(folder)
    settings = load_settings(project.folder, overrides=overrides)
    if not settings.database.url:
        raise UsageError(
            "A worker takes its jobs from PostgreSQL. Name the database that the run uses: "
            "makegood worker --set database.url=postgresql://USER@HOST/NAME"
        )
    require_git()
    schema = Schema(settings.database.url, "makegood", new_member())
    create(schema)  # so that a wrong URL is reported at once, and clearly
    with _own_folder(project, schema.client) as home:
        Worker(schema, home, settings, tell).work()
    return schema.client


@contextmanager
def _own_folder(project: Project, name: str) -> Iterator[Path]:
    """Yields a temporary folder for this worker, and first removes those of workers that were killed."""
    project.create()
    homes = project.home / "workers"
    homes.mkdir(exist_ok=True)
    for lock in homes.glob("*.lock"):
        if lock.with_suffix("").exists() and not is_driven(lock):
            with suppress(OSError):  # another worker that is starting may be removing it too
                remove(lock.with_suffix(""))
                lock.unlink()
    home, lock = homes / name, homes / f"{name}.lock"
    with driving(lock):
        home.mkdir()
        try:
            yield home
        finally:
            remove(home)
            lock.unlink()


class Worker:
    def __init__(self, schema: Schema, home: Path, settings: Settings, tell: Callable[[str], None]) -> None:
        self._schema = schema
        self._home = home
        self._settings = settings
        self._tell = tell
        self._profile = WorkerProfile.of(open_sandbox(settings.sandbox, home / "sandbox"), settings.bounds.parallel)
        self._roster = Roster(schema, self._profile.model_dump_json())
        self._lock = threading.Lock()
        self._joined_runs: dict[JoinedRun, Ticket] = {}  # with the ticket that began each
        self._active_jobs: Counter[JoinedRun] = Counter()
        self._numbers = itertools.count(1)
        self._signals = 0
        self._left = False
        self._last_error = ""

    def work(self) -> None:
        profile, queues = self._profile, Queues(self._schema)
        with catching_signals(self._interrupt), queues.listening(profile.pool, profile.slots, self._take), self._roster:
            queues.forget(self._roster.remove_expired())
            self._tell(
                f"{self._schema.client} is ready, on {self._schema.server}: {count(profile.slots, 'job')} at once, "
                f"in {profile.name} with {', '.join(sorted(profile.offers))}; "
                f"keys for {', '.join(sorted(profile.providers)) or 'no provider'}."
            )
            while not self._signals:
                self._tend()
            if self._active_jobs.total():
                self._tell("Leaving once the calls in flight are stored. Press Ctrl-C again to drop them.")
            while not self._left:
                with self._lock:
                    self._left = not self._active_jobs.total()
                self._tend()

    def _interrupt(self) -> None:
        self._signals += 1

    def _take(self, ticket: Ticket) -> None:
        """Runs on one of DBOS's threads. If a ticket does not lead to a taken job, its driver sends it again."""
        with self._reporting_errors():
            if joined := self._joined_for(ticket):
                try:
                    joined.do(ticket.job, ticket.delivery, self._tell, leaving=bool(self._signals))
                finally:
                    with self._lock:
                        self._active_jobs[joined] -= 1

    def _joined_for(self, ticket: Ticket) -> JoinedRun | None:
        present = self._roster.present()
        with self._lock:
            if self._left or ticket.driver not in present:
                return None
            own = [joined for joined, first in self._joined_runs.items() if first.driver == ticket.driver]
            for joined in own:
                joined.tend(wanted=not self._signals)
            if not (found := next((joined for joined in own if not joined.stop.is_set()), None)):
                schema, folder = replace(self._schema, name=ticket.schema), self._home / str(next(self._numbers))
                found = JoinedRun(schema, ticket.run, Project(folder), self._settings.sandbox)
                self._joined_runs[found] = ticket
            self._active_jobs[found] += 1
            return found

    def _tend(self) -> None:
        if not self._left:
            time.sleep(_LOOK_SECONDS)
        with self._lock:
            joined_runs = dict(self._joined_runs)
        for joined in joined_runs if self._signals > 1 else ():
            joined.stop.set()
        with self._reporting_errors():
            present = self._roster.present() if joined_runs else set()
            for joined, first in joined_runs.items():
                with self._reporting_errors():
                    self._tend_to(joined, wanted=first.driver in present and not self._signals)

    def _tend_to(self, joined: JoinedRun, *, wanted: bool) -> None:
        with self._lock:
            if is_over := not self._active_jobs[joined] and (joined.stop.is_set() or not wanted):
                joined.stop.set()  # so that no ticket finds it
        if not is_over:
            joined.tend(wanted=wanted)
            return
        joined.close()
        with self._lock:
            del self._joined_runs[joined], self._active_jobs[joined]

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        """Catches and reports errors, so that no run can end the worker. An error that repeats is reported once."""
        try:
            yield
        except Exception as error:
            told = str(error) if isinstance(error, UsageError) else f"makegood has a bug: {error!r}"
            if told != self._last_error:
                self._last_error = told
                self._tell(told)
