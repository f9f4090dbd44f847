"""Decides which model to try next while servers fail, when to try it, and when to stop trying."""

import random
import threading
import time
from collections import Counter
from collections.abc import Mapping

from makegood.core.errors import Halt
from makegood.models.exchange import Exchange
from makegood.models.faults import Fault, Kind

FAILURES_TO_OPEN = 3
FIRST_DELAY_SECONDS = 0.5
LONGEST_DELAY_SECONDS = 30
# While the fallback is in use, one job tries its own model this often, to see whether it is back.
TRIAL_SECONDS = 60


class Circuit:
    """A circuit breaker for one model, shared by all jobs."""

    def __init__(self) -> None:
        self.failures = 0
        self.ready_at = 0.0
        self.trouble = ""  # the latest failure, worded as the start of a sentence
        self._failed_at = 0.0
        self._tried_at = 0.0
        self._lock = threading.Lock()

    @property
    def open(self) -> bool:
        return self.failures >= FAILURES_TO_OPEN

    def failed(self, began: float, delay_seconds: float, *, told: bool) -> None:
        with self._lock:
            now = time.monotonic()
            if began >= self._failed_at:  # calls that were in flight together count as one failure
                self.failures += 1
                self._failed_at = self._tried_at = now
            if told or self.open:
                self.ready_at = max(self.ready_at, now + delay_seconds)

    def trip(self, trouble: str) -> None:
        """Opens it at once, for a fault that another attempt would not mend."""
        with self._lock:
            self.failures, self.trouble = max(self.failures, FAILURES_TO_OPEN), trouble
            self._failed_at = self._tried_at = time.monotonic()

    def answered(self) -> None:
        with self._lock:
            self.failures, self.ready_at = 0, 0.0

    def rested(self, seconds: float) -> bool:
        return time.monotonic() >= self._tried_at + seconds

    def claim_trial(self, every_seconds: float) -> bool:
        """An open circuit lets one job through at a time."""
        with self._lock:
            now = time.monotonic()
            if now < self.ready_at or (self.open and not self.rested(every_seconds)):
                return False
            self._tried_at = now
            return True


class Outage:
    """One request's failures."""

    def __init__(self, model: str, fallback: str | None, circuits: Mapping[str, Circuit], seconds: float) -> None:
        self.model = model
        self.fallback = None if fallback == model else fallback
        self.latest: dict[str, Kind] = {}
        self.failures: Counter[str] = Counter()
        self.began: float | None = None
        self._circuits = circuits
        self._seconds = seconds
        self._not_before: dict[str, float] = {}
        self._told: dict[str, str] = {}
        self._left_time = False
        self.ruled_out: dict[str, Halt] = {}  # the models that will not answer this request, and why

    @property
    def lasted_seconds(self) -> float:
        return 0 if self.began is None else time.monotonic() - self.began

    @property
    def failure_summary(self) -> str:
        return "; ".join(self._told.values()) or self._circuits[self.model].trouble

    def trouble_of(self, model: str) -> str:
        return self._told[model] if model in self.ruled_out else self._circuits[model].trouble

    def exclude_seconds(self, seconds: float) -> None:
        """Leaves out of the outage the time spent waiting for the budget or loading an SDK."""
        if self.began is not None:
            self.began += seconds

    def rule_out(self, model: str, told: str, halt: Halt) -> None:
        """Leaves only the other model. Raises the halt of the job's own, if none is left."""
        self.ruled_out[model] = halt
        self._told[model] = told
        if all(name in self.ruled_out for name in (self.model, self.fallback) if name):
            own = self.ruled_out[self.model]
            also = f" The fallback failed too: {self._told[self.fallback]}." if self.fallback else ""
            raise Halt(own.mechanism, own.sentence + also, own.next) from None

    def leave_time(self) -> None:
        """A model may think for longer than an outage lasts. Its first such silence leaves time for one more try."""
        if self.began is not None and not self._left_time and self.lasted_seconds > self._seconds / 2:
            self.began, self._left_time = time.monotonic() - self._seconds / 2, True

    def failed(self, model: str, fault: Fault, told: str, exchange: Exchange) -> None:
        if self.began is None:
            self.began = exchange.heard_at  # the outage starts when the server went silent, not when the call began
        self.failures[model] += 1
        self.latest[model] = fault.kind
        self._told[model] = told + (f" and asks for {fault.retry_seconds:,.0f} s" if fault.retry_seconds >= 1 else "")
        circuit = self._circuits[model]
        circuit.trouble = f"{model} {fault.summary}"
        delay = max(fault.retry_seconds, self._backoff(max(self.failures[model], circuit.failures)))
        self._not_before[model] = time.monotonic() + delay
        circuit.failed(exchange.began, delay, told=fault.retry_seconds > 0)

    def seconds_left(self, model: str) -> float:
        """The seconds left to try this model. With a fallback, the first model gets only half of the time."""
        share = 0.5 if self.fallback and model == self.model and not self.failures[self.fallback] else 1
        return self._seconds * share - self.lasted_seconds

    def next(self) -> tuple[str, float] | None:
        """A model and the seconds to wait for it, or None when the time for this request is spent."""
        model = self._choose()
        wait = self._wait_seconds(model)
        circuit = self._circuits[model]
        if not wait and not circuit.claim_trial(self._backoff(circuit.failures)):
            wait = self._backoff(1)
        if wait and self.began is None:
            self.began = time.monotonic()
        return None if self.lasted_seconds + wait >= self._seconds else (model, wait)

    def _choose(self) -> str:
        model, fallback = self.model, self.fallback
        if not fallback or fallback in self.ruled_out:
            return model
        if model in self.ruled_out:
            return fallback
        if self.failures[fallback]:
            return min((model, fallback), key=lambda name: (self._wait_seconds(name), self.failures[name]))
        if self.failures[model] >= FAILURES_TO_OPEN or self._wait_seconds(model) >= self.seconds_left(model):
            return fallback
        return fallback if self._circuits[model].open and not self._circuits[model].rested(TRIAL_SECONDS) else model

    def _wait_seconds(self, model: str) -> float:
        return max(0, max(self._not_before.get(model, 0), self._circuits[model].ready_at) - time.monotonic())

    def _backoff(self, failures: int) -> float:
        first = min(FIRST_DELAY_SECONDS, self._seconds / 40)
        doubled: float = first * 2 ** min(failures - 1, 16)
        return min(doubled, LONGEST_DELAY_SECONDS, self._seconds / 8) * random.uniform(0.8, 1)
