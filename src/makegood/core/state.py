"""The state of a run, computed from its ledger. Only the fold changes it."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from makegood.core.attachments import Attachment
from makegood.core.bounds import Bounds
from makegood.core.charter import Charter, Criterion, Question, Verdict
from makegood.core.checks import Check, Contract, Record, Setup
from makegood.core.commit_style import CommitStyle
from makegood.core.events import Equipped, Terms
from makegood.core.existing import BaseProject, Memory, Survey
from makegood.core.findings import BugState, Finding, SeededBug
from makegood.core.jobs import LENSES, Checked, Delivered, Job, Reviewed, Shipped, Tested, Unfinished
from makegood.core.messages import Spend
from makegood.core.plan import ROOT, Plan
from makegood.core.policy import NEW_PROJECT, Policy
from makegood.core.stages import Stage, Stop


@dataclass
class OpenJob:
    job: Job
    # The seq of the event that last started it. An event from any other delivery is a duplicate, and is ignored.
    delivery: int
    paused: bool = False
    taken: str | None = None  # the worker or driver that took it, in a run that can have workers


@dataclass
class AskedQuestion:
    id: str
    question: Question
    asker: str
    key: str
    stage: Stage
    answer: str | None = None
    source: str = ""


# What a leaf needs next, or how it ended. A dropped leaf died, and then all its criteria were waived.
Step = Literal["build", "gate", "review", "merge", "land", "dispute", "merged", "dead", "dropped"]
SETTLED: frozenset[Step] = frozenset({"merged", "dropped"})


@dataclass
class Work:
    """The progress of one leaf, or of the integrator's work, towards trunk."""

    step: Step = "build"
    busy: bool = False  # it has an open job
    failures: int = 0
    base: str | None = None
    inherited: frozenset[str] = frozenset()  # ids of the checks that were green on its base
    commit: str | None = None
    summary: str = ""
    checks: tuple[Check, ...] = ()  # its own tests
    notes: tuple[str, ...] = ()  # for the next builder
    records: tuple[Record, ...] = ()  # from its last gate
    shared: tuple[Record, ...] = ()  # from that gate too: the checks of criteria that it shares, which may be red
    review: Reviewed | None = None
    refused_for: tuple[str, ...] = ()  # the findings of every reviewer who sent it back
    choices: tuple[str, ...] = ()
    batches: tuple[str, ...] = ()  # ids of the merge jobs that had it in another unit's batch
    alone: bool = False  # its batch failed, so its next merge shows whether it was to blame
    landing: Checked | None = None  # the commit that trunk may move to
    blocked_on: tuple[str, ...] = ()
    released: frozenset[str] = frozenset()  # criteria that it claimed, which later work has taken over

    @property
    def settled(self) -> bool:
        return self.step in SETTLED


@dataclass
class Dispute:
    """A reason to change one criterion's checks."""

    criterion: str
    reason: str
    by: Literal["builder", "operator", "system"]
    unit: str | None = None
    ruling: Literal["amended", "upheld", "referred", "moot"] | None = None


@dataclass
class Drafting:
    """The contract, or an amendment to it, while it is being written and reviewed."""

    step: Literal["write", "review", "merge", "land"] = "write"
    busy: bool = False
    dispute: Dispute | None = None
    draft: Contract | None = None
    base: str | None = None
    refused: Contract | None = None  # the last draft that was sent back
    reviews: int = 0
    findings: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()  # by the reviewer who approved it
    landing: Checked | None = None


@dataclass
class Planning:
    # Levels that need a planner, each with its notes for the planner. An entry stays until its job ends.
    due: dict[str, tuple[str, ...]] = field(default_factory=lambda: {ROOT: ()})
    splits: int = 0  # planner jobs for new levels of this tree
    whole: dict[str, str] = field(default_factory=dict)  # units that were not split, and why
    notes: list[str] = field(default_factory=list)
    before: Plan | None = None  # the plan when it was last sent back
    lenses_due: tuple[str, ...] = LENSES
    verdicts: dict[str, Reviewed] = field(default_factory=dict)
    rounds: int = 1
    no_panel: str | None = None
    approved: bool = False
    replans: int = 0
    granted: int = 0  # extra replans: one for each time that the operator gave guidance
    to_mend: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()  # what the last replan was for

    @property
    def objections(self) -> tuple[str, ...]:
        return tuple(
            finding for verdict in self.verdicts.values() if not verdict.approve for finding in verdict.findings
        )


