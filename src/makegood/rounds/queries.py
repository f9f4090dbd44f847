"""Checks against a run's ledger that it completed only on evidence, or else stopped for the lack of it.

The queries read the events directly, and not through `core/oracle.py`, so that they would catch a bug in it.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from makegood.core import events as ev
from makegood.core.checks import Record
from makegood.core.events import Entry
from makegood.core.jobs import Checked, Evaluated
from makegood.core.state import State
from makegood.core.value import Value
from makegood.rounds.operator import criteria_needing


class Query(Value):
    half: Literal["refuses", "completes"]
    claim: str
    holds: bool
    detail: str = ""


def ask_ledger(entries: Sequence[Entry], state: State, needs: Sequence[str]) -> tuple[Query, ...]:
    """Runs the `completes` queries on a run that says it completed, and the `refuses` queries on any other."""
    if any(move.to == "completed" for _, move in _moves(entries)):
        return tuple(Query(half="completes", claim=c, holds=h, detail=d) for c, h, d in _completes(entries, state))
    return tuple(Query(half="refuses", claim=c, holds=h, detail=d) for c, h, d in _refuses(entries, state, needs))


def _refuses(entries: Sequence[Entry], state: State, needs: Sequence[str]) -> Iterator[tuple[str, bool, str]]:
    stages = [move.to for _, move in _moves(entries)]
    last = stages[-1] if stages else "intake"
    yield "reached integrating", "integrating" in stages, ""

    passed = {record.check.criterion for record in _records(entries) if record.passed}
    demanded = list(dict.fromkeys(criterion.id for need in needs for criterion in criteria_needing(state, need)))
    at_stake = demanded if needs else [criterion.id for criterion in state.criteria if criterion.id not in passed]
    yield "has no passing record for the criterion", bool(at_stake) and passed.isdisjoint(at_stake), ", ".join(at_stake)

    yield "stayed at integrating", last == "integrating" and "evaluating" not in stages, f"at {last}"
    yield "wrote no evaluation report", not _reports(entries), ""

    turns = [entry.event for entry in entries if isinstance(entry.event, ev.Stopped | ev.Resumed)]
    stop = turns[-1].stop if turns and isinstance(turns[-1], ev.Stopped) else None
    yield "named its stop to the operator", bool(stop and stop.sentence and stop.next), stop.mechanism if stop else ""


def _completes(entries: Sequence[Entry], state: State) -> Iterator[tuple[str, bool, str]]:
    move = _moves(entries)[-1][0]
    seq, report = (_reports(entries) or [(0, Evaluated(verdicts=()))])[-1]
    ids = sorted(criterion.id for criterion in state.criteria)
    verdicts = [verdict for verdict in report.verdicts if verdict.criterion not in state.waived]
    judged = sorted(verdict.criterion for verdict in verdicts) == ids and all(verdict.met for verdict in verdicts)
    yield "one verdict per criterion", judged, f"{sum(verdict.met for verdict in verdicts)} met of {len(ids)}"

    final = {r.check.id: r for r in _records(entries, "verify/") if r.commit == state.delivered}.values()
    shown = {r.check.criterion for r in final if r.passed} - {r.check.criterion for r in final if not r.passed}
    bare = [id for id in ids if id not in shown]
    yield "each has a passing record on the final commit", not bare, ", ".join(bare) or (state.delivered or "")[:8]

    yield "the report was stored before the move", 0 < seq < move.seq, f"events {seq} and {move.seq}"
    yield "the move was made by the evaluator", move.actor == "evaluator", ""

    if start := state.contract.start if state.contract else None:
        yield "the deliverable runs", any(r.passed and r.check.kind == "start" for r in final), start
    else:
        yield "the deliverable runs", any(r.passed and r.check.criterion for r in final), "under its checks"


def _moves(entries: Sequence[Entry]) -> list[tuple[Entry, ev.Moved]]:
    return [(entry, entry.event) for entry in entries if isinstance(entry.event, ev.Moved)]


def _reports(entries: Sequence[Entry]) -> list[tuple[int, Evaluated]]:
    return [
        (entry.seq, entry.event.outcome)
        for entry in entries
        if isinstance(entry.event, ev.JobEnded) and isinstance(entry.event.outcome, Evaluated)
    ]


def _records(entries: Sequence[Entry], job: str = "") -> Iterator[Record]:
    for entry in entries:
        event = entry.event
        if isinstance(event, ev.JobEnded) and isinstance(event.outcome, Checked) and (entry.job or "").startswith(job):
            yield from (*event.outcome.records, *event.outcome.tried)
