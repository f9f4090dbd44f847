"""What the repository is told about kinds of file, by those who know the ecosystems."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

# Ours, the base and theirs, merged line by line with markers in the style of diff3.
MergeLines = Callable[[Sequence[bytes]], bytes]
# Given a path and those three sides of its conflict: the merged file, or None if it cannot tell.
Settle = Callable[[str, Sequence[bytes], MergeLines], bytes | None]


@dataclass(frozen=True)
class FileConventions:
    never_stored: tuple[str, ...] = ()  # what commands leave behind: a name in lower case, or *.suffix
    settlers: tuple[Settle, ...] = ()
