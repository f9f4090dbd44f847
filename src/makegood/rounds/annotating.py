"""Adds a person's entries to a log: a round that was run elsewhere, a note on a row, or the closing of a finding."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from makegood.core.errors import UsageError
from makegood.core.text import one_line, printable
from makegood.rounds.comparison import history_of
from makegood.rounds.lines import first_fault
from makegood.rounds.log import Closed, Line, Log, Note
from makegood.rounds.row import Row
from makegood.runtime.user_files import plain_name, refuse

FIELDS = (
    *("arm", "stage", "mechanism", "sentence", "testing", "date", "model", "makegood", "sandbox"),
    *("questions", "planning_jobs", "depth", "leaves", "corrections", "merged"),
    *("seconds", "tokens", "estimated", "usd"),
)


def add_round(log: Log, brief: str, assignments: Sequence[str], rerun: str | None = None) -> str:
    row = Row.model_validate(_fields(assignments))
    return log.add(brief, row, history_of(log.read()).row(rerun).number if rerun else None)


def add_note(log: Log, number: str, text: str, assignments: Sequence[str] = ()) -> str:
    if not text.strip():
        raise UsageError("The note is empty.")
    note = Note(round=history_of(log.read()).row(number).number, text=plain(text), corrects=_fields(assignments))
    log.append(lambda _: [note])
    return note.round


def close_finding(log: Log, id: str, text: str = "") -> str:
    finding = history_of(log.read()).finding(id)
    if finding.state == "closed":
        raise UsageError(f"{finding.id} is closed already.")
    closed: list[Line] = [Closed(finding=finding.key, text=plain(text))]
    log.append(lambda _: closed)
    return finding.id


def plain(text: str) -> str:
    return printable(text).strip()


def _fields(assignments: Sequence[str]) -> dict[str, Any]:
    """Parses NAME=VALUE assignments into a row's fields."""
    fields, faults = {}, []
    for assignment in assignments:
        written, equals, value = assignment.partition("=")
        name, value = plain_name(written), plain(value)
        if not equals or name not in FIELDS:
            faults.append(f"`{one_line(assignment, 60)}` is not NAME=VALUE for any of: {', '.join(FIELDS)}.")
            continue
        value = plain_name(value) if name in ("arm", "stage", "mechanism") else value
        unknown = plain_name(value) in ("", "unknown") and Row.model_fields[name].default is None
        try:
            fields[name] = getattr(Row.model_validate({"stage": "intake", name: None if unknown else value}), name)
        except ValidationError as error:
            faults.append(first_fault(error))
    refuse(faults)
    return fields
