"""Parses a call's arguments and fits them to its tool's schema. A string that the schema allows is never changed."""

import json
from typing import Any, NoReturn

Schema = dict[str, Any]

DEEPEST = 50
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
_ENVELOPES = ("arguments", "parameters", "input", "args")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


# Not strict: a raw newline inside a string has only one meaning.
DECODER = json.JSONDecoder(strict=False, parse_constant=_refuse_constant)


def decode(text: str) -> Any:
    try:
        return DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def read_arguments(raw: Any) -> dict[str, Any]:
    """Raises ValueError. Unfinished JSON is never completed: that would run half a call."""
    for _ in range(3):
        if isinstance(raw, str):
            text = raw.strip()
            if text.startswith("```") and text.endswith("```"):
                text = text[3:-3].removeprefix("json")
            if text.startswith("{}{"):  # some servers open every call with an empty object
                text = text[2:]
            raw = decode(text) if text else None
    if raw is None:
        return {}
    if not isinstance(raw, dict):
        raise ValueError("it is not an object")
    if _too_deep(raw, DEEPEST):
        raise ValueError("it is nested too deeply")
    return raw


def fit_arguments(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    if len(arguments) == 1:
        ((name, inner),) = arguments.items()
        if name in _ENVELOPES and "properties" in schema and name not in schema["properties"]:
            inner = _decoded(inner) if isinstance(inner, str) else inner
            arguments = inner if isinstance(inner, dict) else arguments
    fitted: dict[str, Any] = _fit(arguments, schema, schema)
    return fitted


def _fit(value: Any, schema: Any, root: Schema) -> Any:
    options = _options(schema, root)
    allowed = {kind for option in options for kind in _kinds(option)}
    if "number" in allowed:
        allowed.add("integer")
    if not options or not all(map(_kinds, options)):
        allowed.add("string")  # the schema allows any type, so a string may be meant
    if isinstance(value, str) and "string" not in allowed:
        decoded = _decoded(value)
        if _kind(decoded) in allowed or (isinstance(decoded, dict) and "array" in allowed):
            value = decoded
    if "array" in allowed and _kind(value) not in allowed and _is_lone_item(value):
        value = [value]
    matching = [option for option in options if _kind(value) in _kinds(option)]
    if isinstance(value, list) and matching:
        return [_fit(item, {"anyOf": [option.get("items", {}) for option in matching]}, root) for item in value]
    if isinstance(value, dict) and matching:
        return {name: _fit(item, _property(name, matching), root) for name, item in value.items()}
    return value


def _decoded(text: str) -> Any:
    value: Any = {"True": True, "False": False, "None": None}.get(text.strip(), text)
    for _ in range(2):
        try:
            value = decode(value) if isinstance(value, str) else value
        except ValueError:
            return text
    return text if _too_deep(value, DEEPEST) else value


def _is_lone_item(value: Any) -> bool:
    # Text with commas or line breaks may be several items, so it is not wrapped, and the tool refuses it.
    return isinstance(value, dict) or (isinstance(value, str) and bool(value) and not set(value) & set("[{,\n"))


def _property(name: str, objects: list[Schema]) -> Schema:
    named = [each["properties"][name] for each in objects if name in each.get("properties", {})]
    return {"anyOf": named or [each.get("additionalProperties", {}) for each in objects]}


def _options(schema: Any, root: Schema) -> list[Schema]:
    if not isinstance(schema, dict):
        return [{}]
    if "$ref" in schema:
        target: Any = root
        for step in schema["$ref"].split("/")[1:]:
            target = target.get(step, {})
        return _options(target, root)
    if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return [option for choice in choices for option in _options(choice, root)]
    return [schema]


def _kinds(schema: Schema) -> list[str]:
    kinds = schema.get("type", "object" if "properties" in schema else [])
    return [kinds] if isinstance(kinds, str) else list(kinds)


def _kind(value: Any) -> str:
    return _TYPES.get(type(value), "null")


def _too_deep(value: Any, levels: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_too_deep(item, levels - 1) for item in items)