@dataclass
class Attack:
    rounds: int = 0  # testers who have attacked the product
    confirmed: int = 0  # defects that the last of them showed
    tried: tuple[str, ...] = ()
    undone: dict[str, str] = field(default_factory=dict)  # by step: why it gave nothing usable
    tested: Tested | None = None  # the last tester's outcome
    to_review: dict[str, Record] = field(default_factory=dict)  # by a finding's id: its failing check
    agreed: list[Record] = field(default_factory=list)  # checks that a reviewer approved, and that are to be frozen

    seedings: int = 0
    latest: tuple[str, ...] = ()  # ids of the last seeder's bugs
    by_rule: bool = False
    bugs: dict[str, SeededBug] = field(default_factory=dict)
    answers: int = 0  # testers who have been given those of the latest that survived
    answer_due: bool = False  # the last one's answer awaits its review
    objections: tuple[str, ...] = ()  # why that review refused it

    def having(self, state: BugState) -> list[str]:
        return [id for id, bug in self.bugs.items() if bug.state == state]


@dataclass(frozen=True)
class Report:
    seq: int
    commit: str
    verdicts: tuple[Verdict, ...]
    not_verified: tuple[str, ...]
    refusing: tuple[str, ...] = ()  # ids of the findings with which the work may not be delivered


@dataclass(frozen=True)
class Transition:
    seq: int
    start: Stage
    end: Stage
    actor: str


@dataclass(frozen=True)
class Fault:
    """Something that went wrong without stopping the run."""

    stage: Stage
    job: str | None
    mechanism: str
    evidence: str


