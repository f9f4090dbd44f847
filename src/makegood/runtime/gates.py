"""The system's own jobs, which produce all the evidence. They know commits, and nothing of who made them."""

import re
from collections.abc import Callable, Iterable, Iterator

from makegood.agents.context import RunServices
from makegood.checks.change import change_faults
from makegood.core.checks import Check, Contract, Record, is_under
from makegood.core.jobs import Checked, Job, Outcome, Queued, Stacked
from makegood.core.plan import CONTRACT, ROOT
from makegood.runtime.regressions import run_suite
from makegood.runtime.survey import survey

_CONFLICT = re.compile(r"^\+(<{7,} trunk|>{7,} yours)", re.MULTILINE)


def gate(services: RunServices, job: Job) -> Checked:
    assert job.base
    assert job.commit
    if refused := change_faults(services.repo, services.journal.state.terms.settings, job.base, job.commit):
        return Checked(commit=job.commit, faults=tuple(refused))
    changed = services.repo.changed(job.base, job.commit)
    faults = list(_faults(services, job, changed))
    records = _run(services, job, job.checks, job.commit)
    if not changed and job.subject != ROOT:
        claimed = _run(services, job, job.tried, job.commit)
        if not claimed or not all(record.passed for record in claimed):
            faults.append("Nothing was changed. Files that git ignores do not count.")
    return Checked(commit=job.commit, records=records, faults=tuple(faults))


def _faults(services: RunServices, job: Job, changed: list[str]) -> Iterator[str]:
    assert job.base
    assert job.commit
    unit = services.journal.state.plan.units.get(job.subject)
    files = services.repo.files(job.commit)
    declared = [path for path in unit.files if path not in files] if unit else []
    if missing := [path for path in declared if not any(is_under(file, (path,)) for file in files)]:
        yield f"These files are the unit's to write, and are missing or ignored by git: {', '.join(missing)}."
    if touched := [path for path in changed if is_under(path, _contract(services).frozen)]:
        yield f"Frozen files were changed: {', '.join(touched[:20])}. They have been put back; leave them alone."
    if changed and _CONFLICT.search(services.repo.diff(job.base, job.commit)):
        yield "Conflict markers are still in the files."


def merge(services: RunServices, job: Job) -> Checked:
    """Make a commit for each unit, and run the gate's checks on the last. Trunk moves to it by a decision."""
    checked = _merge(services, job)
    if checked.passed or not job.behind:
        return checked
    fault = f"{', '.join(job.subjects)} failed as a batch, so each is merged alone."
    return checked.model_copy(update={"faults": (fault,)})


def _merge(services: RunServices, job: Job) -> Checked:
    assert job.base
    assert job.commit
    assert job.commit_base
    first = Queued(address=job.subject, commit=job.commit, commit_base=job.commit_base, summary=job.summary)
    commit, stack = job.base, []
    for queued in (first, *job.behind):
        merged = services.repo.squash(queued.commit_base, commit, queued.commit, _message(services, queued))
        if merged.conflicts:
            fault = f"It passed its gate and review, but conflicts with trunk in {', '.join(merged.conflicts)}."
            return Checked(commit=job.commit, faults=(fault,))
        stack.append(Stacked(address=queued.address, commit=merged.commit, parent=commit))
        commit = merged.commit
    drafting = services.journal.state.drafting
    contract = drafting.draft if job.subject == CONTRACT and drafting else None
    records = _run(services, job, job.checks, commit, contract)
    tried = _run(services, job, job.tried, commit, contract) if all(record.passed for record in records) else ()
    return Checked(commit=commit, parent=job.base, records=records, tried=tried, stack=tuple(stack))


def _message(services: RunServices, queued: Queued) -> str:
    state = services.journal.state
    if queued.address == CONTRACT:
        assert state.drafting
        assert state.drafting.dispute
        dispute = state.drafting.dispute
        quotable = not any(
            check.held_out for check in _contract(services).checks if check.criterion == dispute.criterion
        )
        return f"Amend the checks of {dispute.criterion}\n\n{dispute.reason if quotable else 'They are held out.'}"
    title = "Make the parts work together" if queued.address == ROOT else state.plan.units[queued.address].title
    return f"{title}\n\n{queued.summary}"


def prove(services: RunServices, job: Job) -> Checked:
    """Checks that can run for the first time must be seen to fail on the skeleton, like the rest."""
    contract = _contract(services)
    records = tuple(services.checker.run(check, contract.skeleton, contract, retry=False) for check in job.checks)
    return Checked(commit=contract.skeleton, records=records)


def verify(services: RunServices, job: Job) -> Checked:
    assert job.base
    return Checked(commit=job.base, records=_run(services, job, job.checks, job.base, fresh=True))


def _run(
    services: RunServices,
    job: Job,
    checks: Iterable[Check],
    commit: str,
    amended: Contract | None = None,
    *,
    fresh: bool = False,
) -> tuple[Record, ...]:
    state = services.journal.state
    tests = state.tests
    if amended and state.drafting and (dispute := state.drafting.dispute):
        tests = tests | {
            proof.check.id: proof.tests for proof in amended.proofs if proof.check.criterion == dispute.criterion
        }
    contract = amended or _contract(services)
    return tuple(
        run_suite(services, job, check, commit, contract)
        if check.kind == "suite" and not fresh
        else services.checker.run(check, commit, contract, expected=tests.get(check.id, ()), fresh=fresh)
        for check in checks
    )


def _contract(services: RunServices) -> Contract:
    assert services.journal.state.contract
    return services.journal.state.contract


BY_ROLE: dict[str, Callable[[RunServices, Job], Outcome]] = {
    "survey": survey,
    "gate": gate,
    "merge": merge,
    "prove": prove,
    "verify": verify,
}
