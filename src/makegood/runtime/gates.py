"""The system's own jobs, which produce all the evidence. They know commits, and nothing of who made them."""

import re
from collections.abc import Iterator, Sequence

from makegood.agents.context import RunServices
from makegood.checks.change import change_faults
from makegood.core.checks import Check, Contract, Record, is_under
from makegood.core.commit_style import in_style
from makegood.core.jobs import Checked, Job, Queued, Stacked
from makegood.core.plan import CONTRACT, ROOT
from makegood.core.state import State
from makegood.ecosystems.files import Files
from makegood.runtime.regressions import run_suite
from makegood.runtime.selecting import lost_tests, passed_at_gates, run_affected, try_shared, with_its_cause

_CONFLICT = re.compile(r"^\+(<{7,} trunk|>{7,} yours)", re.MULTILINE)


def gate(services: RunServices, state: State, job: Job) -> Checked:
    with services.checker.turns.take():
        return _gate(services, state, job)


def _gate(services: RunServices, state: State, job: Job) -> Checked:
    assert job.base
    assert job.commit
    if refused := change_faults(services.repo, state.terms.settings, job.base, job.commit):
        return Checked(commit=job.commit, faults=tuple(refused))
    changed = services.repo.changed(job.base, job.commit)
    faults = list(_faults(services, state, job, changed))
    records = _run(services, state, job, job.checks, job.commit) + run_affected(services, state, job, job.commit)
    shared: tuple[Record, ...] = ()
    if changed and state.policy.selects_checks and all(record.passed for record in records):
        shared = try_shared(services, state, job)
        faults += lost_tests(services, state, job, shared)
    if not changed and job.subject != ROOT:
        claimed = _run(services, state, job, job.tried, job.commit)
        if not claimed or not all(record.passed for record in claimed):
            faults.append("Nothing was changed. Files that git ignores do not count.")
    return Checked(commit=job.commit, records=records, tried=shared, faults=tuple(faults))


def _faults(services: RunServices, state: State, job: Job, changed: list[str]) -> Iterator[str]:
    assert job.base
    assert job.commit
    unit = state.plan.units.get(job.subject)
    files = services.repo.files(job.commit)
    declared = [path for path in unit.files if path not in files] if unit else []
    if missing := [path for path in declared if not any(is_under(file, (path,)) for file in files)]:
        yield f"These files are the unit's to write, and are missing or ignored by git: {', '.join(missing)}."
    if touched := [path for path in changed if is_under(path, _contract(state).frozen)]:
        yield f"Frozen files were changed: {', '.join(touched[:20])}. They have been put back; leave them alone."
    if changed and _CONFLICT.search(services.repo.diff(job.base, job.commit)):
        yield "Conflict markers are still in the files."


def merge(services: RunServices, state: State, job: Job) -> Checked:
    """Make a commit for each unit, and run the gate's checks on the last. Trunk moves to it by a decision."""
    checked = _merge(services, state, job)
    if checked.passed or not job.behind:
        return checked
    fault = f"{', '.join(job.subjects)} failed as a batch, so each is merged alone."
    return checked.model_copy(update={"faults": (fault,)})


def _merge(services: RunServices, state: State, job: Job) -> Checked:
    assert job.base
    assert job.commit
    assert job.commit_base
    first = Queued(address=job.subject, commit=job.commit, commit_base=job.commit_base, summary=job.summary)
    commit, stack = job.base, []
    for queued in (first, *job.behind):
        merged = services.repo.squash(queued.commit_base, commit, queued.commit, _message(state, queued))
        if merged.conflicts:
            fault = f"It passed its gate and review, but conflicts with trunk in {', '.join(merged.conflicts)}."
            return Checked(commit=job.commit, faults=(fault,))
        locked = _with_locks(services, merged.commit, commit, _message(state, queued))
        stack.append(Stacked(address=queued.address, commit=locked, parent=commit))
        commit = locked
    drafting = state.drafting
    contract = drafting.draft if job.subject == CONTRACT and drafting else None
    records = _run(services, state, job, job.checks, commit, contract) + run_affected(services, state, job, commit)
    tried = _run(services, state, job, job.tried, commit, contract) if all(record.passed for record in records) else ()
    return Checked(commit=commit, parent=job.base, records=records, tried=tried, stack=tuple(stack))


def _with_locks(services: RunServices, commit: str, parent: str, message: str) -> str:
    """The commit, with its lock files as their own tools make them for the merged manifests."""
    repo = services.repo
    locks = services.checker.dependencies.updated_locks(Files.at(repo, commit)) if commit != parent else {}
    # A project may ignore its lock file.
    ignored = repo.ignored(commit, [path for path in locks if path not in repo.files(commit)])
    wanted = {path: data for path, data in locks.items() if path not in ignored}
    return repo.commit(repo.with_files(commit, wanted), parent, message) if wanted else commit


def _message(state: State, queued: Queued) -> str:
    if queued.address == CONTRACT:
        assert state.drafting
        assert state.drafting.dispute
        dispute = state.drafting.dispute
        quotable = not any(check.held_out for check in _contract(state).checks if check.criterion == dispute.criterion)
        why = dispute.reason if quotable else "They are held out."
        return in_style(state.commit_style, "test", f"Amend the checks of {dispute.criterion}\n\n{why}")
    title = "Make the parts work together" if queued.address == ROOT else state.plan.units[queued.address].title
    return in_style(state.commit_style, "fix" if queued.address == ROOT else "feat", f"{title}\n\n{queued.summary}")


def prove(services: RunServices, state: State, job: Job) -> Checked:
    """Runs newly runnable checks on the skeleton, where they must be seen to fail like the rest."""
    contract = _contract(state)
    checker = services.checker
    records = checker.each(lambda check: checker.run(check, contract.skeleton, contract, retry=False), job.checks)
    return Checked(commit=contract.skeleton, records=records)


def verify(services: RunServices, state: State, job: Job) -> Checked:
    assert job.base
    records = _run(services, state, job, job.checks, job.base, fresh=True)
    return Checked(commit=job.base, records=tuple(with_its_cause(services, state, record) for record in records))


def _run(
    services: RunServices,
    state: State,
    job: Job,
    checks: Sequence[Check],
    commit: str,
    amended: Contract | None = None,
    *,
    fresh: bool = False,
) -> tuple[Record, ...]:
    tests = state.tests
    if amended and state.drafting and (dispute := state.drafting.dispute):
        tests = tests | {
            proof.check.id: proof.tests for proof in amended.proofs if proof.check.criterion == dispute.criterion
        }
    contract = amended or _contract(state)
    at_gates = passed_at_gates(services, state, job, commit)

    def run(check: Check) -> Record:
        if check.kind == "suite" and not fresh:
            return run_suite(services, state, job, check, commit, contract)
        expected = tests.get(check.id, ())
        return at_gates.get(check.id) or services.checker.run(check, commit, contract, expected=expected, fresh=fresh)

    return services.checker.each(run, checks)


def _contract(state: State) -> Contract:
    assert state.contract
    return state.contract
