"""The plan, as the operator is asked to approve it."""

from typing import Literal

from makegood.core.plan import Plan, Unit, address_of, depth_of, parent_of
from makegood.core.state import State
from makegood.core.value import Value


class UnitView(Value):
    address: str
    level: int
    title: str
    goal: str
    files: tuple[str, ...]
    criteria: tuple[str, ...]
    depends_on: tuple[str, ...]  # addresses
    wave: int | None  # for a leaf: its place in the longest chain of dependencies that leads to it
    whole: str | None  # why it was not split, though its planner asked


class PanelVerdict(Value):
    lens: str
    approve: bool
    findings: tuple[str, ...]


class Edit(Value):
    field: str
    before: str
    after: str


class Change(Value):
    address: str
    how: Literal["added", "removed", "changed"]
    title: str
    edits: tuple[Edit, ...] = ()


class PlanView(Value):
    units: tuple[UnitView, ...]  # each parent before its children
    leaves: int
    waves: int
    notes: tuple[str, ...]
    panel: tuple[PanelVerdict, ...]
    no_panel: str | None
    contract_findings: tuple[str, ...]
    plan_findings: tuple[str, ...]
    changes: tuple[Change, ...] | None  # None unless the plan was sent back


def plan_of(state: State) -> PlanView:
    plan, planning = state.plan, state.planning
    return PlanView(
        units=tuple(
            UnitView(
                address=address,
                level=depth_of(address),
                title=unit.title,
                goal=unit.goal,
                files=unit.files,
                criteria=unit.criteria,
                depends_on=tuple(address_of(parent_of(address), id) for id in unit.depends_on),
                wave=plan.waves.get(address),
                whole=planning.whole.get(address),
            )
            for address, unit in plan.units.items()
        ),
        leaves=len(plan.leaves),
        waves=max(plan.waves.values(), default=0),
        notes=tuple(dict.fromkeys(planning.notes)),
        panel=tuple(
            PanelVerdict(lens=lens, approve=verdict.approve, findings=verdict.findings)
            for lens, verdict in sorted(planning.verdicts.items())
        ),
        no_panel=None if planning.verdicts else planning.no_panel,
        contract_findings=state.contract_findings,
        plan_findings=planning.objections,
        changes=None if planning.before is None else changes_between(planning.before, plan),
    )


def changes_between(before: Plan, after: Plan) -> tuple[Change, ...]:
    changes = []
    for address, unit in after.units.items():
        if not (old := before.units.get(address)):
            changes.append(Change(address=address, how="added", title=unit.title))
        elif edits := _edits(old, unit):
            changes.append(Change(address=address, how="changed", title=unit.title, edits=edits))
    gone = {address: unit for address, unit in before.units.items() if address not in after.units}
    return (*changes, *(Change(address=address, how="removed", title=unit.title) for address, unit in gone.items()))


def _edits(old: Unit, new: Unit) -> tuple[Edit, ...]:
    before, after = _in_words(old), _in_words(new)
    return tuple(
        Edit(field=name, before=before[name], after=after[name]) for name in after if before[name] != after[name]
    )


def _in_words(unit: Unit) -> dict[str, str]:
    lists = {"files": unit.files, "criteria": unit.criteria, "dependencies": unit.depends_on}
    return {"title": unit.title, "goal": unit.goal} | {
        name: ", ".join(items) or "none" for name, items in lists.items()
    }
