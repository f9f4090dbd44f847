"""Reads the report that a script or a test runner wrote, one entry a line."""

import json
from collections.abc import Sequence

from makegood.core.text import printable
from makegood.core.value import Value
from makegood.execution.inside.task import REPORT, Event, Fault
from makegood.execution.workspace import CheckWorkspace


class ReportEntry(Value):
    event: Event
    name: str = ""
    summary: str = ""
    detail: str = ""
    fault: Fault | None = None
    in_setup: bool = False  # it failed in a fixture or a hook, before the test itself


def read_report(workspace: CheckWorkspace, name: str = REPORT) -> list[ReportEntry]:
    entries = []
    for line in (workspace.read(name) or b"").splitlines():
        try:
            # pydantic's own JSON parser refuses the lone surrogates that Python puts in messages.
            fields = json.loads(line)
            texts = {key: printable(workspace.relative(text)) for key, text in fields.items() if isinstance(text, str)}
            entries.append(ReportEntry.model_validate(fields | texts))
        except (ValueError, TypeError, AttributeError, RecursionError):
            entries.append(ReportEntry(event="failed", summary="the runner's report was damaged"))
            break
    return entries


def only(entries: Sequence[ReportEntry], event: Event) -> list[ReportEntry]:
    return [entry for entry in entries if entry.event == event]
