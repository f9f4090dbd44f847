"""Folders that hold exactly one commit's files. A used folder is reset, which is far quicker than a new checkout."""

import os
import stat
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from makegood.git import loose
from makegood.git.disk import children, remove
from makegood.git.layout import Layout
from makegood.git.rules import ATTRIBUTES, all_named
from makegood.git.trees import LINK, Tree, differences, folders_of

_SECOND = 10**9
_FOLDER_MODE = 0o755

Stamp = tuple[int, int, int, int, int]
stamp_of: Callable[[os.stat_result], Stamp] = attrgetter("st_ino", "st_mode", "st_size", "st_mtime_ns", "st_ctime_ns")


def unsettled(stamps: dict[str, Stamp], now: int) -> set[str]:
    """The files written within one tick of the disk's clock, which could change again and keep their stamps."""
    coarse, fine = now - 2 * _SECOND, now - _SECOND // 50
    return {path for path, s in stamps.items() if s[4] >= coarse and (s[4] >= fine or s[4] % _SECOND == 0)}


class Checkout:
    def __init__(self, layout: Layout, path: Path) -> None:
        self.path = path
        self._layout = layout
        # The folder's contents after the last `reset_to`.
        self.files: Tree = {}
        self.stamps: dict[str, Stamp] = {}
        self.unsettled: set[str] = set()
        self._index = b""

    def reset_to(self, commit: str) -> None:
        """Makes the folder hold exactly this commit's files. Ignored files are removed too."""
        self.path.mkdir(parents=True, exist_ok=True)
        files = self._layout.files(commit)
        changes = differences(self.files, files)
        # Changed attributes can change how any file is written.
        reusable = {} if all_named(changes, ATTRIBUTES) else self.stamps.copy()
        for path in changes:
            reusable.pop(path, None)
        stamps = self._sweep(reusable, folders_of(files))
        self._layout.check_out(commit, self.path, present=stamps.keys())
        for path in files.keys() - stamps.keys():
            with suppress(FileNotFoundError):
                stamps[path] = stamp_of(os.lstat(f"{self.path}/{path}"))
        self.files, self.stamps, self.unsettled = files, stamps, unsettled(stamps, time.time_ns())

    def add_repository(self, head: str) -> None:
        self._index = self._layout.add_repository(self.path, head, self._index)

    def _sweep(self, wanted: dict[str, Stamp], folders: set[str]) -> dict[str, Stamp]:
        """Removes all but the files that are wanted and that nothing has touched, and returns those."""
        kept, pending = {}, [""]
        while pending:
            prefix = pending.pop()
            if stat.S_IMODE((self.path / prefix).stat().st_mode) != _FOLDER_MODE:
                (self.path / prefix).chmod(_FOLDER_MODE)
            for path, status in children(self.path, prefix):
                stamp = wanted.get(path)
                if stamp == stamp_of(status) and (path not in self.unsettled or self._still_holds(path)):
                    kept[path] = stamp
                elif stat.S_ISDIR(status.st_mode) and path in folders:
                    pending.append(f"{path}/")
                else:
                    remove(self.path / path)
        return kept

    def _still_holds(self, path: str) -> bool:
        mode, blob = self.files[path]
        return mode != LINK and loose.id_of_file(self.path / path) == blob


class CheckoutPool:
    """Idle checkouts, kept for reuse. If `folder` is None, none are kept."""

    def __init__(self, layout: Layout, folder: Path | None) -> None:
        self._layout = layout
        self._folder = folder
        self._idle: list[Checkout] = []

    def take(self, commit: str, path: Path) -> Checkout:
        checkout = Checkout(self._layout, path)
        with suppress(IndexError):
            checkout = self._idle.pop()
            path.parent.mkdir(parents=True, exist_ok=True)
            checkout.path = checkout.path.rename(path)
        checkout.reset_to(commit)
        return checkout

    def keep(self, checkout: Checkout) -> None:
        # An unconfined command can remove the folder itself, or leave a link in its place.
        if self._folder and checkout.path.is_dir() and not checkout.path.is_symlink():
            self._folder.mkdir(parents=True, exist_ok=True)
            checkout.path.chmod(stat.S_IRWXU)  # a folder that cannot be written cannot be moved
            checkout.path = checkout.path.rename(self._folder / uuid.uuid4().hex)
            self._idle.append(checkout)
