"""Lets a worker take a job, and stops it from writing once it no longer holds that job."""

from collections.abc import Sequence

from makegood.core import events as ev
from makegood.core.errors import Interrupted
from makegood.core.state import OpenJob, State
from makegood.store.journal import Journal
from makegood.store.ledger import Ledger


def write_if_untaken(journal: Journal, job: str, delivery: int, event: ev.Event) -> bool:
    def choose(state: State) -> list[tuple[ev.Event, str]]:
        open_job = state.current(job, delivery)
        return [(event, "system")] if open_job and not open_job.taken and not state.over else []

    return journal.write_from(choose, job)


class WorkerJournal(Journal):
    """A worker's journal. Each write is checked against the newest state, in the transaction that makes it."""

    def __init__(self, ledger: Ledger, run: str, worker: str) -> None:
        super().__init__(ledger, run)
        self._worker = worker
        self._held: dict[str, int] = {}  # deliveries, by job

    def take(self, job: str, delivery: int) -> OpenJob | None:
        with self.reading() as state:
            if not write_if_untaken(self, job, delivery, ev.JobTaken(delivery=delivery, worker=self._worker)):
                return None
            self._held[job] = delivery
            return state.jobs[job]

    def end(self, job: str, delivery: int, events: Sequence[ev.Event]) -> bool:
        """Writes the job's last events. Returns False, and writes nothing, if it was taken away or paused first."""

        def choose(state: State) -> list[tuple[ev.Event, str]]:
            open_job = state.current(job, delivery)
            return (
                [(event, open_job.job.role) for event in events] if open_job and open_job.taken == self._worker else []
            )

        if self.sync:
            self.sync(events)
        with self.reading():
            written = self.write_from(choose, job)
            self._held.pop(job, None)
        return written

    @property
    def overtaken(self) -> bool:
        """Whether the run is over, or a job that this worker holds has been sent out again."""
        with self.reading() as state:
            return state.over or not all(self._is_ours(state, job) for job in self._held)

    def _is_ours(self, state: State, job: str) -> bool:
        """A job that was only paused is still ours, so the reply to its call in flight is kept."""
        return job in state.jobs and state.jobs[job].delivery == self._held.get(job)

    def _append(self, events: Sequence[ev.Event], actor: str, job: str | None) -> None:
        def append(state: State) -> bool:
            ours = self._is_ours(state, job or "")
            kept = [event for event in events if ours or isinstance(event, ev.Spent)]  # what was paid always counts
            self.ledger.append(self.run, kept, actor, job)
            return ours

        if not self.alone(append):
            raise Interrupted
