"""How a run goes: which steps it has, where it starts, and how its work is delivered. It is stored with the run."""

from typing import Literal

from makegood.core.existing import BaseProject
from makegood.core.value import Value

Mode = Literal["quick", "standard", "thorough"]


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
    # A conversation goes on when its work is sent back, a contract is mended in parts, and no turn is spent on only
    # asking about done or only submitting.
    saves_turns: bool = False
    # A unit's gate runs only the checks that its change can affect, and those that it shares. Repairs come last.
    selects_checks: bool = False
    ships: bool = False  # the project has a CI workflow, and a server a Dockerfile, which makegood writes

    # The rest are set by the mode.
    mode: Mode = "standard"
    agrees: bool = True  # there is an interview, a contract, a plan and a judge
    attack_rounds: int = 1
    seeding_rounds: int = 1
    seeded_bugs: int = 3

    def in_mode(self, mode: Mode) -> "Policy":
        return self.model_copy(update={"mode": mode, **_MODES[mode]})


_MODES: dict[Mode, dict[str, object]] = {
    "quick": {"agrees": False, "attack": False, "attack_rounds": 0, "seeding_rounds": 0, "seeded_bugs": 0},
    "standard": {"agrees": True, "attack": True, "attack_rounds": 1, "seeding_rounds": 1, "seeded_bugs": 3},
    "thorough": {"agrees": True, "attack": True, "attack_rounds": 4, "seeding_rounds": 3, "seeded_bugs": 6},
}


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


def policy_for(base_project: BaseProject | None, earlier: Policy | None = None, mode: Mode = "standard") -> Policy:
    """For a new run. A README is run only if makegood wrote it to be, so `earlier` is the last delivered run's."""
    runs_readme = not base_project or bool(base_project.ours and earlier and earlier.runs_readme)
    ships = not base_project or bool(base_project.ours and earlier and earlier.ships)
    changes = {
        "standalone": True,
        "runs_readme": runs_readme,
        "ships": ships,
        "saves_turns": True,
        "selects_checks": True,
    }
    return policy_of_first_release(base_project).model_copy(update=changes).in_mode(mode)
