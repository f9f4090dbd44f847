"""The actions that a stage can ask for (an event, a job or a stop), and shared helpers that make them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from makegood.core import events as ev
from makegood.core.errors import RESUME, Mechanism
from makegood.core.job_kinds import JOB_KINDS
from makegood.core.jobs import Job
from makegood.core.stages import Stop
from makegood.core.state import State
from makegood.core.text import count, one_line

Action = ev.Event | Job | Stop
Inputs = dict[str, Any]  # a job's fields, by name


def stop(state: State, mechanism: Mechanism, sentence: str, next: str = RESUME) -> Stop:
    return Stop(stage=state.stage, mechanism=mechanism, sentence=sentence, next=next)


def is_open(state: State, role: str, subject: str) -> bool:
    return f"{role}/{subject}/{state.numbers[role, subject]}" in state.jobs


def job(state: State, role: str, subject: str, **inputs: Any) -> Job | Stop:
    """A job, on trunk unless it is given a base; or a stop, if the last two such jobs ended unfinished."""
    assert {"base", "priority", *JOB_KINDS[role].inputs} >= inputs.keys(), f"{role} does not take {list(inputs)}"
    misses = state.misses.get((role, subject), [])
    if len(misses) >= 2:
        sentence = f"The {role} of `{subject}` gave nothing usable in two jobs: {one_line(misses[-1].reason, 400)}"
        return stop(state, "gave_up" if misses[-1].cause == "gave_up" else "no_usable_reply", sentence)
    return Job(role=role, subject=subject, number=state.numbers[role, subject] + 1, **{"base": state.trunk, **inputs})


def replan(state: State, failures: Mapping[str, Sequence[str]], criteria: Sequence[str] = ()) -> Iterator[Action]:
    planning = state.planning
    if not state.policy.agrees:
        why = one_line(next(failure for said in failures.values() for failure in said), 400)
        sentence = f"This is more than quick mode could do. {why} Standard mode begins again, with an interview."
        yield stop(state, "too_large", sentence, f"{RESUME} --set run.mode=standard")
        return
    if planning.replans < state.bounds.replans + planning.granted:
        yield ev.Replanned(failures={level: tuple(said) for level, said in failures.items()}, criteria=tuple(criteria))
        yield ev.Moved(to="planning")
        return
    first, *others = (failure for said in failures.values() for failure in said)
    more = f" (and {count(len(others), 'more failure')})" if others else ""
    sentence = (
        f"{one_line(first, 400)}{more} That is the cap of {count(state.bounds.replans, 'replan')}: "
        "raise it, give guidance with `answer`, `amend` or `waive` a criterion, or `cancel`."
    )
    yield stop(
        state, "replan_cap", sentence, f"{RESUME} --set bounds.replans={planning.replans - planning.granted + 1}"
    )
