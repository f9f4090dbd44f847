"""Carries commits between machines that share no disk, as one bundle in the database for each commit.

A commit is sent after its parents and before any event names it, and is fetched when it is first read.
No lock is held, since two threads that send or fetch the same commit do the same harmless thing.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from makegood.core import events as ev
from makegood.core.value import Value
from makegood.git import loose
from makegood.git.objects import Objects
from makegood.git.process import git
from makegood.store.encoding import to_json
from makegood.store.ledger import Ledger
from makegood.store.shared import SharedStore

_NAMED = re.compile(r'"([0-9a-f]{40})"')
_PART_BYTES = 8 * 1024 * 1024
_MOST_LOOSE = 500  # a pack of more objects than this is kept as a pack


class _Bundle(Value):
    commit: str  # the blob that holds the commit's own text
    parents: tuple[str, ...]  # none where the history that was imported ends
    pack: tuple[str, ...]  # the blobs that hold, in parts, the trees and files that its parents lack


class BundleSync:
    def __init__(self, objects: Objects, ledger: Ledger) -> None:
        self._objects = objects
        self._repository = objects.path
        self._ledger = ledger
        self._store = SharedStore(ledger.database, "bundles")
        self._sent: set[str] = set()
        self._here: set[str] = set()

    def send(self, events: Sequence[ev.Event]) -> None:
        """Stores a bundle for each commit of this repository that the events name, in any field."""
        named = {name for event in events for name in _NAMED.findall(to_json(event))}
        for commit in _parents_first(filter(self._has, self._unsent(named)), lambda c: self._unsent(self._parents(c))):
            self._store.put(commit, self._bundle(commit).model_dump_json())
            self._sent.add(commit)

    def fetch(self, commit: str) -> None:
        """Fetches the commit with its history. A commit that was never sent is skipped, and git reports it later."""
        bundles: dict[str, _Bundle] = {}

        def absent(commits: Iterable[str]) -> list[str]:
            found = self._store.get(lacking) if (lacking := [c for c in commits if not self._has(c)]) else {}
            bundles.update({name: _Bundle.model_validate_json(body) for name, body in found.items()})
            return list(found)

        for name in _parents_first(absent([commit]), lambda child: absent(bundles[child].parents)):
            self._unpack(name, bundles[name])

    def _unsent(self, commits: Iterable[str]) -> list[str]:
        if unknown := [commit for commit in commits if commit not in self._sent]:
            self._sent.update(self._store.get(unknown))
        return [commit for commit in unknown if commit not in self._sent]

    def _has(self, commit: str) -> bool:
        if commit not in self._here and self._text(commit) is not None:
            self._here.add(commit)
        return commit in self._here

    def _text(self, commit: str) -> bytes | None:
        if text := loose.read(self._repository, "commit", commit):
            return text
        if not any((self._repository / "objects" / "pack").glob("*.idx")):
            return None
        done = git(self._repository, "cat-file", "commit", commit, ok=(0, 128))
        return None if done.returncode else done.stdout

    def _parents(self, commit: str) -> list[str]:
        shallow = self._repository / "shallow"
        is_shallow = shallow.exists() and commit in shallow.read_text().split()
        return [] if is_shallow else _parents_in(self._text(commit) or b"")

    def _bundle(self, commit: str) -> _Bundle:
        parents, keep = self._parents(commit), self._ledger.keep
        listed = git(self._repository, "rev-list", "--objects", commit, "--not", *parents, "--").stdout
        contents = listed.partition(b"\n")[2]  # the first line is the commit
        with tempfile.TemporaryFile(dir=self._repository / "scratch") as pack:
            git(self._repository, "pack-objects", "--stdout", "--quiet", "--window=0", stdin=contents, stdout=pack)
            pack.seek(0)
            parts = tuple(map(keep, iter(partial(pack.read, _PART_BYTES), b"")))
        return _Bundle(commit=keep(self._text(commit) or b""), parents=tuple(parents), pack=parts)

    def _unpack(self, commit: str, bundle: _Bundle) -> None:
        """The commit's own text is written last, so that a commit which is present has all its files."""
        text = self._ledger.blob(bundle.commit)
        with tempfile.TemporaryFile(dir=self._repository / "scratch") as pack:
            pack.writelines(map(self._ledger.blob, bundle.pack))
            pack.seek(0)
            if objects := int.from_bytes(os.pread(pack.fileno(), 4, 8)):
                command = ("index-pack", "--stdin") if objects > _MOST_LOOSE else ("unpack-objects", "-q")
                git(self._repository, *command, stdin=pack)
        if _parents_in(text) and not bundle.parents:
            self._objects.cut_history_at([commit])
        loose.write(self._repository, "commit", text)


def _parents_in(text: bytes) -> list[str]:
    return [id.decode() for id in re.findall(rb"^parent (\w+)$", text.partition(b"\n\n")[0], re.MULTILINE)]


def _parents_first(commits: Iterable[str], parents_of: Callable[[str], Iterable[str]]) -> Iterator[str]:
    """Yields the commits, each after its parents. It does not recurse: a history may have thousands of commits."""
    ahead, seen = [(commit, False) for commit in commits], set()
    while ahead:
        commit, ready = ahead.pop()
        if ready:
            yield commit
        elif commit not in seen:
            seen.add(commit)
            ahead += [(commit, True), *((parent, False) for parent in parents_of(commit))]
