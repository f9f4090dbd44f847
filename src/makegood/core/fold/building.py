"""Tracks each leaf in the state as it is built, gated, reviewed and merged."""

from collections.abc import Iterable

from makegood.core import events as ev
from makegood.core import oracle
from makegood.core.checks import Record
from makegood.core.fold import findings
from makegood.core.jobs import Blocked, Built, Checked, Disputed, Job, Outcome, Reviewed, Unfinished
from makegood.core.levels import why_not_block
from makegood.core.plan import ROOT
from makegood.core.state import Dispute, Fault, State, Work


def begin(state: State, job: Job) -> None:
    for address in job.subjects:
        state.works[address].busy = True
    for queued in job.behind:
        state.works[queued.address].batches += (job.id,)


def begin_building(state: State, job: Job) -> None:
    begin(state, job)
    state.works[job.subject].inherited = frozenset(state.green)


def gated(state: State, job: Job, outcome: Checked) -> None:
    [work] = _freed(state, job)
    if outcome.passed:
        work.step, work.records, work.shared = "review", outcome.records, outcome.tried
    else:
        _send_back(state, job, outcome)
        work.failures += 1


def reviewed(state: State, job: Job, outcome: Outcome) -> None:
    [work] = _freed(state, job)
    match outcome:
        case Reviewed(approve=True):
            work.step, work.review, work.alone = "merge", outcome, False
        case Reviewed():
            work.review, work.records, work.refused_for = outcome, (), work.refused_for + outcome.findings
            _fail(work, *(f"The reviewer: {finding}" for finding in outcome.findings))
            state.faults.append(Fault(state.stage, job.id, "review_refused", " ".join(outcome.findings)))


def merged(state: State, job: Job, outcome: Checked) -> None:
    for work in _freed(state, job):
        if outcome.passed:
            work.step, work.landing = "land", outcome
        elif job.behind:
            work.alone = True
        else:
            _send_back(state, job, outcome)
            # It passed on its own base, so the failure costs no attempt if trunk has moved since.
            work.failures += job.base == work.base


def _freed(state: State, job: Job) -> list[Work]:
    works = [state.works[address] for address in job.subjects]
    for work in works:
        work.busy = False
    return works


def _send_back(state: State, job: Job, outcome: Checked) -> None:
    work = state.works[job.subject]
    work.step, work.notes = "build", outcome.faults
    work.records = tuple(record for record in outcome.records if not record.passed)
    state.faults.append(Fault(state.stage, job.id, f"{job.role}_failed", " ".join(failures_in(outcome))))


def built(state: State, job: Job, outcome: Built | Disputed | Blocked | Unfinished) -> None:
    [work] = _freed(state, job)
    if outcome.commit:
        work.commit, work.base = outcome.commit, job.base
    match outcome:
        case Built():
            work.step, work.summary = "gate", outcome.summary
            work.checks, work.choices = outcome.checks or work.checks, outcome.choices or work.choices
        case Unfinished() if outcome.cause == "gave_up" or not outcome.commit:
            _fail(work, f"The last builder gave up: {outcome.reason}")
            if not state.policy.agrees:  # it was asked to, if the job is too large
                work.failures = max(work.failures, state.bounds.unit_attempts)
        case Unfinished():
            work.step, work.summary = "gate", f"The builder's job ended before it submitted: {outcome.reason}"
        case Disputed() if outcome.criterion in state.waived:
            work.notes = (f"The operator waived {outcome.criterion}, so its check no longer binds.",)
        case Disputed():
            work.step = "dispute"
            state.disputes.append(Dispute(outcome.criterion, outcome.reason, by="builder", unit=job.subject))
            state.faults.append(Fault(state.stage, job.id, "check_disputed", outcome.reason))
        case Blocked():
            # Checked again here: two builders can ask to wait for each other at once, and both be accepted.
            if refusal := why_not_block(state, job.subject, outcome.unit):
                work.notes += (refusal,)
            else:
                work.blocked_on += (outcome.unit,)
                work.notes += (f"You waited for `{outcome.unit}`. All that has merged since is in your tree.",)
                state.faults.append(Fault(state.stage, job.id, "blocked_on", outcome.unit))


def _fail(work: Work, *notes: str) -> None:
    work.step, work.notes = "build", notes
    work.failures += 1


def failures_in(checked: Checked) -> tuple[str, ...]:
    return (*checked.faults, *(record.failure for record in checked.records if not record.passed))


def release(state: State, address: str | None, note: str) -> None:
    """Send a unit that was held by its dispute back to a builder."""
    if (work := state.works.get(address or "")) and work.step == "dispute":
        work.step, work.notes, work.records = "build", (note,), ()


def apply(state: State, event: ev.UnitMerged | ev.UnitDied | ev.UnitRevived) -> None:
    work = state.works[event.address]
    match event:
        case ev.UnitDied():
            work.step = "dead"
        case ev.UnitRevived():
            work.step = "build"
        case ev.UnitMerged():
            assert work.landing
            move_trunk(state, event.trunk)
            forget(state, oracle.restated(state, event.address))
            take_records(state, work.landing.records + work.landing.tried)
            _take_test_edits(state, work)
            _take_remarks(state, event.address, work)
            own = {stacked.address: stacked for stacked in work.landing.stack}.get(event.address) or work.landing
            work.step, work.commit, work.base = "merged", own.commit, own.parent
            work.landing, work.inherited = None, frozenset()
            if event.address == ROOT:
                # Should a clean checkout still be red, this was one of the integration's attempts.
                state.works[ROOT], state.final = Work(failures=work.failures + 1), {}


def _take_remarks(state: State, address: str, work: Work) -> None:
    remarks, unit = work.review.findings if work.review else (), state.plan.units.get(address)
    state.remarks += [(address, remark) for remark in remarks]
    state.choices += work.choices
    findings.add_mended(state, (text for text in work.refused_for if text not in remarks))
    findings.add_remarks(state, remarks, unit.files if unit else ())


def _take_test_edits(state: State, work: Work) -> None:
    """Record the unit's changes to existing tests, which its reviewer saw and approved."""
    for record in work.records:
        if record.edited or record.lost:
            state.test_edits.append(record.model_copy(update={"tests": ()}))
            lost = set(record.lost)
            state.tests[record.check.id] = tuple(test for test in state.tests[record.check.id] if test not in lost)


def move_trunk(state: State, commit: str) -> None:
    if commit != state.trunk:
        state.trunk, state.final = commit, {}


def forget(state: State, check_ids: Iterable[str]) -> None:
    for id in check_ids:
        state.green.pop(id, None)
        state.red.pop(id, None)


def take_records(state: State, records: Iterable[Record]) -> None:
    for record in records:
        id = record.check.id
        if record.check.origin in ("system", "project"):
            continue
        if record.passed:
            state.green[id], state.green_at[id], state.tests[id] = record, state.trunk, record.tests
            state.red.pop(id, None)
        else:
            state.red[id] = record
            if record.check.criterion:
                # Its claimants must now fix it. A builder's own test has none, so every unit must still pass it.
                state.green.pop(id, None)
