"""The run's caps on tokens, money and time. Room for a call is reserved before it is made."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from makegood.core.bounds import Bounds
from makegood.core.errors import RESUME, Halt, Interrupted
from makegood.core.messages import Spend, Usage

SHORTEST_REPLY_TOKENS = 2000
POLL_SECONDS = 0.05
_LOST = " Workers that were lost in the middle of a call may have spent up to {}."

# The price of a call whose reply has this many tokens; 0 where it is not known.
Cost = Callable[[int], float]


@dataclass(eq=False)
class Reservation:
    tokens: int
    usd: float
    reply_tokens: int = 0


class Balance(NamedTuple):
    """What the run has spent and reserved so far."""

    spent: Spend
    seconds: float
    held: Collection[Reservation]  # for calls in flight
    lost: Collection[Reservation] = ()  # for calls whose worker went silent, which may have been paid for


class Budget:
    _poll_seconds = POLL_SECONDS

    def __init__(self, bounds: Bounds, spent: Spend, seconds_run: float) -> None:
        self._bounds = bounds
        self._spent = spent
        self._began = time.monotonic() - seconds_run
        self._held: set[Reservation] = set()
        self._lock = threading.Lock()

    @property
    def spent(self) -> Spend:
        return self._spent

    @contextmanager
    def clock_paused(self) -> Iterator[None]:
        """Time in which the run waits for the operator is not time spent running."""
        began = time.monotonic()
        try:
            yield
        finally:
            self._began += time.monotonic() - began

    def charge(self, usage: Usage) -> None:
        with self._lock:
            self._spent = self._spent.plus(usage)

    @contextmanager
    def reserve(
        self, input_tokens: int, reply_tokens: int, cost: Cost, stop: threading.Event, waiting: Callable[[str], None]
    ) -> Iterator[int]:
        """Reserves budget for one call, and yields the most reply tokens that it may ask for."""
        fit = partial(self._fit, input_tokens, reply_tokens, cost)
        reservation = self._hold(fit)
        if reservation is None:
            waiting("the budget is nearly spent; waiting for the calls in flight")
        while reservation is None:
            if stop.wait(self._poll_seconds):
                raise Interrupted
            reservation = self._hold(fit)
        try:
            yield reservation.reply_tokens
        finally:
            self._release(reservation)

    def _hold(self, fit: Callable[[Balance], Reservation | None]) -> Reservation | None:
        with self._lock:
            if reservation := fit(Balance(self._spent, time.monotonic() - self._began, self._held)):
                self._held.add(reservation)
            return reservation

    def _release(self, reservation: Reservation) -> None:
        with self._lock:
            self._held.remove(reservation)

    def _fit(self, input_tokens: int, reply_tokens: int, cost: Cost, standing: Balance) -> Reservation | None:
        """None means that there may be more room when the calls in flight have ended."""
        self._check_time(standing.seconds / 60)
        spent, held = standing.spent, [*standing.held, *standing.lost]
        counts = self._bounds.counts_tokens_costing
        tokens = input_tokens + reply_tokens
        if counts(cost(reply_tokens)):
            reserved = sum(each.tokens for each in held if counts(each.usd))
            tokens = self._bounds.token_cap - self._bounds.counted_tokens(spent) - reserved
        usd = max(0.0, self._bounds.usd - (spent.usd or 0) - sum(each.usd for each in held))
        shortest = min(reply_tokens, SHORTEST_REPLY_TOKENS)
        affordable = min(reply_tokens, tokens - input_tokens, _affordable(cost, usd, reply_tokens))
        if affordable < reply_tokens and standing.held:
            return None
        if tokens < input_tokens + shortest:
            raise self._out_of_tokens(standing, input_tokens + shortest)
        if affordable < shortest:
            raise self._out_of_money(standing, cost(shortest))
        return Reservation(input_tokens + affordable, cost(affordable), affordable)

    def _check_time(self, minutes: float) -> None:
        cap = self._bounds.run_minutes
        if cap is not None and minutes >= cap:
            raise Halt(
                "budget",
                f"The run has taken {minutes:,.1f} minutes, and bounds.run_minutes is {cap:g}.",
                f"{RESUME} --set bounds.run_minutes={_higher(minutes, least=10)}",
            )

    def _out_of_tokens(self, standing: Balance, needed: int) -> Halt:
        spent, cap = self._bounds.counted_tokens(standing.spent), self._bounds.token_cap
        lost = _LOST.format(f"{sum(each.tokens for each in standing.lost):,} more") if standing.lost else ""
        return Halt(
            "budget",
            f"The run has spent {spent:,} of its {cap:,} tokens, and the next call needs about {needed:,}.{lost}",
            f"{RESUME} --set bounds.tokens={_higher(max(cap, standing.spent.tokens + needed), least=500_000)}",
        )

    def _out_of_money(self, standing: Balance, needed: float) -> Halt:
        spent, cap, next = standing.spent.usd or 0, self._bounds.usd, max(needed, 0.01)
        lost = _LOST.format(f"${sum(each.usd for each in standing.lost):,.2f} more") if standing.lost else ""
        return Halt(
            "budget",
            f"The run has spent ${spent:,.2f} of its ${cap:,.2f}; the next call may cost ${next:,.2f}.{lost}",
            f"{RESUME} --set bounds.usd={_higher(max(cap, spent + needed), least=5)}",
        )


def _affordable(cost: Cost, usd: float, reply_tokens: int) -> int:
    full = cost(reply_tokens)
    if full <= usd:
        return reply_tokens
    base = cost(0)
    return 0 if base >= usd else int(reply_tokens * (usd - base) / (full - base))


def _higher(amount: float, least: int) -> int:
    """About double the amount, as a round figure."""
    doubled = max(2 * amount, least)
    step: int = 10 ** max(0, int(math.log10(doubled)) - 1)
    return math.ceil(doubled / step) * step
