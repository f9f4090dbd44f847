"""Decides the attack on a product whose checks all pass: testers, then seeded bugs, then checks for the survivors."""

from collections.abc import Iterator

from makegood.core import oracle
from makegood.core.checks import Record
from makegood.core.decide.actions import Action, is_open, job
from makegood.core.plan import ROOT, SURVIVORS, is_of_attack, subject_for
from makegood.core.state import State


def is_under_way(state: State) -> bool:
    """Whether a step has begun, whose results must be in the contract before anything else changes it."""
    attack, jobs = state.attack, (open_job.job for open_job in state.jobs.values())
    waiting = attack.to_review or attack.answer_due or attack.agreed or attack.having("untried")
    return bool(waiting) or any(each.kind.phase == "attack" or is_of_attack(each.subject) for each in jobs)


def go_on(state: State) -> Iterator[Action]:
    attack = state.attack
    commit = attack.tested.commit if attack.tested else None
    reviews: dict[str, tuple[Record, ...]] = {subject_for(id): (record,) for id, record in attack.to_review.items()}
    if attack.answer_due and attack.tested:
        reviews[SURVIVORS] = attack.tested.checks
    for subject, records in reviews.items():
        if not is_open(state, "reviewer", subject):
            yield job(state, "reviewer", subject, commit=commit, records=records)
    for id in attack.having("untried"):
        if not is_open(state, "trial", id):
            yield job(state, "trial", id, checks=oracle.catching(state, attack.bugs[id].bug.criterion))
    if attack.agreed and not (reviews or state.jobs):
        yield job(state, "freeze", ROOT, commit=commit, records=attack.agreed)


def next_step(state: State) -> Action | None:
    """None once the attack is over."""
    attack, bounds = state.attack, state.bounds
    if not state.policy.attack:
        return None
    if not attack.seedings and attack.rounds < state.attack_rounds and (attack.confirmed or not attack.rounds):
        return job(state, "tester", ROOT)
    if not attack.seedings and state.seeded_bugs:
        return job(state, "seeder", ROOT)
    survivors = [
        id
        for id in attack.having("survived")
        if id in attack.latest and attack.bugs[id].bug.criterion not in state.waived
    ]
    if survivors and (not attack.answers or (attack.objections and attack.answers < bounds.review_rounds)):
        earlier = attack.tested.commit if attack.objections and attack.tested else None
        return job(state, "tester", ROOT, bugs=survivors, notes=attack.objections, commit=earlier)
    # Checks that were written for one sample of bugs are measured only by a fresh one.
    if attack.seedings < state.seeding_rounds and not set(attack.latest).isdisjoint(attack.having("caught_later")):
        return job(state, "seeder", ROOT)
    return None
