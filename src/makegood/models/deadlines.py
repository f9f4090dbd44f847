"""How long a server may be silent, before and during a reply."""

import time
from dataclasses import dataclass

from makegood.core.bounds import Bounds
from makegood.core.settings import Effort
from makegood.models.asking import OutOfTime
from makegood.models.exchange import Exchange
from makegood.models.faults import Fault

SILENCE_SECONDS = 60
# A model that thinks may be silent for this many times `bounds.outage_seconds`.
_THINKING = {"low": 1, "medium": 1.5, "high": 3}
# Pings show that the server is there, but some send them for ever in place of a reply.
_WITH_PINGS = 2


@dataclass(frozen=True)
class Deadlines:
    silence_seconds: float
    pinging_seconds: float  # with no token, while the server sends something else
    job_seconds: float
    # After a failure, the wait for a first token counts towards the outage, not the job's time limit.
    in_outage: bool

    @classmethod
    def of(cls, bounds: Bounds, effort: Effort | None, job_seconds: float, in_outage: bool) -> "Deadlines":
        """`effort` is how hard the model may think without a word; None for one that answers at once."""
        usual = bounds.outage_seconds * _THINKING[effort] if effort else min(SILENCE_SECONDS, bounds.outage_seconds / 2)
        silence = bounds.first_token_seconds or usual
        return cls(silence, silence * _WITH_PINGS, job_seconds, in_outage)

    def within(self, seconds: float) -> "Deadlines":
        silence, pinging = min(self.silence_seconds, seconds), min(self.pinging_seconds, seconds)
        return Deadlines(silence, pinging, self.job_seconds, self.in_outage)

    def enforce(self, exchange: Exchange) -> None:
        now = time.monotonic()
        no_token = now - exchange.heard_at
        is_late = no_token > self.pinging_seconds or min(no_token, now - exchange.pinged_at) > self.silence_seconds
        if exchange.started:
            if is_late:
                raise Fault("stalled_stream", f"stalled for {no_token:,.0f} s in the middle of a reply")
            # Only a token that comes late shows that the stream is slow and not stalled.
            if exchange.heard_at - exchange.began > self.job_seconds:
                raise OutOfTime
        elif now - exchange.began > self.job_seconds and not self.in_outage:
            raise OutOfTime
        elif exchange.sent and is_late:
            raise Fault("no_first_token", f"sent no token in {no_token:,.0f} s")
