"""Reads from the state what a planner must satisfy at one level, and which units a builder may wait for."""

from makegood.core import oracle
from makegood.core.plan import ROOT, address_of, ancestors_of, depth_of, parent_of
from makegood.core.plan_rules import Level
from makegood.core.state import SETTLED, State


def level_for(state: State, parent: str) -> Level:
    assert state.charter
    assert state.contract
    plan = state.plan
    at_root = (*(c.id for c in state.charter.criteria), *(state.report.refusing if state.report else ()))
    allowed = at_root if parent == ROOT else plan.units[parent].criteria
    # The operator's own checks fall due at integrating, whoever claims them.
    unclaimable = state.waived | {check.criterion for check in state.operator_checks if parent == ROOT}
    # A unit must claim an earlier run's criterion only if it was red before this run began.
    unclaimable |= state.inherited - {proof.check.criterion for proof in state.contract.proofs if not proof.passed}
    units = plan.levels.get(parent, ())
    steps = {u.id: [state.works[leaf].step for leaf in plan.leaves_under[address_of(parent, u.id)]] for u in units}
    dead = frozenset(u.id for u in units if steps[u.id] == ["dead"] and address_of(parent, u.id) not in plan.levels)
    failed = {
        c for unit in units if unit.id in dead for c in unit.criteria if not oracle.is_green(state, c, state.green)
    }
    return Level(
        parent=parent,
        width=state.bounds.plan_width,
        may_split=depth_of(parent) + 1 < state.bounds.plan_depth and state.planning.splits < state.bounds.planning_jobs,
        allowed=allowed,
        to_cover=tuple(c for c in allowed if c not in unclaimable and not oracle.is_green(state, c, state.green)),
        to_mend=tuple(c for c in allowed if c not in state.waived and (c in failed or c in state.planning.to_mend)),
        frozen=state.contract.frozen,
        units=units,
        finished=frozenset(id for id, seen in steps.items() if set(seen) <= SETTLED),
        begun=frozenset(id for id, seen in steps.items() if SETTLED & set(seen)),
        dead=dead,
    )


def level_of_finding(state: State, finding: str) -> str:
    """A finding that opens with `address:` goes to the planner of that unit's level; any other to the root's."""
    address = finding.partition(":")[0].strip(" `*")
    return parent_of(address) if address in state.plan.units else ROOT


def waits_for(state: State, leaf: str) -> frozenset[str]:
    planned = state.plan.waits_for[leaf]
    blocked_on = state.works[leaf].blocked_on
    return planned.union(*(state.plan.leaves_under[other] for other in blocked_on)) if blocked_on else planned


def find_unit(state: State, asker: str, name: str) -> str | None:
    """The address that a builder means by a name: a sibling's id first, then further out."""
    near = [address_of(parent, name) for parent in ancestors_of(asker)]
    anywhere = [address for address, unit in state.plan.units.items() if unit.id == name]
    return next(
        (address for address in near if address in state.plan.units), anywhere[0] if len(anywhere) == 1 else None
    )


def why_not_block(state: State, leaf: str, other: str) -> str | None:
    if other not in state.plan.units:
        return f"There is no unit `{other}`."
    ahead = set(state.plan.leaves_under[other])
    if ahead <= waits_for(state, leaf):
        return f"`{other}` was merged before you began, so its work is in your tree."
    seen: set[str] = set()
    while ahead:
        if leaf in ahead:
            return f"`{other}` cannot merge before your unit does, so you cannot wait for it."
        seen |= ahead
        ahead = {
            further for near in ahead if not state.works[near].settled for further in waits_for(state, near)
        } - seen
    return None
