"""Computes a log's history: the corrected rows, how each stop compares with the one before, and the findings."""

from collections.abc import Sequence
from statistics import median
from typing import Any, Literal

from pydantic import Field

from makegood.core.stages import STAGES
from makegood.core.text import one_line
from makegood.core.value import Value
from makegood.rounds.experiment import UNKNOWN_ARM
from makegood.rounds.log import Closed, Line, Note, brief_of
from makegood.rounds.row import Row
from makegood.runtime.user_files import refuse

Moved = Literal["first", "downstream", "upstream", "new mechanism", "same"]


class ShownRow(Row):
    arm: str
    moved: Moved  # compared with the previous row of the same arm
    notes: tuple[str, ...] = ()
    was: dict[str, Any] = Field(default_factory=dict)  # what each corrected field held at first


class Finding(Value):
    id: str
    key: str
    text: str
    state: Literal["open", "closed", "reopened"] = "open"
    rounds: tuple[str, ...] = ()
    closed_because: str = ""


class Spread(Value):
    known: int
    least: float
    median: float
    most: float


class ArmSummary(Value):
    arm: str
    runs: int
    completed: int
    completion_rate: float
    stops: tuple[str, ...]
    usd: Spread | None
    tokens: Spread | None
    seconds: Spread | None


class History(Value):
    brief: str | None
    rounds: tuple[ShownRow, ...]
    findings: tuple[Finding, ...]
    arms: tuple[ArmSummary, ...]

    def row(self, number: str) -> ShownRow:
        rows = {row.number: row for row in self.rounds}
        if (wanted := number.strip().casefold()) not in rows:
            refuse([f"The log has no round {one_line(number, 40)}. It has: {', '.join(rows) or 'none yet'}."])
        return rows[wanted]

    def finding(self, id: str) -> Finding:
        findings = {finding.id: finding for finding in self.findings}
        if (wanted := id.strip().upper()) not in findings:
            refuse([f"The log has no finding {one_line(id, 40)}. It has: {', '.join(findings) or 'none yet'}."])
        return findings[wanted]


def history_of(lines: Sequence[Line]) -> History:
    rows: list[ShownRow] = []
    last: dict[str, ShownRow] = {}
    for row in (line for line in lines if isinstance(line, Row)):
        notes = [line for line in lines if isinstance(line, Note) and line.round == row.number]
        corrections = {field: value for note in notes for field, value in note.corrects.items()}
        first = row.model_dump()
        corrected = Row.model_validate(first | corrections)
        arm = corrected.arm or UNKNOWN_ARM
        last[arm] = ShownRow(
            **corrected.model_dump(exclude={"arm"}),
            arm=arm,
            moved=_moved(last.get(arm), corrected),
            notes=tuple(note.text for note in notes),
            was={field: first[field] for field in corrections},
        )
        rows.append(last[arm])
    arms = tuple(summary_of(arm, [row for row in rows if row.arm == arm]) for arm in last)
    return History(brief=brief_of(lines), rounds=tuple(rows), findings=_findings(lines), arms=arms)


def summary_of(arm: str, rows: Sequence[ShownRow]) -> ArmSummary:
    """A run that was resumed counts once, as it ended: its later rows include the cost of its earlier ones."""
    runs = list({row.run or row.number: row for row in rows}.values())
    completed = sum(row.stage == "completed" for row in runs)
    return ArmSummary(
        arm=arm,
        runs=len(runs),
        completed=completed,
        completion_rate=completed / len(runs),
        stops=tuple(f"{row.number} {row.stage}" for row in rows),
        usd=_spread([row.usd for row in runs]),
        tokens=_spread([row.tokens for row in runs]),
        seconds=_spread([row.seconds for row in runs]),
    )


def _spread(values: Sequence[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread(known=len(known), least=min(known), median=median(known), most=max(known)) if known else None


def _moved(before: Row | None, row: Row) -> Moved:
    if before is None:
        return "first"
    if row.stage != before.stage:
        return "downstream" if STAGES.index(row.stage) > STAGES.index(before.stage) else "upstream"
    return "new mechanism" if row.mechanism and before.mechanism and row.mechanism != before.mechanism else "same"


def _findings(lines: Sequence[Line]) -> tuple[Finding, ...]:
    findings: dict[str, Finding] = {}
    counted: dict[tuple[str, str], int] = {}
    for line in lines:
        if isinstance(line, Closed) and (closed := findings.get(line.finding)):
            findings[closed.key] = closed.model_copy(update={"state": "closed", "closed_because": line.text})
        elif isinstance(line, Row):
            for seen in line.findings:
                # A resumed run's row repeats the findings of its earlier rows, and those are not counted again.
                if seen.count <= counted.get((line.run or line.number, seen.key), 0):
                    continue
                counted[line.run or line.number, seen.key] = seen.count
                finding = findings.get(seen.key) or Finding(id=f"F{len(findings) + 1}", key=seen.key, text=seen.text)
                state = "open" if finding.state == "open" else "reopened"
                findings[seen.key] = finding.model_copy(
                    update={"state": state, "rounds": (*finding.rounds, line.number)}
                )
    return tuple(findings.values())
