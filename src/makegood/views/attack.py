"""What was done to find faults in the product and in its checks, in a few plain sentences."""

from collections import Counter
from collections.abc import Iterator

from makegood.core import defects, oracle
from makegood.core.findings import SeededBug
from makegood.core.state import State
from makegood.core.text import count, one_line
from makegood.core.value import Value

_COUNTED = ("caught", "caught_later", "survived")


class BugView(Value):
    criterion: str
    text: str
    caught_at_first: bool
    caught: bool
    id: str
    path: str
    reason: str  # the failure that caught it, or why it is not counted


def bugs_of(state: State, *, counted: bool) -> tuple[BugView, ...]:
    bugs = ((id, each) for id, each in state.attack.bugs.items() if each.state != "untried")
    return tuple(_bug(id, each) for id, each in bugs if (each.state in _COUNTED) == counted)


def _bug(id: str, seeded: SeededBug) -> BugView:
    return BugView(
        **seeded.bug.model_dump(include={"criterion", "text", "path"}),
        caught_at_first=seeded.state == "caught",
        caught=seeded.state in ("caught", "caught_later"),
        id=id,
        reason=seeded.reason,
    )


def summary_of(state: State) -> tuple[str, ...]:
    if not (state.policy.attack and (state.attack.rounds or state.attack.seedings or state.report)):
        return ()
    return (*_tried(state), *_found(state), *seeded(state), _remaining(state))


def not_shown(state: State) -> Iterator[str]:
    """What the attack left undone or could not show, for the list of what is not verified."""
    attack, steps = state.attack, {"attack": "The attack", "seeding": "Seeding bugs", "survivors": "Catching survivors"}
    if not state.policy.attack:
        return
    yield from (f"{steps[step]} was not done: {one_line(why, 300)}" for step, why in attack.undone.items())
    if attack.confirmed and attack.seedings:
        yield "The last attack still found defects, and the repairs were not attacked in turn (bounds.attack_rounds)."
    for bug in (attack.bugs[id].bug for id in attack.having("survived")):
        yield f"No check would catch this bug in {bug.criterion}: {bug.text}"
    for check in (check for check in oracle.all_checks(state) if check.id in state.unproved and state.report):
        yield f"The check of {check.criterion} ({check.label}) is unproved: it has only failed before its tests began."


def was_attacked(state: State) -> bool:
    return state.attack.rounds > ("attack" in state.attack.undone)


def _tried(state: State) -> Iterator[str]:
    attack = state.attack
    if was_attacked(state):
        what = f": {'; '.join(one_line(each, 50).rstrip('.') for each in attack.tried)}" if attack.tried else ""
        yield f"A tester attacked it{f' {attack.rounds} times' * (attack.rounds > 1)}{what}."
    else:
        yield "No tester attacked it."


def _found(state: State) -> Iterator[str]:
    earlier = {finding.id for finding in state.memory.defects}
    states = Counter(each.state for each in defects.findings_of(state) if each.id not in earlier)
    if states:
        parts = (f"{states[name]} {name}" for name in ("mended", "rejected", "waived", "open") if states[name])
        yield f"Reviewers, testers and the judge made {count(states.total(), 'finding')}: {', '.join(parts)}."


def seeded(state: State) -> Iterator[str]:
    bugs, others = bugs_of(state, counted=True), len(bugs_of(state, counted=False))
    if not bugs:
        yield "No seeded bug measured the checks."
        return
    first, last = sum(bug.caught_at_first for bug in bugs), sum(bug.caught for bug in bugs)
    noun = "rule-made bug" if state.attack.by_rule else "seeded bug"
    later = f" at first, and {last} in the end" * (last > first)
    uncounted = f" Not counted: {others} that broke the build or changed nothing." * bool(others)
    yield f"Of {count(len(bugs), noun)}, the checks caught {first}{later}.{uncounted}"
    if len(latest := [bug for bug in bugs if bug.id in state.attack.latest]) not in (0, len(bugs)):
        yield f"Of the last seeder's {len(latest)}, they caught {sum(bug.caught_at_first for bug in latest)} at first."


def _remaining(state: State) -> str:
    known = len(defects.known_defects(state))
    return f"{count(known, 'known defect')} remain{'s' * (known == 1)}." if known else "No known defect remains."
