"""Decides how the checks are written, reviewed and frozen, at first and whenever one is disputed."""

from collections.abc import Iterator

from makegood.core import events as ev
from makegood.core import oracle
from makegood.core.charter import Question
from makegood.core.decide.actions import Action, job
from makegood.core.plan import CONTRACT
from makegood.core.state import Dispute, Drafting, State


def contract(state: State) -> Iterator[Action]:
    drafting = state.drafting
    if not drafting:
        yield ev.Moved(to="planning")
    elif drafting.busy:
        return
    elif drafting.draft and (drafting.step == "land" or drafting.reviews >= state.bounds.review_rounds):
        yield ev.ContractFrozen(contract=drafting.draft, trunk=drafting.draft.commit)
    else:
        yield _write_or_review(state, drafting)


def amending(state: State, *, may_merge: bool) -> Iterator[Action]:
    """The next step in settling disputes. One is handled at a time, so that each amendment builds on the last."""
    drafting = state.drafting
    active = drafting.dispute if drafting else None
    if referrals := [_referral(d) for d in state.open_disputes if d is not active and _is_for_operator(state, d)]:
        yield from referrals
    elif not drafting:
        if state.open_disputes:
            yield _write_or_review(state, Drafting(dispute=state.open_disputes[0]))
    elif drafting.busy:
        return
    elif drafting.step == "land":
        assert drafting.draft
        assert drafting.landing
        yield ev.ContractFrozen(contract=drafting.draft, trunk=drafting.landing.commit)
    elif drafting.step == "merge":
        if may_merge:
            yield _merge(state, drafting)
    elif drafting.reviews >= state.bounds.review_rounds:
        yield from _ask_for_help(state, drafting)
    else:
        yield _write_or_review(state, drafting)


def _write_or_review(state: State, drafting: Drafting) -> Action:
    notes: tuple[str, ...] = (drafting.dispute.reason,) if drafting.dispute else ()
    notes += tuple(f"The reviewer: {finding}" for finding in drafting.findings)
    commit = drafting.draft.commit if drafting.draft else None
    if drafting.step == "write":
        return job(state, "architect", CONTRACT, commit=commit, commit_base=drafting.base, notes=notes)
    return job(state, "reviewer", CONTRACT, base=drafting.base, commit=commit, notes=notes)


def _merge(state: State, drafting: Drafting) -> Action:
    assert drafting.draft
    assert drafting.dispute
    criterion = drafting.dispute.criterion
    built = all(state.works[leaf].settled for leaf in oracle.claimants(state, criterion))
    amended = [proof.check for proof in drafting.draft.proofs if proof.check.criterion == criterion]
    return job(
        state,
        "merge",
        CONTRACT,
        commit=drafting.draft.commit,
        commit_base=drafting.base,
        checks=[check for check in oracle.stay_green(state) if check.criterion != criterion],
        tried=[check for check in amended if built and oracle.can_run(state, check)],
    )


def _is_for_operator(state: State, dispute: Dispute) -> bool:
    heard = sum(d.by == "builder" and d.criterion == dispute.criterion and d.ruling is not None for d in state.disputes)
    return dispute.by == "builder" and (heard >= state.bounds.review_rounds or not state.policy.agrees)


def _referral(dispute: Dispute) -> ev.Asked:
    assert dispute.unit
    text = (
        f"The builder of `{dispute.unit}` disputes the check of {dispute.criterion}: {dispute.reason}\n"
        f"Tell it how to go on, or `amend` or `waive` {dispute.criterion}."
    )
    question = Question(topic="done", text=text, purpose="dispute", criterion=dispute.criterion)
    return ev.Asked(questions=(question,), asker=dispute.unit)


def _ask_for_help(state: State, drafting: Drafting) -> Iterator[Action]:
    """Ask the operator how to go on, when a required amendment has used up its review rounds."""
    assert drafting.dispute
    if any(asking.asker == CONTRACT for asking in state.unanswered):
        return
    criterion = drafting.dispute.criterion
    text = (
        f"No new check of {criterion} has passed review: {' '.join(drafting.findings)}\n"
        f"Tell the architect how to go on, or `amend` or `waive` {criterion}."
    )
    yield ev.Asked(
        questions=(Question(topic="done", text=text, purpose="dispute", criterion=criterion),), asker=CONTRACT
    )
