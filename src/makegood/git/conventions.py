"""The ecosystems' rules for kinds of file: which are never stored, and how their merge conflicts are resolved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

# Merges ours, the base and theirs line by line, with markers in the style of diff3.
MergeLines = Callable[[Sequence[bytes]], bytes]
# Takes a path and those three sides of its conflict. Returns the merged file, or None if it cannot resolve it.
ResolveConflict = Callable[[str, Sequence[bytes], MergeLines], bytes | None]


@dataclass(frozen=True)
class FileConventions:
    never_stored: tuple[str, ...] = ()  # what commands leave behind: a name in lower case, or *.suffix
    resolvers: tuple[ResolveConflict, ...] = ()
