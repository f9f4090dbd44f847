"""Reads requests and writes replies in Anthropic's messages format."""

import json
import uuid
from collections.abc import Iterator

from makegood.core.messages import Call, Message, Prompt, Reply, Result, ToolSpec, Usage
from makegood.models.proxy.protocol import Asked, Json, event, system_prompt, text_of


def read(body: Json) -> Asked:
    messages: list[Message] = []
    names: dict[str, str] = {}
    for message in body["messages"]:
        content = message["content"]
        blocks: list[Json] = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if message["role"] == "assistant":
            uses = [block for block in blocks if block["type"] == "tool_use"]
            calls = tuple(Call(id=use["id"], name=use["name"], arguments=use["input"]) for use in uses)
            names |= {call.id: call.name for call in calls}
            messages.append(Reply(text=text_of([block for block in blocks if block["type"] == "text"]), calls=calls))
            continue
        for result in (block for block in blocks if block["type"] == "tool_result"):
            id = result["tool_use_id"]
            messages.append(Result(call=id, name=names.get(id, "tool"), text=text_of(result.get("content"))))
        if rest := [block for block in blocks if block["type"] != "tool_result"]:
            messages.append(Prompt(text=text_of(rest)))
    tools = [
        ToolSpec(name=tool["name"], description=tool.get("description") or "", parameters=tool["input_schema"])
        for tool in body.get("tools") or ()
        if "input_schema" in tool  # the others run on the provider's side, where there is a network
    ]
    schema = ((body.get("output_config") or {}).get("format") or {}).get("schema")
    return Asked(system_prompt([text_of(body.get("system"))], schema), tuple(messages), tuple(tools))


def whole(body: Json, reply: Reply, usage: Usage) -> Json:
    text = [{"type": "text", "text": reply.text}] if reply.text else []
    uses = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in reply.calls]
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": usage.model,
        "content": [*text, *uses],
        "stop_reason": "tool_use" if uses else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input_tokens - usage.cached_tokens,
            "cache_read_input_tokens": usage.cached_tokens,
            "output_tokens": usage.output_tokens,
        },
    }


def stream(body: Json, reply: Reply, usage: Usage) -> Iterator[str]:
    message = whole(body, reply, usage)
    yield _event("message_start", message=message | {"content": [], "stop_reason": None})
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield _event("content_block_start", index=index, content_block=empty)
        yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield _event("message_delta", delta=ending, usage=message["usage"])
    yield _event("message_stop")


def count(tokens: int) -> Json:
    return {"input_tokens": tokens}


def error(code: str, message: str) -> Json:
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _event(name: str, **fields: object) -> str:
    return event({"type": name, **fields}, name)