@dataclass
class State:
    brief: str
    base: str
    trunk: str
    terms: Terms
    operator_checks: tuple[Check, ...]
    makegood: str
    seq: int
    time: float
    news: int = 1  # the last seq that could change a decision
    seconds_run: float = 0
    stage: Stage = "intake"
    transitions: list[Transition] = field(default_factory=list)
    stop: Stop | None = None
    halt: Stop | None = None  # a stop that takes effect once every running job has paused or ended
    heard: bool = False  # the operator has said something since the stop
    cancelled: bool = False
    equipment: Equipped = field(default_factory=lambda: Equipped(sandbox="", offers=(), lacks={}))

    policy: Policy = NEW_PROJECT
    base_project: BaseProject | None = None
    shortfall: Survey | None = None  # a survey that is put to the surveyor
    proposal: Setup | None = None  # the set-up that the surveyor ended with
    survey: Survey | None = None
    memory: Memory = field(default_factory=Memory)
    attachments: tuple[Attachment, ...] = ()
    missing: dict[str, str] = field(default_factory=dict)  # as in `Started`, until the operator has been asked
    issue_url: str | None = None

    jobs: dict[str, OpenJob] = field(default_factory=dict)
    unfit: dict[str, frozenset[str]] = field(default_factory=dict)  # by worker: what it turned out to lack
    waits: dict[str, str] = field(default_factory=dict)  # what a job or a probe is waiting on, by its id
    numbers: Counter[tuple[str, str]] = field(default_factory=Counter)  # jobs so far, by role and subject
    misses: dict[tuple[str, str], list[Unfinished]] = field(default_factory=dict)
    spend: Spend = field(default_factory=Spend)
    spend_by_role: dict[str, Spend] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)

    askings: list[AskedQuestion] = field(default_factory=list)
    requests: list[tuple[str, str]] = field(default_factory=list)  # what the operator said unasked: (on what, words)
    steers: tuple[str, ...] = ()
    charter: Charter | None = None
    charter_step: Literal["write", "approve", "approved"] = "write"
    amended: dict[str, str] = field(default_factory=dict)  # criterion -> its text as first approved
    worded: dict[str, Criterion] = field(default_factory=dict)  # by the operator, before the charter was approved
    waived: frozenset[str] = frozenset()

    contract: Contract | None = None
    drafting: Drafting | None = field(default_factory=Drafting)
    contract_findings: tuple[str, ...] = ()  # left open by its reviewer
    disputes: list[Dispute] = field(default_factory=list)
    proven: set[str] = field(default_factory=set)  # ids of checks that were seen to fail on the skeleton
    unproved: set[str] = field(default_factory=set)  # those of them that have only failed before their tests began

    plan: Plan = field(default_factory=Plan)
    planning: Planning = field(default_factory=Planning)
    works: dict[str, Work] = field(default_factory=lambda: {ROOT: Work()})

    green: dict[str, Record] = field(default_factory=dict)  # by check id: what passes on trunk
    green_at: dict[str, str] = field(default_factory=dict)  # by check id: the last commit of trunk that it ran for
    red: dict[str, Record] = field(default_factory=dict)  # by check id: fell due on trunk, and failed
    tests: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by check id: the tests that it must show
    final: dict[str, Record] = field(default_factory=dict)  # by check id: from a clean checkout of trunk
    flaky: dict[str, Record] = field(default_factory=dict)  # by check id: ever passed only at a second try
    shipped: Shipped | None = None
    report: Report | None = None
    test_edits: list[Record] = field(default_factory=list)  # changes to existing tests that a reviewer approved
    remarks: list[tuple[str, str]] = field(default_factory=list)  # by reviewers of merged work: (subject, text)
    attack: Attack = field(default_factory=Attack)
    findings: dict[str, Finding] = field(default_factory=dict)  # core/defects.py says where each stands
    choices: list[str] = field(default_factory=list)  # made by the builders of merged work
    delivered: str | None = None
    delivery: Delivered | None = None

    @property
    def bounds(self) -> Bounds:
        return self.terms.settings.bounds

    @property
    def attack_rounds(self) -> int:
        return self.policy.attack_rounds if self.bounds.attack_rounds is None else self.bounds.attack_rounds

    @property
    def seeding_rounds(self) -> int:
        return self.bounds.seeding_rounds or self.policy.seeding_rounds

    @property
    def seeded_bugs(self) -> int:
        return self.policy.seeded_bugs if self.bounds.seeded_bugs is None else self.bounds.seeded_bugs

    @property
    def setup(self) -> Setup:
        found = self.survey or self.shortfall
        return found.baseline.setup if found else Setup()

    @property
    def commit_style(self) -> CommitStyle:
        return self.survey.commit_style if self.survey else "sentence"

    def snapshot(self, last: "State | None" = None) -> "State":
        """A copy that later events do not change. It shares what is immutable, and the `last` one's unchanged work."""
        copied, known = _with_own_containers(self), last.works if last else {}
        copied.jobs = {id: copy(open_job) for id, open_job in self.jobs.items()}
        copied.works = {
            address: old if (old := known.get(address)) and vars(old) == vars(work) else copy(work)
            for address, work in self.works.items()
        }
        copied.misses = {key: list(misses) for key, misses in self.misses.items()}
        copied.askings, copied.disputes = list(map(copy, self.askings)), list(map(copy, self.disputes))
        copied.drafting = self.drafting and replace(self.drafting, dispute=copy(self.drafting.dispute))
        copied.planning, copied.attack = _with_own_containers(self.planning), _with_own_containers(self.attack)
        return copied

    def waive(self, ids: Iterable[str]) -> None:
        """A finding is waived with the criterion that it breaks."""
        waived = self.waived.union(ids)
        self.waived = waived.union(c.id for c in (self.charter.criteria if self.charter else ()) if c.under in waived)

    @property
    def over(self) -> bool:
        return self.cancelled or self.stage == "completed"

    @property
    def running(self) -> list[OpenJob]:
        return [open_job for open_job in self.jobs.values() if not open_job.paused]

    def current(self, job: str | None, delivery: int) -> OpenJob | None:
        """The open job, if this is its latest delivery and it is not paused."""
        open_job = self.jobs.get(job or "")
        return open_job if open_job and open_job.delivery == delivery and not open_job.paused else None

    @property
    def unanswered(self) -> list[AskedQuestion]:
        return [asking for asking in self.askings if asking.answer is None]

    @property
    def said(self) -> list[tuple[str, str]]:
        """All the operator's words, verbatim, each after what it is about."""
        answered = [a for a in self.askings if a.answer and a.source != "moot" and a.question.purpose != "verdict"]
        given = {asking.answer for asking in answered}
        return [
            *((asking.question.text, asking.answer or "") for asking in answered),
            *((f"On {topic}", text) for topic, text in self.terms.answers.items() if text not in given),
            *((f"On {what}", text) for what, text in self.requests),
        ]

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """The charter's criteria that are not waived."""
        return tuple(c for c in self.charter.criteria if c.id not in self.waived) if self.charter else ()

    @property
    def readable(self) -> dict[str, Attachment]:
        """This run's attachments and earlier runs', by name."""
        return {each.name: each for each in (*self.memory.attachments, *self.attachments)}

    @property
    def inherited(self) -> frozenset[str]:
        """Ids of the criteria that earlier runs met."""
        return frozenset(criterion.id for criterion in self.memory.criteria)

    @property
    def confirmed(self) -> frozenset[str]:
        """Ids of the findings that have a frozen check."""
        return frozenset(c.id for c in (self.charter.criteria if self.charter else ()) if c.finding)

    @property
    def open_disputes(self) -> list[Dispute]:
        return [dispute for dispute in self.disputes if dispute.ruling is None]

    @property
    def awaiting(self) -> Literal["charter", "plan"] | None:
        """What the operator could approve now."""
        if self.stage == "intake" and self.charter_step == "approve":
            return "charter"
        if self.stage == "approval" and not self.planning.approved and not self.planning.due:
            return "plan"
        return None


T = TypeVar("T", State, Planning, Attack)


def _with_own_containers(value: T) -> T:
    containers: dict[str, Any] = {
        name: part for name, part in vars(value).items() if isinstance(part, dict | list | set)
    }
    return replace(value, **{name: copy(part) for name, part in containers.items()})
