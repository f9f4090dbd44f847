"""A project's text file, which an edit must leave in its own encoding and with its own line endings."""

import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from operator import eq

from makegood.core.decode import encoding_of

_MARK = "\ufeff"


@dataclass(frozen=True)
class TextFile:
    text: str = ""  # with its own line endings, and without a byte order mark
    encoding: str = "utf-8"
    mark: str = ""

    @classmethod
    def of(cls, data: bytes) -> "TextFile | None":
        """None unless the bytes are text that can be written back exactly."""
        if not (name := encoding_of(data)):
            return None
        # Python writes UTF-16 and UTF-32 in this machine's byte order unless it is told the other.
        for encoding in ("utf-8" if name == "ascii" else name, f"{name}-be"):
            with suppress(UnicodeError, LookupError):
                text = data.decode(encoding)
                if "\0" not in text and text.encode(encoding) == data:
                    return cls(text.removeprefix(_MARK), encoding, _MARK * text.startswith(_MARK))
        return None

    @property
    def lines(self) -> list[str]:
        """The lines, each with its line ending."""
        return _lines(self.text, self._breaks)

    def find(self, passage: str) -> list[tuple[int, int]]:
        """The start and end of each occurrence of the passage, whichever line endings it is written with."""
        ending = r"\r" if self._breaks == "\r" else r"\r?\n"
        pattern = ending.join(map(re.escape, re.split(r"\r?\n", passage)))
        return [match.span() for match in re.finditer(pattern, self.text)]

    def with_text(self, text: str) -> bytes:
        """Raises UnicodeEncodeError. A line that stays keeps its ending, and a new one takes its neighbour's."""
        text = text.removeprefix(_MARK) if self.mark or self.encoding == "UTF-8-SIG" else text
        if not (ended := [ending for line in self.lines if (ending := _ending(line))]):
            return (self.mark + text).encode(self.encoding)
        old, new = self.lines, _lines(text, "\r\n" if self._breaks == "\r" else "\n")
        for place, (source, stays) in enumerate(_sources(list(map(_body, old)), list(map(_body, new)))):
            if (given := _ending(new[place])) and (stays or given == "\n"):
                new[place] = _body(new[place]) + ended[min(source, len(ended) - 1)]
        return (self.mark + "".join(new)).encode(self.encoding)

    @property
    def _breaks(self) -> str:
        """The character that ends a line. A carriage return does so only in a file with no line feed."""
        return "\r" if "\r" in self.text and "\n" not in self.text else "\n"


def readable_text(data: bytes | None) -> str:
    """The text, for reading only, since bytes that do not decode are replaced. Empty if the data is binary."""
    encoding = encoding_of(data) if data else None
    return data.decode(encoding, "replace") if data and encoding else ""


def _lines(text: str, breaks: str) -> list[str]:
    return re.findall(rf"[^{breaks}]*(?:\r\n|[{breaks}])|[^{breaks}]+", text)


def _body(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def _ending(line: str) -> str:
    return line[len(_body(line)) :]


def _sources(old: list[str], new: list[str]) -> Iterator[tuple[int, bool]]:
    """For each new line: the old line that it is or replaces, and whether it is unchanged."""
    head = len(list(takewhile(bool, map(eq, old, new))))
    tail = len(list(takewhile(bool, map(eq, reversed(old[head:]), reversed(new[head:])))))
    yield from ((place, True) for place in range(head))
    # The common start and end are left out, since comparing is slow on long files.
    middle = difflib.SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for kind, start, end, new_start, new_end in middle.get_opcodes():
        for step in range(new_end - new_start):
            yield max(0, head + min(start + step, end - 1)), kind == "equal"
    yield from ((place, True) for place in range(len(old) - tail, len(old)))
