"""Reads requests and writes replies in OpenAI's Responses format."""

import json
import time
import uuid
from collections.abc import Iterator

from makegood.core.messages import Call, Message, Prompt, Reply, Result, ToolSpec, Usage
from makegood.models.proxy import chat
from makegood.models.proxy.protocol import NO_PARAMETERS, Asked, Json, Rejected, call_of, event, system_prompt, text_of

error = chat.error

# A custom tool takes free text, which most providers cannot send. The model sees a function with one parameter.
_FREE_TEXT: Json = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
    "required": ["input"],
}


def read(body: Json) -> Asked:
    if body.get("previous_response_id") or body.get("conversation"):
        raise Rejected("invalid_request", "No response is stored here. Send the whole conversation in `input`.")
    system = [body.get("instructions") or ""]
    messages: list[Message] = []
    names: dict[str, str] = {}
    for item in _items(body):
        match item.get("type", "message"):
            case "message" if item["role"] in ("system", "developer") and not messages:
                system.append(text_of(item["content"]))
            case "message" if item["role"] == "assistant":
                _add_to_reply(messages, text_of(item["content"]))
            case "message":
                messages.append(Prompt(text=text_of(item["content"])))
            case "function_call" | "custom_tool_call":
                call = _call(item)
                names[call.id] = call.name
                _add_to_reply(messages, "", call)
            case "function_call_output" | "custom_tool_call_output":
                id = item["call_id"]
                messages.append(Result(call=id, name=names.get(id, "tool"), text=text_of(item["output"])))
    tools = tuple(_spec(name, tool) for name, tool in _tools(body).items())
    schema = ((body.get("text") or {}).get("format") or {}).get("schema")
    return Asked(system_prompt(system, schema), tuple(messages), tools)


def whole(body: Json, reply: Reply, usage: Usage) -> Json:
    tools = _tools(body)
    output = [_call_item(call, tools.get(call.name, {})) for call in reply.calls]
    if reply.text or not output:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.insert(0, _item("msg", "message") | {"role": "assistant", "content": content})
    counts = {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
    return _head(usage.model) | {"status": "completed", "output": output, "usage": counts}


def stream(body: Json, reply: Reply, usage: Usage) -> Iterator[str]:
    response = whole(body, reply, usage)
    steps = [
        (name, fields | {"output_index": index})
        for index, item in enumerate(response["output"])
        for name, fields in _steps(item)
    ]
    return _events(response, steps)


def failure(code: str, message: str) -> Iterator[str]:
    return _events(_head("") | {"status": "failed", "error": {"code": code, "message": message}}, [])


def count(tokens: int) -> Json:
    return {"object": "response.input_tokens", "input_tokens": tokens}


def _items(body: Json) -> list[Json]:
    items: str | list[Json] = body["input"]
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def _add_to_reply(messages: list[Message], text: str, *calls: Call) -> None:
    """A reply's text and each of its calls are separate items."""
    if messages and isinstance(earlier := messages[-1], Reply):
        messages[-1] = Reply(text="\n".join(filter(None, [earlier.text, text])), calls=(*earlier.calls, *calls))
    else:
        messages.append(Reply(text=text, calls=calls))


def _call(item: Json) -> Call:
    if item["type"] == "custom_tool_call":
        return Call(id=item["call_id"], name=_name(item), arguments={"input": item["input"]})
    return call_of(item["call_id"], _name(item), item.get("arguments"))


def _name(tool: Json) -> str:
    """The name that the model sees, since other formats have no namespaces. `functions` is the default one."""
    namespace = tool.get("namespace") or "functions"
    return f"{namespace}__{tool['name']}".removeprefix("functions__")


def _tools(body: Json) -> dict[str, Json]:
    """The tools that the agent runs itself. The others run on the provider's side, where there is a network."""
    added = [tool for item in _items(body) if item.get("type") == "additional_tools" for tool in item["tools"]]
    tools: list[Json] = []
    for tool in [*(body.get("tools") or ()), *added]:
        grouped = tool["type"] == "namespace"
        tools += [each | {"namespace": tool["name"]} for each in tool["tools"]] if grouped else [tool]
    return {_name(tool): tool for tool in tools if tool["type"] in ("function", "custom")}


def _spec(name: str, tool: Json) -> ToolSpec:
    description = tool.get("description") or ""
    if tool["type"] == "function":
        return ToolSpec(name=name, description=description, parameters=tool.get("parameters") or NO_PARAMETERS)
    description += "\n\nHere that text goes in the `input` parameter."
    if grammar := (tool.get("format") or {}).get("definition"):
        description += f" Its grammar:\n{grammar}"
    return ToolSpec(name=name, description=description.strip(), parameters=_FREE_TEXT)


def _head(model: str) -> Json:
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": int(time.time()),
        "model": model,
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def _item(prefix: str, kind: str) -> Json:
    return {"id": f"{prefix}_{uuid.uuid4().hex}", "type": kind, "status": "completed"}


def _call_item(call: Call, tool: Json) -> Json:
    named = {"call_id": call.id, "name": call.name} | {key: tool[key] for key in ("name", "namespace") if key in tool}
    if tool.get("type") != "custom":
        return _item("fc", "function_call") | named | {"arguments": json.dumps(call.arguments)}
    text = call.arguments.get("input")
    # Other arguments are passed on as JSON, so that the tool can tell the model what is wrong with them.
    text = text if isinstance(text, str) else json.dumps(call.arguments)
    return _item("ctc", "custom_tool_call") | named | {"input": text}


def _steps(item: Json) -> Iterator[tuple[str, Json]]:
    """The events that build up one item of the output."""
    place: Json = {"item_id": item["id"]}
    begun: Json = item | {"status": "in_progress"}
    if item["type"] == "message":
        (part,) = item["content"]
        place |= {"content_index": 0}
        yield "output_item.added", {"item": begun | {"content": []}}
        yield "content_part.added", place | {"part": part | {"text": ""}}
        yield "output_text.delta", place | {"delta": part["text"], "logprobs": []}
        yield "output_text.done", place | {"text": part["text"], "logprobs": []}
        yield "content_part.done", place | {"part": part}
    else:
        field = "arguments" if item["type"] == "function_call" else "input"
        yield "output_item.added", {"item": begun | {field: ""}}
        yield f"{item['type']}_{field}.delta", place | {"delta": item[field]}
        yield f"{item['type']}_{field}.done", place | {field: item[field], "name": item["name"]}
    yield "output_item.done", {"item": item}


def _events(response: Json, steps: list[tuple[str, Json]]) -> Iterator[str]:
    begun: Json = response | {"status": "in_progress", "output": [], "usage": None, "error": None}
    every = [("created", {"response": begun}), *steps, (response["status"], {"response": response})]
    for number, (name, fields) in enumerate(every):
        yield event({"type": f"response.{name}", "sequence_number": number, **fields}, f"response.{name}")
