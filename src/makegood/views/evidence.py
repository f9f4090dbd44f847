"""The evidence of a run: each criterion, with the records of its checks."""

from pydantic import ConfigDict, Field

from makegood.core import defects, oracle
from makegood.core.charter import Criterion
from makegood.core.checks import Record
from makegood.core.findings import Finding, FindingState
from makegood.core.plan import ROOT
from makegood.core.stages import Stage
from makegood.core.state import State
from makegood.core.value import Value
from makegood.views import attack
from makegood.views.attachments import unseen
from makegood.views.attack import BugView
from makegood.views.protection import Protection, protection_of

_MOST_NAMES = 200  # a project's own suite may have thousands
_QUICK = (
    "That it does what you asked. In quick mode one reviewer reads the change, and any test of it is its builder's "
    "own. No criteria were agreed, no check was seen to fail first, and no tester or judge tried it."
)


class RecordView(Value):
    commit: str
    passed: bool
    exit_code: int | None
    tests: int
    check: str
    origin: str
    command: str
    reason: str
    flaky: bool
    output: str | None  # hash of a blob
    screenshot: str | None
    test_names: tuple[str, ...] = ()  # the first of `tests`
    criterion: str | None = None  # or the finding that it checks


class DisputeView(Value):
    by: str
    reason: str
    ruling: str | None


class CriterionEvidence(Value):
    id: str
    text: str
    met: bool | None
    records: tuple[RecordView, ...]
    guard: bool
    waived: bool
    amended_from: str | None
    lacks: tuple[str, ...]
    disputes: tuple[DisputeView, ...]
    verdict: str | None  # the judge's reason
    source: str | None = None  # the attached passage that it comes from
    units: tuple[str, ...] = ()  # the addresses of those that were to build it


class FindingView(Value):
    id: str
    text: str
    state: FindingState
    by: str
    reason: str  # why it is in that state
    criterion: str | None
    checks: tuple[str, ...]  # those that were frozen for it


class ReportView(Value):
    seq: int
    commit: str


class TransitionView(Value):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    seq: int
    start: Stage = Field(validation_alias="from", serialization_alias="from")
    to: Stage
    actor: str


class Evidence(Value):
    commit: str | None
    criteria: tuple[CriterionEvidence, ...]
    report: ReportView | None
    transitions: tuple[TransitionView, ...]
    other_records: tuple[RecordView, ...]  # the start command, the README, builders' tests, and findings' checks
    not_verified: tuple[str, ...]
    open_findings: tuple[str, ...]
    sandbox: str
    failed_before: tuple[str, ...] = ()  # an existing project's tests that failed before any work
    test_changes: tuple[str, ...] = ()  # changes to that project's tests, each approved by a reviewer
    remarks: tuple[str, ...] = ()  # what reviewers found in work that they approved. Each is among `findings` too
    protection: Protection | None = None
    summary: tuple[str, ...] = ()  # what was tried, found, mended and caught, and what remains
    tried: tuple[str, ...] = ()  # by the tester, in its own words
    findings: tuple[FindingView, ...] = ()
    known_defects: tuple[FindingView, ...] = ()  # all that are open or waived, from this run or an earlier one
    seeded_bugs: tuple[BugView, ...] = ()
    uncounted_bugs: tuple[BugView, ...] = ()  # they only broke the build, or changed nothing
    choices_made: tuple[str, ...] = ()  # for the operator, where the charter was silent


def evidence_of(state: State) -> Evidence:
    report = state.report
    criteria = [criterion for criterion in (state.charter.criteria if state.charter else ()) if not criterion.finding]
    others = (r for r in state.final.values() if not r.check.criterion or r.check.criterion in state.confirmed)
    return Evidence(
        commit=state.trunk if state.contract else None,
        criteria=tuple(_criterion(state, criterion) for criterion in criteria),
        report=ReportView(seq=report.seq, commit=report.commit) if report else None,
        transitions=tuple(TransitionView(seq=t.seq, start=t.start, to=t.end, actor=t.actor) for t in state.transitions),
        other_records=tuple(_record(state, record) for record in others),
        not_verified=not_verified(state),
        open_findings=(*state.contract_findings, *state.planning.objections),
        sandbox=state.equipment.sandbox,
        failed_before=state.survey.baseline.failing if state.survey else (),
        test_changes=tuple(dict.fromkeys(change for record in state.test_edits for change in _test_changes(record))),
        remarks=tuple(f"{'integration' if about == ROOT else about}: {remark}" for about, remark in state.remarks),
        protection=protection_of(state),
        summary=attack.summary_of(state),
        tried=state.attack.tried,
        findings=tuple(_finding(state, finding) for finding in defects.findings_of(state)),
        known_defects=tuple(_finding(state, finding) for finding in defects.known_defects(state)),
        seeded_bugs=attack.bugs_of(state, counted=True),
        uncounted_bugs=attack.bugs_of(state, counted=False),
        choices_made=choices_made(state),
    )


