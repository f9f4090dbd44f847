"""Everything that can happen in a run. The ledger holds these in order, and is the only source of truth.

A class's name and fields are the stored format. Add fields with defaults; to change one,
raise the class's `version` and rewrite the old shape in a step of `store/migrations.py`.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from makegood.core.attachments import Attachment
from makegood.core.charter import Question
from makegood.core.checks import Check, Contract
from makegood.core.existing import BaseProject, Memory
from makegood.core.jobs import Job, Outcome
from makegood.core.messages import Usage
from makegood.core.plan import Unit
from makegood.core.policy import Policy
from makegood.core.settings import Settings
from makegood.core.stages import Stage, Stop
from makegood.core.value import Value


class Event(Value):
    version: ClassVar[int] = 1


@dataclass(frozen=True, slots=True)
class Entry:
    """An event in its place in a run's ledger."""

    seq: int
    time: float
    actor: str
    job: str | None
    event: Event


# What the operator does


class Terms(Value):
    """How a run is driven. `resume` keeps these unless it is given new ones."""

    settings: Settings
    settings_file: dict[str, Any] = Field(default_factory=dict)  # so that a resume can tell what was edited
    answers: dict[str, str] = Field(default_factory=dict)
    yes: bool = False
    pr: bool = False  # once the run is completed, push its work and open a pull request


class Started(Event):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    brief: str
    base: str
    terms: Terms
    checks: tuple[Check, ...] = ()  # the operator's own
    makegood: str = ""  # its version
    base_project: BaseProject | None = Field(default=None, validation_alias="ground", serialization_alias="ground")
    memory: Memory = Field(default_factory=Memory)
    retired: tuple[str, ...] = ()  # earlier criteria that the operator ends
    policy: Policy | None = None  # None in a run that was stored before there were policies
    attachments: tuple[Attachment, ...] = ()
    missing: dict[str, str] = Field(default_factory=dict)  # files that the brief names, and why each is not attached
    issue_url: str | None = None  # if the brief is an issue's text


class Resumed(Event):
    terms: Terms


class Answered(Event):
    question: str
    text: str
    source: Literal["operator", "answers", "suggestion", "memory"] = "operator"


class Approved(Event):
    what: Literal["charter", "plan"]


class ChangesRequested(Event):
    what: Literal["charter", "plan"]
    text: str


class Guided(Event):
    """The operator's advice at the cap on replanning. It allows one more replan."""

    text: str


class Steered(Event):
    """A message to every job from now on. It stops nothing, and changes no criterion."""

    text: str


class Amended(Event):
    criterion: str
    text: str


class Waived(Event):
    criterion: str


class Cancelled(Event):
    pass


# Decisions


class Moved(Event):
    to: Stage


class Stopped(Event):
    stop: Stop


class ModeChanged(Event):
    """The operator resumed the run in another mode. One that was quick begins again, from its base."""

    policy: Policy


class JobOrdered(Event):
    job: Job


class JobResumed(Event):
    job: str


class ContractFrozen(Event):
    contract: Contract
    trunk: str


class KeptWhole(Event):
    address: str
    reason: str


class UnitAdded(Event):
    """A unit that code wrote: a repair, or the whole plan when no planner gave one."""

    unit: Unit
    reason: str


class PanelSkipped(Event):
    reason: str


class PlanSentBack(Event):
    findings: tuple[str, ...]


class UnitMerged(Event):
    address: str
    trunk: str


class UnitDied(Event):
    address: str


class UnitRevived(Event):
    """The operator raised the number of attempts."""

    address: str


class Replanned(Event):
    failures: dict[str, tuple[str, ...]]  # by the level whose planner is told of them
    criteria: tuple[str, ...]  # criteria that the units still to be built must claim


# What jobs and the machine report


class Equipped(Event):
    sandbox: str
    offers: tuple[str, ...]
    lacks: dict[str, str]  # what is missing, and the command that supplies it
    needs: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # what each test runner needs, by its kind
    mounts: tuple[str, ...] = ()  # the host's folders that commands can read


class Asked(Event):
    """Questions for the operator. A job that asks is suspended until every one is answered."""

    questions: tuple[Question, ...]
    asker: str  # a job's id or a unit's address
    key: str = ""  # which of the job's calls asked
    delivery: int | None = None


class JobTaken(Event):
    """A worker holds this delivery, and no other may take it."""

    delivery: int
    worker: str


class JobReturned(Event):
    """The job's worker was lost, or cannot do it. The job resumes elsewhere from its last stored message."""

    delivery: int
    reason: str
    lacks: tuple[str, ...] = ()  # needs that the worker turned out not to meet


class JobPaused(Event):
    delivery: int
    stop: Stop | None = None  # the job's own reason, if it has one


class JobEnded(Event):
    delivery: int
    outcome: Outcome


class Spent(Event):
    usage: Usage


IS_THINKING = " is thinking"  # follows a model's name, in a wait


class Waited(Event):
    text: str  # empty when the wait is over


class Absorbed(Event):
    """A fault that the run recovered from."""

    mechanism: str
    evidence: str


# Transcripts, which are never folded


class Briefed(Event):
    system: str  # hash of a text blob
    continues: str | None = None  # the job whose conversation comes before this one's
    snapshot: str | None = None


class Said(Event):
    message: str  # hash of a message blob
    snapshot: str | None = None  # the work tree after it, where there is one
    seconds: float = 0  # how much of the job's time it took


class Condensed(Event):
    before: int  # messages before this place are shortened from now on
    tokens: int  # the size that requests must stay within


TRANSCRIPT = (Briefed, Said, Condensed)
TYPES = {kind.__name__: kind for kind in Event.__subclasses__()}
