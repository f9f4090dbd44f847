"""Finds the repository that a folder is in, lists what it tracks there, and edits its `info/exclude`."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.core.text import one_line
from makegood.git.disk import put
from makegood.git.process import GitError, git


def git_folder_of(top: Path) -> Path:
    path = top / ".git"
    if path.is_file():  # a linked work tree, or a submodule
        return top / os.fsdecode(path.read_bytes().removeprefix(b"gitdir:").strip())
    return path


def shared_folder_of(git_folder: Path) -> Path:
    """The git directory that all of a repository's work trees share."""
    pointer = git_folder / "commondir"
    return git_folder / os.fsdecode(pointer.read_bytes().strip()) if pointer.is_file() else git_folder


def top_of(folder: Path) -> Path | None:
    real = folder.resolve()
    return next((top for top in (real, *real.parents) if os.path.exists(top / ".git")), None)  # noqa: PTH110


def tracked(folder: Path, name: str) -> list[str]:
    """The paths that git tracks at or under that name in the folder, ignoring case."""
    top = top_of(folder)
    if not (top and (git_folder_of(top) / "index").exists() and shutil.which("git")):
        return []
    path = (folder.resolve() / name).relative_to(top)
    try:
        listed = git(git_folder_of(top), "ls-files", "-z", "--", f":(literal,icase){path}", cwd=top).stdout
    except GitError as error:
        raise UsageError(f"git cannot read the repository in {top}: {one_line(str(error))}") from error
    return [os.fsdecode(name) for name in listed.split(b"\0")[:-1]]


def exclude(git_folder: Path, paths: list[bytes]) -> None:
    """Has git ignore exactly these paths."""
    file = shared_folder_of(git_folder) / "info" / "exclude"
    lines = file.read_bytes().splitlines() if file.exists() else []
    patterns = [b"/" + re.sub(rb"[\r\n]", b"?", re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", path)) for path in paths]
    put(file, b"\n".join([*lines, *(pattern for pattern in patterns if pattern not in lines), b""]))


@contextmanager
def excluding(git_folder: Path, path: bytes) -> Iterator[None]:
    """As `exclude`, but the file is put back afterwards, unless someone else has changed it."""
    file = shared_folder_of(git_folder) / "info" / "exclude"
    before = (file.read_bytes(), file.stat()) if file.exists() else None
    exclude(git_folder, [path])
    written = file.read_bytes()
    try:
        yield
    finally:
        with suppress(OSError):
            if file.read_bytes() == written and not before:
                file.unlink()
            elif before and file.read_bytes() == written:
                put(file, before[0])
                os.utime(file, ns=(before[1].st_atime_ns, before[1].st_mtime_ns))
