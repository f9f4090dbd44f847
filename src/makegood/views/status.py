"""The status of a run: its stage, units, jobs and spend, and what it waits for."""

from typing import Literal

from pydantic import Field

from makegood.core.messages import Spend
from makegood.core.plan import depth_of
from makegood.core.policy import Mode
from makegood.core.stages import Stage, Stop
from makegood.core.state import State, Step
from makegood.core.value import Value
from makegood.views.charter import CharterView, charter_of
from makegood.views.choices import Choice, choices_of, failures_of, with_dir, with_dir_in_text
from makegood.views.plan import PlanView, plan_of

UnitState = Literal["pending", "building", "reviewing", "merged", "dead"]

_STATES: dict[Step, UnitState] = {
    "build": "building",
    "gate": "building",
    "dispute": "building",
    "review": "reviewing",
    "merge": "reviewing",
    "land": "reviewing",
    "merged": "merged",
    "dead": "dead",
    "dropped": "dead",
}


class UnitStatus(Value):
    address: str
    leaf: bool
    state: UnitState
    title: str
    level: int
    step: Step | None  # a leaf's next step
    failures: int
    whole: str | None  # why it was not split, though its planner asked


class JobStatus(Value):
    id: str
    running: bool


class OpenQuestion(Value):
    id: str
    topic: str
    text: str
    suggestion: str
    asker: str
    purpose: Literal["ask", "dispute", "verdict"]


class SpendByRole(Spend):
    by_role: dict[str, Spend] = Field(default_factory=dict)


class Status(Value):
    stage: Stage
    state: Literal["running", "waiting", "completed", "cancelled"]
    commit: str | None
    stop: Stop | None
    units: tuple[UnitStatus, ...]
    spend: SpendByRole
    title: str | None
    questions: tuple[OpenQuestion, ...]
    awaiting: Literal["charter", "plan"] | None
    jobs: tuple[JobStatus, ...]
    waits: tuple[str, ...]  # what jobs are waiting on, such as an outage, the budget or the relay
    seconds: float
    start: str | None
    charter: CharterView | None  # while it waits for approval
    plan: PlanView | None  # while it waits for approval
    failures: tuple[str, ...]  # what failed, if the run is at its cap on replanning
    choices: tuple[Choice, ...]
    branch: str | None = None  # if the work arrived as a new branch
    pull_request: str | None = None  # that branch's description, relative to the project's folder
    warnings: tuple[str, ...] = ()  # what the operator should know before using the work
    mounts: tuple[str, ...] = ()  # the host's folders that the sandbox shows, read-only
    mode: Mode = "standard"
    pull_request_url: str | None = None  # on the forge, if `--pr` opened or updated one
    pull_request_error: str | None = None  # why not, if one was asked for and the run is completed


def status_of(state: State, *, driven: bool) -> Status:
    stop = stop_of(state, driven=driven)
    awaiting = None if state.over else state.awaiting
    return Status(
        stage=state.stage,
        state="cancelled" if state.cancelled else "completed" if state.over else "waiting" if stop else "running",
        commit=state.trunk if state.contract else None,
        stop=stop,
        units=tuple(_unit(state, address) for address in state.plan.units),
        spend=SpendByRole(**state.spend.model_dump(), by_role=state.spend_by_role),
        mode=state.policy.mode,
        title=state.charter.title if state.charter else None,
        questions=questions_of(state),
        awaiting=awaiting,
        jobs=tuple(JobStatus(id=id, running=driven and not job.paused) for id, job in state.jobs.items()),
        waits=tuple(dict.fromkeys(state.waits.values())) if driven and not state.over else (),
        seconds=round(state.seconds_run, 1),
        start=state.contract.start if state.contract else None,
        charter=charter_of(state) if awaiting == "charter" else None,
        plan=plan_of(state) if awaiting == "plan" else None,
        failures=failures_of(state) if stop and stop.mechanism == "replan_cap" else (),
        choices=choices_of(state, stop, driven=driven),
        branch=state.delivery.branch if state.delivery else None,
        pull_request=state.delivery.description if state.delivery else None,
        warnings=state.delivery.warnings if state.delivery else (),
        mounts=state.equipment.mounts,
    )


def questions_of(state: State) -> tuple[OpenQuestion, ...]:
    return tuple(
        OpenQuestion(
            id=a.id, asker=a.asker, **a.question.model_dump(include={"topic", "text", "suggestion", "purpose"})
        )
        for a in ([] if state.over else state.unanswered)
    )


def status_with_dir(status: Status, folder: str | None) -> Status:
    """The status, with `--dir FOLDER` added to the makegood commands that it names."""
    stop = status.stop and status.stop.model_copy(
        update={"sentence": with_dir_in_text(status.stop.sentence, folder), "next": with_dir(status.stop.next, folder)}
    )
    choices = tuple(Choice(to=choice.to, command=with_dir(choice.command, folder)) for choice in status.choices)
    waits = tuple(with_dir_in_text(wait, folder) for wait in status.waits)
    return status.model_copy(update={"stop": stop, "choices": choices, "waits": waits})


def stop_of(state: State, *, driven: bool) -> Stop | None:
    """Why the run waits, if it does. A killed process writes no stop, so a run with no driver counts as stopped."""
    if state.over or (driven and not state.stop):
        return None
    if not state.stop:
        return Stop(
            stage=state.stage, mechanism="interrupted", sentence="No process is driving this run. Its work is kept."
        )
    if state.heard and state.stop.for_operator:
        if unanswered := state.unanswered:
            return state.stop.model_copy(
                update={
                    "sentence": f"Still open: {', '.join(a.id for a in unanswered)}.",
                    "next": f'makegood answer {unanswered[0].id} "…"',
                }
            )
        return Stop(
            stage=state.stage, mechanism=state.stop.mechanism, sentence="You have had your say, and the run can go on."
        )
    return state.stop


def _unit(state: State, address: str) -> UnitStatus:
    work = state.works.get(address)
    states = {_leaf_state(state, leaf) for leaf in state.plan.leaves_under[address]}
    return UnitStatus(
        address=address,
        leaf=work is not None,
        state=states.pop() if len(states) == 1 else "building",
        title=state.plan.units[address].title,
        level=depth_of(address),
        step=work.step if work else None,
        failures=work.failures if work else 0,
        whole=state.planning.whole.get(address),
    )


def _leaf_state(state: State, leaf: str) -> UnitState:
    work = state.works[leaf]
    return "pending" if work.step == "build" and not work.busy else _STATES[work.step]
