"""The driver's side of the fleet: it chooses a machine for each job, and takes jobs back from lost workers."""

import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import Self

from makegood.core import events as ev
from makegood.core.charter import Charter
from makegood.core.errors import RESUME
from makegood.core.stages import Stop
from makegood.core.state import OpenJob, State
from makegood.runtime.equipment import Machine, equipped
from makegood.runtime.fleet.budget import SharedBudget
from makegood.runtime.fleet.holding import write_if_untaken
from makegood.runtime.fleet.needs import Needs, needs_of
from makegood.runtime.fleet.pools import Pools
from makegood.runtime.fleet.queues import Queues, Ticket
from makegood.sandbox import Sandbox
from makegood.store.database import Schema
from makegood.store.journal import Journal
from makegood.store.reservations import Reservations
from makegood.store.roster import LEASE_SECONDS, Roster, new_member

_ROSTER_SECONDS = 1
_OVERDUE_SECONDS = 5  # its ticket may have gone to a worker that then died
_REMEDY = "Start a worker that can do it; this machine does what it can unless database.own_jobs is 0."


@dataclass
class _Untaken:
    needs: Needs
    stalled_since: float = field(default_factory=time.monotonic)
    tickets: dict[str, str] = field(default_factory=dict)  # the latest ticket's id, by queue
    queue: str | None = None  # the queue that it should be taken from, by `due_at`
    due_at: float = 0


