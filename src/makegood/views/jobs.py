"""The jobs that belong to a unit, or to a phase of the run that has no unit."""

from collections.abc import Sequence
from typing import Literal

from makegood.core import events as ev
from makegood.core.job_kinds import JOB_KINDS
from makegood.core.jobs import Outcome
from makegood.core.messages import Spend
from makegood.core.plan import CONTRACT, ROOT, is_of_attack
from makegood.core.state import State
from makegood.core.value import Value
from makegood.views.log import Tone, line_of

PHASES = {
    "interview": "Interview",
    "contract": "Skeleton and checks",
    "planning": "Planning and panel",
    "integration": "Integration",
    "attack": "Attack and seeded bugs",
    "judging": "Judging and delivery",
}
_PHASE_OF_ROLE = {name: kind.phase for name, kind in JOB_KINDS.items() if kind.phase} | {"probe": "interview"}


class Owner(Value):
    kind: Literal["units", "phases"]
    name: str  # a unit's address, or one of PHASES

    @property
    def title(self) -> str:
        return PHASES[self.name] if self.kind == "phases" else self.name


class JobView(Value):
    id: str
    role: str
    state: Literal["running", "paused", "ended"]
    told: str  # its outcome, in a sentence
    tone: Tone
    spend: Spend
    spoke: bool  # it has a transcript
    outcome: Outcome | None


def owner_of(role: str, subject: str) -> Owner:
    if role in _PHASE_OF_ROLE:
        return Owner(kind="phases", name=_PHASE_OF_ROLE[role])
    if is_of_attack(subject):
        return Owner(kind="phases", name="attack")
    if subject == CONTRACT:
        return Owner(kind="phases", name="contract")
    if subject == ROOT:
        return Owner(kind="phases", name="planning" if role == "planner" else "integration")
    return Owner(kind="units", name=subject)


def owner_of_job(job: str) -> Owner:
    role, _, rest = job.partition("/")
    return owner_of(role, rest.rpartition("/")[0] or ROOT)


def job_ids(state: State, owner: Owner) -> list[str]:
    work = state.works.get(owner.name) if owner.kind == "units" else None
    own = [
        f"{role}/{subject}/{number}"
        for (role, subject), last in state.numbers.items()
        if (owner.kind == "phases" or subject == owner.name) and owner_of(role, subject) == owner
        for number in range(1, last + 1)
    ]
    return [*own, *(work.batches if work else ())]


def job_of(id: str, entries: Sequence[ev.Entry], state: State, *, driven: bool) -> JobView:
    """`entries` must hold only this job's events."""
    spend, told, outcome = Spend(), "", None
    tone: Tone = "plain"
    for entry in entries:
        match entry.event:
            case ev.Spent(usage=usage):
                spend = spend.plus(usage)
            case ev.JobEnded() as ended:
                line = line_of(entry, state)
                told, tone, outcome = line.text.removeprefix(f"{id}: "), line.tone, ended.outcome
    open_job = state.jobs.get(id)
    return JobView(
        id=id,
        role=id.partition("/")[0],
        state="ended" if outcome else "running" if open_job and driven and not open_job.paused else "paused",
        told=told,
        tone=tone,
        spend=spend,
        spoke=any(isinstance(entry.event, ev.Said) for entry in entries),
        outcome=outcome,
    )
