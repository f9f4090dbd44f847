"""A folder that an agent works in. Its `.git` is for the agent alone: git on the host never reads it."""

import os
import stat
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from makegood.core.checks import all_under, is_under
from makegood.git.checkouts import Checkout, Stamp, stamp_of, unsettled
from makegood.git.disk import walk
from makegood.git.layout import Layout
from makegood.git.rules import ATTRIBUTES, IGNORES, all_named
from makegood.git.trees import FILE, LINK, PROGRAM, TreeEntry, differences

# An agent that could deliver makegood.toml could turn off the sandbox of the next run, or redirect its keys.
_OURS = {".makegood", "makegood.toml"}


class WorkTree:
    def __init__(
        self,
        layout: Layout,
        commit: str,
        head: str | None,
        check_out: Callable[[str], Checkout],
        leftovers: tuple[str, ...],
    ) -> None:
        self._layout = layout
        self._objects = layout.objects
        self._left_out = _left_out_by(layout.conventions.never_stored)
        self._commit = commit
        self._head = head
        self._leftovers = leftovers
        self._check_out = check_out
        self.checkout: Checkout | None = None
        self._asked: tuple[object, set[str]] = (None, set())  # the last query for ignored files, and its result

    @property
    def path(self) -> Path:
        return self.open().path

    def open(self) -> Checkout:
        """Writes the files when they are first needed, since many jobs give a verdict from their prompt alone."""
        if not self.checkout:
            self.checkout = self._check_out(self._commit)
            self._note_files(self.checkout)
        return self.checkout

    def restore(self, commit: str) -> None:
        """Resets the folder to exactly this commit."""
        self._commit = commit
        if self.checkout:
            self.checkout.reset_to(commit)
            self._note_files(self.checkout)

    def _note_files(self, checkout: Checkout) -> None:
        """Records what was checked out, so that the first snapshot of a large project need not read every file."""
        if self._head:
            checkout.add_repository(self._head)
        # Snapshots skip these paths, so what the commit already had there stays as it was.
        self._carried = {path: checkout.files[path] for path in filter(self._left_out, checkout.files)}
        self._entries = checkout.files
        self._stamps = checkout.stamps.copy()
        for path in self._carried:
            self._stamps.pop(path, None)
        self._unsettled = checkout.unsettled

    def snapshot(self) -> str:
        """A commit of what is here now. As in git, no ignore rule hides a file that was checked out."""
        if not self.checkout:
            return self._commit
        began = time.time_ns()
        stamps = self._present()
        if stamps == self._stamps and not self._unsettled:
            return self._commit
        wanted = stamps.keys() - self._ignored(stamps)
        trusted = (wanted & self._entries.keys()) - self._unsettled
        entries = {path: self._entries[path] for path in trusted if stamps[path] == self._stamps.get(path)}
        old = self._layout.files(self._commit)
        read = {}
        for path in wanted - entries.keys():
            with suppress(FileNotFoundError):  # an outside agent's tools may still be running
                read[path] = self._store(path, stamps[path][1])
        edited = {path: entry for path, entry in read.items() if entry != old.get(path) and entry.mode != LINK}
        attributes = self._files_named(ATTRIBUTES, stamps) if edited else {}
        entries |= read | self._layout.rules.as_committed(self.path, edited, old, attributes)
        changes = differences(old, self._carried | entries)
        self._commit = self._objects.revise(self._commit, changes, "Work in progress")
        self._entries, self._stamps, self._unsettled = entries, stamps, unsettled(stamps, began)
        return self._commit

    def new_files(self) -> set[str]:
        """The files that a snapshot would add. None is stored."""
        stamps = self._present()
        return stamps.keys() - self.open().files.keys() - self._ignored(stamps)

    def _present(self) -> dict[str, Stamp]:
        found = walk(self.path, self._left_out)
        return {path: stamp_of(s) for path, s in found if stat.S_ISREG(s.st_mode) or stat.S_ISLNK(s.st_mode)}

    def _store(self, path: str, mode: int) -> TreeEntry:
        if stat.S_ISREG(mode):
            return TreeEntry(
                PROGRAM if mode & stat.S_IXUSR else FILE, self._objects.add_file(self._readable(path, mode))
            )
        target = os.readlink(os.fsencode(self.path / path))  # noqa: PTH115 (a Path would tidy the target)
        return TreeEntry(LINK, self._objects.add_bytes(target))

    def submodule_of(self, path: str) -> str | None:
        return next((name for name in self._objects.submodules(self._commit) if is_under(path, (name,))), None)

    def _ignored(self, stamps: Mapping[str, Stamp]) -> set[str]:
        new = stamps.keys() - self.open().files.keys()
        rules = self._files_named(IGNORES, stamps) if new else {}
        if self._asked[0] != (rules, new):
            self._asked = (rules, new), {*self._layout.rules.ignored(rules, new), *all_under(new, self._leftovers)}
        return self._asked[1]

    def _files_named(self, name: str, stamps: Mapping[str, Stamp]) -> dict[str, bytes]:
        found = ((path, stamps[path][1]) for path in all_named(stamps, name))
        return {path: self._readable(path, mode).read_bytes() for path, mode in found if stat.S_ISREG(mode)}

    def _readable(self, path: str, mode: int) -> Path:
        if not mode & stat.S_IRUSR:
            (self.path / path).chmod(stat.S_IMODE(mode) | stat.S_IRUSR)
        return self.path / path


@cache
def _left_out_by(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    names, suffixes = {".git", *patterns}, tuple(pattern[1:] for pattern in patterns if pattern.startswith("*"))

    @lru_cache(maxsize=2**16)
    def is_left_out(path: str) -> bool:
        """Whether snapshots skip the path, or a folder that it is in."""
        steps = path.lower().split("/")
        return steps[0] in _OURS or any(step in names or step.endswith(suffixes) for step in steps)

    return is_left_out
