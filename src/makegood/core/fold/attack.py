"""Tracks the attack in the state: the tester's findings, the seeded bugs, and the checks that come of both."""

from makegood.core.findings import SeededBug
from makegood.core.fold import building, findings
from makegood.core.jobs import Frozen, Job, Outcome, Reviewed, Seeded, Tested, Tried, Unfinished
from makegood.core.plan import ROOT, SURVIVORS, finding_in
from makegood.core.state import State, Work


def tested(state: State, job: Job, outcome: Tested | Unfinished) -> None:
    attack = state.attack
    if job.bugs:
        attack.answers, attack.objections = attack.answers + 1, ()
    else:
        attack.rounds, attack.confirmed = attack.rounds + 1, 0
    if isinstance(outcome, Unfinished):
        attack.undone["survivors" if job.bugs else "attack"] = outcome.reason
        return
    attack.tested, attack.tried = outcome, tuple(dict.fromkeys((*attack.tried, *outcome.tried)))
    attack.answer_due = bool(outcome.checks or outcome.harmless)
    for reported in outcome.findings:
        known = state.findings.get(reported.repeats or "") or findings.add(state, reported.text, "tester")
        finding = known.model_copy(update={"text": reported.text, "criterion": reported.criterion})
        if not reported.flaw:
            assert reported.record
            attack.to_review[finding.id] = reported.record
        elif reported.repeats:
            continue  # a check that shows nothing does not clear another role's remark
        elif reported.record and reported.record.passed:
            finding = finding.now("rejected", reported.flaw)
        else:
            finding = finding.now("open", reported.flaw)
        state.findings[finding.id] = finding


def reviewed(state: State, job: Job, outcome: Outcome) -> None:
    if not isinstance(outcome, Reviewed):
        return
    attack = state.attack
    if outcome.approve:
        findings.add_remarks(state, outcome.findings)
    if job.subject == SURVIVORS:
        _take_answer(state, outcome)
        return
    id = finding_in(job.subject)
    record = attack.to_review.pop(id)
    if outcome.approve:
        attack.agreed.append(record.model_copy(update={"check": record.check.but(criterion=id)}))
        attack.confirmed += 1
    else:
        state.findings[id] = state.findings[id].now("rejected", " ".join(outcome.findings))


def _take_answer(state: State, review: Reviewed) -> None:
    attack, tested = state.attack, state.attack.tested
    assert tested
    attack.answer_due = False
    if not review.approve:
        attack.objections = review.findings
        return
    attack.agreed += tested.checks
    attack.bugs |= {id: attack.bugs[id].now("harmless", why) for id, why in tested.harmless.items()}
    attack.bugs |= {id: attack.bugs[id].now("caught_later", why) for id, why in tested.caught.items()}


def seeded(state: State, job: Job, outcome: Seeded | Unfinished) -> None:
    attack = state.attack
    attack.seedings, attack.latest, attack.answers, attack.objections = attack.seedings + 1, (), 0, ()
    if isinstance(outcome, Unfinished):
        attack.undone["seeding"] = outcome.reason
    else:
        attack.by_rule = outcome.by_rule
        new = {f"B{number}": SeededBug(bug=bug) for number, bug in enumerate(outcome.bugs, len(attack.bugs) + 1)}
        attack.bugs, attack.latest = attack.bugs | new, tuple(new)


def tried(state: State, job: Job, outcome: Tried) -> None:
    attack = state.attack
    attack.bugs[job.subject] = attack.bugs[job.subject].now(outcome.result, outcome.reason)
    state.unproved -= set(outcome.proved)


def frozen(state: State, job: Job, outcome: Frozen) -> None:
    """A finding that has a check becomes a criterion, so that it is repaired, disputed or waived like any other."""
    assert state.charter
    added = tuple(state.findings[r.check.criterion or ""].as_criterion() for r in job.records if not r.passed)
    state.charter = state.charter.model_copy(update={"criteria": state.charter.criteria + added})
    state.contract, state.attack.agreed = outcome.contract, []
    building.move_trunk(state, outcome.contract.commit)
    state.tests |= {record.check.id: record.tests for record in outcome.records}
    building.take_records(state, outcome.records)
    state.final |= {record.check.id: record for record in outcome.records if not record.passed}
    state.waive(())  # a finding goes with its criterion, if that was waived meanwhile
    if added:
        state.works[ROOT] = Work()
