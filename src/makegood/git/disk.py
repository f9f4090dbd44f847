"""Walks and removes folders that an agent may have left in any state, and writes files atomically."""

import os
import stat
import threading
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

# Threads that scan at once swap the GIL at every file, which triples the cost.
_scanning = threading.Lock()


def children(root: Path, prefix: str, skip: Callable[[str], bool] | None = None) -> list[tuple[str, os.stat_result]]:
    # With a descriptor, the kernel does not look up the folder's path again for each file.
    folder, listed = os.open(root / prefix, os.O_RDONLY | os.O_DIRECTORY), []
    try:
        with _scanning:
            for name in os.listdir(folder):  # noqa: PTH208
                path = prefix + name
                try:
                    if not (skip and skip(path)):
                        listed.append((path, os.lstat(name, dir_fd=folder)))
                except FileNotFoundError:  # it has just been removed
                    continue
    finally:
        os.close(folder)
    return listed


def walk(root: Path, skip: Callable[[str], bool] | None = None) -> Iterator[tuple[str, os.stat_result]]:
    """Everything under root, parents first. It follows no link, and opens folders that were locked."""
    pending = [("", root.stat())]
    while pending:
        prefix, status = pending.pop()
        if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
            (root / prefix).chmod(stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
        found = children(root, prefix, skip)
        yield from found
        pending += [(f"{path}/", status) for path, status in found if stat.S_ISDIR(status.st_mode)]


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    empty(path)
    path.rmdir()


def empty(root: Path) -> None:
    """Each folder is moved to the top before it is emptied, so no nesting is too deep to remove."""
    root.chmod(stat.S_IMODE(root.stat().st_mode) | stat.S_IRWXU)
    pending = [root]
    while pending:
        folder = pending.pop()
        for child in list(folder.iterdir()):
            if stat.S_ISDIR(child.lstat().st_mode):
                child.chmod(stat.S_IRWXU)
                pending.append(child.rename(root / uuid.uuid4().hex))
            else:
                child.unlink()
        if folder != root:
            folder.rmdir()


def put(path: Path, content: bytes, *, private: bool = False) -> None:
    if path.is_file() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    # git ignores names that end in .lock, and none of its own locks has this name.
    draft = path.with_name(f"{uuid.uuid4().hex}.lock")
    try:
        if private:
            draft.touch(0o600)
        draft.write_bytes(content)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    flush(path.parent)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def parents_of(path: str) -> list[str]:
    return [path[:at] for at, character in enumerate(path) if character == "/"]
