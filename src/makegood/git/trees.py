"""Holds a commit's files as one mapping, and applies changes by writing only the folders that differ."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from makegood.git.disk import parents_of

FILE, PROGRAM, LINK, SUBMODULE = "100644", "100755", "120000", "160000"

_ROW = re.compile(rb"((\d+) ([^\0]+)\0.{20})", re.DOTALL)
# git keeps out of a tree whatever NTFS or HFS+ would take for `.git`, or for a `.gitmodules` that is a link.
_UNSEEN = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_DOT_GIT = re.compile(r"(^|[/\\])(\.git|git~1)[. ]*([/\\:]|\Z)", re.IGNORECASE | re.ASCII)
_SHORTENED = "|".join(rf"{'gi7eba'[:kept]}~[1-9]\d{{{6 - kept}}}" for kept in range(7))
_MODULES = re.compile(rf"(^|[/\\])(\.gitmodules|gitmod~[1-4]|{_SHORTENED})[. ]*([/:]|\Z)", re.IGNORECASE | re.ASCII)


class TreeEntry(NamedTuple):
    mode: str
    blob: str


Tree = Mapping[str, TreeEntry]
Changes = Mapping[str, TreeEntry | None]  # None removes a file


def folders_of(paths: Iterable[str]) -> set[str]:
    nearest = {path.rpartition("/")[0] for path in paths} - {""}
    return nearest.union(*map(parents_of, nearest))


def differences(old: Tree, new: Tree) -> dict[str, TreeEntry | None]:
    written = {path: entry for path, entry in new.items() if old.get(path) != entry}
    return {**dict.fromkeys(old.keys() - new.keys()), **written}


def applied(tree: Tree, changes: Changes, submodules: Tree) -> dict[str, TreeEntry]:
    """The changed tree, in git's order. If a file and folder clash, the later change wins; a submodule always does."""
    files, folders, around = dict(tree), folders_of(tree), folders_of(submodules)
    for path, entry in changes.items():
        parents = parents_of(path)
        if not entry or _is_refused(path, entry):
            files.pop(path, None)
        elif path not in around and submodules.keys().isdisjoint([*parents, path]):
            inside = [other for other in files if other.startswith(f"{path}/")] if path in folders else []
            for displaced in (*parents, *inside):
                files.pop(displaced, None)
            files[path] = entry
            folders.update(parents)
    return {path: files[path] for path in sorted(files)}


def _is_refused(path: str, entry: TreeEntry) -> bool:
    seen = _UNSEEN.sub("", path)
    return bool(_DOT_GIT.search(seen) or (entry.mode == LINK and _MODULES.search(seen)))


def rewritten(root: str, changes: Changes, read: Callable[[str], bytes], write: Callable[[bytes], str]) -> str:
    """The id of the tree `root` after these changes. No changed file may have the name of a changed folder."""
    touched = sorted(folders_of(changes))  # each before those inside it
    rows = {"": _rows(read(root))}
    for folder in touched:
        above, name = _split(folder)
        row = rows[above].pop(name + b"/", None)
        rows[folder] = _rows(read(row[-20:].hex())) if row else {}
    for path, entry in changes.items():
        above, name = _split(path)
        rows[above].pop(name, None)
        if entry:
            rows[above].pop(name + b"/", None)  # other tools can leave an empty folder
            rows[above][name] = _row(entry.mode, name, entry.blob)
    for folder in reversed(touched):
        if rows[folder]:
            above, name = _split(folder)
            rows[above][name + b"/"] = _row("40000", name, write(_joined(rows[folder])))
    return write(_joined(rows[""]))


def _split(path: str) -> tuple[str, bytes]:
    above, _, name = path.rpartition("/")
    return above, os.fsencode(name)


def _rows(content: bytes) -> dict[bytes, bytes]:
    """A tree object's rows, keyed by the name that git sorts on, which for a folder ends in a slash."""
    return {name + b"/" if mode.endswith(b"40000") else name: row for row, mode, name in _ROW.findall(content)}


def _row(mode: str, name: bytes, id: str) -> bytes:
    return b"%b %b\0%b" % (mode.encode(), name, bytes.fromhex(id))


def _joined(rows: Mapping[bytes, bytes]) -> bytes:
    return b"".join([rows[name] for name in sorted(rows)])
