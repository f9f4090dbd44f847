"""Which of the host's files a command sees. Every back end enforces the same list in its own way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from makegood.sandbox.command import Command

Access = Literal["read", "write", "hide", "link"]

_TMP = Path("/tmp")


class Mount(NamedTuple):
    access: Access
    source: Path
    target: Path


@dataclass(frozen=True)
class View:
    mounts: tuple[Mount, ...] = ()  # parents before their children

    def plus(self, access: Access, paths: Iterable[Path]) -> "View":
        if not (paths := list(paths)):
            return self
        mounts = {mount.target: mount for mount in self.mounts}
        for path in paths:
            real = path.resolve()
            if not real.exists():
                continue
            shown = _access(mounts, real)
            # /tmp is writable inside, so there a folder must be covered even though nothing of it is shown.
            if shown != access or (access == "hide" and _TMP in real.parents):
                mounts[real] = Mount(access, real, real)
            alias = path.absolute()
            if access != "hide" and alias != real and ".." not in alias.parts and _access(mounts, alias) == "hide":
                mounts[alias] = Mount("link", real, alias)
        return View(tuple(sorted(mounts.values(), key=lambda mount: len(mount.target.parts))))

    def shows(self, path: Path) -> bool:
        return _access({mount.target: mount for mount in self.mounts}, path.resolve()) != "hide"

    def of(self, command: Command) -> "View":
        # A project may lie inside a system folder, or inside /tmp.
        projects = [folder.parent for folder in command.tree.resolve().parents if folder.name == ".makegood"]
        view = self.plus("hide", [project for project in projects if project not in (_TMP, _TMP.parent)])
        view = view.plus("read", command.readable)
        return view.plus("write", [command.tree, *command.writable])


def _access(mounts: dict[Path, Mount], path: Path) -> Access:
    return next((mounts[folder].access for folder in (path, *path.parents) if folder in mounts), "hide")


def frozen_mounts(command: Command) -> list[Mount]:
    mounts: dict[Path, Mount] = {}
    tree = command.tree.resolve()
    for path in sorted(_plain_paths(tree, command.frozen)):
        folders = path.parents[: max(0, len(path.parts) - len(tree.parts) - 1)][::-1]  # below the tree
        if any(folder in mounts and mounts[folder].access == "read" for folder in folders):
            continue
        # A mount point cannot be renamed, so a frozen file cannot be swapped by moving its folder.
        mounts |= {folder: Mount("write", folder, folder) for folder in folders}
        mounts[path] = Mount("read", path, path)
    return list(mounts.values())


def _plain_paths(tree: Path, names: Iterable[str]) -> Iterator[Path]:
    """The named paths that exist and involve no link: mounting a link that a command left would show its target."""
    for name in filter(None, names):
        path = tree / name
        try:
            if path.is_relative_to(tree) and path.resolve(strict=True) == path:
                yield path
        except (OSError, RuntimeError, ValueError):
            continue
