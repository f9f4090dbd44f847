"""The ways in which a call to a model can fail."""

from typing import Literal

Kind = Literal[
    "auth",
    "quota",
    "filtered",  # the model or a content filter refused what was said
    "overflow",
    "unknown_model",
    "refused",
    "endless",
    # The rest may be temporary, and are retried. Each name is also the mechanism that the fault is recorded under.
    "rate_limit",
    "server_error",
    "unreachable",
    "no_first_token",
    "stalled_stream",
    "cut_stream",
    "empty_stream",
    "unreadable_reply",
]


class Fault(Exception):
    """`summary` follows the model's name in a sentence. `detail` is the server's text, and may echo a key."""

    def __init__(
        self,
        kind: Kind,
        summary: str,
        detail: str = "",
        *,
        words: str = "",
        retry_seconds: float = 0,
        window: int | None = None,
    ) -> None:
        super().__init__(summary)
        self.kind: Kind = kind
        self.summary = summary
        self.detail = detail
        self.words = words  # the server's own, in lower case, without what it quotes of the request or the reply
        self.retry_seconds = retry_seconds
        self.window = window

    @property
    def lasting(self) -> bool:
        return self.kind in ("auth", "quota", "filtered", "overflow", "unknown_model", "refused", "endless")
