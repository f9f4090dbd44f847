"""Reads one value out of prose: the arguments of a call, or what follows "gives"."""

import ast
import re
import warnings
from dataclasses import dataclass

_VERB = (
    r"(?:(?:should|must|will|would|to) +)?(?:returns?|gives?|prints?|outputs?|yields?|produces?|equals?|becomes?"
    r"|shows?|says?|evaluates? to|results? in|turns? into|is|be)\b(?: +(?:back|out|exactly))?:?"
)
_ARROW = r"-+>|=+>|→|⇒"
CONNECTOR = re.compile(rf"(?: ?``|`)?,? *(?:# *)?(?:{_ARROW}|==?|{_VERB}|:|#)(?: *\n)? *", re.IGNORECASE)

_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_ATOM = re.compile(rf"{_STRING}|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|(?:True|False|None|true|false|null)\b|set\(\)")
_INSIDE = re.compile(rf"{_STRING}|[][(){{}}]")
_JSON = {"true": "True", "false": "False", "null": "None"}
_AFTER_VALUE = re.compile(
    r" *(?:$|[;)(#`]|[,.!](?:\s|$)|,(?=\w+\()|(?:and|or|but|while|because|since|so|whereas)\b|\w+\(|\$ )", re.MULTILINE
)
_NEXT_EXAMPLE = rf"`|\$ |\w+\(|(?:(?! and | or )[^,;\n`$])*?(?:{_ARROW}| {_VERB})"
_BARE_END = re.compile(rf"$|;|\.(?:\s|$)| \(| +\$ |(?:,|,? and|,? or) +(?={_NEXT_EXAMPLE})", re.MULTILINE)
_DESCRIBES = re.compile(
    r"(the|its|their|each|every|all|how|what|whether|them|that|those|nothing|an? \w{3,})\b|\w+\(", re.IGNORECASE
)
_LONGEST = 2000


@dataclass(frozen=True)
class ParsedValue:
    source: str  # as Python
    text: str  # as a command would print it
    end: int
    exact: bool = True  # it was quoted or a literal, not bare words


def literal_at(text: str, start: int) -> ParsedValue | None:
    atom = _ATOM.match(text, start)
    if not (end := atom.end() if atom else _closing(text, start)):
        return None
    typed = text[start:end]
    try:
        value = ast.literal_eval(_parse(typed))
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return None
    # A set's repr changes its order from one process to the next.
    source = _as_python(typed) if "{" in typed and not atom else repr(value)
    return ParsedValue(source, value if isinstance(value, str) else typed, end)


def arguments_at(text: str, start: int) -> ParsedValue | None:
    """What stands between a call's brackets, if all of it is literal."""
    if not (end := _closing(text, start)):
        return None
    try:
        call = _parse(f"f{text[start:end]}")
        assert isinstance(call, ast.Call)
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            ast.literal_eval(argument)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return None
    return ParsedValue(ast.unparse(call)[2:-1], "", end)


def outcome_at(text: str, link: re.Match[str], *, one_word: bool = False) -> ParsedValue | None:
    """The value after a connector. With `one_word`, several bare words count only after an arrow."""
    start = link.end()
    if ticked := re.compile(r"`([^`\n]+)`").match(text, start):
        inner = literal_at(ticked[1], 0)
        whole = inner if inner and inner.end == len(ticked[1]) else None
        return ParsedValue(whole.source if whole else repr(ticked[1]), ticked[1], ticked.end())
    if (value := literal_at(text, start)) and (text[start] in "\"'" or _AFTER_VALUE.match(text, value.end)):
        closes = text.startswith("`", value.end)
        return ParsedValue(value.source, value.text, value.end + closes)
    end = _BARE_END.search(text, start)
    assert end
    words = text[start : end.start()].partition("`")[0].rstrip()
    if words.endswith(")") and "(" not in words:
        words = words[:-1]
    if not words or _DESCRIBES.match(words) or link[0].strip("`, ") in (":", "#", "is"):
        return None
    if one_word and " " in words and (value or not re.search(_ARROW, link[0])):
        return None
    return ParsedValue(repr(words), words, start + len(words), exact=False)


def _closing(text: str, start: int) -> int | None:
    if text[start : start + 1] not in ("(", "[", "{"):
        return None
    depth = 0
    for token in _INSIDE.finditer(text, start, start + _LONGEST):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if not depth:
            return token.end()
    return None


def _parse(source: str) -> ast.expr:
    source = re.sub(rf"{_STRING}|\b(?:true|false|null)\b", lambda match: _JSON.get(match[0], match[0]), source)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # warnings about an escape such as \d
        return ast.parse(source, mode="eval").body


def _as_python(source: str) -> str:
    return ast.unparse(_parse(source))
