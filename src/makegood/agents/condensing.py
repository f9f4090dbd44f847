"""Fits a transcript into a request of limited size.

History is cut rarely and by half or more, so that between cuts each request begins with the
one before and the provider's cache hits. Code summarizes what is cut, in one line per call.
"""

import sys
from collections.abc import Iterator, Sequence

from makegood.agents.steering import is_steer
from makegood.core import events as ev
from makegood.core.messages import Message, Prompt, Reply, Request, Result, ToolSpec
from makegood.core.text import clip, one_line
from makegood.models import estimate_tokens
from makegood.models.memo import remembered
from makegood.models.tokens import BYTES_PER_TOKEN, preamble_tokens
from makegood.store.transcript import Transcript

_SMALLEST_TOKENS = 200  # the least room that the messages need
_CALL_TOKENS = 30

# Shares of the room that the system prompt and the tools leave.
_OPENING = 0.45
_DIGEST = 0.1
_RESULTS = 0.3
_AFTER_A_CUT = 0.7

# A system prompt also holds the brief or the plan, which may be of any size. Its instructions take about this much.
_INSTRUCTION_TOKENS = 1500


def room_in(window: int | None) -> int:
    """How many tokens a request may take of a context window, which must hold the reply too."""
    return max(window * 3 // 4, window - 32_000) if window else sys.maxsize


def shrink(request: Request, window: int | None) -> int:
    """The limit to try after a server found this request too long, whatever we had estimated."""
    preamble = preamble_tokens(request)
    return min(room_in(window), preamble + (_tokens(request) - preamble) * 3 // 4)


def fit(transcript: Transcript, tools: tuple[ToolSpec, ...], limit: int) -> Request | None:
    """The next request, within `limit` tokens. None if no cut brings it there."""
    if transcript.condensed:
        limit = min(limit, transcript.condensed.tokens)
    request = _request(transcript, tools, transcript.condensed)
    if _tokens(request) <= limit:
        return request
    preamble = preamble_tokens(_with_system_fitted(_request(transcript, tools, None), limit))
    if limit - preamble < _SMALLEST_TOKENS:
        return None
    for before, share in _cuts(transcript):
        condensed = ev.Condensed(before=before, tokens=limit)
        request = _request(transcript, tools, condensed)
        if _tokens(request) - preamble <= (limit - preamble) * share:
            transcript.condense(condensed)
            return request
    return None


def _tokens(request: Request) -> int:
    """A high estimate: many small calls, and output in short lines, cost more tokens than their length suggests."""
    calls = sum(len(message.calls) for message in request.messages if isinstance(message, Reply))
    lines = sum(map(_lines, request.messages))
    return estimate_tokens(request) + _CALL_TOKENS * calls + lines // BYTES_PER_TOKEN


@remembered
def _lines(message: Message) -> int:
    return message.text.count("\n")


def _cuts(transcript: Transcript) -> Iterator[tuple[int, float]]:
    """Places to cut, keeping half the turns, a quarter, one, then none. Each has the share of room it may fill."""
    messages, earliest = transcript.history, transcript.condensed.before if transcript.condensed else 0
    replies = [place for place in range(earliest, len(messages)) if isinstance(messages[place], Reply)]
    kept = len(replies)
    while (kept := kept // 2) > 1:
        yield replies[-kept], _AFTER_A_CUT
    if replies:
        yield replies[-1], 1
    nudged = len(messages) > 1 and isinstance(messages[-1], Prompt)
    yield len(messages) - nudged, 1


def _request(transcript: Transcript, tools: tuple[ToolSpec, ...], condensed: ev.Condensed | None) -> Request:
    request = Request.model_construct(
        job=transcript.job,
        turn=transcript.turns,
        system=transcript.system,
        messages=tuple(transcript.history),
        tools=tools,
    )
    if not condensed:
        return request
    request = _with_system_fitted(request, condensed.tokens)
    room = condensed.tokens - preamble_tokens(request)
    opening = _opening(condensed, request.messages[: max(1, condensed.before)], room)
    kept = list(request.messages[condensed.before :])
    # The first turn that is kept may be the very one that did not fit.
    calls = len(kept[0].calls) if kept and isinstance(kept[0], Reply) else 0
    for place, result in enumerate(kept[1 : 1 + calls], 1):
        if isinstance(result, Result) and result.name != "ask_operator":
            kept[place] = result.model_copy(update={"text": _clipped(result.text, room * _RESULTS / calls)})
    return request.model_copy(update={"messages": (opening, *kept)})


@remembered
def _opening(_: ev.Condensed, cut: tuple[Message, ...], room: int) -> Prompt:
    """The prompt that replaces the messages that were cut. It stays the same until the next cut."""
    first, *earlier = cut
    text = _clipped(first.text, room * _OPENING)
    if earlier:
        text += "\n\n# What you have done so far (condensed; read a file again if you need it)\n"
        text += _clipped("\n".join(_digest(earlier)), room * _DIGEST)
        text += "".join(f"\n\n{m.text}" for m in earlier if _is_the_operators(m))
    return Prompt(text=text)


def _is_the_operators(message: Message) -> bool:
    return is_steer(message) or (isinstance(message, Result) and message.name == "ask_operator")


def _with_system_fitted(request: Request, limit: int) -> Request:
    if preamble_tokens(request) <= limit * 0.85:
        return request
    return request.model_copy(update={"system": _clipped(request.system, max(_INSTRUCTION_TOKENS, limit / 2))})


def _clipped(text: str, tokens: float) -> str:
    characters_a_byte = len(text) / (len(text.encode()) or 1)
    return clip(text, max(40, int(tokens * BYTES_PER_TOKEN * characters_a_byte)))


def _digest(messages: Sequence[Message]) -> Iterator[str]:
    results = {message.call: message.text for message in messages if isinstance(message, Result)}
    for message in messages:
        for call in message.calls if isinstance(message, Reply) else ():
            what = call.arguments.get("path") or call.arguments.get("command") or ""
            yield f"- {call.name} {one_line(str(what), 100)} -> {one_line(results.get(call.id, '')[:400], 100)}"
