"""Hides held-out examples from builders, and from every role whose output reaches a builder."""

from dataclasses import replace

from makegood.agents.compact.examples import without_examples
from makegood.core.charter import Criterion
from makegood.core.state import State

_WITHHELD = "Further examples hold, which are kept from you."


def secret_criteria(state: State) -> set[str | None]:
    checks = (*state.memory.checks, *(state.contract.checks if state.contract else ()))
    return {check.criterion for check in checks if check.held_out}


def withheld(state: State) -> State:
    """The state as a prompt may show it. The examples that are not held out remain in their own criterion."""
    if not (secret := secret_criteria(state)):
        return state

    def masked(criteria: tuple[Criterion, ...]) -> dict[str, object]:
        return {"criteria": tuple(c.model_copy(update={"text": _WITHHELD}) if c.id in secret else c for c in criteria)}

    state = replace(
        state,
        charter=state.charter and state.charter.model_copy(update=masked(state.charter.criteria)),
        memory=state.memory.model_copy(update=masked(state.memory.criteria)),
    )
    return state if secret <= state.inherited else without_any_examples(state)


def without_any_examples(state: State) -> State:
    """The state with all examples removed from the operator's words and from the questions put to the operator."""
    answers = {topic: without_examples(text) for topic, text in state.terms.answers.items()}
    askings = [
        replace(
            asking,
            question=asking.question.model_copy(update={"text": without_examples(asking.question.text)}),
            answer=asking.answer and without_examples(asking.answer),
        )
        for asking in state.askings
    ]
    return replace(
        state,
        brief=without_examples(state.brief),
        terms=state.terms.model_copy(update={"answers": answers}),
        askings=askings,
        requests=[(about, without_examples(text)) for about, text in state.requests],
    )
