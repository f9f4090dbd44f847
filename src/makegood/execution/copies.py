"""Gives each checkout its own writable copy of installed packages.

A copy that a checkout is done with is restored for the next one, which is far quicker than copying again.
"""

import os
import shutil
import stat
import threading
import time
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from makegood.git.checkouts import Stamp, stamp_of, unsettled
from makegood.git.disk import children, remove, walk

_MARK = ".makegood-copy-of"
# A file of this size is a compiled program or library, which nothing edits. It stays a link to the read-only original.
_LINKED_BYTES = 32 * 1024 * 1024
_THREADS = 4


@dataclass
class _Copy:
    source: Path
    path: Path
    stamps: dict[str, Stamp] = field(default_factory=dict)  # of its files, as they were copied


class Copies:
    def __init__(self, folder: Path) -> None:
        self._folder = folder  # on the disk of the checkouts, and shown to no command
        self._lock = threading.Lock()
        self._turns: dict[Path, threading.Lock] = {}  # by tree
        self._lent: defaultdict[Path, dict[str, _Copy]] = defaultdict(dict)  # by tree, then by path in it
        self._idle: defaultdict[str, list[_Copy]] = defaultdict(list)  # by path in a tree

    def place(self, tree: Path, sources: dict[str, Path]) -> None:
        """Puts a copy of each source at its path in the tree. One that is there keeps what was written to it."""
        with self._turns.setdefault(tree, threading.Lock()):
            self._place(tree, sources)

    def _place(self, tree: Path, sources: dict[str, Path]) -> None:
        for name in self._lent[tree].keys() - sources.keys():
            self._take_back(tree, name)
        for name, source in sources.items():
            target, mark = tree / name, tree / name / _MARK
            if not _is_real_folder(target.parent) or (mark.is_symlink() and mark.readlink() == source):
                continue
            self._take_back(tree, name)
            copy = self._spare(name, source)
            _restore(copy)
            (copy.path / _MARK).symlink_to(source)
            remove(target)
            copy.path = copy.path.rename(target)
            self._lent[tree][name] = copy

    def take_back(self, tree: Path) -> None:
        self.place(tree, {})
        del self._lent[tree], self._turns[tree]

    def _take_back(self, tree: Path, name: str) -> None:
        if (copy := self._lent[tree].pop(name, None)) and _is_real_folder(copy.path):
            copy.path.chmod(stat.S_IRWXU)  # a folder that cannot be written cannot be moved
            copy.path = copy.path.rename(self._folder / uuid.uuid4().hex)
            with self._lock:
                self._idle[name].append(copy)

    def _spare(self, name: str, source: Path) -> _Copy:
        """An idle copy of the source, or an empty one. That replaces any idle copy of other packages."""
        with self._lock:
            idle = self._idle[name]
            idle.sort(key=lambda copy: copy.source == source)
            found = idle.pop() if idle else None
        if found and found.source == source:
            return found
        if found:
            remove(found.path)
        path = self._folder / uuid.uuid4().hex
        path.mkdir(parents=True)
        return _Copy(source, path)


def _is_real_folder(path: Path) -> bool:
    """A command may have left a link in its place, or in that of a folder above it."""
    return path.is_dir() and path.resolve() == path


@lru_cache(maxsize=64)
def _listing(source: Path, inode: int) -> tuple[dict[str, None], dict[str, os.stat_result]]:
    """Its folders, parents first, and its files and links."""
    found = dict(walk(source))
    folders = dict.fromkeys(path for path, status in found.items() if stat.S_ISDIR(status.st_mode))
    return folders, {path: s for path, s in found.items() if stat.S_ISREG(s.st_mode) or stat.S_ISLNK(s.st_mode)}


def _restore(copy: _Copy) -> None:
    folders, files = _listing(copy.source, copy.source.stat().st_ino)
    present, kept = _sweep(copy, folders)
    for folder in folders:
        if folder not in present:
            (copy.path / folder).mkdir()
    missing = [path for path in files if path not in kept]

    def copy_some(paths: list[str]) -> dict[str, Stamp]:
        return {path: _copy_file(f"{copy.source}/{path}", f"{copy.path}/{path}", files[path]) for path in paths}

    share = len(missing) // _THREADS + 1
    with ThreadPoolExecutor(_THREADS) as threads:
        parts = list(threads.map(copy_some, (missing[at : at + share] for at in range(0, len(missing), share))))
    stamps = {path: stamp for part in parts for path, stamp in part.items()}
    for path in unsettled(stamps, time.time_ns()):
        del stamps[path]
    copy.stamps = kept | stamps


def _sweep(copy: _Copy, folders: dict[str, None]) -> tuple[set[str], dict[str, Stamp]]:
    """Removes whatever was added or changed. Returns the folders and the files that are left."""
    present, kept, pending = set(), {}, [""]
    copy.path.chmod(0o755)
    while pending:
        for path, status in children(copy.path, pending.pop()):
            if copy.stamps.get(path) == (stamp := stamp_of(status)):
                kept[path] = stamp
            elif path in folders and stat.S_ISDIR(status.st_mode):
                if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                    (copy.path / path).chmod(0o755)
                present.add(path)
                pending.append(f"{path}/")
            else:
                remove(copy.path / path)
    return present, kept


def _copy_file(source: str, target: str, status: os.stat_result) -> Stamp:
    # Plain strings, since building a Path for each of many thousand files takes as long as the copying.
    if stat.S_ISLNK(status.st_mode):
        os.symlink(os.readlink(source), target)  # noqa: PTH115, PTH211
    elif status.st_size >= _LINKED_BYTES:
        os.symlink(source, target)  # noqa: PTH211
    else:
        shutil.copyfile(source, target)
        os.chmod(target, status.st_mode & 0o777 | stat.S_IWUSR)  # noqa: PTH101
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))  # or Python would distrust its bytecode
    return stamp_of(os.lstat(target))
