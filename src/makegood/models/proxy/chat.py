"""Reads requests and writes replies in OpenAI's chat completions format."""

import json
import time
import uuid
from collections.abc import Iterator

from makegood.core.messages import Message, Prompt, Reply, Result, ToolSpec, Usage
from makegood.models.proxy.protocol import NO_PARAMETERS, Asked, Json, call_of, event, system_prompt, text_of


def read(body: Json) -> Asked:
    system: list[str] = []
    messages: list[Message] = []
    names: dict[str, str] = {}
    for message in body["messages"]:
        text = text_of(message.get("content"))
        match message["role"]:
            case "system" | "developer" if not messages:
                system.append(text)
            case "assistant":
                calls = tuple(
                    call_of(call["id"], call["function"]["name"], call["function"].get("arguments"))
                    for call in message.get("tool_calls") or ()
                )
                names |= {call.id: call.name for call in calls}
                messages.append(Reply(text=text, calls=calls))
            case "tool":
                id = message["tool_call_id"]
                messages.append(Result(call=id, name=names.get(id, "tool"), text=text))
            case _:
                messages.append(Prompt(text=text))
    tools = [
        ToolSpec(
            name=tool["name"],
            description=tool.get("description") or "",
            parameters=tool.get("parameters") or NO_PARAMETERS,
        )
        for tool in (tool["function"] for tool in body.get("tools") or () if "function" in tool)
    ]
    schema = (body.get("response_format") or {}).get("json_schema", {}).get("schema")
    return Asked(system_prompt(system, schema), tuple(messages), tuple(tools))


def whole(body: Json, reply: Reply, usage: Usage) -> Json:
    choice = {"index": 0, "message": _message(reply), "finish_reason": _finish(reply)}
    return _head("chat.completion", usage) | {"choices": [choice], "usage": _counts(usage)}


def stream(body: Json, reply: Reply, usage: Usage) -> Iterator[str]:
    head = _head("chat.completion.chunk", usage)
    yield event(head | {"choices": [{"index": 0, "delta": _message(reply), "finish_reason": None}]})
    ending = {"index": 0, "delta": {}, "finish_reason": _finish(reply)}
    yield event(head | {"choices": [ending], "usage": _counts(usage)})
    yield "data: [DONE]\n\n"


def error(code: str, message: str) -> Json:
    return {"error": {"type": "invalid_request_error", "code": code, "message": message}}


def _head(kind: str, usage: Usage) -> Json:
    return {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": kind, "created": int(time.time()), "model": usage.model}


def _message(reply: Reply) -> Json:
    calls = [
        {
            "index": index,
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(reply.calls)
    ]
    return {"role": "assistant", "content": reply.text} | ({"tool_calls": calls} if calls else {})


def _finish(reply: Reply) -> str:
    return "tool_calls" if reply.calls else "stop"


def _counts(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }
