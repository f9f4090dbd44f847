"""Blobs, trees and commits. No ref and no shared index is used, so there is no lock to leave behind."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from makegood.core.text import printable
from makegood.git import loose
from makegood.git.disk import flush, put
from makegood.git.process import git
from makegood.git.trees import SUBMODULE, Changes, Tree, TreeEntry, applied, differences, rewritten

# No ref names these commits; preciousObjects makes git refuse to prune them, whoever asks.
_CONFIG = b"[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\npreciousObjects = true\n[gc]\nauto = 0\n"
# Attributes are off here, so no file can hide from a diff. They apply in the temporary repositories of rules.py.
_ATTRIBUTES = b"* -text -ident !eol !filter !working-tree-encoding !diff !merge\n"
FIXED_DATE = "946684800 +0000"  # for a commit whose id must follow from its content alone
_LARGE_BYTES = 4_000_000  # a larger file is left to git, so that it is never in this process's memory


class _Listing(NamedTuple):
    files: Tree
    submodules: Tree


class Objects:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fetch: Callable[[str], None] = lambda commit: None  # fetches a commit that is not stored here
        self.tree_of = lru_cache(maxsize=4096)(self._tree_of)
        # A slot for each recent tree's listing, filled when the tree is first read or written.
        self._listings = lru_cache(maxsize=128)(lambda tree: list[_Listing]())
        self.sizes = lru_cache(maxsize=32)(self._sizes_in)
        self._sizes: dict[str, int] = {}  # of each blob that is known to be stored
        self._present: set[str] = set()

    def lay_out(self) -> None:
        """Each step can be repeated, so a half-made repository is finished by the next process."""
        for name in ("objects", "refs", "scratch"):
            (self.path / name).mkdir(parents=True, exist_ok=True)
        put(self.path / "config", _CONFIG)
        put(self.path / "info" / "attributes", _ATTRIBUTES)
        put(self.path / "HEAD", b"ref: refs/heads/main\n")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.path / "scratch") as folder:
            yield Path(folder)

    def has(self, id: str) -> bool:
        if id not in self._present and (
            loose.holds(self.path, id) or not git(self.path, "cat-file", "-e", id, ok=(0, 1, 128)).returncode
        ):
            self._present.add(id)
        return id in self._present

    def cut_history_at(self, commits: Iterable[str]) -> None:
        """Marks these commits as having no parents here. It appends, since another thread may be doing the same."""
        with (self.path / "shallow").open("ab", buffering=0) as shallow:
            shallow.write("".join(f"{commit}\n" for commit in commits).encode())
            os.fsync(shallow.fileno())

    def _tree_of(self, commit: str) -> str:
        self.fetch(commit)
        if content := loose.read(self.path, "commit", commit):
            return content.removeprefix(b"tree ")[:40].decode()
        return git(self.path, "rev-parse", "--verify", f"{commit}^{{tree}}").stdout.decode().strip()

    def entries(self, commit: str) -> Tree:
        return self._listing(commit).files

    def submodules(self, commit: str) -> Tree:
        """The commit's submodules. They are not files, so no work changes them: each new tree keeps them."""
        return self._listing(commit).submodules

    def _sizes_in(self, commit: str) -> Mapping[str, int]:
        return {path: self._sizes[entry.blob] for path, entry in self.entries(commit).items()}

    def _listing(self, commit: str) -> _Listing:
        tree = self.tree_of(commit)
        if not (place := self._listings(tree)):
            files: dict[str, TreeEntry] = {}
            submodules: dict[str, TreeEntry] = {}
            for line in git(self.path, "ls-tree", "-r", "-l", "-z", tree).stdout.split(b"\0")[:-1]:
                facts, _, path = line.partition(b"\t")
                mode, _kind, blob, size = facts.decode().split()
                if mode == SUBMODULE:
                    submodules[os.fsdecode(path)] = TreeEntry(mode, blob)
                else:
                    files[os.fsdecode(path)], self._sizes[blob] = TreeEntry(mode, blob), int(size)
            place[:] = [_Listing(files, submodules)]
        return place[0]

    def read(self, id: str, kind: str = "blob") -> bytes:
        content = loose.read(self.path, kind, id)
        return git(self.path, "cat-file", kind, id).stdout if content is None else content

    def add_bytes(self, content: bytes) -> str:
        blob = loose.id_of("blob", content)
        if blob not in self._sizes:
            loose.write(self.path, "blob", content)
            self._sizes[blob] = len(content)
        return blob

    def add_file(self, file: Path) -> str:
        if file.stat().st_size <= _LARGE_BYTES:
            return self.add_bytes(file.read_bytes())
        return self.noted(git(self.path, "hash-object", "-w", "--no-filters", "--", file).stdout.decode().strip())

    def noted(self, blob: str) -> str:
        """Records the size of a blob that git wrote, and returns its id. A tree may name only blobs of known size."""
        if blob not in self._sizes:
            self._sizes[blob] = int(git(self.path, "cat-file", "-s", blob).stdout)
        return blob

    def empty_tree(self) -> str:
        return loose.write(self.path, "tree", b"")

    def add_tree(self, commit: str, changes: Changes) -> str:
        """The tree of this commit, with these changes."""
        old, submodules = self._listing(commit)
        files = applied(old, changes, submodules)
        read, write = partial(self.read, kind="tree"), partial(loose.write, self.path, "tree")
        tree = rewritten(self.tree_of(commit), differences(old, files), read, write)
        self._listings(tree)[:] = [_Listing(files, submodules)]
        return tree

    def add_commit(self, tree: str, parents: Sequence[str], message: str, date: str | None = None) -> str:
        for parent in parents:
            self.fetch(parent)
        person = f"makegood <makegood@localhost> {date or f'{int(time.time())} ' + time.strftime('%z')}"
        links = "".join(f"parent {parent}\n" for parent in dict.fromkeys(parents))
        text = f"tree {tree}\n{links}author {person}\ncommitter {person}\n\n{printable(message).strip()}\n"
        commit = loose.write(self.path, "commit", text.encode())
        # `loose.write` flushes an object's content, but not its directory entry.
        flush(self.path / "objects" / commit[:2])
        flush(self.path / "objects")
        return commit

    def revise(self, commit: str, changes: Changes, message: str, date: str | None = None) -> str:
        """A child of `commit` with these changes, or `commit` itself if they change nothing."""
        entries = self.entries(commit)
        if all(entries.get(path) == entry for path, entry in changes.items()):
            return commit
        written = self.add_tree(commit, changes)
        return commit if written == self.tree_of(commit) else self.add_commit(written, [commit], message, date)
