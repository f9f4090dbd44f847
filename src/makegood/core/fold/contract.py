"""Tracks the contract in the state as it is written, reviewed and frozen, at first and at each amendment."""

from collections.abc import Iterable

from makegood.core import oracle
from makegood.core.checks import Contract, Record
from makegood.core.fold import building, findings
from makegood.core.jobs import Checked, Contracted, Job, Outcome, Reviewed, Unfinished
from makegood.core.plan import CONTRACT
from makegood.core.state import Dispute, Drafting, Fault, State


def answers_a_builder(state: State) -> bool:
    return bool(state.drafting and state.drafting.dispute and state.drafting.dispute.by == "builder")


def begin(state: State, job: Job) -> None:
    state.drafting = state.drafting or Drafting(dispute=state.open_disputes[0])
    state.drafting.busy = True


def end(state: State, job: Job, outcome: Outcome) -> None:
    drafting = state.drafting
    assert drafting
    drafting.busy = False
    if drafting.dispute and drafting.dispute.ruling:
        state.drafting = None  # the operator settled it meanwhile
        return
    match outcome:
        case Unfinished() if job.role == "architect" and answers_a_builder(state):
            _uphold(state, f"The architect: {outcome.reason}")
        case Contracted(contract=draft) if answers_a_builder(state) and _is_unchanged(state, job, draft):
            _uphold(state, "The architect read your dispute and left the check as it is.")
        case Contracted(contract=draft):
            drafting.step, drafting.draft, drafting.base = "review", draft, job.base
        case Reviewed(approve=True):
            drafting.step, drafting.findings = "merge" if drafting.dispute else "land", ()
            drafting.remarks = outcome.findings
        case Reviewed():
            _send_back(state, job, outcome.findings)
        case Checked(passed=True):
            drafting.step, drafting.landing = "land", outcome
        case Checked():
            _send_back(state, job, building.failures_in(outcome))


def _is_unchanged(state: State, job: Job, draft: Contract) -> bool:
    assert state.contract
    return draft.commit == job.base and (draft.checks, draft.start) == (state.contract.checks, state.contract.start)


def _send_back(state: State, job: Job, faults: tuple[str, ...]) -> None:
    drafting = state.drafting
    assert drafting
    state.faults.append(Fault(state.stage, job.id, "contract_sent_back", " ".join(faults)))
    if answers_a_builder(state):
        _uphold(state, f"An amendment was drafted and refused: {' '.join(faults)}")
        return
    drafting.step, drafting.findings, drafting.refused = "write", faults, drafting.draft
    drafting.reviews += 1


def _uphold(state: State, why: str) -> None:
    assert state.drafting
    dispute = state.drafting.dispute
    assert dispute
    dispute.ruling, state.drafting = "upheld", None
    building.release(state, dispute.unit, f"You disputed the check of {dispute.criterion}, and it stands. {why}")


def refer(state: State, unit: str) -> None:
    for dispute in state.open_disputes:
        if dispute.unit == unit:
            dispute.ruling = "referred"


def freeze(state: State, contract: Contract, trunk: str) -> None:
    drafting = state.drafting
    assert drafting
    state.contract, state.drafting = contract, None
    state.remarks += [(CONTRACT, remark) for remark in drafting.remarks]
    findings.add_remarks(state, (f"On the checks: {text}" for text in (*drafting.remarks, *drafting.findings)))
    state.trunk, state.final, state.report = trunk, {}, None
    if dispute := drafting.dispute:
        dispute.ruling = "amended"
        seen = state.green | state.red
        building.forget(state, (id for id, record in seen.items() if record.check.criterion == dispute.criterion))
        state.proven -= {check.id for check in contract.checks if check.criterion == dispute.criterion}
        state.proven &= {check.id for check in contract.checks}
        building.release(state, dispute.unit, f"You disputed the check of {dispute.criterion}, and it was amended.")
        take_proofs(state, [proof for proof in contract.proofs if proof.check.criterion == dispute.criterion])
        assert drafting.landing
        building.take_records(state, drafting.landing.records + drafting.landing.tried)
    else:
        state.contract_findings = drafting.findings
        if contract.one_unit:
            state.planning.due = {}
        take_proofs(state, contract.proofs)
        building.take_records(state, [proof for proof in contract.proofs if proof.passed])


def take_proofs(state: State, proofs: Iterable[Record]) -> None:
    guards = {criterion.id for criterion in state.criteria if criterion.guard}
    for proof in proofs:
        criterion = proof.check.criterion
        if proof.check.origin != "architect" or not criterion or criterion in state.waived:
            continue
        if flaw := oracle.flaw_in(proof, guard=criterion in guards):
            state.disputes.append(Dispute(criterion, flaw, by="system"))
        else:
            state.proven.add(proof.check.id)
            state.tests[proof.check.id] = proof.tests
            if proof.failed_at in ("setup", "load"):
                state.unproved.add(proof.check.id)
