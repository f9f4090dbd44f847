"""The last two stages: every check on a clean checkout and the attack, then the judge."""

from collections.abc import Iterator

from makegood.core import defects, oracle
from makegood.core import events as ev
from makegood.core.charter import Question
from makegood.core.checks import Check
from makegood.core.decide import attacking
from makegood.core.decide.actions import Action, Inputs, is_open, job, replan, stop
from makegood.core.decide.executing import advance, why_dead
from makegood.core.errors import RESUME
from makegood.core.plan import CONTRACT, ROOT
from makegood.core.stages import Stop
from makegood.core.state import State


def integrating(state: State) -> Iterator[Action]:
    work = state.works[ROOT]
    if is_open(state, "prove", CONTRACT) or is_open(state, "verify", ROOT) or is_open(state, "ship", ROOT):
        return  # an amendment waits, or these jobs' records would be mistaken for those of its new checks
    if attacking.is_under_way(state):
        yield from attacking.go_on(state)
        return
    if state.open_disputes or work.step in ("gate", "review", "merge", "land"):
        yield from advance(state, [ROOT])
        return
    if state.jobs or state.unanswered:
        return

    checks, due = oracle.all_checks(state), oracle.final_checks(state)
    shown = {id for id, record in state.final.items() if record.passed}
    red = [check for check in due if check.id in state.final and check.id not in shown]
    # A finding's repair will change trunk, so to run the other checks first would be wasted.
    repairing = any(check.origin == "tester" for check in red)
    if unproven := [check for check in checks if oracle.can_run(state, check) and not oracle.counts(state, check)]:
        yield job(state, "prove", CONTRACT, checks=unproven)
    elif oracle.list_is_stale(state):
        yield job(state, "freeze", ROOT)
    elif not repairing and state.policy.ships and not (state.shipped and state.shipped.commit == state.trunk):
        yield job(state, "ship", ROOT)
    elif not repairing and (unseen := [check for check in due if check.id not in state.final]):
        yield job(state, "verify", ROOT, checks=unseen)
    elif red:
        if actions := list(advance(state, [ROOT])):
            yield from actions
        else:
            yield from _replan_for(state, red, why_dead("The integration", work))
    elif lacking := [check for check in checks if check.id not in shown and oracle.lacking(state, check)]:
        yield _lacks(state, lacking)
    elif step := attacking.next_step(state):
        yield step
    elif unjudged := [check for check in checks if check.id not in state.final]:
        yield _ask_for_verdicts(state, unjudged)
    elif refused := [check for check in checks if check.id not in shown]:
        yield from _replan_for(state, refused)
    else:
        yield ev.Moved(to="evaluating")


def _replan_for(state: State, red: list[Check], *more: str) -> Iterator[Action]:
    failures = [state.final[check.id].failure for check in red]
    criteria = dict.fromkeys(check.criterion for check in red if check.criterion)
    yield from replan(state, {ROOT: [*failures, *more]}, list(criteria))


def _lacks(state: State, checks: list[Check]) -> Stop:
    criteria = ", ".join(dict.fromkeys(str(check.criterion) for check in checks))
    needs = sorted({need for check in checks for need in oracle.lacking(state, check)})
    sentence = (
        f"Everything is built, but {criteria} cannot be shown in this sandbox, which lacks {' and '.join(needs)}."
    )
    turned_off = "browser" in needs and state.terms.settings.sandbox.browser == "off"
    if fixes := dict.fromkeys(filter(None, (state.equipment.lacks[need] for need in needs))):
        sentence += f" To supply it: {' && '.join(fixes)}"
    return stop(state, "sandbox_lacks", sentence, f"{RESUME} --set sandbox.browser=auto" if turned_off else RESUME)


def _ask_for_verdicts(state: State, checks: list[Check]) -> ev.Asked:
    questions = tuple(
        Question(
            topic="done", text=f"Is {c.id} met? {c.text}\nAnswer yes, or no and why.", purpose="verdict", criterion=c.id
        )
        for c in state.criteria
        if any(check.criterion == c.id for check in checks)
    )
    return ev.Asked(questions=questions, asker=ROOT, key=state.trunk)


def judging_due(state: State) -> Inputs | None:
    """Each commit is judged once: asking again until some judge agrees would prove nothing."""
    judged = state.report and state.report.commit == state.trunk
    return None if judged or not state.policy.agrees or state.open_disputes else {"records": list(state.final.values())}


def delivery_due(state: State) -> Inputs | None:
    return None if state.open_disputes or _unmet(state) or state.delivered == state.trunk else {}


def evaluating(state: State) -> Iterator[Action]:
    if state.jobs:
        return
    if state.open_disputes:
        yield ev.Moved(to="integrating")
    elif unmet := _unmet(state):
        assert state.report
        reasons = {verdict.criterion: verdict.reason for verdict in state.report.verdicts}
        reasons |= {finding.id: finding.text for finding in defects.refusals(state)}
        failures = [f"The judge refused {id}: {reasons.get(id, 'no verdict')}" for id in unmet]
        yield from replan(state, {ROOT: failures}, unmet)
    elif state.delivered == state.trunk:
        yield ev.Moved(to="completed")


def _unmet(state: State) -> list[str]:
    criteria = [criterion.id for criterion in state.criteria if not oracle.is_met(state, criterion.id)]
    return [*criteria, *(finding.id for finding in defects.refusals(state))]
