"""Merges package.json and its lock file key by key, so that two additions are no conflict."""

import json
import re
from collections.abc import Sequence
from typing import Any

from makegood.core.text_file import TextFile
from makegood.git.conventions import MergeLines


class _Clash(Exception):
    pass


def merge_json(path: str, sides: Sequence[bytes], merge_lines: MergeLines) -> bytes | None:
    if path.rpartition("/")[2] not in ("package.json", "package-lock.json"):
        return None
    ours, base, theirs = sides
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
