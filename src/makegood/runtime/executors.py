"""Where a run's jobs are done: all on this machine's threads, or shared out among workers (see fleet/)."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol

from makegood.core import events as ev
from makegood.core.charter import Charter
from makegood.core.state import OpenJob
from makegood.models import Budget
from makegood.runtime.equipment import equipped
from makegood.sandbox import Sandbox
from makegood.store.database import Schema
from makegood.store.journal import Journal


class Executor(Protocol):
    @property
    def budget(self) -> Budget: ...

    def equipped(self, charter: Charter | None) -> ev.Equipped:
        """What the machines that do the jobs offer and lack."""

    def share_out(self) -> list[OpenJob]:
        """Sends running jobs to other machines. Returns those that this machine is to do."""


class OneMachine:
    def __init__(self, journal: Journal, sandbox: Sandbox) -> None:
        state = journal.state
        self.budget = Budget(state.bounds, state.spend, state.seconds_run)
        self._journal = journal
        self._sandbox = sandbox

    def equipped(self, charter: Charter | None) -> ev.Equipped:
        return equipped(self._sandbox, self._journal.state.terms.settings, charter)

    def share_out(self) -> list[OpenJob]:
        with self._journal.reading() as state:
            return state.running


@contextmanager
def open_executor(journal: Journal, sandbox: Sandbox, *, alone: bool) -> Iterator[Executor]:
    """A run that must work `alone` uses no worker, even if its ledger is in PostgreSQL."""
    if not isinstance(journal.ledger.place, Schema):
        yield OneMachine(journal, sandbox)
        return
    from makegood.runtime.fleet.dispatch import Dispatch  # PostgreSQL's driver and DBOS are slow to import

    with Dispatch(journal.ledger.place, journal, sandbox, alone=alone) as dispatch:
        yield dispatch


class JobThreads:
    """Runs this machine's jobs on threads. It stores nothing: a resumed run restarts the ledger's open jobs."""

    def __init__(self, parallel: int, do: Callable[[str, int], None]) -> None:
        self._pool = ThreadPoolExecutor(parallel, thread_name_prefix="makegood-job")
        self._do = do
        self._started: set[int] = set()  # deliveries
        self._futures: list[Future[None]] = []

    def start(self, jobs: Iterable[OpenJob]) -> None:
        """Starts the jobs that have not been started yet. Raises what any earlier job raised."""
        for future in [future for future in self._futures if future.done()]:
            self._futures.remove(future)
            future.result()
        for open_job in jobs:
            if open_job.delivery not in self._started:
                self._started.add(open_job.delivery)
                self._futures.append(self._pool.submit(self._do, open_job.job.id, open_job.delivery))

    def close(self) -> None:
        """Starts no more jobs, and waits for those that are running."""
        self._pool.shutdown(cancel_futures=True)
