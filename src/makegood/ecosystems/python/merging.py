"""Merges lists of Python packages, where two additions at one place are no conflict."""

import re
from collections.abc import Sequence

from makegood.git.conventions import MergeLines

_LISTS = re.compile(r"(requirements[^/]*|requirements/[^/]+)\.txt|pyproject\.toml")
# A conflict in the style of diff3 whose base is empty: both sides only added lines.
_BOTH_ADDED = re.compile(
    rb"^<{7} trunk\r?\n((?:(?!\|{7}).*\n)*)\|{7} base\r?\n={7}\r?\n((?:.*\n)*?)>{7} yours\r?\n", re.M
)
_PACKAGE = re.compile(rb"\s*\"?([A-Za-z0-9][\w.-]*)(\[[\w,-]*\])?([<>=!~]=?\d[\w.*,<>=!~+]*)?(\",)?\s*")


def merge_lists(path: str, sides: Sequence[bytes], merge_lines: MergeLines) -> bytes | None:
    return _both_additions(merge_lines(list(map(_a_line_each, sides)))) if _LISTS.fullmatch(path) else None


def _a_line_each(text: bytes) -> bytes:
    """Puts each of pyproject.toml's dependencies on its own line, as adding a package does."""

    def spread(array: re.Match[bytes]) -> bytes:
        return b"dependencies = [\n%b]" % b"".join(b"    %b,\n" % item for item in re.findall(rb'"[^"]*"', array[1]))

    return re.sub(rb'(?m)^dependencies = \[((?:"[^"\\\n]*"|[, ])*)\]$', spread, text)


def _both_additions(marked: bytes) -> bytes | None:
    """Keeps both sides' additions. None if a conflict is left, as when they ask for two versions of one package."""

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
