"""Which checks fall due when, and whether a criterion is met. No agent's claim can make it so."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from makegood.core.checks import Check, Record
from makegood.core.jobs import Job
from makegood.core.plan import CONTRACT, ROOT
from makegood.core.state import State

README = Check(kind="readme", origin="system")


def checks_of(state: State, criteria: Iterable[str]) -> list[Check]:
    wanted = set(criteria) - state.waived
    return [check for check in state.contract.checks if check.criterion in wanted] if state.contract else []


def all_checks(state: State) -> list[Check]:
    return checks_of(state, (criterion.id for criterion in state.criteria))


def _needs_of(state: State, check: Check) -> set[str]:
    """What a check needs of the sandbox. If the run stored no runner's needs, the check's kind names its need."""
    if check.web or check.kind == "browser":
        return {"loopback"} if check.web else {"browser", "loopback"}
    known = state.equipment.needs
    return set(known.get(check.kind, ()) if known else [check.kind])


def lacking(state: State, check: Check) -> list[str]:
    """What this sandbox would need before the check could count."""
    criteria = state.criteria if check.criterion and check.kind != "operator" else ()
    asked = [c.needs for c in criteria if c.id == check.criterion]
    return sorted(_needs_of(state, check).union(*asked) & state.equipment.lacks.keys())


def can_run(state: State, check: Check) -> bool:
    return check.kind != "operator" and not (state.equipment.lacks and lacking(state, check))


def counts(state: State, check: Check) -> bool:
    """An architect's check counts once it was seen to fail on the skeleton. A guard's check just must not be broken."""
    return check.origin != "architect" or check.kind == "operator" or check.id in state.proven


def flaw_in(proof: Record, *, guard: bool) -> str | None:
    """Why a check's record on the skeleton does not let it count."""
    name = f"The check of {proof.check.criterion} ({proof.check.label})"
    if proof.broken:
        return f"{name} is broken: {proof.reason}"
    if proof.passed and not guard:
        return f"{name} passes on the skeleton, so it cannot show that anything was built."
    return None


def usable(state: State, checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if can_run(state, check) and counts(state, check)]


def claimants(state: State, criterion: str) -> list[str]:
    return list(_claimants(state, criterion))


def _claimants(state: State, criterion: str) -> Iterator[str]:
    for leaf in state.plan.claimants.get(criterion, ()):
        work = state.works[leaf]
        if criterion not in work.released and work.step != "dropped":
            yield leaf


def owned(state: State, address: str) -> list[str]:
    """The criteria that this leaf alone claims."""
    criteria = (criterion for criterion in state.plan.units[address].criteria if criterion not in state.waived)
    return [criterion for criterion in criteria if [*islice(_claimants(state, criterion), 2)] == [address]]


def stay_green(state: State) -> list[Check]:
    checks = (record.check for record in state.green.values())
    return [check for check in checks if check.criterion not in state.waived and can_run(state, check)]


def suites(state: State) -> list[Check]:
    """An existing project's own tests."""
    return state.survey.checks if state.survey else []


def quick_suites(state: State) -> list[Check]:
    """The project's own test suites that are quick enough for every gate to run in full."""
    records = state.survey.suites if state.survey else ()
    return [record.check for record in records if record.seconds <= state.terms.settings.project.slow_seconds]


def linters(state: State, *, quick: bool = False) -> list[Check]:
    """An existing project's own linters. A unit's gate runs only the quick ones."""
    project = state.terms.settings.project
    found = state.survey.linters if state.survey and project.lint else ()
    return [each.check for each in found if not quick or each.seconds <= project.slow_seconds]


def start_check(state: State) -> Check | None:
    if not (state.contract and state.contract.start):
        return None
    return Check(kind="start", origin="system", command=state.contract.start, web=state.contract.web)


def readme_check(state: State) -> Check | None:
    """Its commands are run only where every check can be, since its test command runs them all."""
    if not (state.policy.runs_readme and (contract := state.contract)):
        return README if state.policy.readme else None
    checks, start = all_checks(state), start_check(state)
    if any(lacking(state, check) for check in (*checks, *filter(None, [start]))):
        return README
    paths = dict.fromkeys(check.path for check in checks if check.path and not check.held_out)
    waived = dict.fromkeys(check.path for check in contract.checks if check.path and check not in checks)
    excused = [path for path in waived if path not in paths]
    return README.but(runs=True, web=contract.web, only=[*paths], excused=excused)


def to_list(state: State, checks: Iterable[Check]) -> tuple[Check, ...] | None:
    """Those of a contract's checks that are listed in the project. None if it has no such list."""
    if not state.policy.standalone or state.policy.project_conventions:
        return None
    listed = tuple(c for c in checks if c.criterion not in state.waived and c.kind != "operator" and not c.held_out)
    return listed if listed or state.memory.checks or (state.contract and state.contract.listed) else None


