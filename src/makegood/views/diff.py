"""Parses a patch from git into the changed lines of each file."""

import re
from typing import Literal, NamedTuple

from makegood.core.value import Value

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_MOST_LINES = 6000  # a lock file or a bundle would otherwise stall the page


class DiffLine(NamedTuple):
    kind: Literal["added", "removed", "same", "note"]
    number: int | None  # in the new file; for a removed line, in the old
    text: str


class FileDiff(Value):
    path: str
    added: int
    removed: int
    lines: tuple[DiffLine, ...]
    left_out: int


def files_of(patch: str, *, whole: bool = False) -> tuple[FileDiff, ...]:
    parts = re.split(r"(?:^|\n)diff --git ", patch)[1:]
    return tuple(_file(part, len(part) if whole else max(40, _MOST_LINES // len(parts))) for part in parts)


def _file(part: str, most: int) -> FileDiff:
    names, *rows = part.removesuffix("\n").split("\n")
    path = names[len(names) // 2 + 1 :].strip('"').removeprefix("b/")  # the same name twice, unless it was renamed
    lines: list[DiffLine] = []
    old = new = None
    for row in rows:
        if hunk := _HUNK.match(row):
            old, new = int(hunk[1]), int(hunk[2])
            lines.append(DiffLine("note", None, row))
        elif old is None or new is None:
            if row.startswith("rename to "):
                path = row.removeprefix("rename to ")
            elif row.startswith(("rename from ", "Binary files ", "deleted file ", "new mode ")):
                lines.append(DiffLine("note", None, row))
        elif row.startswith("-"):
            lines.append(DiffLine("removed", old, row[1:]))
            old += 1
        elif row.startswith("+"):
            lines.append(DiffLine("added", new, row[1:]))
            new += 1
        elif row.startswith(" "):
            lines.append(DiffLine("same", new, row[1:]))
            old, new = old + 1, new + 1
    return FileDiff(
        path=path,
        added=sum(line.kind == "added" for line in lines),
        removed=sum(line.kind == "removed" for line in lines),
        lines=tuple(lines[:most]),
        left_out=max(0, len(lines) - most),
    )
