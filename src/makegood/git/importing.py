"""Copies recent history, submodules and Git LFS files from the operator's checkout into the private repository."""

import re
from collections.abc import Iterator

from makegood.core.errors import UsageError
from makegood.core.existing import Tag
from makegood.core.text import one_line, printable
from makegood.git import Repo
from makegood.git.existing import OperatorRepo
from makegood.git.objects import FIXED_DATE, Objects
from makegood.git.process import GitError, copy_objects, git
from makegood.git.tracking import shared_folder_of
from makegood.git.trees import TreeEntry

_DEPTHS = (1000, 100, 10)  # in commits: the largest that fits is used, or else 1
_MOST_BYTES = 200_000_000  # of history, and again of Git LFS files
_MOST_TAGS = 200
_POINTER = re.compile(rb"version https://git-lfs\.\S+\noid sha256:([0-9a-f]{64})\nsize (\d+)\n")
_LONGEST_POINTER = 200


def import_commit(clone: OperatorRepo, objects: Objects, commit: str) -> None:
    """Copies the commit with its recent history, for `git log` and for tests that call git. Raises GitError."""
    if objects.has(commit):
        return
    newest = (f"--max-count={next((n for n in _DEPTHS if _fits(clone, commit, n)), 1)}", commit, "--")
    parents = {line[:40]: line.split()[1:] for line in clone.ask("rev-list", "--parents", *newest).splitlines()}
    shallow = shared_folder_of(clone.path) / "shallow"
    ends = set(shallow.read_text().split()) if shallow.exists() else set()
    objects.cut_history_at(id for id, above in parents.items() if id in ends or not parents.keys() >= set(above))
    copy_objects(clone.path, objects.path, git(clone.path, "rev-list", "--objects", *newest).stdout)


def tags_of(clone: OperatorRepo, objects: Objects, commit: str) -> tuple[Tag, ...]:
    """The newest tags that point into the imported history."""
    history = set(git(objects.path, "rev-list", commit, "--").stdout.decode().split())
    form = "--format=%(refname:lstrip=2) %(objectname) %(*objectname)"
    rows = (line.split() for line in clone.ask("for-each-ref", "--sort=-creatordate", form, "refs/tags").splitlines())
    tags = (Tag(name=name, commit=ids[-1], annotated=len(ids) > 1) for name, *ids in rows)
    return tuple(tag for tag in tags if tag.commit in history)[:_MOST_TAGS]


def import_included(clone: OperatorRepo, repo: Repo, commit: str) -> str | None:
    """A commit of just the submodule and Git LFS files that the operator has. It runs no filter and no download."""
    files = dict(_submodule_files(clone, repo.objects, commit, "")) | dict(_large_files(clone, repo, commit))
    return repo.objects.revise(repo.empty_commit(), files, "Included files", FIXED_DATE) if files else None


def _fits(clone: OperatorRepo, commit: str, depth: int) -> bool:
    """Whether that much history fits the size limit. False if git fails, as it does on a partial clone."""
    asked = git(clone.path, "rev-list", "--objects", "--disk-usage", f"--max-count={depth}", commit, "--", ok=(0, 128))
    return not asked.returncode and int(asked.stdout) <= _MOST_BYTES


def _submodule_files(
    clone: OperatorRepo, objects: Objects, commit: str, prefix: str
) -> Iterator[tuple[str, TreeEntry]]:
    for path, link in objects.submodules(commit).items():
        folder = clone.folder.resolve() / path
        if folder.resolve() != folder or not (folder / ".git").exists():
            continue
        inner = OperatorRepo(folder)
        try:
            tree = inner.ask("rev-parse", "--verify", f"{inner.commit_of(link.blob) or 'HEAD'}^{{tree}}")
            if not objects.has(tree):
                copy_objects(inner.path, objects.path, git(inner.path, "rev-list", "--objects", tree).stdout)
        except GitError as error:
            sentence = f"git cannot read the submodule {prefix}{path}: {one_line(str(error))}"
            raise UsageError(printable(f"{sentence} Try: git submodule update --recursive")) from error
        yield from ((f"{prefix}{path}/{name}", entry) for name, entry in objects.entries(tree).items())
        yield from _submodule_files(inner, objects, tree, f"{prefix}{path}/")


def _large_files(clone: OperatorRepo, repo: Repo, commit: str) -> Iterator[tuple[str, TreeEntry]]:
    store = shared_folder_of(clone.path) / "lfs" / "objects"
    small = [path for path, size in repo.files(commit).items() if size <= _LONGEST_POINTER] if store.is_dir() else []
    paths = (path for path, name in repo.layout.rules.filters(commit, small).items() if name == "lfs")
    pointers = {path: found for path in paths if (found := _POINTER.fullmatch(repo.read(commit, path) or b""))}
    room = _MOST_BYTES
    for path, pointer in sorted(pointers.items(), key=lambda pair: int(pair[1][2])):
        id = pointer[1].decode()
        if (file := store / id[:2] / id[2:4] / id).is_file() and (room := room - file.stat().st_size) >= 0:
            yield path, TreeEntry(repo.objects.entries(commit)[path].mode, repo.objects.add_file(file))
