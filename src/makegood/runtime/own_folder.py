"""Keeps `.makegood` under makegood's control: nothing in it may come from a repository, or link out of it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.core.text import printable
from makegood.git.tracking import excluding, git_folder_of, top_of, tracked

NAME = ".makegood"
# How deep to look for links in each part. Below that lie projects' own files, which may be links.
_DEPTHS = {
    "repo.git": 2,
    "preview": 2,
    "packages": 2,
    "relay": 1,
    "screenshots": 1,
    "pull-requests": 1,
    "workers": 1,
    ".git": 1,
}


def require_own(folder: Path) -> None:
    home = folder / NAME
    if paths := tracked(folder, NAME):
        raise UsageError(
            printable(
                f"git tracks {paths[0]}, and makegood keeps its own state in {home}. It uses none that came with a "
                f"repository, so nothing was read or changed. Remove it with `git rm -r {NAME}`; "
                f"or, if you committed your own by mistake, with `git rm -r --cached {NAME}`."
            )
        )
    if link := next(_links(home), None):
        raise UsageError(
            printable(f"{link} is a link, and makegood follows none to its own state. Nothing was changed. Remove it.")
        )


@contextmanager
def kept_from_git_clean(folder: Path) -> Iterator[None]:
    """Makes `.makegood` look for a while like a nested repository, which `git clean -fdx` and `stash --all` skip."""
    marker = folder / NAME / ".git"
    with ExitStack() as undo:
        with suppress(OSError):
            if top := top_of(folder):
                # git does not read the .gitignore inside a nested repository.
                path = os.fsencode((folder.resolve() / NAME).relative_to(top)) + b"/"
                undo.enter_context(excluding(git_folder_of(top), path))
                undo.callback(shutil.rmtree, marker, ignore_errors=True)
                for name in ("objects", "refs"):
                    (marker / name).mkdir(parents=True, exist_ok=True)
                (marker / "HEAD").write_text("ref: refs/heads/main\n")
        yield


def _links(path: Path, depth: int | None = None) -> Iterator[Path]:
    if path.is_symlink():
        yield path
    elif depth != 0:
        with suppress(OSError):  # it is not a folder, or a run has just removed it
            for child in path.iterdir():
                yield from _links(child, _DEPTHS.get(child.name, 0) if depth is None else depth - 1)
