"""Lists of packages, where two additions at one place are no conflict."""

import json
import re
from typing import Any

from makegood.core.text_file import TextFile

_LISTS = re.compile(r"(requirements[^/]*|requirements/[^/]+)\.txt|pyproject\.toml")
# In the style of diff3, with nothing in the base.
_BOTH_ADDED = re.compile(
    rb"^<{7} trunk\r?\n((?:(?!\|{7}).*\n)*)\|{7} base\r?\n={7}\r?\n((?:.*\n)*?)>{7} yours\r?\n", re.M
)
_PACKAGE = re.compile(rb"\s*\"?([A-Za-z0-9][\w.-]*)(\[[\w,-]*\])?([<>=!~]=?\d[\w.*,<>=!~+]*)?(\",)?\s*")


class _Clash(Exception):
    pass


def is_list(path: str) -> bool:
    return bool(_LISTS.fullmatch(path))


def a_line_each(text: bytes) -> bytes:
    """pyproject.toml's dependencies, laid out as an addition leaves them."""

    def spread(array: re.Match[bytes]) -> bytes:
        return b"dependencies = [\n%b]" % b"".join(b"    %b,\n" % item for item in re.findall(rb'"[^"]*"', array[1]))

    return re.sub(rb'(?m)^dependencies = \[((?:"[^"\\\n]*"|[, ])*)\]$', spread, text)


def both_additions(marked: bytes) -> bytes | None:
    """None if a conflict is left, as when the sides ask for two versions of one package."""

    def both(hunk: re.Match[bytes]) -> bytes:
        ours, theirs = hunk[1].splitlines(keepends=True), hunk[2].splitlines(keepends=True)
        head = tail = b""
        while ours and theirs and ours[0] == theirs[0]:
            head, _ = head + ours.pop(0), theirs.pop(0)
        while ours and theirs and ours[-1] == theirs[-1]:
            tail, _ = ours.pop() + tail, theirs.pop()
        lines = list(dict.fromkeys(ours + theirs))
        names = {found[1].lower() for line in lines if (found := _PACKAGE.fullmatch(line))}
        return head + b"".join(lines) + tail if len(names) == len(lines) else hunk[0]

    merged = _BOTH_ADDED.sub(both, marked)
    return None if b"<<<<<<< trunk" in merged else merged


def merge_json(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """Key by key."""
    try:
        merged = _merge_value(json.loads(ours), json.loads(base or b"{}"), json.loads(theirs))
        indent = re.search(rb'^([ \t]+)"', ours, re.MULTILINE)
        text = json.dumps(merged, indent=indent[1].decode() if indent else 2, ensure_ascii=False)
        return (TextFile.of(ours) or TextFile()).with_text(f"{text}\n")
    except (_Clash, ValueError, RecursionError):
        return None


def _merge_value(ours: Any, base: Any, theirs: Any) -> Any:
    """`...` stands for a key that is absent."""
    if ours == theirs or base in (ours, theirs):
        return ours if theirs == base else theirs
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        raise _Clash
    base = base if isinstance(base, dict) else {}
    keys = list(ours | theirs)
    if list(ours) == sorted(ours) and list(theirs) == sorted(theirs):
        keys.sort()
    merged = {key: _merge_value(*(side.get(key, ...) for side in (ours, base, theirs))) for key in keys}
    return {key: value for key, value in merged.items() if value is not ...}
