"""A project's files, as package managers and test runners read them. Nothing in them is run."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from makegood.core.text_file import readable_text
from makegood.git import Repo

_LARGEST_FILE = 10_000_000
_DEEPEST_LISTED = 4
_DEEPEST_PACKAGE = 2
_INSTALLED = ("node_modules", "site-packages", "target", "venv", "__pycache__")
# Manifests in such folders belong to samples, tools or build output, and not to the project's own packages.
_NO_PACKAGE = re.compile(
    r"(^|/)([._][^/]*|(test|spec|fixture|example|sample|demo|template|doc|benchmark|playground|script)s?|bench(es)?"
    r"|e2e|fuzz|test-?data|website|vendor|third[-_]party|node_modules|dist|build|out|coverage|target|v?env|tmp)(/|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Files:
    """The files of a commit (`at`) or of a work tree (`of`)."""

    names: Collection[str]  # a commit's files; for a work tree, only those near the root
    read: Callable[[str], bytes | None]
    mentioning: Callable[[Sequence[str]], Collection[str]] = lambda words: ()  # finds files with any word; commits only

    @classmethod
    def at(cls, repo: Repo, commit: str) -> "Files":
        return cls(repo.files(commit), partial(repo.read, commit), partial(repo.mentioning, commit))

    @classmethod
    def of(cls, tree: Path) -> "Files":
        root = tree.resolve()

        def read(name: str) -> bytes | None:
            """Reads only regular files in the tree: an agent may have left a pipe, or a link to an operator's file."""
            try:
                path = (root / name).resolve(strict=True)
                inside = path.is_relative_to(root) and path.is_file() and path.stat().st_size < _LARGEST_FILE
                return path.read_bytes() if inside else None
            except (OSError, ValueError, RuntimeError):
                return None

        names = []
        for above, folders, files in os.walk(root):
            steps = Path(above).relative_to(root).parts
            wanted = (name for name in folders if name not in _INSTALLED and (name == ".yarn" or name[0] != "."))
            folders[:] = wanted if len(steps) < _DEEPEST_LISTED else ()
            prefix = "".join(f"{step}/" for step in steps)
            names += [prefix + name for name in files]
        return cls(dict.fromkeys(sorted(names)), read)

    def within(self, folder: str) -> "Files":
        """The files of a subfolder, as if it were the root."""
        if not folder:
            return self

        def inside(names: Collection[str]) -> dict[str, None]:
            return dict.fromkeys(name.removeprefix(f"{folder}/") for name in names if name.startswith(f"{folder}/"))

        return Files(
            inside(self.names),
            lambda name: self.read(posixpath.join(folder, name)),
            lambda words: inside(self.mentioning(words)),
        )

    def folders_with(self, *files: str) -> list[str]:
        """The folders that hold one of these files. The root, whose name is empty, comes first."""
        found = (folder for folder in self._folders for file in files if f"{folder}/{file}".lstrip("/") in self.names)
        return sorted(set(found))

    @cached_property
    def _folders(self) -> set[str]:
        return {name.rpartition("/")[0] for name in self.names}

    def packages_with(self, *files: str) -> list[str]:
        """Those of `folders_with` that could be a package of the project's own."""
        folders = self.folders_with(*files)
        return [folder for folder in folders if folder.count("/") < _DEEPEST_PACKAGE and not _NO_PACKAGE.search(folder)]

    def text(self, name: str) -> str:
        return readable_text(self.read(name))

    def edited(self, edits: Mapping[str, str]) -> "Files":
        return Files(
            dict.fromkeys([*self.names, *edits]),
            lambda name: edits[name].encode() if name in edits else self.read(name),
        )


def matching(folders: Collection[str], globs: Collection[str]) -> list[str]:
    """The folders that a workspace's list of members names. A glob that starts with `!` excludes."""

    def named(folder: str, wanted: bool) -> bool:
        chosen = (glob.lstrip("!") for glob in globs if glob.startswith("!") != wanted)
        return any(glob_matches(glob, folder) for glob in chosen)

    return [folder for folder in folders if folder and named(folder, True) and not named(folder, False)]


def glob_matches(glob: str, path: str) -> bool:
    meanings = {"**/": "(.*/)?", "/**": "(/.*)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(", ",": "|", "}": ")"}
    parts = re.findall(r"\*\*/|/\*\*$|\*\*|.", posixpath.normpath(glob))
    try:
        return bool(re.fullmatch("".join(meanings.get(part) or re.escape(part) for part in parts), path))
    except re.error:
        return False


def is_inside(path: str) -> bool:
    return not posixpath.isabs(path) and posixpath.normpath(path).split("/")[0] != ".."