def list_is_stale(state: State) -> bool:
    assert state.contract
    return tuple(check.id for check in to_list(state, state.contract.checks) or ()) != state.contract.listed


def catching(state: State, criterion: str) -> list[Check]:
    """What a seeded bug is tried on: first the start check, which shows a broken build, then the likeliest."""
    checks = [*filter(None, [start_check(state)]), *checks_of(state, [criterion]), *all_checks(state), *suites(state)]
    return [check for check in _unique(checks) if can_run(state, check) and check.id in state.final]


def final_checks(state: State) -> list[Check]:
    """All that must pass on a clean checkout of the delivered commit."""
    container = state.shipped.container if state.shipped else None
    system = [check for check in (start_check(state), readme_check(state), container) if check]
    theirs = [*suites(state), *linters(state)]
    return _unique([*usable(state, all_checks(state)), *stay_green(state), *theirs, *usable(state, system)])


def gate_checks(state: State, address: str) -> list[Check]:
    """What the commit that a unit puts on trunk must pass, its own checks first. See also `standing`."""
    own = usable(state, state.works[address].checks)
    if address == ROOT:
        checks = [*own, *final_checks(state)]
    else:
        standing = [] if state.policy.selects_checks else stay_green(state)
        checks = [*usable(state, checks_of(state, owned(state, address))), *own, *standing, *suites(state)]
        checks += linters(state, quick=True)
    replaced = restated(state, address)
    return _unique([check for check in checks if check.id not in replaced])


def standing(state: State, job: Job) -> list[Record]:
    """What is green and must stay so, beside a gate's or a merge's own checks. Only the job can tell which to run."""
    if not state.policy.selects_checks or job.subject in (ROOT, CONTRACT):
        return []
    apart = {check.id for check in job.checks}.union(*(restated(state, address) for address in job.subjects))
    ids = state.works[job.subject].inherited if job.role == "gate" else state.green
    records = (record for id, record in state.green.items() if id in ids and id not in apart)
    return [record for record in records if record.check.criterion not in state.waived and can_run(state, record.check)]


def restated(state: State, address: str) -> set[str]:
    """Ids of earlier builders' examples that this unit gives a new result, just as it may edit their test files."""
    own = state.works[address].checks
    inputs = {(check.command, check.stdin) for check in own if check.kind == "example"}
    if not inputs:
        return set()
    earlier = (record.check for record in state.green.values() if record.check.origin == "builder")
    return {c.id for c in earlier if c.kind == "example" and (c.command, c.stdin) in inputs and c not in own}


def branch_checks(state: State, address: str) -> list[Check]:
    """What a unit must pass before it is merged, on its own base, which lacks whatever has merged since."""
    work = state.works[address]
    own = {*work.checks, *(() if address == ROOT else checks_of(state, owned(state, address)))}
    return [
        check
        for check in gate_checks(state, address)
        if check.id not in state.green or check.id in work.inherited or check in own
    ]


def merge_checks(state: State, batch: Sequence[str]) -> tuple[list[Check], list[Check]]:
    """The checks that a batch must pass; and those that may fail: of shared criteria that it completes, say."""
    required = {check.id: check for address in batch for check in gate_checks(state, address)}
    claimed = {criterion for address in batch if address != ROOT for criterion in state.plan.units[address].criteria}
    last = [c for c in claimed if all(state.works[leaf].settled or leaf in batch for leaf in _claimants(state, c))]
    if state.policy.selects_checks:  # this work may have mended one that is red
        last += [record.check.criterion for record in state.red.values() if record.check.criterion]
    due = (check for check in usable(state, checks_of(state, last)) if check.id not in state.green)
    return [*required.values()], [check for check in due if check.id not in required]


def is_green(state: State, criterion: str, records: Mapping[str, Record]) -> bool:
    checks = checks_of(state, [criterion])
    return bool(checks) and all(counts(state, c) and c.id in records and records[c.id].passed for c in checks)


def is_met(state: State, criterion: str) -> bool | None:
    """True only with passing records on the final commit, and the approval of any judge. None while not known."""
    if criterion in state.waived or any(dispute.criterion == criterion for dispute in state.open_disputes):
        return None
    seen = {**state.red, **state.final}
    if any(not seen[check.id].passed for check in checks_of(state, [criterion]) if check.id in seen):
        return False
    if not state.policy.agrees:
        return is_green(state, criterion, state.final) or None
    if not (state.report and state.report.commit == state.trunk and is_green(state, criterion, state.final)):
        return None
    return any(verdict.met for verdict in state.report.verdicts if verdict.criterion == criterion)


def _unique(checks: list[Check]) -> list[Check]:
    return list({check.id: check for check in checks}.values())
