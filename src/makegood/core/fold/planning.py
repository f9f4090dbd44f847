"""Tracks the plan in the state as it is written, sent back and replanned."""

from collections.abc import Iterable

from makegood.core import events as ev
from makegood.core.jobs import LENSES, Job, Outcome, Planned, Reviewed, Unfinished
from makegood.core.levels import level_of_finding
from makegood.core.plan import ROOT, Unit, address_of
from makegood.core.state import Fault, State, Work

_PARENT_CHANGED = "The unit that these belong to was changed. Bring them into line with it as it now stands."


def begin(state: State, job: Job) -> None:
    state.planning.splits += job.subject not in state.plan.levels


def take_verdict(state: State, job: Job, outcome: Outcome) -> None:
    planning = state.planning
    if isinstance(outcome, Reviewed):
        planning.verdicts[job.subject], planning.no_panel = outcome, None
        planning.lenses_due = tuple(lens for lens in planning.lenses_due if lens != job.subject)


def end(state: State, job: Job, outcome: Outcome) -> None:
    planning, parent = state.planning, job.subject
    asked = planning.due.pop(parent)
    if isinstance(outcome, Planned):
        _place(state, parent, outcome.units, outcome.named)
        planning.notes += [note if parent == ROOT else f"In `{parent}`: {note}" for note in outcome.notes]
        return
    assert isinstance(outcome, Unfinished)
    if parent in state.plan.levels:
        planning.notes.append(
            f"The plan of `{parent}` stands as it was ({outcome.reason}). Not acted on: {' '.join(asked)}"
        )
    else:
        planning.whole[parent] = outcome.reason


def _place(state: State, parent: str, units: tuple[Unit, ...], named: Iterable[str]) -> None:
    planning, before = state.planning, state.plan.units
    state.plan = plan = state.plan.with_level(parent, units)
    planning.whole.pop(parent, None)
    for id in named:
        address = address_of(parent, id)
        unit, old = plan.units[address], before.get(address)
        changed = not old or (old.goal, old.files, old.criteria, old.split) != (
            unit.goal,
            unit.files,
            unit.criteria,
            unit.split,
        )
        dead = address in state.works and state.works[address].step == "dead"
        if dead:
            state.works[address].step, state.works[address].failures = "build", 0
        if address in plan.levels and changed:
            planning.due[address] = (*planning.due.get(address, ()), _PARENT_CHANGED)
        elif address not in plan.levels and (changed or dead):
            planning.whole.pop(address, None)
            planning.due.pop(address, None)
            if unit.split:
                planning.due[address] = ()
    state.works = {address: state.works.get(address) or Work() for address in (ROOT, *plan.leaves)}
    planning.whole = {address: why for address, why in planning.whole.items() if address in state.works}
    planning.due = {
        address: notes
        for address, notes in planning.due.items()
        if address == ROOT or (address in plan.units and plan.units[address].split)
    }


def send_back(state: State, findings: Iterable[str], speaker: str) -> None:
    planning = state.planning
    planning.before = state.plan
    for finding in findings:
        level = level_of_finding(state, finding)
        planning.due[level] = (*planning.due.get(level, ()), f"{speaker}: {finding}")


def apply(state: State, event: ev.KeptWhole | ev.UnitAdded | ev.PanelSkipped | ev.PlanSentBack | ev.Replanned) -> None:
    planning = state.planning
    match event:
        case ev.KeptWhole():
            del planning.due[event.address]
            planning.whole[event.address] = event.reason
        case ev.UnitAdded(unit=unit):
            _release(state, unit.criteria)
            whole, is_repair = dict(planning.whole), ROOT in state.plan.levels
            _place(state, ROOT, (*state.plan.levels.get(ROOT, ()), unit), [unit.id])
            if ROOT in whole:
                planning.whole[unit.id] = whole[ROOT]
            elif is_repair:
                state.faults.append(Fault(state.stage, None, "repair_added", event.reason))
            state.works[unit.id].records = tuple(r for r in state.red.values() if r.check.criterion in unit.criteria)
        case ev.PanelSkipped():
            planning.no_panel, planning.verdicts, planning.lenses_due = event.reason, {}, LENSES
        case ev.PlanSentBack():
            send_back(state, event.findings, "The panel")
            planning.lenses_due = tuple(lens for lens, verdict in planning.verdicts.items() if not verdict.approve)
            planning.rounds += 1
            state.faults.append(Fault(state.stage, None, "plan_sent_back", " ".join(event.findings)))
        case ev.Replanned():
            planning.due, planning.to_mend, planning.before = dict(event.failures), event.criteria, state.plan
            planning.failures = tuple(failure for failures in event.failures.values() for failure in failures)
            planning.replans += 1
            planning.splits = 0
            _release(state, event.criteria)
            state.works[ROOT] = Work()
            for work in state.works.values():
                work.blocked_on = ()  # they may not fit the new plan; a builder can say so again
            state.faults.append(Fault(state.stage, None, "replanned", " ".join(planning.failures)))


def _release(state: State, criteria: Iterable[str]) -> None:
    """Merged leaves stop claiming these criteria, so that the new work must pass them at its own gate."""
    for work in state.works.values():
        if work.settled:
            work.released = work.released.union(criteria)
