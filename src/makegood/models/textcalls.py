"""Finds tool calls that a model wrote as text, in the syntax of any of several model families.

Text is read once, from left to right, so a call quoted inside another's arguments is never run.
"""

import ast
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from makegood.models.arguments import DECODER


@dataclass(frozen=True)
class DraftCall:
    name: str
    arguments: Any  # as they came: JSON text, or values
    id: str = ""
    fault: str | None = None
    opaque: dict[str, Any] = field(default_factory=dict)


UNREADABLE = "This call was unfinished or malformed, so it was not run. Send it again, whole."

_NAME = r"[\w.-]{1,80}"
_START = re.compile(
    rf"""<(?:function=|(?:\w+:|\uff5cDSML\uff5c)?(?:invoke|function)\s+name=)["']?(?P<xml>{_NAME})["']?\s*>
    | <tool_call>\s*(?P<keyed>{_NAME})\s*(?=<arg_key>|</tool_call>)
    | (?:\[TOOL_CALLS\]|<tool_call>|<\|tool_call_begin\|>|to=|Action:\s*
        |<\uff5ctool▁call▁begin\uff5c>(?:function<\uff5ctool▁sep\uff5c>)?)\s*
      (?P<headed>{_NAME})(?::\d+)?
      (?:\s|\[ARGS\]|<[|\uff5c][^<>]{{1,40}}>|```|json|Action\ Input:){{0,12}}(?=\{{)
    | (?:^|(?<=<tool_call>)|(?<=<\|python_tag\|>))[ \t]*(?P<python>\[?{_NAME}\()
    | (?P<json>\{{)(?=\s*["'])""",
    re.VERBOSE | re.MULTILINE,
)
_PREFIX = r"(?:\w+:|\uff5cDSML\uff5c)?"
_XML_END = re.compile(rf"\s*</{_PREFIX}(?:function|invoke|tool_call)>")
_PARAMETER = re.compile(
    rf"""\s*<{_PREFIX}parameter(?:=|\s+name=)["']?({_NAME})["']?[^<>]*>(.*?)</{_PREFIX}parameter>"""
    rf"(?=\s*(?:<{_PREFIX}parameter|</{_PREFIX}(?:function|invoke|tool_call)>))",
    re.DOTALL,
)
_KEYED = re.compile(
    rf"\s*<arg_key>({_NAME})</arg_key>\s*<arg_value>(.*?)</arg_value>(?=\s*(?:<arg_key>|</tool_call>))", re.DOTALL
)
_BROKEN_JSON = re.compile(rf"""\{{[^{{}}]{{0,80}}?["'](?:name|tool|tool_name)["']\s*:\s*["']({_NAME})["']""")
_WRAPPING = re.compile(
    rf"</?{_PREFIX}(?:tool_calls?|function_calls?|tool_use|tools)>|\[TOOL_CALLS\]|<[|\uff5c][^<>]{{1,40}}>"
    r"|```(?:json|xml|python|tool_\w+)?"
)
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "tool_input", "action_input", "params")
_PYTHON_ENDS_TRIED = 200


def offered_name(name: str, offered: Collection[str]) -> str | None:
    if name in offered:
        return name
    bare = name.partition("<|")[0].strip().rpartition(".")[2].lower().replace("-", "_")
    return bare if bare in offered else None


def find_calls(text: str, offered: Collection[str]) -> tuple[str, list[DraftCall]]:
    """The text that is left, and the calls of offered tools that it held."""
    calls: list[DraftCall] = []
    prose, kept_from, position = [], 0, 0
    while offered and (start := _START.search(text, position)):
        found, position = _read(text, start, offered)
        if found := [call for call in found if offered_name(call.name, offered)]:
            calls += found
            prose.append(text[kept_from : start.start()])
            kept_from = position
    if not calls:
        return text, []
    left = _WRAPPING.sub("", "\n".join([*prose, text[kept_from:]]))
    return "\n".join(line for line in left.split("\n") if line.strip("[],; ")).strip(), calls


def _read(text: str, start: re.Match[str], offered: Collection[str]) -> tuple[list[DraftCall], int]:
    if start["python"]:
        named = offered_name(start["python"].strip("[("), offered)
        return (_python(text, start.start("python")) if named else None) or ([], start.end())
    name = start["xml"] or start["keyed"] or start["headed"] or ""
    try:
        if start["json"]:
            value, end = DECODER.raw_decode(text, start.start())
            return _calls_in(value), end
        if start["headed"]:
            arguments, end = DECODER.raw_decode(text, start.end())
        else:
            arguments, end = _tagged(text, start.end(), _PARAMETER if start["xml"] else _KEYED)
        return [DraftCall(name, arguments)], end
    except (ValueError, RecursionError):
        if not name and (broken := _BROKEN_JSON.match(text, start.start())):
            name = broken[1]
    if name and offered_name(name, offered):
        # Nobody can tell where a broken call ends, so nothing after it is read.
        return [DraftCall(name, None, fault=UNREADABLE)], len(text)
    return [], start.end()


def _calls_in(value: Any) -> list[DraftCall]:
    if isinstance(value, list):
        return [call for item in value for call in _calls_in(item)]
    if not isinstance(value, dict):
        return []
    for key in ("tool_calls", "tool_call", "function_call", "function"):
        if isinstance(value.get(key), dict | list):
            return _calls_in(value[key])
    name = next((value[key] for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
    key = next((key for key in _ARGUMENT_KEYS if key in value), "")
    # An object with a description is a tool's definition that the model repeated, not a call.
    return [DraftCall(name, value[key])] if name and key and "description" not in value else []


def _tagged(text: str, position: int, parameter: re.Pattern[str]) -> tuple[Any, int]:
    arguments: dict[str, Any] = {}
    if opening := re.compile(r"\s*(?=\{)").match(text, position):
        arguments, position = DECODER.raw_decode(text, opening.end())
    while match := parameter.match(text, position):
        name, value = match.groups()
        # A value that starts on a line of its own is framed by one newline at each end.
        framed = parameter is _PARAMETER and value.startswith("\n")
        arguments[name] = value[1:].removesuffix("\n") if framed else value
        position = match.end()
    if end := _XML_END.match(text, position):
        return arguments, end.end()
    if opening:
        return arguments, position
    raise ValueError("no closing tag")


def _python(text: str, start: int) -> tuple[list[DraftCall], int] | None:
    ends = re.compile(r"\)\]?(?=[ \t]*(?:$|<))", re.MULTILINE).finditer(text, start)
    for _, end in zip(range(_PYTHON_ENDS_TRIED), ends, strict=False):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text[start : end.end()], mode="eval").body
            return list(map(_python_call, tree.elts if isinstance(tree, ast.List) else [tree])), end.end()
        except SyntaxError:
            continue
        except (ValueError, TypeError, RecursionError, MemoryError):
            break
    return None


def _python_call(node: ast.expr) -> DraftCall:
    if not isinstance(node, ast.Call) or node.args or not node.keywords:
        raise ValueError("not a call by keywords")
    return DraftCall(ast.unparse(node.func), {word.arg or "": _literal(word.value) for word in node.keywords})


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(_literal, items))
        case ast.Dict(keys=keys, values=values):
            return {str(_literal(key)): _literal(value) for key, value in zip(keys, values, strict=True)}
        case ast.Name(id="true" | "false" | "null" as word):
            return DECODER.decode(word)
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_literal(operand)
    raise ValueError("not a value that JSON has")
