"""A conversation for display: each tool call with its result, and a one-line summary of the call."""

import json
from collections.abc import Sequence
from itertools import takewhile, zip_longest
from typing import Literal

from makegood.core.messages import Call, Message, Prompt, Reply, Result
from makegood.core.text import one_line
from makegood.core.value import Value

_SUMMARY_ARGUMENTS = ("command", "path", "summary", "reason", "title", "unit", "criterion")


class CallView(Value):
    name: str
    line: str
    arguments: dict[str, str]
    result: str | None  # None while it runs
    images: tuple[str, ...]


class Turn(Value):
    speaker: Literal["system", "model"]
    text: str
    reasoning: str = ""
    calls: tuple[CallView, ...] = ()
    images: tuple[str, ...] = ()


def turns_of(messages: Sequence[Message]) -> tuple[Turn, ...]:
    turns = []
    for place, message in enumerate(messages):
        if isinstance(message, Prompt):
            turns.append(Turn(speaker="system", text=message.text, images=message.images))
        elif isinstance(message, Reply):
            # Paired by order, since some servers give every call the same id.
            following = messages[place + 1 : place + 1 + len(message.calls)]
            results = takewhile(lambda other: isinstance(other, Result), following)
            calls = tuple(_call(call, result) for call, result in zip_longest(message.calls, results))
            turns.append(Turn(speaker="model", text=message.text, reasoning=message.reasoning, calls=calls))
    return tuple(turns)


def _call(call: Call, message: Message | None) -> CallView:
    result = message if isinstance(message, Result) else None
    arguments = {
        name: value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
        for name, value in call.arguments.items()
    }
    summary = next((arguments[name] for name in _SUMMARY_ARGUMENTS if name in arguments), None)
    rest = json.dumps(call.arguments, ensure_ascii=False)[1:-1]
    return CallView(
        name=call.name,
        line=one_line(call.fault or summary or rest, 160),
        arguments=arguments,
        result=result.text if result else None,
        images=result.images if result else (),
    )
