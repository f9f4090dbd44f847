"""Restores what an agent's history lacks: reasoning and its signatures, why a call could not be run, and lost ids."""

import json
from collections.abc import Sequence

from makegood.core.messages import Call, Message, Reply, Result
from makegood.models.proxy import MADE_UP_ID


def as_stored(messages: Sequence[Message], transcript: Sequence[Message]) -> tuple[Message, ...]:
    stored: dict[str, list[Reply]] = {}
    for message in transcript:
        if isinstance(message, Reply) and message.calls:
            stored.setdefault(_key(message), []).append(message)
    # From the end, since an agent that condenses its history keeps the latest replies.
    originals = [_take(each, stored) if isinstance(each, Reply) else each for each in reversed(messages)]
    restored: list[Message] = []
    calls: dict[str, Call] = {}
    for sent, message in zip(messages, reversed(originals), strict=True):
        if isinstance(sent, Reply) and isinstance(message, Reply):
            calls = {theirs.id: ours for theirs, ours in zip(sent.calls, message.calls, strict=True)}
        elif isinstance(message, Result) and (call := calls.get(message.call)):
            message = message.model_copy(update={"call": call.id, "text": call.fault or message.text})
        restored.append(message)
    return tuple(restored)


def _take(sent: Reply, stored: dict[str, list[Reply]]) -> Reply:
    """Removes and returns the latest stored reply that fits, or returns `sent` if none does."""
    alike = stored.get(_key(sent), [])
    for place in reversed(range(len(alike))):
        pairs = zip(sent.calls, alike[place].calls, strict=True)
        if all(theirs.id == ours.id or theirs.id.startswith(MADE_UP_ID) for theirs, ours in pairs):
            return alike.pop(place)
    return sent


def _key(reply: Reply) -> str:
    """Ids alone would not identify a reply: some servers number each reply's calls from one."""
    return json.dumps([(call.name, call.arguments) for call in reply.calls], sort_keys=True)
