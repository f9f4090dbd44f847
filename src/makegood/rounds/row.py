"""Defines a row of the log, which is one stop of one round, and computes it from a ledger."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from makegood.core import events as ev
from makegood.core.charter import DONE_QUESTION
from makegood.core.events import Entry
from makegood.core.jobs import Planned
from makegood.core.plan import depth_of
from makegood.core.stages import Stage
from makegood.core.state import State
from makegood.core.text import one_line
from makegood.core.value import Value
from makegood.rounds.experiment import Arm
from makegood.rounds.privacy import chosen, masker
from makegood.rounds.queries import Query, ask_ledger
from makegood.store.journal import Journal
from makegood.views.faults import faults_of
from makegood.views.status import stop_of

# What a good interview covers without being told to.
EXPECTED_TOPICS = {
    "users": "players",
    "scope": "modes",
    "timeline": "timeline",
    "platform": "where it runs",
    "data": "how data persists",
    "done": "done",
}

Count = Annotated[int, Field(ge=0)] | None
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None


# A finding as it was seen in one round.
class Sighting(Value):
    key: str  # the same finding has the same key in every round
    text: str
    count: int = 1


class Row(Value):
    """One stop of one round. None means that the value was not recorded."""

    kind: Literal["row"] = "row"
    number: str = Field(default="", pattern=r"^([1-9][0-9]{0,8}[a-z]{0,8})?$")  # given by the log
    arm: str | None = None
    stage: Stage
    mechanism: str | None = None
    sentence: str = ""
    testing: str = ""
    date: str | None = None
    model: str | None = None
    makegood: str | None = None
    sandbox: str | None = None
    offers: tuple[str, ...] = ()
    settings: dict[str, str | int | float] = Field(default_factory=dict)
    questions: Count = None
    planning_jobs: Count = None
    depth: Count = None
    leaves: Count = None
    corrections: Count = None
    merged: Count = None
    seconds: Amount = None
    tokens: Count = None
    estimated: bool = False  # the tokens were counted by makegood, not by a provider
    usd: Amount = None
    contract: tuple[Query, ...] = ()
    findings: tuple[Sighting, ...] = ()
    run: str | None = None
    seq: int | None = None  # how long the ledger was


def row_of(journal: Journal, folder: Path, arm: Arm, testing: str) -> Row:
    state, entries = journal.state, journal.ledger.entries(journal.run)
    mask, stop = masker(folder, entries), stop_of(state, driven=False)
    settings = state.terms.settings
    leaves = [address for address in state.plan.units if address in state.works]
    ending = "The operator cancelled the run." if state.cancelled else "Every criterion was met, on evidence."
    return Row(
        arm=arm.name,
        stage=state.stage,
        mechanism=stop.mechanism if stop else "cancelled" if state.cancelled else None,
        sentence=one_line(mask(stop.sentence), 600) if stop else ending,
        testing=testing,
        date=datetime.fromtimestamp(state.time, UTC).strftime("%Y-%m-%dT%H:%MZ"),
        model=mask(", ".join(settings.models.roster())),
        makegood=state.makegood,
        sandbox=state.equipment.sandbox or None,
        offers=state.equipment.offers,
        settings={
            name: value
            for name, value in chosen(settings).items()
            if not isinstance(value, str) or mask(value) == value
        },
        questions=len(state.askings),
        planning_jobs=sum(number for (role, _), number in state.numbers.items() if role == "planner"),
        depth=max(map(depth_of, state.plan.units), default=0),
        leaves=len(leaves),
        corrections=_corrections(entries),
        merged=sum(state.works[leaf].step == "merged" for leaf in leaves),
        seconds=round(state.seconds_run, 1),
        tokens=state.spend.tokens,
        estimated=state.spend.estimated,
        usd=None if state.spend.usd is None else round(state.spend.usd, 6),
        contract=tuple(
            query.model_copy(update={"detail": mask(query.detail)}) for query in ask_ledger(entries, state, arm.needs)
        ),
        findings=(*_faults(state, mask), *_unasked(state)),
        run=journal.run,
        seq=state.seq,
    )


def _corrections(entries: Sequence[Entry]) -> int:
    """Counts the plans that were refused, sent back or repaired by code."""
    total = 0
    for entry in entries:
        match entry.event:
            case ev.Absorbed(mechanism="submit_plan_refused") | ev.PlanSentBack() | ev.ChangesRequested(what="plan"):
                total += 1
            case ev.JobEnded(outcome=Planned(notes=notes)):
                total += bool(notes)
    return total


def _faults(state: State, mask: Callable[[str], str]) -> Iterator[Sighting]:
    for group in faults_of(state):
        stage, mechanism = group.stage, group.mechanism
        # A bug's evidence is a traceback, which is full of this machine's paths.
        example = "" if mechanism == "bug" else f": {one_line(mask(group.evidence[0]), 160)}"
        yield Sighting(key=f"{stage}/{mechanism}", text=f"Absorbed {mechanism} at {stage}{example}", count=group.count)


def _unasked(state: State) -> Iterator[Sighting]:
    if not state.charter:
        return  # the interview was cut short
    asked = {
        asking.question.topic
        for asking in state.askings
        if asking.asker.startswith("interviewer/") and asking.question != DONE_QUESTION
    }
    for topic, name in EXPECTED_TOPICS.items():
        if topic not in asked:
            yield Sighting(key=f"unasked/{topic}", text=f"The interviewer did not ask about {name}.")
