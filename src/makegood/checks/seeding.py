"""Puts a seeded bug into a copy of a commit, and runs checks on it."""

from collections.abc import Iterable, Iterator

from makegood.checks.checker import Checker
from makegood.core.checks import Contract, Record
from makegood.core.findings import Bug
from makegood.core.text_file import TextFile
from makegood.git import Repo

_SLOWER = 5  # a bug may loop for ever, so a check gets only this many times as long as it took without it
_LEAST_SECONDS = 60


class NoSuchPassage(Exception):
    """The message says why the bug's edit cannot be made."""


def with_bug(repo: Repo, commit: str, bug: Bug) -> str:
    data = repo.read(commit, bug.path) if bug.path in repo.files(commit) else None
    if data is None or not (file := TextFile.of(data)):
        raise NoSuchPassage(f"There is no text file {bug.path}.")
    if len(places := file.find(bug.old) if bug.old else []) != 1:
        raise NoSuchPassage(f"In {bug.path}, `old` occurs {len(places)} times, and must occur exactly once.")
    [(start, end)] = places
    try:
        return repo.with_files(commit, {bug.path: file.with_text(file.text[:start] + bug.new + file.text[end:])})
    except UnicodeEncodeError:
        raise NoSuchPassage(f"{bug.path} is in {file.encoding}, which cannot hold `new`.") from None


def run_on_bug(checker: Checker, commit: str, contract: Contract, passed: Iterable[Record]) -> Iterator[Record]:
    """Runs, one by one as they are asked for, the checks that gave these records without the bug."""
    for record in passed:
        seconds = _LEAST_SECONDS + _SLOWER * record.seconds
        yield checker.run(record.check, commit, contract, expected=record.tests, seconds=seconds)
