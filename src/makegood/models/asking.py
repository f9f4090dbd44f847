"""The types and exceptions that pass between a job and the gateway."""

import threading
from dataclasses import dataclass
from typing import Protocol

from makegood.core.messages import Reply, Request, Usage


class CallRecorder(Protocol):
    """Records a job's model calls in the ledger. It is only ever called on the job's own thread."""

    def replied(self, reply: Reply, usage: Usage) -> None:
        """Called once, before `ask` returns and before the budget's reservation is released."""

    def wasted(self, usage: Usage) -> None:
        """Records usage that was billed but gave the job no reply."""

    def absorbed(self, mechanism: str, evidence: str) -> None:
        """Records a fault that was repaired or retried."""

    def waiting(self, text: str) -> None:
        """Tells the operator what the job is waiting for. Empty text means that the wait is over."""

    def thinking(self, model: str) -> None:
        """Tells the operator that this model is thinking, which counts as the job's time. Empty when it has done."""

    def image(self, digest: str) -> bytes:
        """The PNG that a message names."""


class Source(Protocol):
    """A model that is not an HTTP provider: the relay, a recording."""

    def answer(self, request: Request, recorder: CallRecorder, stop: threading.Event) -> Reply:
        """Blocks, and may raise `Interrupted` or `Halt`."""


@dataclass(frozen=True)
class Answer:
    reply: Reply
    usage: Usage


class Overflow(Exception):
    """The request does not fit the model. The job condenses it and asks again."""

    def __init__(self, window: int | None = None) -> None:
        super().__init__(f"The request does not fit in {f'{window:,} tokens' if window else 'the context window'}.")
        self.window = window


class NoTools(Exception):
    """The server does not accept tools. The job goes on in the compact dialect."""


class OutOfTime(Exception):
    """The job reached its time limit during a call that was otherwise healthy."""
