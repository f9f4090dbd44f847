"""The planner, who plans one level of the tree of units."""

from typing import Any

from pydantic import Field

from makegood.agents import excerpts
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Role, Tool, earlier_calls
from makegood.agents.tools.files import READ_FILE
from makegood.agents.tools.talking import GIVE_UP
from makegood.checks.scripts import tidy
from makegood.core.jobs import Planned, Unfinished
from makegood.core.levels import level_for
from makegood.core.plan import ROOT, Unit, address_of, parent_of
from makegood.core.plan_rules import Level, Patch, validate_plan
from makegood.core.text import one_line


class _Unit(Arguments):
    id: str = Field(description="Short, lower case, no dots.")
    title: str = Field(description="As a commit's subject: Add the scoring rules.")
    goal: str = Field(description="What must be true when it is done, in a few sentences.")
    files: list[str] = Field(default=[], description="The files that it writes. Each must exist when it is done.")
    criteria: list[str] = []
    depends_on: list[str] = Field(default=[], description="Ids of units at this level that must be merged first.")
    split: bool = Field(default=False, description="True to give it a planner of its own.")


class _Plan(Arguments):
    units: list[_Unit] = []
    remove: list[str] = Field(default=[], description="Ids to take out of the draft.")

    def as_patch(self, parent: str) -> Patch:
        def id_of(name: str) -> str:
            return name.strip().removeprefix(f"{parent}.")  # a sibling's full address can mean only one thing

        units = (
            Unit(
                id=id_of(unit.id),
                title=one_line(unit.title, 100) or unit.id,
                goal=unit.goal.strip(),
                files=tuple(dict.fromkeys(tidy(path) for path in unit.files if path.strip())),
                criteria=tuple(dict.fromkeys(criterion.strip() for criterion in unit.criteria)),
                depends_on=tuple(dict.fromkeys(map(id_of, unit.depends_on))),
                split=unit.split,
            )
            for unit in self.units
        )
        return Patch(tuple(units), tuple(map(id_of, self.remove)))


def _level(context: JobContext) -> Level:
    state = context.state
    return level_for(state, context.job.subject)


def _submit(context: JobContext, arguments: _Plan) -> Planned | Unfinished:
    level = _level(context)
    patches = [each.as_patch(level.parent) for each in earlier_calls(context, _SUBMIT)]
    if not (arguments.units or patches or level.units):
        return Unfinished(cause="gave_up", reason="its planner chose not to split it")
    judged = validate_plan(level, [*patches, arguments.as_patch(level.parent)])
    if isinstance(judged, list):
        raise Refusal(*judged, "The draft is kept. Unless told otherwise above, send only the units that change.")
    return judged


def _variables(context: JobContext) -> dict[str, Any]:
    parent, plan = context.job.subject, context.state.plan
    above = parent_of(parent)
    around = {} if parent == ROOT else {address_of(above, unit.id): unit for unit in plan.levels[above]}
    return {
        "level": _level(context),
        "unit": around.pop(parent, None),
        "siblings": around,
        "listing": excerpts.listing(context),
        "notes": excerpts.notes(context),
    }


_SUBMIT = Tool(
    "submit_plan",
    "Submit this level. A later call replaces the units it names and keeps the rest.",
    _Plan,
    _submit,
    ends=True,
)
PLANNER = Role(prompt="planner", variables=_variables, tools=(READ_FILE, _SUBMIT, GIVE_UP))
