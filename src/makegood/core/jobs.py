"""Jobs and their outcomes. Both are plain values, so any process can do a job and report on it."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from makegood.core.attachments import Attachment
from makegood.core.charter import Charter, Verdict
from makegood.core.checks import Check, Contract, Record, Setup
from makegood.core.existing import Survey
from makegood.core.findings import Bug, Defect, Reported, Ruling
from makegood.core.job_kinds import JOB_KINDS, JobKind
from makegood.core.plan import Unit
from makegood.core.value import Value

if TYPE_CHECKING:
    KindName = str
else:
    KindName = Literal[tuple(JOB_KINDS)]  # so that a kind from a newer makegood is not mistaken for damage

LENSES = ("scope", "seams", "size")


class Queued(Value):
    """A unit's approved work, waiting to be merged."""

    address: str
    commit: str
    commit_base: str
    summary: str


class Job(Value):
    role: KindName
    subject: str
    number: int
    base: str | None = None  # the commit of trunk that it works on
    commit: str | None = None  # the work so far
    commit_base: str | None = None  # the commit of trunk that the work so far was made on
    attempt: int = 1
    summary: str = ""  # the builder's own account of the work
    notes: tuple[str, ...] = ()  # findings and failures, verbatim
    records: tuple[Record, ...] = ()
    checks: tuple[Check, ...] = ()  # each must pass
    tried: tuple[Check, ...] = ()  # run as well, but a failure does not fail the job
    priority: int = 1  # the lowest goes first
    behind: tuple[Queued, ...] = ()  # for a merge: the rest of its batch, in order
    bugs: tuple[str, ...] = ()  # for a tester: ids of the seeded bugs that no check caught

    @property
    def id(self) -> str:
        return f"{self.role}/{self.subject}/{self.number}"

    @property
    def kind(self) -> JobKind:
        return JOB_KINDS[self.role]

    @property
    def subjects(self) -> tuple[str, ...]:
        return self.subject, *(queued.address for queued in self.behind)


class Attached(Value):
    kind: Literal["attached"] = "attached"
    attachments: tuple[Attachment, ...] = ()


class Surveyed(Value):
    kind: Literal["surveyed"] = "surveyed"
    survey: Survey
    short: bool = False  # many tests fail or none was found, so a surveyor is asked, and the survey is done again


class Proposed(Value):
    kind: Literal["proposed"] = "proposed"
    setup: Setup


class Chartered(Value):
    kind: Literal["chartered"] = "chartered"
    charter: Charter


class Contracted(Value):
    kind: Literal["contracted"] = "contracted"
    contract: Contract


class Prepared(Value):
    """What stands for the interview and the contract in quick mode."""

    kind: Literal["prepared"] = "prepared"
    charter: Charter
    contract: Contract


class Planned(Value):
    kind: Literal["planned"] = "planned"
    units: tuple[Unit, ...]
    named: tuple[str, ...] = ()  # ids of the units that the planner sent, rather than left as they were
    notes: tuple[str, ...] = ()  # what makegood corrected in the planner's submission


class Reviewed(Value):
    kind: Literal["reviewed"] = "reviewed"
    approve: bool
    findings: tuple[str, ...] = ()


class Built(Value):
    kind: Literal["built"] = "built"
    commit: str
    summary: str
    checks: tuple[Check, ...] = ()
    choices: tuple[str, ...] = ()  # what it decided where the charter and the notes were silent


class Disputed(Value):
    kind: Literal["disputed"] = "disputed"
    commit: str
    criterion: str
    reason: str


class Blocked(Value):
    kind: Literal["blocked"] = "blocked"
    commit: str
    unit: str


class Tested(Value):
    kind: Literal["tested"] = "tested"
    commit: str  # trunk, with the tester's new files
    findings: tuple[Reported, ...] = ()
    tried: tuple[str, ...] = ()
    # The rest answers seeded bugs that survived.
    checks: tuple[Record, ...] = ()  # new checks, as they passed on the product
    caught: dict[str, str] = Field(default_factory=dict)  # by a bug's id: how one of those failed with it
    harmless: dict[str, str] = Field(default_factory=dict)  # by a bug's id: why it changes nothing that matters


class Seeded(Value):
    kind: Literal["seeded"] = "seeded"
    bugs: tuple[Bug, ...]
    by_rule: bool = False  # code made them, for a model that cannot


class Tried(Value):
    kind: Literal["tried"] = "tried"
    result: Literal["breaks_build", "caught", "survived"]
    reason: str = ""
    proved: tuple[str, ...] = ()  # ids of the checks that failed in a test


class Frozen(Value):
    kind: Literal["frozen"] = "frozen"
    contract: Contract  # its commit is the new trunk
    records: tuple[Record, ...] = ()  # of the new checks


class Shipped(Value):
    kind: Literal["shipped"] = "shipped"
    commit: str  # trunk, with its workflow and Dockerfile up to date
    container: Check | None = None  # runs the Dockerfile's commands
    not_verified: tuple[str, ...] = ()


class Evaluated(Value):
    kind: Literal["evaluated"] = "evaluated"
    verdicts: tuple[Verdict, ...]
    not_verified: tuple[str, ...] = ()
    rulings: tuple[Ruling, ...] = ()
    defects: tuple[Defect, ...] = ()


class Unfinished(Value):
    """The model gave up, or a bound ended its job."""

    kind: Literal["unfinished"] = "unfinished"
    cause: Literal["gave_up", "turns", "seconds", "repeats", "context"]
    reason: str
    commit: str | None = None  # a builder's files, as they were left


class Stacked(Value):
    """A unit's own commit, among those of its batch."""

    address: str
    commit: str
    parent: str


class Checked(Value):
    kind: Literal["checked"] = "checked"
    commit: str
    parent: str | None = None  # for a merge: the commit of trunk that it merged onto
    records: tuple[Record, ...] = ()
    tried: tuple[Record, ...] = ()
    faults: tuple[str, ...] = ()  # what failed without a check: a conflict, a missing file
    stack: tuple[Stacked, ...] = ()  # for a merge: each unit's commit, from `parent` to `commit`

    @property
    def passed(self) -> bool:
        return not self.faults and all(record.passed for record in self.records)


class Delivered(Value):
    kind: Literal["delivered"] = "delivered"
    commit: str
    branch: str | None = None  # if it arrived as a new branch, rather than checked out
    description: str | None = None  # for that branch's pull request; relative to the project's folder
    rewritten: bool = False  # the operator's branch no longer holds the run's base
    warnings: tuple[str, ...] = ()  # what the operator should know before using the work


Outcome = Annotated[
    Attached
    | Surveyed
    | Proposed
    | Chartered
    | Contracted
    | Prepared
    | Planned
    | Reviewed
    | Built
    | Disputed
    | Blocked
    | Tested
    | Seeded
    | Tried
    | Frozen
    | Shipped
    | Evaluated
    | Unfinished
    | Checked
    | Delivered,
    Field(discriminator="kind"),
]
