"""The state of one request to one server. The event loop writes it, and the job's thread watches it."""

import time
from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from makegood.core.settings import Effort
from makegood.models.errors import parse
from makegood.models.faults import Fault
from makegood.models.repair import Draft


@dataclass(frozen=True)
class Counts:
    """Token counts as the server reported them, 0 where it did not; and the cost, if it reported that."""

    input: int = 0
    cached: int = 0
    written: int = 0
    output: int = 0
    usd: float | None = None


@dataclass
class Exchange:
    reply_tokens: int
    learned: frozenset[str]  # the server's quirks, as they were known when the request was made
    effort: Effort | None = None
    token: str | None = field(default=None, repr=False)  # from a cloud's login
    began: float = field(default_factory=time.monotonic)
    heard_at: float = field(default_factory=time.monotonic)  # when the request left, or its latest token came
    pinged_at: float = 0  # when the server last sent anything at all
    thinking: bool = True  # nothing but thinking is coming, if anything is
    started: bool = False  # a token has come, so the call is billed
    sent: bytes = b""
    asked_for: Collection[str] = ()  # the names of the settings for thinking that were sent
    fault: Fault | None = None  # seen in the raw bytes, which say more than an SDK's exception does
    finished: bool = False  # the server said why the reply ended
    ended: bool = False  # the stream said that it was over
    draft: Draft = field(default_factory=Draft)  # the reply, or what came of it before the stream broke
    counts: Counts = field(default_factory=Counts)
    # `reasoning_details`, which pydantic-ai carries only for OpenRouter by name: this reply's, and earlier
    # replies' by their first call's id.
    details: list[dict[str, Any]] = field(default_factory=list)
    earlier_details: dict[str, Any] = field(default_factory=dict)
    mended: dict[str, str] = field(default_factory=dict)  # mechanism to evidence

    def heard(self) -> None:
        self.started = True
        self.heard_at = time.monotonic()

    def sent_body(self) -> dict[str, Any]:
        return parse(self.sent) or {}


# How the HTTP client finds the call's exchange, since the SDK between them passes nothing of ours along.
current: ContextVar[Exchange] = ContextVar("exchange")
