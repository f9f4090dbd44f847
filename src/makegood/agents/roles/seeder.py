"""The seeder, who writes small bugs without seeing the checks, so that the checks can be measured."""

from collections import Counter
from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from makegood.agents import excerpts
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Role, Tool
from makegood.agents.tools.files import READ_FILE
from makegood.agents.tools.talking import GIVE_UP
from makegood.checks.scripts import tidy
from makegood.checks.seeding import NoSuchPassage, with_bug
from makegood.core import oracle
from makegood.core.charter import Criterion
from makegood.core.checks import is_under
from makegood.core.findings import Bug
from makegood.core.jobs import Seeded, Unfinished
from makegood.core.state import State
from makegood.core.text import one_line
from makegood.ecosystems import registry


class _Bug(Arguments):
    criterion: str
    text: str = Field(min_length=1, description="What a user would see go wrong, in one sentence.")
    path: str
    old: str = Field(description="Text that occurs exactly once in the file.")
    new: str


class _Bugs(Arguments):
    bugs: list[_Bug]
    by_rule: SkipJsonSchema[bool] = False  # only the compact dialect sets it


def to_seed(state: State) -> list[Criterion]:
    """This run's own criteria that a program checks."""
    checked = {check.criterion for check in oracle.usable(state, oracle.all_checks(state))} - state.inherited
    return [criterion for criterion in state.criteria if criterion.id in checked and not criterion.finding]


def _submit(context: JobContext, arguments: _Bugs) -> Seeded | Unfinished:
    bugs, faults, taken = dict[str, Bug](), [], Counter[str]()
    for spec in arguments.bugs:
        bug = Bug(**spec.model_dump() | {"path": tidy(spec.path), "text": one_line(spec.text, 300)})
        try:
            tree = _tree_with(context, bug)
        except NoSuchPassage as error:
            faults.append(f"“{one_line(bug.text, 80)}”: {error}")
            continue
        if tree not in bugs and taken[bug.criterion] < context.state.seeded_bugs:
            bugs[tree], taken[bug.criterion] = bug, taken[bug.criterion] + 1
    # Sending all of them again costs too much to be worth a few.
    if len(faults) > len(bugs) / 3 and not context.refusals("submit_bugs"):
        raise Refusal(*faults, "Mend these, and submit all your bugs again.")
    if not bugs:
        return Unfinished(cause="gave_up", reason=faults[0] if faults else "It wrote no bug.")
    return Seeded(bugs=tuple(bugs.values()), by_rule=arguments.by_rule)


def _tree_with(context: JobContext, bug: Bug) -> str:
    repo, ids = context.services.repo, [criterion.id for criterion in to_seed(context.state)]
    if bug.criterion not in ids:
        raise NoSuchPassage(f"{bug.criterion} is not one of {', '.join(ids)}.")
    if is_under(bug.path, context.contract.frozen) or registry.serves_tests(bug.path):
        raise NoSuchPassage(f"{bug.path} belongs to the tests. Put the bug in the product.")
    if (tree := repo.tree_of(with_bug(repo, context.base, bug))) == repo.tree_of(context.base):
        raise NoSuchPassage("It changes nothing.")
    return tree


def _variables(context: JobContext) -> dict[str, Any]:
    state = context.state
    return {
        "criteria": to_seed(state),
        "unproved": sorted({str(check.criterion) for check in oracle.all_checks(state) if check.id in state.unproved}),
        "listing": excerpts.listing(context),
        "files": excerpts.texts(context, excerpts.product_files(context), excerpts.share(context, 0.3)),
    }


SEEDER = Role(
    prompt="seeder",
    variables=_variables,
    tools=(READ_FILE, Tool("submit_bugs", "Hand in the bugs.", _Bugs, _submit, ends=True), GIVE_UP),
    sees_checks=False,
)
