"""Parses an answer that a chat model or a person wrote. docs/relay.md describes the format."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from makegood.core.errors import UsageError
from makegood.core.messages import Call, Reply, Request, ToolSpec

_DIRECTIVE = re.compile(r"\s*@(call|arg)(?![\w.(-])", re.IGNORECASE)
_CALL = re.compile(r"\s*@call:?\s+([\w.-]+)\s*(\{.*)?", re.IGNORECASE)
_LINE = re.compile(r"\s*@arg\s+([\w.-]+)\s*[:=]\s*(.*?)\s*", re.IGNORECASE)
_BLOCK = re.compile(r"""\s*@arg\s+([\w.-]+)\s*[:=]?\s*<<\s*(['"]?)([\w-]+)\2\s*""", re.IGNORECASE)
_FENCE = re.compile(r"\s*(`{3,}|~{3,})[\w-]*\s*")
_JSON = json.JSONDecoder(strict=False)  # a line break inside a string is taken as meant


@dataclass
class _Draft:
    tool: ToolSpec
    arguments: dict[str, Any] = field(default_factory=dict)

    def add(self, name: str, value: object) -> None:
        if name in self.arguments:
            raise UsageError(f"{self.tool.name} is given `{name}` twice. Begin each call with its own @call line.")
        self.arguments[name] = value

    def add_text(self, name: str, text: str) -> None:
        """The tool's schema says whether `3` or `[1]` is a string."""
        schema = self.tool.parameters.get("properties", {}).get(name, {"type": "string"})
        kinds = set()
        for option in schema.get("anyOf", [schema]):
            kind = option.get("type")
            kinds.update(kind if isinstance(kind, list) else [kind])
        if "string" in kinds and kinds <= {"string", "null"}:
            self.add(name, None if "null" in kinds and text == "null" else text)
            return
        try:
            self.add(name, _JSON.decode(text))
        except ValueError as error:
            if not kinds & {"string", None}:
                raise UsageError(
                    f"`{name}` of {self.tool.name} is not a string, so write it as JSON: {error}."
                ) from None
            self.add(name, text)


def parse_reply(answer: str, request: Request) -> Reply:
    if not answer.strip():
        raise UsageError("The answer is empty. Give it on standard input, or name a file that holds it.")
    try:
        drafts = _plain_json(answer, request)
        text, drafts = ("", drafts) if drafts else _Reader(answer, request).read()
        json.dumps([draft.arguments for draft in drafts], allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The answer holds JSON that cannot be used: {error}.") from None
    for draft in drafts:
        if not draft.arguments and (required := draft.tool.parameters.get("required")):
            raise UsageError(f"{draft.tool.name} needs {', '.join(required)}. Give each as `@arg NAME: VALUE`.")
    calls = (
        Call(id=f"relay_{len(request.messages)}_{number}", name=draft.tool.name, arguments=draft.arguments)
        for number, draft in enumerate(drafts)
    )
    return Reply(text=text if drafts else answer.strip(), calls=tuple(calls))


def _tool(name: object, request: Request) -> ToolSpec:
    for tool in request.tools:
        if tool.name.lower() == str(name).lower():
            return tool
    offered = ", ".join(tool.name for tool in request.tools) or "none, so reply in plain text"
    raise UsageError(f"{request.job} has no tool `{name}`. Its tools: {offered}.")


def _plain_json(answer: str, request: Request) -> list[_Draft]:
    """Reads calls written as {"name", "arguments"} objects: one, a list, or several in a row."""
    lines = answer.split("\n")
    rest = "\n".join(_unfenced(lines)).strip()
    if any(map(_DIRECTIVE.match, lines)) or not re.match(r'(\[\s*)?\{\s*"(name|arguments)"', rest):
        return []
    if not request.tools and '"arguments"' not in rest:
        return []
    drafts = []
    while rest:
        value, end = _JSON.raw_decode(rest)
        rest = rest[end:].lstrip(", \t\n")
        for call in value if isinstance(value, list) else [value]:
            if not isinstance(call, dict) or "name" not in call or call.keys() - {"name", "arguments", "id", "type"}:
                raise UsageError('Write each call as {"name": TOOL, "arguments": {...}}.')
            arguments = call.get("arguments", {})
            arguments = _JSON.decode(arguments) if isinstance(arguments, str) else arguments
            if not isinstance(arguments, dict):
                raise UsageError(f"The arguments of {call['name']} must be a JSON object.")
            drafts.append(_Draft(_tool(call["name"], request), arguments))
    return drafts


def _unfenced(lines: list[str]) -> list[str]:
    filled = [at for at, line in enumerate(lines) if line.strip()]
    first, last = filled[0], filled[-1]
    return lines[first + 1 : last] if _FENCE.fullmatch(lines[first]) and _FENCE.fullmatch(lines[last]) else lines


class _Reader:
    def __init__(self, answer: str, request: Request) -> None:
        self.lines = answer.split("\n")
        self.at = 0  # how many lines have been read
        self.request = request
        self.drafts: list[_Draft] = []
        self.markers: set[str] = set()

    def read(self) -> tuple[str, list[_Draft]]:
        text = []
        in_call = False
        while self.at < len(self.lines):
            line = self.lines[self.at]
            self.at += 1
            if _DIRECTIVE.match(line):
                self._directive(line)
                in_call = True
            elif in_call and line.lstrip().startswith("{"):
                self._object(line)
            elif line.rstrip() in self.markers:
                raise self._fault(f"{line.strip()} ends no block. If a block's text has that line, use another marker.")
            elif not _FENCE.fullmatch(line):
                text.append(line)
                in_call = in_call and not line.strip()
        return "\n".join(text).strip(), self.drafts

    def _directive(self, line: str) -> None:
        if call := _CALL.fullmatch(line):
            self.drafts.append(_Draft(_tool(call[1], self.request)))
            if call[2]:
                self._object(call[2])
        elif not (argument := _BLOCK.fullmatch(line) or _LINE.fullmatch(line)):
            raise self._fault("write `@call TOOL`, `@arg NAME: VALUE` or `@arg NAME <<END`, each on a line of its own.")
        elif not self.drafts:
            raise self._fault("an @arg needs a `@call TOOL` line before it.")
        else:
            self.drafts[-1].add_text(argument[1], self._block(argument[3]) if argument.re is _BLOCK else argument[2])

    def _block(self, marker: str) -> str:
        for end in range(self.at, len(self.lines)):
            if self.lines[end].rstrip() == marker:
                body, self.at = self.lines[self.at : end], end + 1
                self.markers.add(marker)
                if any((inner := _BLOCK.fullmatch(line)) and inner[3] == marker for line in body):
                    raise self._fault(
                        f"this {marker} closes two blocks. End each, or give the outer one another marker."
                    )
                return "".join(f"{line}\n" for line in body)
        raise self._fault(f"the block never ends. Close it with {marker} alone at the start of a line.")

    def _object(self, first: str) -> None:
        source = "\n".join([first.lstrip(), *self.lines[self.at :]])
        try:
            arguments, end = _JSON.raw_decode(source)
        except json.JSONDecodeError as error:
            self.at += error.lineno - 1
            raise self._fault(f"not valid JSON ({error.msg}). An `@arg NAME <<END` block needs no escaping.") from None
        self.at += source.count("\n", 0, end)
        if source[end:].partition("\n")[0].strip():
            raise self._fault("something follows the JSON object. Check its braces.")
        for name, value in arguments.items():
            self.drafts[-1].add(name, value)

    def _fault(self, problem: str) -> UsageError:
        return UsageError(f"Line {self.at} of the answer: {problem}")
