"""Reads requests and writes replies in the format of Google's Gemini API."""

import itertools
import json
import uuid
from collections.abc import Iterator
from typing import Any

from pydantic.alias_generators import to_camel

from makegood.core.messages import Call, Message, Prompt, Reply, Result, ToolSpec, Usage
from makegood.models.proxy.protocol import MADE_UP_ID, NO_PARAMETERS, Asked, Json, event, system_prompt

_MEDIA = ("inlineData", "fileData")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")


def read(body: Json) -> Asked:
    body = _fields(_fields(body).get("generateContentRequest") or body)  # a request to count tokens may wrap another
    messages: list[Message] = []
    unanswered: list[Call] = []
    ids = (f"{MADE_UP_ID}{number}" for number in itertools.count(1))
    for content in body["contents"]:
        parts = _parts(content)
        if content.get("role") == "model":
            calls = tuple(
                Call(id=call.get("id") or next(ids), name=call["name"], arguments=call.get("args") or {})
                for call in (part["functionCall"] for part in parts if "functionCall" in part)
            )
            # A client may keep each piece of a streamed reply as a content of its own.
            earlier = messages.pop() if messages and isinstance(messages[-1], Reply) else Reply()
            assert isinstance(earlier, Reply)
            messages.append(reply := Reply(text=earlier.text + _text(parts), calls=earlier.calls + calls))
            unanswered = list(reply.calls)
            continue
        messages += [_result(part["functionResponse"], unanswered) for part in parts if "functionResponse" in part]
        if text := _text(parts):
            messages.append(Prompt(text=text))
    tools = tuple(
        ToolSpec(
            name=tool["name"],
            description=tool.get("description") or "",
            parameters=tool.get("parametersJsonSchema") or _json_schema(tool.get("parameters")) or NO_PARAMETERS,
        )
        for group in body.get("tools") or ()
        # The other kinds run on the provider's side, where there is a network.
        for tool in map(_fields, _fields(group).get("functionDeclarations") or ())
    )
    options = _fields(body.get("generationConfig") or {})
    schema = options.get("responseJsonSchema") or _json_schema(options.get("responseSchema"))
    return Asked(system_prompt([_text(_parts(body.get("systemInstruction") or {}))], schema), tuple(messages), tools)


def whole(body: Json, reply: Reply, usage: Usage) -> Json:
    calls = [{"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}} for call in reply.calls]
    text = [{"text": reply.text}] if reply.text or not calls else []
    return {
        "responseId": uuid.uuid4().hex,
        "modelVersion": usage.model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [*text, *calls]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": usage.input_tokens,
            "cachedContentTokenCount": usage.cached_tokens,
            "candidatesTokenCount": usage.output_tokens,
            "totalTokenCount": usage.input_tokens + usage.output_tokens,
        },
    }


def stream(body: Json, reply: Reply, usage: Usage) -> Iterator[str]:
    yield event(whole(body, reply, usage))


def count(tokens: int) -> Json:
    return {"totalTokens": tokens}


def error(code: str, message: str) -> Json:
    return {"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": message}}


def _fields(value: Json) -> Json:
    """The API takes each field's name in snake case too, and Google's Python SDK sends some that way."""
    return {to_camel(name): field for name, field in value.items() if field is not None}


def _parts(content: Json) -> list[Json]:
    return [_fields(part) for part in content.get("parts") or ()]


def _text(parts: list[Json]) -> str:
    texts = (
        "[media left out]" if any(name in part for name in _MEDIA) else part.get("text")
        for part in parts
        if not part.get("thought")
    )
    return "\n".join(filter(None, texts))


def _result(answer: Json, unanswered: list[Call]) -> Result:
    """Ids are optional. Without one, a result belongs to the first call of its name that has none yet."""
    id, name = answer.get("id"), answer["name"]
    matching = [call for call in unanswered if call.id == id] or [call for call in unanswered if call.name == name]
    if matching:
        unanswered.remove(matching[0])
        id = matching[0].id
    response = answer.get("response") or {}
    plain = list(response) == ["output"] and isinstance(response["output"], str)
    text = response["output"] if plain else json.dumps(response, ensure_ascii=False)
    return Result(call=id or MADE_UP_ID, name=name, text=text)


def _json_schema(schema: Json | None) -> Json:
    """Converts Gemini's own kind of schema, which has types in capitals, counts as strings, and `nullable`."""
    converted: dict[str, Any] = {}
    for name, value in _fields(schema or {}).items():
        if name == "type":
            converted[name] = [value.lower(), "null"] if schema and schema.get("nullable") else value.lower()
        elif name == "properties":
            converted[name] = {key: _json_schema(each) for key, each in value.items()}
        elif name == "items":
            converted[name] = _json_schema(value)
        elif name == "anyOf":
            converted[name] = [_json_schema(each) for each in value]
        elif name not in ("nullable", "propertyOrdering"):
            converted[name] = int(value) if name in _COUNTS else value
    return converted
