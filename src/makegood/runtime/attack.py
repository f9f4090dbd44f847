"""The system's own jobs in an attack: trying the checks on a seeded bug, and freezing new checks."""

from makegood.agents.context import RunServices
from makegood.checks.inputs import Change
from makegood.checks.seeding import NoSuchPassage, run_on_bug, with_bug
from makegood.checks.standalone import committed
from makegood.core import oracle
from makegood.core.checks import Record
from makegood.core.commit_style import in_style
from makegood.core.jobs import Frozen, Job, Tried
from makegood.core.state import State
from makegood.core.text import one_line


def trial(services: RunServices, state: State, job: Job) -> Tried:
    """It ends at the first check that fails, except that its criterion's unproved checks all run."""
    assert job.base
    assert state.contract
    bug = state.attack.bugs[job.subject].bug
    try:
        commit = with_bug(services.repo, job.base, bug)
    except NoSuchPassage as error:
        return Tried(result="breaks_build", reason=str(error))
    unproved = {check.id for check in job.checks if check.criterion == bug.criterion} & state.unproved
    failures: list[Record] = []
    records = filter(Change(services.repo, job.base, commit).affects, (state.final[c.id] for c in job.checks))
    for record in run_on_bug(services.checker, commit, state.contract, records):
        unproved.discard(record.check.id)
        if not record.passed and (record.check.kind == "start" or record.failed_at == "load"):
            return Tried(result="breaks_build", reason=record.for_builders.reason)
        failures += [record] * (not record.passed)
        if failures and not unproved:
            break
    proved = tuple(each.check.id for each in failures if each.failed_at == "test")
    return Tried(result="caught", reason=failures[0].failure, proved=proved) if failures else Tried(result="survived")


def freeze(services: RunServices, state: State, job: Job) -> Frozen:
    """Commits the checks of `job.records` on trunk. With none, it only brings the list of checks up to date."""
    assert job.base
    assert state.contract
    repo, old, new = services.repo, state.contract, tuple(record.check for record in job.records)
    # By name, since the tester's commit also holds the checks of findings that were rejected.
    written = repo.files(job.commit or job.base).keys() - repo.files(job.base).keys()
    paths = [path for check in new for path in check.frozen if path in written]
    content = repo.overlay(job.base, job.commit or job.base, paths)
    draft = old.but(commit=content, checks=(*old.checks, *new))
    contract = committed(repo, state, draft, job.base, _message(state, job.records))
    failing = (record.check for record in job.records if not record.passed and oracle.can_run(state, record.check))
    records = [services.checker.run(check, contract.commit, contract, retry=False) for check in failing]
    return Frozen(contract=contract, records=(*records, *(record for record in job.records if record.passed)))


def _message(state: State, records: tuple[Record, ...]) -> str:
    found = [one_line(state.findings[r.check.criterion or ""].text, 300) for r in records if not r.passed]
    title = "Add checks for defects" if found else "Add checks for cases that had none"
    body = "".join(f"\n\n{text}" for text in found)
    return in_style(state.commit_style, "test", (title if records else "Update the list of checks") + body)
