"""A project's files, as package managers and test runners read them. Nothing in them is run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from makegood.core.text_file import readable_text
from makegood.git import Repo

_LARGEST_FILE = 10_000_000


@dataclass(frozen=True)
class Files:
    """The files of a commit (`at`) or of a work tree (`of`)."""

    names: Collection[str]  # a commit's files; for a work tree, only the entries of the root, requirements/ and src/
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

        found = (path for pattern in ("*", "requirements/*", "src/*") for path in root.glob(pattern))
        return cls([str(path.relative_to(root)) for path in found], read)

    def text(self, name: str) -> str:
        return readable_text(self.read(name))

    def edited(self, edits: Mapping[str, str]) -> "Files":
        return Files({*self.names, *edits}, lambda name: edits[name].encode() if name in edits else self.read(name))
