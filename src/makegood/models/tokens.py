"""Estimates tokens that no server has counted: four bytes to a token, and a little overhead for each message."""

import threading
from collections import OrderedDict
from typing import Any

from makegood.core.messages import Message, Reply, Request, ToolSpec
from makegood.models.memo import remembered

BYTES_PER_TOKEN = 4
FRAME_TOKENS = 4
IMAGE_TOKENS = 1200  # a screenshot of about 1280 by 720
REMEMBERED_JOBS = 64


def estimate_tokens(request: Request) -> int:
    return preamble_tokens(request) + sum(map(message_tokens, request.messages))


def preamble_tokens(request: Request) -> int:
    tools = sum(map(_tool_size, request.tools))
    return (_size(request.system) + tools) // BYTES_PER_TOKEN + FRAME_TOKENS * (1 + len(request.tools))


@remembered
def _tool_size(tool: ToolSpec) -> int:
    return _size(tool.name) + _size(tool.description) + _size(tool.parameters)


@remembered
def message_tokens(message: Message) -> int:
    if isinstance(message, Reply):
        calls = sum(_size(call.id) + _size(call.name) + _size(call.arguments) for call in message.calls)
        return (_size(message.text) + _size(message.reasoning) + calls) // BYTES_PER_TOKEN + FRAME_TOKENS
    return _size(message.text) // BYTES_PER_TOKEN + FRAME_TOKENS + IMAGE_TOKENS * len(message.images)


def _size(value: Any) -> int:
    """About the length of the value as JSON, without the cost of serializing it."""
    if isinstance(value, str):
        return 2 + (len(value) if value.isascii() else len(value.encode(errors="replace")))
    if isinstance(value, dict):
        return 2 + sum(_size(key) + _size(item) + 2 for key, item in value.items())
    if isinstance(value, list | tuple):
        return 2 + sum(_size(item) + 1 for item in value)
    return 5


class PrefixCache:
    """Estimates what a provider's prompt cache would have held, for models that report no usage."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._preambles: set[int] = set()
        self._previous: OrderedDict[str, tuple[int, tuple[Message, ...]]] = OrderedDict()

    def repeated_tokens(self, request: Request) -> int:
        conversation = request.job.rpartition("/")[0]  # a later job may continue it
        preamble = hash((request.system, repr(request.tools)))
        with self._lock:
            known = preamble in self._preambles
            self._preambles.add(preamble)
            earlier_preamble, earlier = self._previous.pop(conversation, (None, ()))
            self._previous[conversation] = (preamble, request.messages)
            if len(self._previous) > REMEMBERED_JOBS:
                self._previous.popitem(last=False)
        tokens = preamble_tokens(request) if known else 0
        if earlier_preamble == preamble:
            for old, new in zip(earlier, request.messages, strict=False):
                if old is not new and old != new:
                    break
                tokens += message_tokens(new)
        return tokens
