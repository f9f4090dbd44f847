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


def read_report(workspace: CheckWorkspace, name: str = REPORT) -> list[ReportEntry]:
    entries = []
    for line in (workspace.read(name) or b"").splitlines():
        try:
            # pydantic's own JSON parser refuses the lone surrogates that Python puts in messages.
            fields = json.loads(line)
            entries.append(
                ReportEntry.model_validate({k: v and printable(workspace.relative(v)) for k, v in fields.items()})
            )
        except (ValueError, TypeError, AttributeError, RecursionError):
            entries.append(ReportEntry(event="failed", summary="the runner's report was damaged"))
            break
    return entries


def only(entries: Sequence[ReportEntry], event: Event) -> list[ReportEntry]:
    return [entry for entry in entries if entry.event == event]
