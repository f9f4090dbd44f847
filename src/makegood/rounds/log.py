"""The round log: an append-only JSON Lines file that holds none of this machine's paths, addresses or keys."""

import fcntl
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from makegood.core.errors import UsageError
from makegood.core.text import one_line, printable
from makegood.core.value import Value
from makegood.rounds.lines import first_fault, read_bytes, read_lines
from makegood.rounds.row import Row
from makegood.runtime.user_files import expanded

FORMAT = 1
LOG_NAME = "rounds.jsonl"


class Head(Value):
    kind: Literal["rounds"] = "rounds"
    format: int = FORMAT
    brief: str


class Note(Value):
    kind: Literal["note"] = "note"
    round: str
    text: str
    corrects: dict[str, Any] = Field(default_factory=dict)


class Closed(Value):
    kind: Literal["closed"] = "closed"
    finding: str  # its key
    text: str = ""


Line = Head | Row | Note | Closed


class Log:
    def __init__(self, path: Path) -> None:
        self.path = expanded(path).absolute()
        self.torn: list[int] = []  # the numbers of the lines that the last read found cut short

    def read(self) -> list[Line]:
        return self._parse(read_bytes(self.path)) if os.path.lexists(self.path) else []

    def admit(self, brief: str) -> None:
        """Checks that the log can take this brief's rows, before a round is paid for."""
        self.append(lambda lines: self._opening(lines, brief))

    def add(self, brief: str, row: Row, rerun: str | None = None) -> str:
        """Adds the row and returns its number. A stop that the log already holds is not added again."""

        def choose(lines: list[Line]) -> list[Line]:
            nonlocal row
            rows = [line for line in lines if isinstance(line, Row)]
            earlier = [other for other in rows if row.run and other.run == row.run]
            if same := [other for other in earlier if other.seq == row.seq]:
                row = same[0]
                return []
            row = row.model_copy(update={"number": _next_number(rows, earlier[0].number if earlier else rerun)})
            return [*self._opening(lines, brief), row]

        self.append(choose)
        return row.number

    def append(self, choose: Callable[[list[Line]], Sequence[Line]]) -> None:
        """Appends the lines that `choose` returns for the log's current lines, with no other writer in between."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.path.is_symlink():  # a cloned repository could hold a link to any of the operator's files
                raise UsageError(f"The log {self.path} is a link. Name the file itself with --log.")
            with self.path.open("a+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                file.seek(0)
                data = file.read()
                if not (chosen := choose(self._parse(data))):
                    return
                if b"\0" in data[:4]:
                    raise UsageError(f"{self.path} was saved as UTF-16. Save it as UTF-8, so that rows can be added.")
                text = "".join(f"{json.dumps(line.model_dump(mode='json'))}\n" for line in chosen)
                file.write(b"\n" * (data[-1:] not in b"\n") + text.encode())
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise UsageError(f"Cannot write the log {self.path}: {error.strerror}. Name another with --log.") from None

    def _opening(self, lines: list[Line], brief: str) -> list[Line]:
        if not lines:
            return [Head(brief=brief)]
        if (held := brief_of(lines)) != brief:
            raise UsageError(
                f'{self.path} belongs to another brief: "{printable(one_line(held or ""))}" '
                "Rounds of different briefs cannot be compared. Name a new log with --log."
            )
        return []

    def _parse(self, data: bytes) -> list[Line]:
        adapter: TypeAdapter[Line] = TypeAdapter(Annotated[Line, Field(discriminator="kind")])
        values, self.torn = read_lines(data, self.path, "rounds", FORMAT, "a round log")
        lines: list[Line] = []
        for number, value in values:
            try:
                line = adapter.validate_python(value)
                if isinstance(line, Note):
                    Row.model_validate({"stage": "intake"} | line.corrects)
            except ValidationError as error:
                raise UsageError(f"{self.path}, line {number}: {first_fault(error)} Mend that line.") from None
            if isinstance(line, Row) and not line.number:
                raise UsageError(f"{self.path}, line {number}: the row has no `number`. Mend that line.")
            if isinstance(line, Head) and lines and line.brief != brief_of(lines):
                raise UsageError(f"{self.path}, line {number}: another brief's log begins here. Split the file.")
            lines.append(line)
        return lines


def brief_of(lines: Sequence[Line]) -> str | None:
    return next((line.brief for line in lines if isinstance(line, Head)), None)


def base_of(number: str) -> int:
    """A round's number without its letters: 3 for 3b."""
    return int(re.sub("[a-z]", "", number))


def _next_number(rows: Sequence[Row], rerun: str | None) -> str:
    if rerun is None:
        return str(max((base_of(row.number) for row in rows), default=0) + 1)
    base = base_of(rerun)
    place, letters = sum(base_of(row.number) == base for row in rows) + 1, ""
    while place:
        place, letter = divmod(place - 1, 26)
        letters = chr(ord("a") + letter) + letters
    return str(base) if letters == "a" else f"{base}{letters}"