class Dispatch:
    def __init__(self, schema: Schema, journal: Journal, sandbox: Sandbox, *, alone: bool) -> None:
        """A driver that works `alone` ignores all workers."""
        schema = replace(schema, client=new_member())
        self.budget = SharedBudget(journal, schema.client)
        self._schema = schema
        self._journal = journal
        self._settings = journal.state.terms.settings
        self._sandbox = sandbox
        self._alone = alone
        self._roster = Roster(schema)
        self._queues = Queues(schema)
        self._pools = Pools(self._settings)
        self._reservations = Reservations(journal.ledger.database)
        self._untaken: dict[int, _Untaken] = {}  # by delivery
        self._roster_read_at = 0.0

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            opened.enter_context(closing(self._queues))
            opened.enter_context(self._roster)
            self._reservations.clear_all_but(self._look_at_roster())
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def equipped(self, charter: Charter | None) -> ev.Equipped:
        """The best machine's equipment. One that has left still counts, so its checks are waited for, not dropped."""
        machines: list[Machine] = [*self._pools.ever_seen]
        if self._settings.database.own_jobs != 0 or not machines:
            machines.insert(0, self._sandbox)
        equipments = [equipped(machine, self._settings, charter) for machine in machines]
        asked = {need for criterion in charter.criteria for need in criterion.needs} if charter else set()
        return min(equipments, key=lambda equipment: (len(asked & equipment.lacks.keys()), len(equipment.lacks)))

    def share_out(self) -> list[OpenJob]:
        """Gives jobs to workers first, while they have free slots. Returns all the jobs that the driver has taken."""
        if time.monotonic() > self._roster_read_at + _ROSTER_SECONDS:
            self._check_workers()
        with self._journal.reading() as state:
            running = state.running
            load = Counter(open_job.taken for open_job in running if open_job.taken)
            untaken = sorted((each for each in running if not each.taken), key=lambda each: each.job.priority)
            self._untaken = {
                each.delivery: self._untaken.get(each.delivery) or _Untaken(needs_of(state, each.job))
                for each in untaken
            }
        sent = {delivery: each.queue for delivery, each in self._untaken.items() if time.monotonic() < each.due_at}
        load.update(filter(None, sent.values()))
        for open_job in untaken:
            if state.halt:
                self._write(open_job, ev.JobPaused(delivery=open_job.delivery))
            elif open_job.delivery not in sent and (place := self._place(open_job, load)):
                load[place] += 1
        return [open_job for open_job in running if open_job.taken == self._roster.id]

    def _place(self, open_job: OpenJob, load: Counter[str]) -> str | None:
        waiting, state = self._untaken[open_job.delivery], self._journal.state
        needs, own, most = waiting.needs, self._roster.id, self._settings.database.own_jobs
        room = self._pools.room_for(needs, state.unfit, load)
        free = sorted((queue for queue in room if room[queue] > 0), key=room.__getitem__, reverse=True)
        is_able, is_left_over = most != 0 and not self._sandbox.lacks(needs.sandbox), waiting.tickets or not free
        if self._alone or needs.driver_only or (is_able and is_left_over and (most is None or load[own] < most)):
            self._write(open_job, ev.JobTaken(delivery=open_job.delivery, worker=own))
            return own
        if not (room or is_able):
            self._wait_or_stop(open_job, self._pools.why_none(needs, state.unfit))
        elif free:
            return self._send(open_job, free)
        else:  # every machine that could do it is busy with this run
            waiting.stalled_since = time.monotonic()
        return None

    def _send(self, open_job: OpenJob, free: list[str]) -> str:
        """Sends a ticket to the first queue that has none for this job. A ticket already queued keeps its place."""
        waiting, job = self._untaken[open_job.delivery], open_job.job
        queued = [queue for queue in free if queue in waiting.tickets and self._queues.holds(waiting.tickets[queue])]
        if queued:
            waiting.stalled_since = time.monotonic()
            self._tell(open_job, "the workers are busy with other runs")
        elif waiting.tickets:
            self._wait_or_stop(open_job, "none has answered")
        queue = next((queue for queue in free if queue not in queued), free[0])
        if queue not in queued:
            ticket = Ticket(self._schema.name, self._journal.run, self._roster.id, job.id, open_job.delivery)
            waiting.tickets[queue] = self._queues.send(ticket, queue, job.priority)
        waiting.queue, waiting.due_at = queue, time.monotonic() + _OVERDUE_SECONDS
        return queue

    def _wait_or_stop(self, open_job: OpenJob, why: str) -> None:
        state = self._journal.state
        if time.monotonic() < self._untaken[open_job.delivery].stalled_since + state.bounds.outage_seconds:
            self._tell(open_job, f"no worker takes it: {why}")
            return
        returned = [fault.evidence for fault in state.faults if state.unfit and fault.mechanism == "worker_unfit"]
        sentence = " ".join([f"No worker took {open_job.job.id}: {why}.", *returned[-1:], _REMEDY])
        alone = f"{RESUME} --set database.own_jobs=none" if self._settings.database.own_jobs == 0 else RESUME
        stop = Stop(stage=state.stage, mechanism="no_worker", sentence=sentence, next=alone)
        self._write(open_job, ev.JobPaused(delivery=open_job.delivery, stop=stop))

    def _tell(self, open_job: OpenJob, text: str) -> None:
        if self._journal.state.waits.get(open_job.job.id) != text:
            self._write(open_job, ev.Waited(text=text))

    def _write(self, open_job: OpenJob, event: ev.Event) -> None:
        write_if_untaken(self._journal, open_job.job.id, open_job.delivery, event)

    def _check_workers(self) -> None:
        journal = self._journal
        with journal.reading() as state:  # before the roster is read, or a worker that just joined might seem lost
            held = [open_job for open_job in state.running if open_job.taken]
        known, present = len(self._pools.ever_seen), self._look_at_roster()
        if len(self._pools.ever_seen) > known:
            journal.write_from(self._equip)
        if not self._roster.steady:
            return
        self._reservations.lose_all_but(present)
        for open_job in held:
            if open_job.taken not in present:
                reason = f"{open_job.taken} has left, or was silent for {LEASE_SECONDS} s."
                journal.write([ev.JobReturned(delivery=open_job.delivery, reason=reason)], "system", open_job.job.id)

    def _equip(self, state: State) -> list[tuple[ev.Event, str]]:
        equipment = self.equipped(state.charter)
        return [] if equipment == state.equipment else [(equipment, "system")]

    def _look_at_roster(self) -> set[str]:
        self._roster_read_at = time.monotonic()
        present = self._roster.present() | {self._roster.id}
        if not self._alone:
            self._pools.update(present, self._roster.profiles)
        return present
