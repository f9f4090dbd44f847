"""Detects a request that did not fit the context window, when the server answers 200 all the same."""

import re

from makegood.core.messages import Reply, Request
from makegood.models.budget import SHORTEST_REPLY_TOKENS
from makegood.models.exchange import Exchange
from makegood.models.faults import Fault
from makegood.models.providers import Route
from makegood.models.tokens import BYTES_PER_TOKEN, IMAGE_TOKENS

SMALLEST_WINDOW = 512
_RUN = re.compile(r"(.)\1{7,}", re.DOTALL)


def can_condense(request: Request) -> bool:
    return any(isinstance(message, Reply) for message in request.messages)


def room_for_reply(window: int, tokens: int) -> int:
    return window - tokens * 5 // 4  # code takes more tokens than our estimate says


def shortest_reply(window: int) -> int:
    return min(SHORTEST_REPLY_TOKENS, window // 4)


def check_fit(request: Request, tokens: int, exchange: Exchange, route: Route, window: int | None) -> None:
    if _had_no_room(request, exchange, tokens, window):
        raise Fault("overflow", "had no room left to reply")
    # Hosted providers refuse what does not fit; a self-hosted server may drop the start of the request instead.
    counted = exchange.counts.input
    if (route.redirected or route.local) and _front_was_dropped(request, counted, tokens):
        raise Fault("overflow", f"read {counted:,} of about {tokens:,} tokens", window=counted)


def _had_no_room(request: Request, exchange: Exchange, tokens: int, window: int | None) -> bool:
    """One empty reply is a model with nothing to say. At the limit, or twice running, it is a full window."""
    if not exchange.draft.empty or not can_condense(request):
        return False
    if exchange.draft.cut_short and exchange.counts.output <= 1:
        return True
    previous = next(message for message in reversed(request.messages) if isinstance(message, Reply))
    empty_again = not (previous.text or previous.reasoning or previous.calls)
    return tokens > 0.9 * window if window else empty_again and tokens > 4 * SMALLEST_WINDOW


def _front_was_dropped(request: Request, counted: int, estimated: int) -> bool:
    """Tokenizers differ from our estimate, so a shortfall must be large, or stop at a likely window."""
    if counted < 0.97 * SMALLEST_WINDOW or counted >= 0.75 * estimated:
        return False
    for message in request.messages:
        # An image or a run of one character may cost next to nothing.
        estimated -= 0 if isinstance(message, Reply) else IMAGE_TOKENS * len(message.images)
        estimated -= sum(len(run[0]) for run in _RUN.finditer(message.text)) // BYTES_PER_TOKEN * 7 // 8
    power_of_two = 1 << (counted - 2).bit_length()
    at_a_window = counted >= 0.98 * power_of_two
    return counted < 0.75 * estimated if at_a_window else 3 * SMALLEST_WINDOW <= counted < 0.45 * estimated
