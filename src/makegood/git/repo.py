"""The private, bare repository. The ledger names its commits; it has no branches."""

import os
import posixpath
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from makegood.core.existing import BaseProject
from makegood.git.checkouts import CheckoutPool
from makegood.git.conventions import FileConventions
from makegood.git.disk import parents_of, remove
from makegood.git.layout import Layout
from makegood.git.merging import merge_trees
from makegood.git.objects import FIXED_DATE, Objects
from makegood.git.process import git
from makegood.git.rules import IGNORES, all_named
from makegood.git.trees import FILE, PROGRAM, TreeEntry, differences
from makegood.git.worktree import WorkTree

_LITERALLY = {"GIT_LITERAL_PATHSPECS": "1"}


@dataclass(frozen=True)
class Merge:
    commit: str
    conflicts: tuple[str, ...] = ()


class Repo:
    def __init__(self, layout: Layout, spares: Path | None) -> None:
        self._spares = CheckoutPool(layout, spares)
        self.layout = layout
        self.objects = objects = layout.objects
        self.path = objects.path
        self._empty = objects.add_commit(objects.empty_tree(), [], "Start the project", date=FIXED_DATE)

    @classmethod
    def open(
        cls,
        path: Path,
        conventions: FileConventions,
        spares: Path | None = None,
        base: str | None = None,
        base_project: BaseProject | None = None,
    ) -> "Repo":
        """Idle checkouts are kept in `spares` for reuse. Checkouts follow the git rules of `base_project`, if given."""
        objects = Objects(path.absolute())
        objects.lay_out()
        return cls(Layout(objects, conventions, base, base_project), spares)

    def empty_commit(self) -> str:
        """The commit with no files. It has the same id in every repository."""
        return self._empty

    def tree_of(self, commit: str) -> str:
        return self.objects.tree_of(commit)

    def files(self, commit: str) -> Mapping[str, int]:
        """Each file's size, by path."""
        return self.objects.sizes(commit)

    def read(self, commit: str, path: str) -> bytes | None:
        found = self.objects.entries(commit).get(posixpath.normpath(path))
        return self.objects.read(found.blob) if found else None

    def changed(self, old: str, new: str) -> list[str]:
        return sorted(differences(self.objects.entries(old), self.objects.entries(new)))

    def written(self, old: str, new: str) -> dict[str, int]:
        """The size of each file that is new or changed. One that was only moved or copied counts as 0."""
        before, sizes = self.objects.entries(old), self.files(new)
        known = {entry.blob for entry in before.values()}
        changes = differences(before, self.objects.entries(new)).items()
        return {path: 0 if entry.blob in known else sizes[path] for path, entry in changes if entry}

    def filtered(self, old: str, new: str) -> dict[str, str]:
        """The filter of each written file that has one, by the attributes of either commit."""
        paths = self.written(old, new)
        return self.layout.rules.filters(new, paths) | self.layout.rules.filters(old, paths)

    def ignored(self, commit: str, paths: Iterable[str]) -> set[str]:
        """Those of the paths that git would ignore in a checkout of the commit."""
        if not (wanted := set(paths)):
            return set()
        rules = {path: self.read(commit, path) or b"" for path in all_named(self.files(commit), IGNORES)}
        return self.layout.rules.ignored(rules, wanted)

    def diff(self, old: str, new: str, paths: Iterable[str] = ()) -> str:
        options = ("-r", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv")
        done = git(self.path, "diff-tree", *options, *self._here(old, new), "--", *paths, env=_LITERALLY)
        return done.stdout.decode(errors="replace")

    def mentioning(self, commit: str, words: Iterable[str]) -> list[str]:
        """The files that hold any of these whole words."""
        patterns = b"".join(os.fsencode(f"{word}\n") for word in words)
        if not patterns:
            return []
        done = git(self.path, "grep", "-lzFwI", "-f", "-", *self._here(commit), stdin=patterns, ok=(0, 1))
        return [os.fsdecode(name).partition(":")[2] for name in done.stdout.split(b"\0")[:-1]]

    def search(self, commit: str, pattern: str, path: str, context: int) -> list[str]:
        """Each file's name, then its matching lines with their numbers. Raises GitError for a bad pattern or path."""
        options = ("-nIE", "--heading", "--max-count=200", f"--context={context}", "-e", pattern)
        done = git(self.path, "grep", *options, *self._here(commit), "--", *[path] * (path != "."), ok=(0, 1))
        return [line.removeprefix(f"{commit}:") for line in done.stdout.decode(errors="replace").splitlines()]

    def history(self, old: str, new: str) -> list[str]:
        """The commits after `old`, up to `new`, oldest first."""
        self._here(old, new)
        return git(self.path, "rev-list", "--first-parent", "--reverse", f"{old}..{new}", "--").stdout.decode().split()

    def subjects(self, commit: str, most: int) -> list[str]:
        """The first lines of the newest commits' messages, merges aside."""
        done = git(self.path, "log", "--no-merges", f"-{most}", "--format=%s", *self._here(commit), "--")
        return done.stdout.decode(errors="replace").splitlines()

    def contains(self, commit: str, ancestor: str) -> bool:
        return git(self.path, "merge-base", "--is-ancestor", *self._here(ancestor, commit), ok=(0, 1)).returncode == 0

    def _here(self, *commits: str) -> tuple[str, ...]:
        for commit in commits:
            self.objects.fetch(commit)
        return commits

    def commit(self, content: str, parent: str | None, message: str) -> str:
        """The files of the commit `content`, as one new commit."""
        return self.objects.add_commit(self.tree_of(content), [parent] if parent else [], _wrapped(message))

    def overlay(self, commit: str, source: str, paths: Iterable[str]) -> str:
        """Make these files or folders exactly as they are in `source`."""
        if not (roots := {posixpath.normpath(path) for path in paths}):
            return commit

        @cache
        def covers(folder: str) -> bool:
            return not roots.isdisjoint([".", *parents_of(folder), folder])

        changes = differences(self.objects.entries(commit), self.objects.entries(source))
        taken = {path: entry for path, entry in changes.items() if path in roots or covers(path.rpartition("/")[0])}
        return self.objects.revise(commit, taken, "Restore files")

    def with_files(self, commit: str, files: Mapping[str, bytes | None]) -> str:
        """Write these files, and remove those given as None."""
        if not files:
            return commit
        tree = self.objects.entries(commit)
        changes: dict[str, TreeEntry | None] = {}
        for name, content in files.items():
            path = posixpath.normpath(name)
            if b"\0" in os.fsencode(path) or {"", ".", "..", ".git"} & set(path.lower().split("/")):
                raise ValueError(f"{name!r} is not a path inside the project")
            mode = PROGRAM if path in tree and tree[path].mode == PROGRAM else FILE
            changes[path] = None if content is None else TreeEntry(mode, self.objects.add_bytes(content))
        return self.objects.revise(commit, changes, "Write files")

    def merge(self, base: str, ours: str, theirs: str) -> Merge:
        """The result descends from both sides. Conflict markers label `ours` as "trunk" and `theirs` as "yours"."""
        if ours == base and self.contains(theirs, ours):
            return Merge(theirs)
        tree, conflicts = self._merged_tree(base, ours, theirs)
        return Merge(self.objects.add_commit(tree, [ours, theirs], "Merge"), conflicts)

    def squash(self, base: str, ours: str, theirs: str, message: str) -> Merge:
        """As `merge`, but the result's only parent is `ours`. If `theirs` adds nothing, the result is `ours`."""
        tree, conflicts = self._merged_tree(base, ours, theirs)
        if tree == self.tree_of(ours):
            return Merge(ours, conflicts)
        return Merge(self.objects.add_commit(tree, [ours], _wrapped(message)), conflicts)

    def _merged_tree(self, base: str, ours: str, theirs: str) -> tuple[str, tuple[str, ...]]:
        if self.tree_of(ours) == self.tree_of(base):
            return self.tree_of(theirs), ()
        return merge_trees(self.layout, base, ours, theirs)

    @contextmanager
    def work_tree(
        self, commit: str, folder: Path, head: str | None = None, leftovers: tuple[str, ...] = ()
    ) -> Iterator[WorkTree]:
        """Yields a work tree at `folder`, which is removed before and after. With a `head`, it is a git repository.

        New files under `leftovers` count as ignored.
        """
        folder = folder.absolute()
        remove(folder)
        try:
            tree = WorkTree(self.layout, commit, head, lambda wanted: self._spares.take(wanted, folder), leftovers)
            yield tree
            if tree.checkout:
                self._spares.keep(tree.checkout)
        finally:
            remove(folder)


def _wrapped(message: str) -> str:
    """git shows a message's body as it is, so long lines are broken here."""
    subject, *body = message.split("\n")
    wrapper = textwrap.TextWrapper(72, break_long_words=False, break_on_hyphens=False)
    return "\n".join([subject, *(wrapper.fill(line) if len(line) > 72 else line for line in body)])
