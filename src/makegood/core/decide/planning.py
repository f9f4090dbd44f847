"""Decides the steps of planning: splitting units, the panel's review, and the operator's approval."""

from collections.abc import Iterator, Sequence
from itertools import count

from makegood.core import events as ev
from makegood.core import oracle
from makegood.core.decide.actions import Action, is_open, job
from makegood.core.plan import ROOT, Unit, ancestors_of, depth_of
from makegood.core.state import State


def planning(state: State) -> Iterator[Action]:
    due = state.planning.due
    if due:
        room = state.bounds.planning_jobs - state.planning.splits
        for address, notes in due.items():
            # A level waits for those above it, whose planners may yet change or remove it.
            if is_open(state, "planner", address) or any(above in due for above in ancestors_of(address)):
                continue
            if address not in state.plan.levels:
                if reason := _why_not_split(state, address):
                    yield ev.KeptWhole(address=address, reason=reason)
                    continue
                if room <= 0:
                    continue  # the rest of bounds.planning_jobs is taken by the jobs yielded above
                room -= 1
            yield job(state, "planner", address, notes=notes, priority=depth_of(address) + 1)
    elif ROOT not in state.plan.levels:
        assert state.charter
        standing = {id for id in state.inherited if oracle.is_green(state, id, state.green)}
        criteria = tuple(criterion.id for criterion in state.criteria if criterion.id not in standing)
        whole = Unit(id="all", title=state.charter.title, goal=state.charter.summary, criteria=criteria)
        yield ev.UnitAdded(unit=whole, reason=state.planning.whole.get(ROOT, "One builder can do it."))
    elif unclaimed := [c for c in state.planning.to_mend if c not in state.waived and not oracle.claimants(state, c)]:
        yield repair(state, unclaimed, state.planning.failures)
    else:
        yield ev.Moved(to="executing" if state.planning.approved else "plan_review")


def _why_not_split(state: State, address: str) -> str | None:
    bounds = state.bounds
    if depth_of(address) >= bounds.plan_depth:
        return f"it is at the last level (bounds.plan_depth is {bounds.plan_depth})"
    if state.planning.splits >= bounds.planning_jobs:
        return f"the tree has had its planning jobs (bounds.planning_jobs is {bounds.planning_jobs})"
    return None


def repair(state: State, criteria: Sequence[str], failures: Sequence[str]) -> ev.UnitAdded:
    id = next(id for number in count(1) if (id := f"repair-{number}") not in state.plan.units)
    names = ", ".join(criteria)
    goal = "\n".join(
        [f"The merged work does not yet meet {names}. Find the cause, wherever it lies, and mend it.", *failures]
    )
    return ev.UnitAdded(
        unit=Unit(id=id, title=f"Repair {names}", goal=goal, criteria=tuple(criteria)), reason=" ".join(failures)
    )


def plan_review(state: State) -> Iterator[Action]:
    planning = state.planning
    if len(state.plan.leaves) == 1:
        yield ev.PanelSkipped(reason="The plan is one unit.")
        yield ev.Moved(to="approval")
    elif planning.lenses_due:
        for lens in planning.lenses_due:
            if not is_open(state, "plan_reviewer", lens):
                earlier = planning.verdicts[lens].findings if lens in planning.verdicts else ()
                yield job(state, "plan_reviewer", lens, notes=earlier)
    elif planning.objections and planning.rounds < state.bounds.review_rounds:
        yield ev.PlanSentBack(findings=planning.objections)
        yield ev.Moved(to="planning")
    else:
        yield ev.Moved(to="approval")


def approval(state: State) -> Iterator[Action]:
    if state.planning.due:
        yield ev.Moved(to="planning")
    elif state.planning.approved:
        yield ev.Moved(to="executing")
