"""Repairs a server's stream events before an SDK reads them, since servers break the protocol and SDKs assume it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from makegood.models.errors import error_in, parse, read_error
from makegood.models.exchange import Exchange
from makegood.models.faults import Fault

Event = dict[str, Any]
# Three times what is usual, so only a server that ignores the reply's limit gets there.
_CHARACTERS_A_TOKEN = 12
_FEWEST_TOKENS = 8000  # some servers do not count thinking against a small limit


def encode(event: Event) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def as_events(whole: Any) -> list[Event]:
    """Converts a reply that came in one piece into stream events. Empty if it is not a reply."""
    if not isinstance(whole, dict):
        return []
    if isinstance(whole.get("choices"), list):
        choices = [
            {"delta": choice.get("message"), "finish_reason": choice.get("finish_reason") or "stop"}
            for choice in whole["choices"][:1]
        ]
        return [whole | {"choices": choices}]
    return list(_anthropic_events(whole)) if isinstance(whole.get("content"), list) else []


def _anthropic_events(whole: Event) -> Iterator[Event]:
    usage = whole.get("usage") or {"input_tokens": 0, "output_tokens": 0}
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None, "usage": usage}}
    for index, block in enumerate(whole["content"]):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": whole.get("stop_reason") or "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def _finish_reason(reason: Any) -> str | None:
    word = str(reason or "").lower()
    if re.search(r"length|max_|context", word):
        return "length"
    if word in ("abort", "cancelled", "insufficient_system_resource"):
        raise Fault("cut_stream", "gave up in the middle of a reply", word)
    if re.search(r"content_filter|refusal|safety|sensitive|prohibited|recitation|guardrail", word):
        return "content_filter"
    return word if word == "tool_calls" else "stop" if word else None


def _longest_text(value: Any) -> int:
    """The length of the longest string in the value. Not the sum: some servers send each piece under two names."""
    if isinstance(value, dict | list):
        return max(map(_longest_text, value.values() if isinstance(value, dict) else value), default=0)
    return len(value) if isinstance(value, str) else 0


class StreamRepair:
    """Reads one stream's `data:` lines."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._slots: dict[Any, int] = {}  # maps the server's index of a call to ours
        self._calls: list[tuple[str, str]] = []  # id and name
        self._tail = ""  # the last non-space character of the latest call's arguments
        self._room = _CHARACTERS_A_TOKEN * max(exchange.reply_tokens, _FEWEST_TOKENS)

    def mend(self, data: str) -> bytes:
        if data == "[DONE]":
            self._exchange.ended = True
            return b"data: [DONE]\n\n"
        event = parse(data)
        if error_in(event):
            raise read_error(200, {}, data)
        if not isinstance(event, dict):
            raise Fault("cut_stream", "sent a broken event", data)
        if event.get("type") in ("ping", "keepalive"):
            return b""
        self._room -= _longest_text([event.get(name) for name in ("choices", "delta", "candidates")]) or 1
        if self._room < 0:
            raise Fault(
                "endless", f"went on far past the {self._exchange.reply_tokens:,} tokens that its reply may have"
            )
        if event.get("type") == "response.failed":
            raise read_error(200, {}, json.dumps({"error": event["response"].get("error") or "the reply failed"}))
        if "choices" in event or ("usage" in event and "type" not in event):
            event.pop("type", None)
            self._mend_chunk(event)
        elif event.get("type") == "message_start":
            event["message"]["usage"] = event["message"].get("usage") or {"input_tokens": 0, "output_tokens": 0}
        elif event.get("type") == "message_delta":
            event["usage"] = event.get("usage") or {"output_tokens": 0}
            self._exchange.finished |= bool(event["delta"].get("stop_reason"))
        return encode(event)

    def _mend_chunk(self, chunk: Event) -> None:
        chunk |= {"id": chunk.get("id") or "chunk", "model": chunk.get("model") or "", "created": 0}
        chunk |= {"object": "chat.completion.chunk", "choices": chunk.get("choices") or []}
        if usage := chunk.get("usage"):
            counts = {name: int(usage.get(name) or 0) for name in ("prompt_tokens", "completion_tokens")}
            usage |= counts | {"total_tokens": sum(counts.values())}
        for choice in chunk["choices"]:
            if choice.get("error") or choice.get("finish_reason") == "error":
                raise read_error(200, {}, json.dumps({"error": choice.get("error") or "the reply ended in an error"}))
            delta = choice.get("delta") or choice.pop("message", None) or {}
            choice |= {"index": 0, "delta": delta, "finish_reason": _finish_reason(choice.get("finish_reason"))}
            self._exchange.finished |= bool(choice["finish_reason"])
            for detail in delta.get("reasoning_details") or ():
                self._keep_detail(detail)
            calls = delta.get("tool_calls") or []
            if legacy := delta.pop("function_call", None):
                calls = [{"function": legacy}]
            if calls:
                delta["tool_calls"] = list(map(self._mend_call, calls))

    def _keep_detail(self, piece: Event) -> None:
        self._exchange.heard()
        details = self._exchange.details
        last = details[-1] if details else {}
        if "data" in piece or not last or any(piece.get(name) != last.get(name) for name in ("type", "index")):
            details.append(dict(piece))
            return
        for name, value in piece.items():
            if value:
                last[name] = (last.get(name) or "") + value if name in ("text", "summary") else value

    def _mend_call(self, call: Event) -> Event:
        function = call.get("function") or {}
        id, name, arguments = str(call.get("id") or ""), function.get("name") or "", function.get("arguments")
        arguments = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        slot = self._slots.get(call.get("index"))
        # Some servers give every call the index 0, or none; some repeat the name and the id in every piece.
        if slot is None or (name and self._is_another(slot, id, name, arguments)):
            if slot is not None:
                self._exchange.mended["call_index"] = f"several calls came with the index {call.get('index')}"
            slot = self._slots[call.get("index")] = len(self._calls)
            self._calls.append((id, name))
            self._tail = ""
        elif self._calls[slot][1]:
            id = name = ""
        self._tail = arguments.rstrip()[-1:] or self._tail
        return call | {
            "index": slot,
            "id": id or None,
            "type": "function",
            "function": {"name": name or None, "arguments": arguments},
        }

    def _is_another(self, slot: int, id: str, name: str, arguments: str) -> bool:
        known_id, known_name = self._calls[slot]
        if not known_name:
            return False
        follows_a_whole_call = self._tail == "}" and (not arguments or arguments.startswith('{"'))
        return name != known_name or bool(id and id != known_id) or follows_a_whole_call
