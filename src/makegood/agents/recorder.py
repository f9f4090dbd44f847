"""Writes the gateway's replies, spending, faults and waits to the ledger as they happen."""

import time

from makegood.core import events as ev
from makegood.core.messages import Reply, Usage
from makegood.store.transcript import Transcript


class JobRecorder:
    """Records one request to the model in a job's transcript."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        # Time spent waiting on an outage, the budget or the relay does not count against the job.
        self._working_since: float | None = time.monotonic()

    def replied(self, reply: Reply, usage: Usage) -> None:
        seconds = time.monotonic() - self._working_since if self._working_since else 0
        self._transcript.add(reply, seconds=seconds, before=[ev.Spent(usage=usage)])

    def wasted(self, usage: Usage) -> None:
        self._transcript.write(ev.Spent(usage=usage))

    def absorbed(self, mechanism: str, evidence: str) -> None:
        if self._working_since:
            self._working_since = time.monotonic()  # a failed request's time does not count against the job
        self._transcript.write(ev.Absorbed(mechanism=mechanism, evidence=evidence))

    def waiting(self, text: str) -> None:
        if not text and self._working_since:
            return  # there was no wait to end
        self._working_since = None if text else time.monotonic()
        self._transcript.write(ev.Waited(text=text))

    def thinking(self, model: str) -> None:
        self._transcript.write(ev.Waited(text=model and model + ev.IS_THINKING))

    def image(self, digest: str) -> bytes:
        return self._transcript.image(digest)
