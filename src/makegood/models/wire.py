"""Converts our messages to pydantic-ai's, and its response to a `Draft`.

A reply's `opaque` field holds what only the model that wrote it can read, and is sent to no other model. Its keys:
`model`; `parts`, its thinking and text in their order; `calls`, by id, what came with each; and `details`.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition
from pydantic_core import to_jsonable_python

from makegood.core.messages import Message, Prompt, Reply, Request, Result
from makegood.core.text import clip
from makegood.models.memo import remembered
from makegood.models.providers import COMPATIBLE, Route
from makegood.models.repair import Draft
from makegood.models.scrub import whole_characters
from makegood.models.textcalls import DraftCall

NO_IMAGE = "[An image was left out: this model cannot see images.]"
_MARKS = ("id", "signature", "provider_name", "provider_details")


def to_parameters(request: Request) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
        )
        for tool in request.tools
    ]
    system = [ai.InstructionPart(content=whole_characters(request.system))] if request.system else None
    return ModelRequestParameters(function_tools=tools, instruction_parts=system)


def to_messages(
    messages: Sequence[Message], route: Route, image: Callable[[str], bytes] | None, with_reasoning: int
) -> list[ai.ModelMessage]:
    """`with_reasoning` is how many of the latest replies keep theirs."""
    converted: list[ai.ModelMessage] = []
    replies_left = sum(isinstance(message, Reply) for message in messages)
    for message in messages:
        if isinstance(message, Reply):
            converted.append(_response(message, route, replies_left <= with_reasoning))
            replies_left -= 1
            continue
        # Images are read again, as they are too large to keep.
        said = ai.ModelRequest(_request_parts(message, route, image)) if message.images else _plain(message, route)
        if converted and isinstance(last := converted[-1], ai.ModelRequest):
            # Results come first, and the images that some of them carry after them all.
            parts = sorted([*last.parts, *said.parts], key=lambda part: isinstance(part, ai.UserPromptPart))
            converted[-1] = ai.ModelRequest(parts)
        else:
            converted.append(said)
    return converted


def _request_parts(
    message: Prompt | Result, route: Route, image: Callable[[str], bytes] | None
) -> list[ai.ModelRequestPart]:
    text = whole_characters(message.text) if message.text.strip() else "(empty)"
    images = [ai.BinaryContent(image(digest), media_type="image/png") for digest in message.images] if image else []
    if message.images and not images:
        text += f"\n{NO_IMAGE}"
    if isinstance(message, Prompt):
        return [ai.UserPromptPart([text, *images] if images else text)]
    result = ai.ToolReturnPart(message.name, text, _call_id(message.call, route))
    return [result, ai.UserPromptPart([f"From {message.name}:", *images])] if images else [result]


@remembered
def _plain(message: Prompt | Result, route: Route) -> ai.ModelRequest:
    return ai.ModelRequest(_request_parts(message, route, None))


@remembered
def _response(reply: Reply, route: Route, with_thinking: bool) -> ai.ModelResponse:
    opaque = reply.opaque if with_thinking and reply.opaque.get("model") == route.name else {}
    calls = [
        ai.ToolCallPart(call.name, call.arguments, _call_id(call.id, route), **opaque.get("calls", {}).get(call.id, {}))
        for call in reply.calls
    ]
    text = whole_characters(reply.text)
    if not text.strip():
        # Servers refuse or drop an empty turn, and a reply that was all reasoning would be forgotten.
        text = "" if calls else clip(whole_characters(reply.reasoning).strip(), 4000) or "(no reply)"
    parts: list[ai.ModelResponsePart] = []
    for part in opaque.get("parts", ()):
        marks = {name: part[name] for name in _MARKS if name in part}
        if part["kind"] == "thinking":
            parts.append(ai.ThinkingPart(part.get("content", reply.reasoning), **marks))
        elif part["kind"] == "call" and calls:
            parts.append(calls.pop(0))
        elif part["kind"] == "text" and text:
            parts.append(ai.TextPart(text, **marks))
            text = ""
    parts += [*([ai.TextPart(text)] if text else []), *calls]
    return ai.ModelResponse(parts, provider_name=opaque.get("provider"), model_name=route.model if opaque else None)


def _call_id(id: str, route: Route) -> str:
    """After a fallback, an id may be of a form that this provider refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", id) if route.speaks_anthropic else id


def earlier_details(messages: Sequence[Message], route: Route, with_reasoning: int) -> dict[str, Any]:
    replies = [message for message in reversed(messages) if isinstance(message, Reply)][:with_reasoning]
    return {
        each.calls[0].id: each.opaque["details"]
        for each in replies
        if each.calls and "details" in each.opaque and each.opaque["model"] == route.name
    }


def to_draft(response: ai.ModelResponse, route: Route, details: list[dict[str, Any]]) -> Draft:
    texts, thoughts, calls = [], [], []
    parts: list[dict[str, Any]] = []
    for part in response.parts:
        marks = {name: to_jsonable_python(value) for name in _MARKS if (value := getattr(part, name, None))}
        if isinstance(part, ai.TextPart):
            texts.append(part.content)
            parts.append({"kind": "text", **marks})
        elif isinstance(part, ai.ThinkingPart):
            thoughts.append(part.content)
            if part.id != "content":  # thinking between tags in the text is not meant to be sent back
                parts.append({"kind": "thinking", "content": part.content, **marks})
        elif isinstance(part, ai.ToolCallPart):
            # pydantic-ai makes up a missing id. A missing id is a fault, except from Google.
            missing = part.tool_call_id.startswith("pyd_ai_") and not route.speaks_google
            id = "" if missing else part.tool_call_id
            calls.append(DraftCall(part.tool_name, part.args, id, opaque=marks))
            parts.append({"kind": "call"})
    reasoning = "\n\n".join(filter(None, thoughts))
    for each in parts:
        if each.get("content") == reasoning:
            del each["content"]  # it is stored once
    needed = any(len(each) > 1 for each in parts) or any(call.opaque for call in calls)
    opaque = {"model": route.name, "provider": response.provider_name, "parts": parts} if needed else {}
    if details and route.provider is COMPATIBLE:
        opaque |= {"model": route.name, "details": details}
    return Draft("".join(texts), reasoning, tuple(calls), opaque, response.finish_reason == "length")
