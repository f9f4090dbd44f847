"""What a checkout of a commit holds: its files, those that it includes from elsewhere, and a throwaway repository."""

import os
import shutil
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from makegood.core.existing import BaseProject
from makegood.git import loose
from makegood.git.conventions import FileConventions
from makegood.git.objects import Objects
from makegood.git.process import git
from makegood.git.rules import Rules, index_lines, lay_out_git
from makegood.git.trees import Tree, folders_of


class Layout:
    def __init__(
        self, objects: Objects, conventions: FileConventions, base: str | None, base_project: BaseProject | None
    ) -> None:
        self.objects = objects
        self.conventions = conventions
        self._base = base
        self._base_project = base_project or BaseProject()
        self.rules = Rules(objects, self._base_project.rules)

    def files(self, commit: str) -> Tree:
        own = self.objects.entries(commit)
        return {**own, **included} if (included := self._included(commit)) else own

    def _included(self, commit: str) -> Tree:
        """The files of submodules, and the content of each Git LFS file whose pointer is the same as in the base."""
        if not (self._base and self._base_project.included):
            return {}
        own, base = self.objects.entries(commit), self.objects.entries(self._base)
        included = self.objects.entries(self._base_project.included)
        return {path: entry for path, entry in included.items() if own.get(path) == base.get(path)}

    def check_out(self, commit: str, folder: Path, present: Collection[str] = ()) -> None:
        """Writes all but the files that are `present`, with line endings and encodings as their attributes say."""
        files = self.files(commit)
        filled = folders_of(self._included(commit))
        empty = {path: entry for path, entry in self.objects.submodules(commit).items() if path not in filled}
        if not (wanted := {path: entry for path, entry in {**files, **empty}.items() if path not in present}):
            return
        with self.rules.repository(tree=folder) as (_, run):
            run("update-index", "-z", "--index-info", stdin=index_lines(wanted))
            run("checkout-index", "--force", "--all")

    def add_repository(self, folder: Path, head: str, index: bytes) -> bytes:
        """Makes the folder a git repository at `head`. Returns its index, which speeds up the next one there."""
        target, branch = folder / ".git", self._base_project.branch or "main"
        rules = self._base_project.rules
        unseen = "".join(f"{pattern}\n" for pattern in (*self.conventions.never_stored, "/.makegood*"))
        lay_out_git(target, self.objects, rules.model_copy(update={"exclude": unseen + rules.exclude}), branch)
        if (shallow := self.objects.path / "shallow").exists():
            shutil.copyfile(shallow, target / "shallow")
        self.objects.fetch(head)
        (target / "packed-refs").write_bytes(os.fsencode(f"{head} refs/heads/{branch}\n{self._tags}"))
        if index:
            (target / "index").write_bytes(index)
        git(target, "reset", "--quiet", "--refresh", cwd=folder)
        if pointers := self._included(head).keys() & self.objects.entries(head).keys():
            names = b"".join(os.fsencode(f"{path}\0") for path in pointers)
            git(target, "update-index", "--assume-unchanged", "-z", "--stdin", stdin=names, cwd=folder)
        return (target / "index").read_bytes()

    @cached_property
    def _tags(self) -> str:
        """The tags, as lines of packed-refs. `git describe` needs annotated tags to stay so, but not their messages."""
        lines = []
        for tag in (tag for tag in self._base_project.tags if self.objects.has(tag.commit)):
            text = f"object {tag.commit}\ntype commit\ntag {tag.name}\ntagger makegood <> 0 +0000\n\n{tag.name}\n"
            id = loose.write(self.objects.path, "tag", text.encode()) if tag.annotated else tag.commit
            lines.append(f"{id} refs/tags/{tag.name}\n")
        return "".join(lines)
