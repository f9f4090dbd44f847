"""Merges lists of Python packages, where two additions at one place are no conflict."""

import re
from collections.abc import Sequence

from makegood.ecosystems.merging import both_additions
from makegood.git.conventions import MergeLines

_LISTS = re.compile(r"(.*/)?((requirements[^/]*|requirements/[^/]+)\.txt|pyproject\.toml)")
_PACKAGE = rb"\s*\"?([A-Za-z0-9][\w.-]*)(\[[\w,-]*\])?([<>=!~]=?\d[\w.*,<>=!~+]*| = \"[\w.^~]+\")?(\",)?\s*"


def merge_lists(path: str, sides: Sequence[bytes], merge_lines: MergeLines) -> bytes | None:
    return both_additions(merge_lines(list(map(_a_line_each, sides))), _PACKAGE) if _LISTS.fullmatch(path) else None


def _a_line_each(text: bytes) -> bytes:
    """Puts each of pyproject.toml's dependencies on its own line, as adding a package does."""

    def spread(array: re.Match[bytes]) -> bytes:
        return b"dependencies = [\n%b]" % b"".join(b"    %b,\n" % item for item in re.findall(rb'"[^"]*"', array[1]))

    return re.sub(rb'(?m)^dependencies = \[((?:"[^"\\\n]*"|[, ])*)\]$', spread, text)