def choices_made(state: State) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*(state.contract.choices if state.contract else ()), *state.choices)))


def _finding(state: State, finding: Finding) -> FindingView:
    checks = (check for check in (state.contract.checks if state.contract else ()) if check.criterion == finding.id)
    return FindingView(**finding.model_dump(exclude={"files"}), checks=tuple(check.label for check in checks))


def _test_changes(record: Record) -> list[str]:
    return [
        *(f"{path} was changed." for path in record.edited),
        *(f"{name} would fail as it stood." for name in record.outdated),
        *(f"{name} no longer runs." for name in record.lost),
    ]


def not_verified(state: State) -> tuple[str, ...]:
    items = [
        *(state.charter.not_verified if state.charter else ()),
        *(f"Left out: {item}" for item in (state.charter.left_out if state.charter else ())),
        *unseen(state),
        *(state.report.not_verified if state.report else ()),
    ]
    if not state.policy.agrees:
        items.append(_QUICK)
    if (start := oracle.start_check(state)) and not oracle.can_run(state, start):
        items.append(f"That `{start.command}` comes up: this sandbox cannot run a server.")
    if state.policy.runs_readme and {r.check for r in state.final.values() if r.check.kind == "readme"} == {
        oracle.README
    }:
        items.append("That the README's commands work: this sandbox cannot run every check.")
    items += (note for record in state.final.values() if record.check.origin == "system" for note in record.notes)
    items += state.shipped.not_verified if state.shipped else ()
    keeps_data = any(check.kind == "data" for check in oracle.all_checks(state))
    if state.policy.scope == "change" and state.contract and state.contract.stores_data and not keeps_data:
        items.append("That data which the earlier version stored survives this change: no check tries that.")
    return tuple(dict.fromkeys((*items, *attack.not_shown(state))))


def _criterion(state: State, criterion: Criterion) -> CriterionEvidence:
    checks = [check for check in state.contract.checks if check.criterion == criterion.id] if state.contract else []
    at_gates = {
        record.check.id: record for work in state.works.values() for record in work.records if not record.passed
    }
    latest = {**at_gates, **state.green, **state.red, **state.final}
    verdicts = state.report.verdicts if state.report and state.report.commit == state.trunk else ()
    lacks = {need for check in checks for need in oracle.lacking(state, check)} if checks else set(criterion.needs)
    return CriterionEvidence(
        id=criterion.id,
        text=criterion.text,
        met=oracle.is_met(state, criterion.id),
        records=tuple(_record(state, latest[check.id]) for check in checks if check.id in latest),
        guard=criterion.guard,
        units=tuple(leaf for leaf in state.plan.leaves if criterion.id in state.plan.units[leaf].criteria),
        source=str(criterion.source) if criterion.source else None,
        waived=criterion.id in state.waived,
        amended_from=state.amended.get(criterion.id),
        lacks=tuple(sorted(lacks & state.equipment.lacks.keys())),
        disputes=tuple(
            DisputeView(by=d.by, reason=d.reason, ruling=d.ruling)
            for d in state.disputes
            if d.criterion == criterion.id
        ),
        verdict=next((verdict.reason for verdict in verdicts if verdict.criterion == criterion.id), None),
    )


def _record(state: State, record: Record) -> RecordView:
    return RecordView(
        commit=record.commit,
        passed=record.passed,
        exit_code=record.exit_code,
        tests=len(record.tests),
        check=record.check.label,
        origin=record.check.origin,
        command=record.command,
        reason=record.reason,
        flaky=record.check.id in state.flaky,
        output=record.output,
        screenshot=record.screenshot,
        test_names=record.named_tests[:_MOST_NAMES],
        criterion=record.check.criterion,
    )
