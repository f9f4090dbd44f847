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
    attack: bool = False  # a tester and a seeder come before the judge
    runs_readme: bool = False  # the README's commands must work
    standalone: bool = False  # the checks are delivered with all that they need to run without makegood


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


def policy_of_first_release(base_project: BaseProject | None) -> Policy:
    """For a run or a recording that was stored without a policy. So the three above must never change."""
    if not base_project:
        return NEW_PROJECT
    return OWN_PROJECT if base_project.ours else OTHERS_PROJECT


def policy_for(base_project: BaseProject | None, earlier: Policy | None = None) -> Policy:
    """For a new run. A README is run only if makegood wrote it to be, so `earlier` is the last delivered run's."""
    runs_readme = not base_project or bool(base_project.ours and earlier and earlier.runs_readme)
    changes = {"attack": True, "standalone": True, "runs_readme": runs_readme}
    return policy_of_first_release(base_project).model_copy(update=changes)
