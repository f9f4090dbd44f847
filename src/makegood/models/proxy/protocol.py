"""What the two wire formats have in common."""

import json
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from makegood.core.messages import Message, Reply, ToolSpec, Usage

Json = dict[str, Any]

NO_PARAMETERS: Json = {"type": "object", "properties": {}}


@dataclass(frozen=True)
class Asked:
    """An outside agent's request. Whatever else it sent (a model's name, sampling, headers) is dropped."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...]


class Protocol(typing.Protocol):
    def read(self, body: Json) -> Asked: ...

    def whole(self, reply: Reply, usage: Usage) -> Json: ...

    def stream(self, reply: Reply, usage: Usage) -> Iterator[str]: ...

    def error(self, code: str, message: str) -> Json: ...


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        parts = (part["text"] if part["type"] == "text" else f"[{part['type']} left out]" for part in content)
        return "\n".join(parts)
    return content or ""


def event(data: Json, name: str = "") -> str:
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"
