"""Chooses which checks a gate or a merge runs beside a unit's own, and traces a break that is found late."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache

from makegood.agents.context import RunServices
from makegood.checks.inputs import Change
from makegood.checks.together import rerun
from makegood.core import oracle
from makegood.core.checks import Record
from makegood.core.jobs import Job
from makegood.core.state import State
from makegood.core.text import some_of


def run_affected(services: RunServices, state: State, job: Job, commit: str) -> tuple[Record, ...]:
    """Runs the green checks that the change from the job's base can affect."""
    assert job.base
    assert state.contract
    if not (standing := oracle.standing(state, job)):
        return ()
    affected = list(filter(Change(services.repo, job.base, commit).affects, standing))
    known = passed_at_gates(services, state, job, commit) if affected else {}
    due = [record for record in affected if record.check.id not in known]
    return (
        *(known[r.check.id] for r in affected if r.check.id in known),
        *rerun(services.checker, due, commit, state.contract),
    )


def passed_at_gates(services: RunServices, state: State, job: Job, commit: str) -> dict[str, Record]:
    """For a merge, by check id: its units' records whose inputs are the same in the merged commit."""
    if not (state.policy.selects_checks and job.role == "merge"):
        return {}
    change_since = cache(lambda old: Change(services.repo, old, commit))
    records = (record for address in job.subjects if address in state.works for record in state.works[address].records)
    return {
        r.check.id: r for r in records if r.passed and r.inputs is not None and not change_since(r.commit).affects(r)
    }


def try_shared(services: RunServices, state: State, job: Job) -> tuple[Record, ...]:
    """Runs the checks that the unit shares with others, and that may therefore still fail."""
    commit, contract, checker = job.commit, state.contract, services.checker
    assert commit
    assert contract
    shared = [check for check in job.tried if check not in job.checks and check.id not in state.green]
    return checker.each(lambda check: checker.run(check, commit, contract, retry=False), shared)


def lost_tests(services: RunServices, state: State, job: Job, shared: Sequence[Record]) -> Iterator[str]:
    """A shared check may be red, but each of its tests that passed without the unit's work must pass with it."""
    assert job.base
    assert state.contract
    for record in (each for each in shared if not each.passed and len(state.tests.get(each.check.id, ())) > 1):
        before = services.checker.run(record.check, job.base, state.contract, retry=False)
        if lost := sorted(_passing(before) - _passing(record)):
            again = services.checker.run(record.check, record.commit, state.contract, retry=False, fresh=True)
            if lost := [name for name in lost if name not in _passing(again)]:
                yield f"Your work breaks tests of {record.check.criterion} that passed without it: {some_of(lost)}."


def _passing(record: Record) -> set[str]:
    return set(record.tests).difference(record.failing)


def with_its_cause(services: RunServices, state: State, record: Record) -> Record:
    """A failing record of a check that was green, with the unit since whose merge it has failed."""
    check, contract = record.check, state.contract
    assert contract
    if record.passed or not state.policy.selects_checks or check.id not in state.green:
        return record
    commits = services.repo.history(state.green_at[check.id], record.commit)

    def fails(commit: str) -> bool:
        return not services.checker.run(check, commit, contract, expected=state.tests[check.id], retry=False).passed

    place = bisect_left(commits, True, key=fails)
    units = {work.commit: address for address, work in state.works.items() if work.step == "merged"}
    if not (address := units.get(commits[place]) if place < len(commits) else None):
        return record
    files = some_of(services.repo.changed(state.works[address].base or state.base, commits[place]))
    cause = f"It has failed since `{address}` was merged, which changed {files}."
    return record.model_copy(update={"reason": f"{record.reason} {cause}"})
