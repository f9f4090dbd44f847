"""Decides what happens next in a run.

Each stage says what it wants: events, jobs, or a stop. Events go first, as they change what
is wanted. Jobs fill the free slots. A stop is written only when nothing else can move, so one
unit's trouble never holds up another's work.
"""

from collections.abc import Callable, Iterator

from makegood.core import events as ev
from makegood.core.decide import contract, executing, finishing, intake, planning
from makegood.core.decide.actions import Action, job, stop
from makegood.core.job_kinds import JOB_KINDS, named
from makegood.core.jobs import Job
from makegood.core.plan import ROOT
from makegood.core.stages import MOVES, Stage, Stop
from makegood.core.state import State
from makegood.core.text import count, one_line

_STEPS: dict[Stage, Callable[[State], Iterator[Action]]] = {
    "intake": intake.intake,
    "contract": contract.contract,
    "planning": planning.planning,
    "plan_review": planning.plan_review,
    "approval": planning.approval,
    "executing": executing.executing,
    "integrating": finishing.integrating,
    "evaluating": finishing.evaluating,
}


def decide(state: State) -> list[ev.Event]:
    """The next events. An empty list means: wait for a running job, or for the operator."""
    if state.over or state.stop:
        return []
    running = state.running
    if state.halt:
        return [] if running else [ev.Stopped(stop=state.halt)]
    if answers := list(_standing_answers(state)):
        return answers
    if not running and (changes := _change_of_mode(state)):
        return changes

    actions = list(_actions(state))
    if events := [action for action in actions if isinstance(action, ev.Event)]:
        return events

    asking = {asking.asker for asking in state.unanswered}
    orders: list[ev.Event] = [
        ev.JobResumed(job=id) for id, job in state.jobs.items() if job.paused and id not in asking
    ]
    free = max(0, state.bounds.parallel - len(running))
    jobs = sorted((action for action in actions if isinstance(action, Job)), key=lambda job: job.priority)
    orders += [ev.JobOrdered(job=job) for job in jobs[:free]]
    if running or orders:
        return orders[:free]
    return [ev.Stopped(stop=_why_waiting(state, [action for action in actions if isinstance(action, Stop)]))]


def actor_of(state: State, decision: ev.Event) -> str:
    actor = MOVES[state.stage, decision.to].actor if isinstance(decision, ev.Moved) else "system"
    return "system" if actor == "evaluator" and not state.policy.agrees else actor


def _change_of_mode(state: State) -> list[ev.Event]:
    """No run becomes quick: what was agreed would still bind."""
    policy, wanted = state.policy, state.terms.settings.run.mode
    if wanted in (policy.mode, "quick") or (not policy.agrees and state.stage in ("planning", "evaluating")):
        return []
    back = [] if policy.agrees or state.stage == "intake" else [ev.Moved(to="intake")]
    return [*back, ev.ModeChanged(policy=policy.in_mode(wanted))]


def _actions(state: State) -> Iterator[Action]:
    """A job for the whole project runs alone, before the stage's own steps."""
    if any(open_job.job.kind.stage for open_job in state.jobs.values()):
        return
    for kind in JOB_KINDS.values():
        if kind.stage == state.stage and not state.jobs and (inputs := named(kind.due)(state)) is not None:
            yield job(state, kind.name, ROOT, **inputs)
            return
    yield from _STEPS[state.stage](state)


def _standing_answers(state: State) -> Iterator[ev.Event]:
    """Answers and approvals made for the operator, from the answers file, earlier runs and `--yes`."""
    for asking in state.unanswered:
        question = asking.question
        if question.purpose != "ask":
            continue
        if question.topic in state.terms.answers:
            yield ev.Answered(question=asking.id, text=state.terms.answers[question.topic], source="answers")
        elif known := state.memory.answer_to(question):
            yield ev.Answered(question=asking.id, text=known, source="memory")
        elif state.terms.yes and question.suggestion:
            yield ev.Answered(question=asking.id, text=question.suggestion, source="suggestion")
    if state.terms.yes and state.awaiting and not _would_retire(state):
        yield ev.Approved(what=state.awaiting)


def _would_retire(state: State) -> list[str]:
    """Criteria that the charter would retire. The operator must see that, so `--yes` does not approve it."""
    proposed = state.charter.retires if state.charter and state.awaiting == "charter" else ()
    return [id for id in proposed if id not in state.waived]


def _why_waiting(state: State, stops: list[Stop]) -> Stop:
    if unanswered := state.unanswered:
        first = unanswered[0]
        sentence = f"{count(len(unanswered), 'question')} for you. {first.id}: {one_line(first.question.text, 400)}"
        return stop(state, "needs_answer", sentence, f'makegood answer {first.id} "…"')
    if state.awaiting:
        why = f" It would retire {', '.join(ids)}." if (ids := _would_retire(state)) else ""
        return stop(state, "needs_approval", f"The {state.awaiting} waits for your approval.{why}", "makegood approve")
    return stops[0] if stops else stop(state, "bug", "Nothing can move, and makegood cannot say why.", "makegood log")
