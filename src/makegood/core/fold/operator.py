"""Applies the operator's events to the state."""

from makegood.core import events as ev
from makegood.core import oracle
from makegood.core.charter import read_verdict
from makegood.core.checks import Record
from makegood.core.fold import building, findings, planning
from makegood.core.plan import CONTRACT, ROOT
from makegood.core.state import AskedQuestion, Dispute, State

OperatorEvent = ev.Answered | ev.Approved | ev.ChangesRequested | ev.Guided | ev.Amended | ev.Waived | ev.Cancelled


def apply(state: State, event: OperatorEvent) -> None:
    state.heard = True
    match event:
        case ev.Answered():
            _answer(
                state, next(asking for asking in state.askings if asking.id == event.question), event.text, event.source
            )
        case ev.Approved(what="charter"):
            assert state.charter
            state.charter_step = "approved"
            state.waive(state.charter.retires)
        case ev.Approved():
            state.planning.approved = True
            verdicts = state.planning.verdicts.values()
            findings.add_remarks(state, (f"On the plan: {text}" for verdict in verdicts for text in verdict.findings))
        case ev.ChangesRequested(what="charter"):
            state.requests.append(("the charter", event.text))
            state.charter_step = "write"
        case ev.ChangesRequested():
            state.requests.append(("the plan", event.text))
            planning.send_back(state, [event.text], "The operator")
        case ev.Guided():
            state.requests.append(("how to go on", event.text))
            state.planning.granted += 1
        case ev.Amended():
            _amend(state, event.criterion, event.text)
        case ev.Waived():
            state.waive([event.criterion])
            _start_afresh(state, event.criterion, f"The operator waived {event.criterion}; its checks no longer bind.")
        case ev.Cancelled():
            state.cancelled, state.stop = True, None
            state.jobs.clear()


def _answer(state: State, asking: AskedQuestion, text: str, source: str) -> None:
    asking.answer, asking.source = text, source
    question = asking.question
    if asking.asker == CONTRACT and state.drafting:
        state.drafting.reviews = 0
    elif question.purpose == "dispute":
        note = f"Your dispute of the check of {question.criterion} went to the operator, who said: {text}"
        building.release(state, asking.asker, note)
    elif question.purpose == "verdict" and asking.key == state.trunk:
        passed = bool(read_verdict(text))
        for check in oracle.checks_of(state, [question.criterion or ""]):
            if check.kind == "operator":
                reason = "" if passed else f"The operator said: {text}"
                state.final[check.id] = Record(
                    check=check, commit=state.trunk, command="", passed=passed, reason=reason
                )


def _amend(state: State, id: str, text: str) -> None:
    assert state.charter
    old = next(criterion for criterion in state.charter.criteria if criterion.id == id)
    criteria = tuple(c.model_copy(update={"text": text}) if c is old else c for c in state.charter.criteria)
    state.charter = state.charter.model_copy(update={"criteria": criteria})
    if state.stage == "intake":
        state.worded[id] = old.model_copy(update={"text": text})
        return
    state.amended.setdefault(id, old.text)
    _start_afresh(state, id, f"The operator amended {id}, and its checks were written again.")
    reason = f"The operator amended {id}. It read: {old.text}\nIt now reads: {text}"
    state.disputes.append(Dispute(id, reason, by="operator"))


def _start_afresh(state: State, criterion: str, note: str) -> None:
    """Close the disputes and questions about this criterion, and restart or drop the dead units that claim it."""
    for dispute in state.open_disputes:
        if dispute.criterion == criterion:
            dispute.ruling = "moot"
            building.release(state, dispute.unit, note)
    if state.drafting and state.drafting.dispute and state.drafting.dispute.ruling and not state.drafting.busy:
        state.drafting = None
    for asking in state.unanswered:
        if asking.question.criterion == criterion:
            asking.answer, asking.source = note, "moot"
            building.release(state, asking.asker, note)
    for address, work in state.works.items():
        claims = () if address == ROOT else state.plan.units[address].criteria
        if work.step == "merged" and criterion in claims:
            # Its builder's own tests assume the old wording, and nobody else could set them aside.
            building.forget(state, (check.id for check in work.checks))
        if work.step == "dead" and (address == ROOT or criterion in claims):
            needless = address != ROOT and state.waived.issuperset(claims)
            work.step, work.failures, work.notes, work.records = "dropped" if needless else "build", 0, (note,), ()
