"""Learns which of a project's files a check opens, and so which changes can affect it.

It is only used to skip work at gates and merges. What it misses, such as a test of whether a file exists, is found
when every check runs on the final commit.
"""

import posixpath
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from makegood.core.checks import Record
from makegood.ecosystems import registry
from makegood.git import Repo

_MOST_FOLDERS = 2000  # each takes one of the kernel's watches
_MOST_INPUTS = 300  # a check that opens more is affected by nearly everything anyway

Inputs = tuple[str, ...] | None


@contextmanager
def watching(root: Path, files: Collection[str] | None) -> Iterator[Callable[[], Inputs]]:
    """Yields a function that returns those of the files that any process has opened, or None if that is not known."""
    folders = {path.rpartition("/")[0] for path in files or ()}
    with ExitStack() as stack:
        opened: Callable[[], Inputs] = lambda: None  # noqa: E731
        if sys.platform == "linux" and files and len(folders) <= _MOST_FOLDERS:
            with suppress(OSError):  # the kernel's limits are reached
                opened = _watch(stack, root, folders, files)
        yield opened


def _watch(stack: ExitStack, root: Path, folders: set[str], files: Collection[str]) -> Callable[[], Inputs]:
    from inotify_simple import INotify, flags

    events = stack.enter_context(INotify())
    watches = {events.add_watch(f"{root}/{folder}", flags.OPEN | flags.DONT_FOLLOW): folder for folder in folders}

    def opened() -> Inputs:
        seen = events.read(timeout=0)
        if any(event.mask & flags.Q_OVERFLOW for event in seen):
            return None
        paths = {path for event in seen if (path := posixpath.join(watches[event.wd], event.name)) in files}
        return tuple(sorted(paths)) if len(paths) <= _MOST_INPUTS else None

    return opened


class Change:
    def __init__(self, repo: Repo, old: str, new: str) -> None:
        before, after = repo.files(old), repo.files(new)
        self._paths = paths = set(repo.changed(old, new))
        self._affects_all = any(
            path not in after or registry.is_manifest(path) or registry.is_test_plugin(path) for path in paths
        )
        added = {_kind_of(path) for path in paths if path not in before and not registry.is_test(path)}
        folders = tuple({f"{folder}/" if folder else "" for folder, _ in added})
        like_added = defaultdict[tuple[str, str], set[str]](set)
        for path in (path for path in before if path.startswith(folders)) if added else ():
            like_added[_kind_of(path)].add(path)
        self._like_added = [like_added[kind] for kind in added if like_added[kind]]

    def affects(self, record: Record) -> bool:
        """A check that opened every file of one kind in a folder, such as its migrations, would open a new one too."""
        if not self._paths:
            return False
        if self._affects_all or record.inputs is None or not self._paths.isdisjoint(record.inputs):
            return True
        inputs = record.inputs
        return any(len(paths) <= len(inputs) and paths.issubset(inputs) for paths in self._like_added)


def _kind_of(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder, name.rpartition(".")[2] if "." in name else ""
