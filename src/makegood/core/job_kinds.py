"""Every kind of job, in one table.

Functions are named as `MODULE:NAME` within makegood, since most of them lie in layers that import this one.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from makegood.core.stages import Stage

_WORK = ("commit", "commit_base", "summary")
_BUILDING = ("commit", "commit_base", "attempt", "notes", "records")
_BUILT = ("built", "disputed", "blocked")


@dataclass(frozen=True)
class JobKind:
    name: str
    doing: str  # what the log says while it runs
    done_by: str  # a Role, which a model plays; or a function of the services, the state and the job
    outcomes: tuple[str, ...]  # the `kind` of each outcome it can have. A model's job may also end as `unfinished`
    ends: str  # what the fold does with the outcome: a function of the state, the job and the outcome
    inputs: tuple[str, ...] = ()  # the fields of Job that it is given, beside `base` and `priority`
    begins: str = ""  # what the fold does when it is ordered
    # A job for the whole project is ordered in this stage, ahead of the stage's own steps, whenever `due` returns its
    # inputs. Jobs for a unit, a level or the contract are ordered by their stage in core/decide.
    stage: Stage | None = None
    due: str = ""
    activity: Literal["planning", "building", "reviewing"] | None = None  # None if no model does the job
    phase: str = ""  # where the dashboard lists it, if not by its subject
    optional: bool = False  # if it ends unfinished, the run can go on without ordering the job again
    model_of: str = ""  # the role whose model it uses if the settings name neither its own nor a default
    writes_checks: bool = False  # it may write among the frozen files
    outside_agent: bool = False  # the operator's own coding agent may do it
    driver_only: bool = False  # it needs the operator's machine, so no worker takes it
    # What a worker's sandbox must offer: all that the run's does, or what the final checks need, or the job's own.
    needs: Literal["offers", "final", "own"] = "own"

    @property
    def by_model(self) -> bool:
        return self.activity is not None


_TABLE = (
    JobKind(
        name="attach", doing="looking for the files that the brief names", done_by="runtime.attachments.asking:attach",
        outcomes=("attached",), ends="core.fold.outcomes:attached",
        stage="intake", due="core.decide.intake:attaching_due", phase="interview", driver_only=True,
    ),
    JobKind(
        name="survey", doing="surveying the project, and running its tests", done_by="runtime.survey:survey",
        outcomes=("surveyed",), ends="core.fold.outcomes:surveyed",
        stage="intake", due="core.decide.intake:survey_due", phase="interview", driver_only=True,
    ),
    JobKind(
        name="surveyor", doing="finding what the project's tests need", done_by="agents.roles.surveyor:SURVEYOR",
        outcomes=("proposed",), ends="core.fold.outcomes:proposed", optional=True,
        stage="intake", due="core.decide.intake:surveyor_due", activity="planning", phase="interview", driver_only=True,
        model_of="planner",
    ),
    JobKind(
        name="interviewer", doing="writing the charter", done_by="agents.roles.interviewer:INTERVIEWER",
        outcomes=("chartered",), ends="core.fold.outcomes:chartered",
        stage="intake", due="core.decide.intake:interview_due", activity="planning", phase="interview",
        driver_only=True,  # its charter settles what the sandbox must offer
    ),
    JobKind(
        name="prepare", doing="running the standing checks", done_by="runtime.quick:prepare",
        outcomes=("prepared",), ends="core.fold.outcomes:prepared",
        stage="intake", due="core.decide.intake:preparing_due", phase="contract", driver_only=True,
    ),
    JobKind(
        name="architect", doing="writing the skeleton and the checks", done_by="agents.roles.architect:ARCHITECT",
        inputs=("commit", "commit_base", "notes"), outcomes=("contracted",),
        begins="core.fold.contract:begin", ends="core.fold.contract:end",
        activity="planning", phase="contract", writes_checks=True, needs="offers",
    ),
    JobKind(
        name="planner", doing="planning", done_by="agents.roles.planner:PLANNER",
        inputs=("notes",), outcomes=("planned",), begins="core.fold.planning:begin", ends="core.fold.planning:end",
        activity="planning", optional=True,
    ),
    JobKind(
        name="plan_reviewer", doing="reviewing the plan", done_by="agents.roles.reviewers:PLAN_REVIEWER",
        inputs=("notes",), outcomes=("reviewed",), ends="core.fold.planning:take_verdict",
        activity="reviewing", phase="planning",
    ),
    JobKind(
        name="builder", doing="building", done_by="agents.roles.builder:BUILDER",
        inputs=_BUILDING, outcomes=_BUILT, begins="core.fold.building:begin_building", ends="core.fold.building:built",
        activity="building", optional=True, outside_agent=True, needs="final",
    ),
    JobKind(
        name="gate", doing="running the gate", done_by="runtime.gates:gate",
        inputs=(*_WORK, "checks", "tried"), outcomes=("checked",),
        begins="core.fold.building:begin", ends="core.fold.building:gated",
    ),
    JobKind(
        name="reviewer", doing="reviewing", done_by="agents.roles.reviewers:REVIEWER",
        inputs=(*_WORK, "notes", "records"), outcomes=("reviewed",),
        begins="core.fold.outcomes:begin_step", ends="core.fold.outcomes:reviewed", activity="reviewing", needs="final",
    ),
    JobKind(
        name="merge", doing="merging", done_by="runtime.gates:merge",
        inputs=(*_WORK, "behind", "checks", "tried"), outcomes=("checked",),
        begins="core.fold.outcomes:begin_step", ends="core.fold.outcomes:merged",
    ),
    JobKind(
        name="prove", doing="seeing the checks fail on the skeleton", done_by="runtime.gates:prove",
        inputs=("checks",), outcomes=("checked",), ends="core.fold.outcomes:proved", phase="contract",
    ),
    JobKind(
        name="verify", doing="running every check on a clean checkout", done_by="runtime.gates:verify",
        inputs=("checks",), outcomes=("checked",), ends="core.fold.outcomes:verified",
    ),
    JobKind(
        name="integrator", doing="mending the whole", done_by="agents.roles.builder:INTEGRATOR",
        inputs=_BUILDING, outcomes=_BUILT, begins="core.fold.building:begin_building", ends="core.fold.building:built",
        activity="building", optional=True, outside_agent=True, needs="final",
    ),
    JobKind(
        name="tester", doing="attacking the product", done_by="agents.roles.tester:TESTER",
        inputs=("bugs", "commit", "notes"), outcomes=("tested",), ends="core.fold.attack:tested",
        activity="reviewing", phase="attack", optional=True, model_of="evaluator", writes_checks=True, needs="offers",
    ),
    JobKind(
        name="seeder", doing="writing bugs to measure the checks", done_by="agents.roles.seeder:SEEDER",
        outcomes=("seeded",), ends="core.fold.attack:seeded",
        activity="reviewing", phase="attack", optional=True, model_of="reviewer",
    ),
    JobKind(
        name="trial", doing="running the checks on a seeded bug", done_by="runtime.attack:trial",
        inputs=("checks",), outcomes=("tried",), ends="core.fold.attack:tried", phase="attack",
    ),
    JobKind(
        name="freeze", doing="adding to the frozen checks", done_by="runtime.attack:freeze",
        inputs=("commit", "records"), outcomes=("frozen",), ends="core.fold.attack:frozen",
        phase="attack", needs="final",
    ),
    JobKind(
        name="ship", doing="bringing the workflow and any Dockerfile up to date", done_by="runtime.shipping:ship",
        outcomes=("shipped",), ends="core.fold.outcomes:shipped", driver_only=True,
    ),
    JobKind(
        name="evaluator", doing="judging each criterion", done_by="agents.roles.evaluator:EVALUATOR",
        inputs=("records",), outcomes=("evaluated",), ends="core.fold.outcomes:evaluated",
        stage="evaluating", due="core.decide.finishing:judging_due", activity="reviewing", phase="judging",
        needs="offers",
    ),
    JobKind(
        name="deliver", doing="delivering", done_by="runtime.handover:hand_over",
        outcomes=("delivered",), ends="core.fold.outcomes:delivered",
        stage="evaluating", due="core.decide.finishing:delivery_due", phase="judging", driver_only=True,
    ),
)  # fmt: skip
JOB_KINDS = {kind.name: kind for kind in _TABLE}
MODEL_ROLES = tuple(kind.name for kind in _TABLE if kind.by_model)
AGENT_ROLES = tuple(kind.name for kind in _TABLE if kind.outside_agent)


def named(reference: str) -> Any:
    module, _, name = f"makegood.{reference}".partition(":")
    return getattr(import_module(module), name)
