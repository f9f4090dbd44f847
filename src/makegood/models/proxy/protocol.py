"""What the wire formats have in common."""

import json
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from makegood.core.messages import Call, Message, Reply, ToolSpec, Usage
from makegood.models.arguments import read_arguments

Json = dict[str, Any]

NO_PARAMETERS: Json = {"type": "object", "properties": {}}
TOO_LONG = "context_length_exceeded"
MADE_UP_ID = "no-id-"  # begins the id that we give to a call which came without one
_TEXTS = ("text", "input_text", "output_text")


@dataclass(frozen=True)
class Asked:
    """An outside agent's request. Whatever else it sent (a model's name, sampling, headers) is dropped."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...]


class Rejected(Exception):
    """An error that is sent to the agent in a way that no client retries."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Protocol(typing.Protocol):
    """`body` is always the request's."""

    def read(self, body: Json) -> Asked: ...

    def whole(self, body: Json, reply: Reply, usage: Usage) -> Json: ...

    def stream(self, body: Json, reply: Reply, usage: Usage) -> Iterator[str]: ...

    def error(self, code: str, message: str) -> Json: ...


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        parts = (part["text"] if part["type"] in _TEXTS else f"[{part['type']} left out]" for part in content)
        return "\n".join(parts)
    return content or ""


def call_of(id: str, name: str, arguments: str | None) -> Call:
    try:
        return Call(id=id, name=name, arguments=read_arguments(arguments or "{}"))
    except ValueError:
        return Call(id=id, name=name, arguments={})


def system_prompt(parts: list[str], reply_schema: Json | None) -> str:
    """Not every provider takes a schema for the reply, so it is asked for in words. Raises Rejected."""
    if reply_schema:
        if list(reply_schema.get("properties", ())) == ["title"]:
            # Agents name each session for a list that nobody sees here, and do without if the call fails.
            raise Rejected("not_needed", "A session needs no title here.")
        parts = [*parts, f"Reply with JSON alone, which fits this schema: {json.dumps(reply_schema)}"]
    return "\n\n".join(filter(None, parts))


def event(data: Json, name: str = "") -> str:
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"
