"""How a run goes: which steps it has, where it starts, and how its work is delivered. It is stored with the run."""

from typing import Literal

from makegood.core.existing import BaseProject
from makegood.core.value import Value


class Policy(Value):
    base: Literal["nothing", "head"]  # an empty project, or the HEAD of the operator's repository
    survey: bool  # the project's own tests are found and run first, and then guard the work
    scope: Literal["project", "change"]  # what the charter, the plan and the judge cover
    skeleton: bool  # the architect writes one; otherwise it may only add checks
    readme: bool  # there must be one at the end
    project_conventions: bool  # checks use the project's own layout and test settings, and notes stay out of it
    delivery: Literal["checkout", "main", "branch"]  # `main` moves that branch on if it can, and else adds a branch


NEW_PROJECT = Policy(
    base="nothing",
    survey=False,
    scope="project",
    skeleton=True,
    readme=True,
    project_conventions=False,
    delivery="checkout",
)
OWN_PROJECT = Policy(
    base="head", survey=True, scope="change", skeleton=False, readme=False, project_conventions=False, delivery="main"
)
OTHERS_PROJECT = Policy(
    base="head", survey=True, scope="change", skeleton=False, readme=False, project_conventions=True, delivery="branch"
)


def policy_for(base_project: BaseProject | None) -> Policy:
    """The policy of a new run, and of one stored without a policy. So add new policies rather than edit these."""
    if not base_project:
        return NEW_PROJECT
    return OWN_PROJECT if base_project.ours else OTHERS_PROJECT
