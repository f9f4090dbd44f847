"""What each job's outcome does to the state. core/job_kinds.py says which function takes which."""

from makegood.core.charter import Criterion
from makegood.core.fold import attack, building, contract, findings
from makegood.core.job_kinds import named
from makegood.core.jobs import (
    Attached,
    Chartered,
    Checked,
    Delivered,
    Evaluated,
    Job,
    Outcome,
    Prepared,
    Proposed,
    Shipped,
    Surveyed,
    Unfinished,
)
from makegood.core.plan import CONTRACT, is_of_attack
from makegood.core.state import Fault, Report, State


def end_job(state: State, job: Job, outcome: Outcome) -> None:
    if isinstance(outcome, Unfinished):
        state.faults.append(Fault(state.stage, job.id, f"{job.role}_{outcome.cause}", outcome.reason))
    if isinstance(outcome, Unfinished) and _must_be_done(state, job):
        state.misses.setdefault((job.role, job.subject), []).append(outcome)
    else:
        state.misses.pop((job.role, job.subject), None)
    if isinstance(outcome, Checked):
        records = outcome.records + outcome.tried
        state.flaky |= {record.check.id: record for record in records if record.flaky}
        state.unproved -= {record.check.id for record in records if record.failed_at == "test"}
    named(job.kind.ends)(state, job, outcome)


def _must_be_done(state: State, job: Job) -> bool:
    """An architect who gives no answer to a builder's dispute has upheld the check."""
    return not (job.kind.optional or (job.role == "architect" and contract.answers_a_builder(state)))


def begin_step(state: State, job: Job) -> None:
    """A review or a merge is of the contract, or of a unit. A review may also be of a tester's work."""
    if not is_of_attack(job.subject):
        (contract.begin if job.subject == CONTRACT else building.begin)(state, job)


def reviewed(state: State, job: Job, outcome: Outcome) -> None:
    if is_of_attack(job.subject):
        attack.reviewed(state, job, outcome)
    else:
        (contract.end if job.subject == CONTRACT else building.reviewed)(state, job, outcome)


def merged(state: State, job: Job, outcome: Checked) -> None:
    (contract.end if job.subject == CONTRACT else building.merged)(state, job, outcome)


def attached(state: State, job: Job, outcome: Attached) -> None:
    state.attachments, state.missing = state.attachments + outcome.attachments, {}


def surveyed(state: State, job: Job, outcome: Surveyed) -> None:
    if outcome.short:
        state.shortfall = outcome.survey
        return
    state.survey = outcome.survey
    state.tests |= {record.check.id: record.tests for record in outcome.survey.suites}


def proposed(state: State, job: Job, outcome: Proposed | Unfinished) -> None:
    state.proposal = outcome.setup if isinstance(outcome, Proposed) else state.setup


def chartered(state: State, job: Job, outcome: Chartered | Prepared | Unfinished) -> None:
    if not isinstance(outcome, Unfinished):
        own = tuple(
            Criterion(id=check.criterion, text=f"`{check.command}` exits 0.")
            for check in state.operator_checks
            if check.criterion
        )
        criteria = state.memory.criteria + outcome.charter.criteria + own
        state.charter, state.charter_step = outcome.charter.model_copy(update={"criteria": criteria}), "approve"
        state.worded = {c.id: c for c in criteria if c.id in state.worded}
        state.waive(())  # the findings of retired criteria


def prepared(state: State, job: Job, outcome: Prepared) -> None:
    chartered(state, job, outcome)
    contract.freeze(state, outcome.contract, outcome.contract.commit)
    state.charter_step, state.planning.approved = "approved", True


def proved(state: State, job: Job, outcome: Checked) -> None:
    contract.take_proofs(state, outcome.records)


def verified(state: State, job: Job, outcome: Checked) -> None:
    if outcome.commit == state.trunk:
        state.final |= {record.check.id: record for record in outcome.records}
        building.take_records(state, outcome.records)


def shipped(state: State, job: Job, outcome: Shipped) -> None:
    if job.base == state.trunk:
        building.move_trunk(state, outcome.commit)
        state.shipped = outcome


def evaluated(state: State, job: Job, outcome: Evaluated | Unfinished) -> None:
    assert job.base
    if isinstance(outcome, Evaluated):
        refusing = findings.take_rulings(state, outcome)
        state.report = Report(state.seq, job.base, outcome.verdicts, outcome.not_verified, refusing)


def delivered(state: State, job: Job, outcome: Delivered) -> None:
    state.delivered, state.delivery = outcome.commit, outcome
