"""Delivers a commit into a folder, as an ordinary git repository.

Every step is a rename of something complete, and the branch moves last, so running it again
finishes whatever a crash cut short. git itself takes no lock in the user's folder.
"""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from makegood.core.errors import Halt
from makegood.core.text import printable, some_of
from makegood.git import loose
from makegood.git.disk import flush, parents_of, put, remove
from makegood.git.process import GitError, copy_objects, git
from makegood.git.repo import Repo
from makegood.git.tracking import exclude
from makegood.git.trees import LINK, Tree, TreeEntry

_OURS = ".makegood"
_MAIN = "refs/heads/main"


def deliver(repo: Repo, commit: str, folder: Path) -> None:
    folder = folder.absolute()
    head = _delivered_before(repo, commit, folder)
    old, new = repo.objects.entries(head) if head else {}, repo.objects.entries(commit)
    if blocked := _in_the_way(repo, folder, old, new):
        raise _blocked(f"Delivery would overwrite your files in {folder}: {some_of(blocked)}. Move them elsewhere.")
    staging = folder / _OURS / "delivery"
    remove(staging)
    (staging / "files").mkdir(parents=True)
    target = folder / ".git"
    if not target.exists():
        (staging / ".git").mkdir()
        git(staging / ".git", "init", "--quiet", "--template=", "--initial-branch=main", cwd=staging)
        (staging / ".git").rename(target)
    if head != commit:
        copy_objects(repo.path, target, f"{commit}\n{f'^{head}' if head else ''}\n".encode(), "--revs")
    repo.layout.check_out(commit, staging / "files")
    _place(staging / "files", folder, old, new)
    with repo.layout.rules.repository(tree=folder) as (scratch, run):
        run("read-tree", commit)
        run("update-index", "-q", "--refresh")
        # Files that the user keeps beside a new project (its answers, its settings) are no part of it.
        listing = ("ls-files", "-z", "--others", "--directory", "--exclude-standard", f"--exclude=/{_OURS}/")
        others = b"" if head else run(*listing)
        exclude(target, [f"{_OURS}/".encode(), *others.split(b"\0")[:-1]])
        put(target / "index", (scratch / ".git/index").read_bytes())
    put(target / _MAIN, f"{commit}\n".encode())
    put(target / "HEAD", f"ref: {_MAIN}\n".encode())
    remove(staging)


def is_under_way(folder: Path) -> bool:
    """Whether a delivery was cut short, so that the files which differ from HEAD may be its own."""
    return (folder / _OURS / "delivery").exists()


def _blocked(sentence: str) -> Halt:
    return Halt("delivery_blocked", printable(sentence))


def _delivered_before(repo: Repo, commit: str, folder: Path) -> str | None:
    """The ancestor of `commit` that is checked out in `folder`, if any."""
    target = folder / ".git"
    if not os.path.lexists(target):
        return None
    refusal = _blocked(f"{folder} is a git repository with other history. Move {target} elsewhere.")
    if not target.is_dir():
        raise refusal
    try:
        head, main = (
            git(target, "rev-parse", "--quiet", "--verify", name, ok=(0, 1)).stdout.decode().strip()
            for name in ("HEAD", _MAIN)
        )
        tips = {head, main} - {""} or set(git(target, "rev-parse", "--all").stdout.decode().split())
        storage = git(target, "config", "--get-regexp", r"^extensions\.(objectformat|refstorage)$", ok=(0, 1)).stdout
        related = all(repo.contains(commit, tip) for tip in tips)
    except GitError:  # not a repository that git can read, or a commit that we have never seen
        raise refusal from None
    if not related:
        raise refusal
    if re.search(b"sha256|reftable", storage):
        raise _blocked(f"{folder} is a git repository in a format that makegood cannot write. Move {target} elsewhere.")
    return head or None


def _in_the_way(repo: Repo, folder: Path, old: Tree, new: Tree) -> list[str]:
    def ours(path: str) -> bool:
        return any(_holds(repo, folder, path, tree[path]) for tree in (old, new) if path in tree)

    blocked = set()
    for path in {*old, *new}:
        if path.split("/")[0].lower() == _OURS:
            blocked.add(_OURS)
        elif obstacle := _obstacle(folder, path):
            if not ours(obstacle):
                blocked.add(obstacle)
        elif path in new and (folder / path).exists():
            inside = (str(file.relative_to(folder)) for file in (folder / path).rglob("*") if not _is_folder(file))
            blocked.update(name for name in inside if not ours(name))
    return sorted(blocked)


def _obstacle(folder: Path, path: str) -> str | None:
    """The first thing on the way to `path`, itself included, that is there and is not a folder."""
    steps = [*parents_of(path), path]
    return next((step for step in steps if os.path.lexists(folder / step) and not _is_folder(folder / step)), None)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _holds(repo: Repo, folder: Path, path: str, entry: TreeEntry) -> bool:
    file = folder / path
    mode = file.lstat().st_mode
    if entry.mode == LINK and stat.S_ISLNK(mode):
        target = os.readlink(os.fsencode(file))  # noqa: PTH115 (a Path would tidy the target)
        return loose.id_of("blob", target) == entry.blob
    if entry.mode == LINK or not (stat.S_ISREG(mode) and os.access(file, os.R_OK)):
        return False
    if loose.id_of_file(file) == entry.blob:
        return True
    with repo.layout.rules.repository(tree=folder) as (_, run):  # its attributes may give it other line endings
        return run("hash-object", "--", path, ok=(0, 128)).decode().strip() == entry.blob


def _place(files: Path, folder: Path, old: Tree, new: Tree) -> None:
    for path in old.keys() - new.keys():
        if _obstacle(folder, path) == path:
            (folder / path).unlink()
            with suppress(OSError):  # stops at the first folder that is not empty
                for parent in reversed(parents_of(path)):
                    (folder / parent).rmdir()
    for path, entry in new.items():
        if old.get(path) == entry and os.path.lexists(folder / path):
            continue
        if _is_folder(folder / path):
            remove(folder / path)  # it holds no file, or it would have been in the way
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if entry.mode != LINK:
            flush(files / path)
        (files / path).replace(folder / path)
