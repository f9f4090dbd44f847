"""Writes one run's events to the ledger, and keeps its state up to date."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter

from makegood.core import events as ev
from makegood.core.fold import fold
from makegood.core.state import State
from makegood.store.database import T
from makegood.store.ledger import Ledger


class Journal:
    """Threads may read `state`'s immutable values freely; to walk anything else, use `reading`."""

    def __init__(self, ledger: Ledger, run: str, kept: list[ev.Entry] | None = None) -> None:
        """Each entry that is folded is added to `kept`, for a reader who would otherwise read it twice."""
        self.ledger = ledger
        self.run = run
        self._kept = kept
        entries = self._read(0)
        try:
            self.state = fold(entries)
        except Exception:
            ledger.verify()  # damage has a message of its own; anything else is a bug of ours
            raise
        self.changed = threading.Event()  # set by every write that is folded
        self.sync: Callable[[Sequence[ev.Event]], None] | None = None  # first shares the commits that events name
        self._snapshot: State | None = None
        self._lock = threading.RLock()

    @contextmanager
    def reading(self) -> Iterator[State]:
        with self._lock:
            yield self.state

    def snapshot(self) -> State:
        with self._lock:
            self._snapshot = self.state.snapshot(self._snapshot)
            return self._snapshot

    def refresh(self) -> State:
        """Fold the events stored since the last refresh, those of other processes included."""
        with self._lock:
            return fold(self._read(self.state.seq), self.state)

    def _read(self, after: int) -> list[ev.Entry]:
        entries = self.ledger.entries(self.run, after)
        if self._kept is not None:
            self._kept += entries
        return entries

    def write(self, events: Sequence[ev.Event], actor: str, job: str | None = None) -> None:
        if self.sync:
            self.sync(events)
        self._append(events, actor, job)
        if not all(isinstance(event, ev.TRANSCRIPT) for event in events):
            self.refresh()
            self.changed.set()

    def _append(self, events: Sequence[ev.Event], actor: str, job: str | None) -> None:
        self.ledger.append(self.run, events, actor, job)

    def alone(self, work: Callable[[State], T]) -> T:
        """One transaction on the newest state, with no other writer in between. It may be tried more than once."""
        with self._lock:
            return self.ledger.database.transact(lambda _: work(self.refresh()))

    def write_from(self, choose: Callable[[State], Sequence[tuple[ev.Event, str]]], job: str | None = None) -> bool:
        """Write the (event, actor) pairs chosen from the newest state."""

        def write(state: State) -> bool:
            chosen = choose(state)
            for actor, pairs in groupby(chosen, itemgetter(1)):
                self.ledger.append(self.run, [event for event, _ in pairs], actor, job)
            return bool(chosen)

        with self._lock:
            # Folded only once stored, so that the state never runs ahead of the ledger.
            if written := self.alone(write):
                self.refresh()
                self.changed.set()
        return written

    def say(self, word: Callable[[State], ev.Event]) -> None:
        self.write_from(lambda state: [(word(state), "operator")])
