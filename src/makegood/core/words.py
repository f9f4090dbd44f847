"""Turns the operator's commands into events, or raises UsageError if a command does not apply now."""

from makegood.core import defects
from makegood.core import events as ev
from makegood.core.charter import read_verdict
from makegood.core.errors import UsageError
from makegood.core.state import State


def answer(state: State, text: str, question: str | None = None) -> ev.Event:
    _require_open(state)
    text = _required(text, "answer")
    unanswered = state.unanswered
    if not unanswered and not question and state.stop and state.stop.mechanism == "replan_cap":
        return ev.Guided(text=text)
    if not unanswered:
        hint = f" The {state.awaiting} waits for `makegood approve`." if state.awaiting else ""
        raise UsageError(f"No question is open.{hint}")
    asking = next((a for a in unanswered if not question or a.id.casefold() == question.strip().casefold()), None)
    if not asking:
        raise UsageError(f"{question} is not an open question. Open now: {', '.join(a.id for a in unanswered)}.")
    if asking.question.purpose == "verdict" and read_verdict(text) is None:
        raise UsageError(f"{asking.id} asks whether {asking.question.criterion} is met: begin with yes or no.")
    return ev.Answered(question=asking.id, text=text)


def approve(state: State, changes: str | None = None) -> ev.Event:
    _require_open(state)
    if not state.awaiting:
        raise UsageError(
            f"Nothing waits for approval: the run is at {state.stage}. `makegood status` says what it needs."
        )
    if changes is None:
        return ev.Approved(what=state.awaiting)
    return ev.ChangesRequested(what=state.awaiting, text=_required(changes, "request for changes"))


def steer(state: State, text: str) -> ev.Event:
    if state.stage == "completed":
        raise UsageError('This run is completed. To go on from it: makegood change "…"')
    _require_open(state)
    _require_undelivered(state)
    return ev.Steered(text=_required(text, "text"))


def amend(state: State, criterion: str, text: str) -> ev.Event:
    id = _binding(state, criterion)
    if any(c.criterion == id and c.origin == "operator" for c in (*state.operator_checks, *state.memory.checks)):
        raise UsageError(f"{id} is your own command, which cannot be reworded. `makegood waive {id}` sets it aside.")
    if id in state.inherited and state.stage == "intake":
        raise UsageError(f'{id} is from an earlier run. Ask to have it replaced: makegood approve --changes "…"')
    return ev.Amended(criterion=id, text=_required(text, "criterion"))


def waive(state: State, criterion: str) -> ev.Event:
    id = _binding(state, criterion, *(finding.id for finding in defects.remarks(state) if finding.state == "open"))
    if id in state.findings:
        return ev.Waived(criterion=id)
    if state.charter_step != "approved" and id not in state.inherited:
        raise UsageError('The charter is not approved yet. Ask for it to go: makegood approve --changes "…"')
    if all(other.guard or other.id == id for other in state.criteria):
        raise UsageError(f"Without {id}, no check would show that anything was built. `amend` it, or `cancel` the run.")
    return ev.Waived(criterion=id)


def cancel(state: State) -> ev.Event:
    _require_open(state)
    return ev.Cancelled()


def _binding(state: State, name: str, *findings: str) -> str:
    _require_open(state)
    if not state.charter or state.charter_step == "write":
        raise UsageError("The charter is still being written.")
    _require_undelivered(state)
    ids = {id.casefold(): id for id in (*(criterion.id for criterion in state.criteria), *findings)}
    if name.strip().casefold() not in ids:
        raise UsageError(f"{name} is not a criterion that binds. These do: {', '.join(ids.values())}.")
    return ids[name.strip().casefold()]


def _require_undelivered(state: State) -> None:
    if state.delivered or state.numbers["deliver", "root"]:
        raise UsageError("Every criterion is met, and the software is being delivered.")


def _require_open(state: State) -> None:
    if state.over:
        raise UsageError(f"This run is {'cancelled' if state.cancelled else 'completed'}.")


def _required(text: str, what: str) -> str:
    if not text.strip():
        raise UsageError(f"The {what} is empty.")
    return text.strip()
