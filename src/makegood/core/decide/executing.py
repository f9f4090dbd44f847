"""Decides each leaf's next step: building, its gate, review or the merge queue."""

from collections.abc import Iterator

from makegood.core import events as ev
from makegood.core import oracle
from makegood.core.decide.actions import Action, job, replan
from makegood.core.decide.contract import amending
from makegood.core.decide.planning import repair
from makegood.core.jobs import Queued
from makegood.core.levels import waits_for
from makegood.core.plan import ROOT, parent_of
from makegood.core.state import SETTLED, State, Work
from makegood.core.text import count

_BUILD_PRIORITY = 1_000_000  # ordered last, since finishing a started unit frees its dependants


def executing(state: State) -> Iterator[Action]:
    works = state.works
    left = [leaf for leaf in state.plan.by_urgency if works[leaf].step not in SETTLED]
    # Any planned work may yet mend a red criterion, or be needed to.
    repairs = [] if left and state.policy.selects_checks else [*_repairs(state)]
    actions = repairs or [*advance(state, left)]
    yield from actions
    if actions or state.jobs or state.unanswered:
        return
    if not left:
        yield ev.Moved(to="integrating")
        return
    failures: dict[str, list[str]] = {}
    for leaf in state.plan.leaves:
        if works[leaf].step == "dead":
            failures.setdefault(parent_of(leaf), []).append(why_dead(f"`{leaf}`", works[leaf]))
    if failures:
        yield from replan(state, failures)


def why_dead(name: str, work: Work) -> str:
    last = " ".join([*work.notes, *(record.failure for record in work.records if not record.passed)])
    return f"{name} is dead after {count(work.failures, 'attempt')}. {last}".strip()


def _repairs(state: State) -> Iterator[Action]:
    """Add a repair unit for a criterion that fails after every leaf that claims it has merged."""
    for record in state.red.values():
        criterion = record.check.criterion
        if not criterion or criterion in state.waived or any(d.criterion == criterion for d in state.open_disputes):
            continue
        if not oracle.usable(state, [record.check]):
            continue  # no gate could run this check on a repair, so repairs would never end
        claimants = oracle.claimants(state, criterion)
        if claimants and all(state.works[leaf].settled for leaf in claimants):
            yield repair(state, [criterion], [record.failure])
            return


def advance(state: State, addresses: list[str]) -> Iterator[Action]:
    """The next step of any amendment, and of `addresses`, which lists all unsettled work, most urgent first."""
    works, drafting, attempts = state.works, state.drafting, state.bounds.unit_attempts
    # One merge at a time moves trunk.
    may_merge = not any(open_job.job.role == "merge" for open_job in state.jobs.values())
    may_merge = may_merge and not any(works[address].step == "land" for address in addresses)
    yield from amending(state, may_merge=may_merge)
    may_merge &= not (drafting and drafting.step in ("merge", "land"))

    disputed = {dispute.criterion for dispute in state.open_disputes}
    unsettled = set(addresses)
    free = state.bounds.parallel - len(state.running)
    queue = []
    for address in addresses:
        work = works[address]
        if work.busy:
            continue
        held = disputed and (address == ROOT or not disputed.isdisjoint(state.plan.units[address].criteria))
        match work.step:
            case "build" if work.failures >= attempts:
                yield ev.UnitDied(address=address)
            case "build":
                if free > 0 and not held and (address == ROOT or unsettled.isdisjoint(waits_for(state, address))):
                    free -= 1
                    yield _build(state, address, work)
            case "gate" | "review" if not held:
                yield _examine(state, address, work)
            case "merge" if not held:
                queue.append(address)
            case "land":
                assert work.landing
                yield ev.UnitMerged(address=address, trunk=work.landing.commit)
            case "dead" if work.failures < attempts:
                yield ev.UnitRevived(address=address)
    if may_merge and queue:
        yield _merge(state, queue)


def _build(state: State, address: str, work: Work) -> Action:
    red = [
        record for record in state.final.values() if not record.passed and record.check.criterion not in state.waived
    ]
    return job(
        state,
        "integrator" if address == ROOT else "builder",
        address,
        commit=work.commit,
        commit_base=work.base,
        attempt=work.failures + 1,
        notes=work.notes,
        records=work.records or (red if address == ROOT else ()),
        priority=_BUILD_PRIORITY - state.plan.path_left.get(address, 0),
    )


def _examine(state: State, address: str, work: Work) -> Action:
    done = {"base": work.base, "commit": work.commit, "commit_base": work.base, "summary": work.summary}
    if work.step == "review":
        earlier = work.review.findings if work.review and not work.review.approve else ()
        return job(state, "reviewer", address, records=work.records, notes=earlier, priority=3, **done)
    checks = oracle.branch_checks(state, address)
    # If the builder changed nothing, these checks show whether there was nothing left to do.
    claimed = oracle.checks_of(state, () if address == ROOT else state.plan.units[address].criteria)
    return job(state, "gate", address, checks=checks, tried=oracle.usable(state, claimed), priority=2, **done)


def _merge(state: State, queue: list[str]) -> Action:
    """Queued units share one run of the checks. If it fails, each is merged alone to find the one at fault."""
    batch = [address for address in queue if _may_share(state, address)]
    batch = batch if queue[0] in batch else queue[:1]
    checks, due = oracle.merge_checks(state, batch)
    first, *behind = (_queued(address, state.works[address]) for address in batch)
    if behind:
        checks += [check for check in due if check.id not in state.red or not state.policy.selects_checks]
        due = [check for check in due if check not in checks]
    done = first.model_dump(exclude={"address"})
    return job(state, "merge", first.address, behind=behind, checks=checks, tried=due, **done)


def _may_share(state: State, address: str) -> bool:
    """Whether a unit may merge in a batch. Not if it removes a test, which the others would still have to pass."""
    work = state.works[address]
    return not (work.alone or any(record.lost for record in work.records) or oracle.restated(state, address))


def _queued(address: str, work: Work) -> Queued:
    assert work.commit
    assert work.base
    return Queued(address=address, commit=work.commit, commit_base=work.base, summary=work.summary)
