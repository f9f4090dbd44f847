"""Ignore rules and attributes, applied by git itself in a temporary repository that has the operator's rules.

No filter or merge driver is defined there, so none can run. git is shown only copies of an agent's files:
in the work tree itself, a pipe named .gitignore would hang it.
"""

import filecmp
import json
import os
import shutil
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from makegood.core.existing import GitRules
from makegood.git.objects import Objects
from makegood.git.process import GitError, git
from makegood.git.trees import LINK, Tree, TreeEntry

ATTRIBUTES, IGNORES = ".gitattributes", ".gitignore"


class RunGit(Protocol):
    def __call__(self, *arguments: str, stdin: bytes = b"", ok: Container[int] = (0,)) -> bytes: ...


def all_named(paths: Iterable[str], name: str) -> list[str]:
    return [path for path in paths if name in path and f"/{path}".endswith(f"/{name}")]


def lay_out_git(folder: Path, objects: Objects, rules: GitRules, branch: str = "main") -> None:
    """Creates a git directory that has no branch yet, and that reads the private repository's objects."""
    settings = "".join(f"{name} = {json.dumps(value)}\n" for name, value in rules.config.items())
    files = {
        "HEAD": f"ref: refs/heads/{branch}\n",
        "config": f"[core]\nrepositoryformatversion = 0\nattributesFile = .git/info/user-attributes\n{settings}",
        "info/exclude": rules.exclude,
        "info/attributes": rules.attributes,
        "info/user-attributes": rules.user_attributes,
    }
    for name in ("info", "refs/heads", "objects/info"):
        (folder / name).mkdir(parents=True)
    for name, text in files.items():
        if text:
            (folder / name).write_bytes(text.encode())
    (folder / "objects/info/alternates").write_bytes(os.fsencode(objects.path.resolve() / "objects"))


class Rules:
    def __init__(self, objects: Objects, stored: GitRules) -> None:
        self.stored = stored
        self._objects = objects

    @contextmanager
    def repository(self, files: Mapping[str, bytes] = {}, tree: Path | None = None) -> Iterator[tuple[Path, RunGit]]:
        """A temporary repository on the private one's objects. Its work tree is `tree`, or a new folder of `files`."""
        with self._objects.scratch() as scratch:
            folder = scratch / ".git"
            lay_out_git(folder, self._objects, self.stored)
            for path, content in files.items():
                (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                (scratch / path).write_bytes(content)
            env = {"GIT_OBJECT_DIRECTORY": str(self._objects.path / "objects")}
            user = ("-c", f"core.attributesFile={folder / 'info/user-attributes'}")

            def run(*arguments: str, stdin: bytes = b"", ok: Container[int] = (0,)) -> bytes:
                return git(folder, *user, *arguments, stdin=stdin, cwd=tree or scratch, env=env, ok=ok).stdout

            yield scratch, run

    def attribute_files(self, commit: str) -> dict[str, bytes]:
        entries = self._objects.entries(commit)
        found = (path for path in all_named(entries, ATTRIBUTES) if entries[path].mode != LINK)
        return {path: self._objects.read(entries[path].blob) for path in found}

    def ignored(self, ignore_files: Mapping[str, bytes], paths: Collection[str]) -> set[str]:
        if not (paths and (ignore_files or self.stored.exclude)):
            return set()
        with self.repository(ignore_files) as (_, run):
            names = b"".join(os.fsencode(f"./{path}\0") for path in paths)
            listed = run("check-ignore", "--no-index", "--stdin", "-z", stdin=names, ok=(0, 1))
        return {os.fsdecode(name).removeprefix("./") for name in listed.split(b"\0")}

    def filters(self, commit: str, paths: Collection[str]) -> dict[str, str]:
        """The name of each path's filter, where it has one by the attributes of this commit."""
        files = self.attribute_files(commit)
        outer = (self.stored.attributes + self.stored.user_attributes).encode()
        if not (paths and any(b"filter" in text for text in (outer, *files.values()))):
            return {}
        with self.repository(files) as (_, run):
            fields = run("check-attr", "--stdin", "-z", "filter", stdin=_listed(paths)).split(b"\0")
        found = zip(map(os.fsdecode, fields[0::3]), map(os.fsdecode, fields[2::3]), strict=False)
        return {path: name for path, name in found if name not in ("unspecified", "unset", "set")}

    def as_committed(
        self, root: Path, files: Tree, old: Tree, attribute_files: Mapping[str, bytes]
    ) -> dict[str, TreeEntry]:
        """These files of `root`, with line endings and encodings as `git add` would store them."""
        stored = self.stored
        if not (files and (attribute_files or stored.attributes or stored.user_attributes or stored.config)):
            return dict(files)
        with self.repository(attribute_files) as (scratch, run):
            # A file that is as git would check it out has not changed, even if git would now store it otherwise.
            known = {path: old[path] for path in files if path in old and old[path].mode != LINK}
            run("update-index", "-z", "--index-info", stdin=index_lines(known))
            run("checkout-index", "--force", "--all", ok=(0, 1))
            same = {p for p in known if (scratch / p).is_file() and filecmp.cmp(scratch / p, root / p, shallow=False)}
            for path in files.keys() - same:
                (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(root / path, scratch / path)
            _add(run, sorted(files.keys() - same))
            rows = (row.partition(b"\t") for row in run("ls-files", "--stage", "-z").split(b"\0")[:-1])
            blobs = {os.fsdecode(path): facts.split()[1].decode() for facts, _, path in rows}
        return {
            path: TreeEntry(entry.mode, self._objects.noted(blobs.get(path, entry.blob)))
            for path, entry in files.items()
        }


def index_lines(entries: Tree) -> bytes:
    """The entries, as input for `git update-index -z --index-info`."""
    return b"".join(os.fsencode(f"{' '.join(entry)}\t{path}\0") for path, entry in entries.items())


def _listed(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(f"{path}\0") for path in paths)


def _add(run: RunGit, paths: Sequence[str]) -> None:
    """Adds the paths to the index. A file that git cannot convert is left out, and so is stored as it is."""
    try:
        run("update-index", "--add", "-z", "--stdin", stdin=_listed(paths))
    except GitError:
        if len(paths) == 1:
            run("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(paths))
        else:
            _add(run, paths[: len(paths) // 2])
            _add(run, paths[len(paths) // 2 :])
