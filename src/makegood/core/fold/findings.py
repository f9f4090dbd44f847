"""Adds findings to the state."""

from collections.abc import Iterable
from itertools import count
from typing import Literal

from makegood.core.findings import Finding
from makegood.core.jobs import Evaluated
from makegood.core.state import State


def add(state: State, text: str, by: Literal["reviewer", "tester", "judge"], /, **more: object) -> Finding:
    """Ids go on from those of earlier runs, and pass over any that a criterion has."""
    taken = {*state.memory.ids, *(criterion.id for criterion in (state.charter.criteria if state.charter else ()))}
    ids = (f"F{number}" for number in count(len(state.findings) + 1))
    id = next(id for id in ids if id not in taken and id not in state.findings)
    state.findings[id] = Finding.model_validate({"id": id, "text": text, "by": by, **more})
    return state.findings[id]


def add_remarks(state: State, texts: Iterable[str], files: tuple[str, ...] = ()) -> None:
    """A reviewer's findings that did not hold the work back."""
    for text in texts:
        if all(known.text != text or known.state != "open" for known in state.findings.values()):
            add(state, text, "reviewer", files=files)


def add_mended(state: State, texts: Iterable[str]) -> None:
    """The findings for which work was sent back, once a later attempt is approved."""
    for text in dict.fromkeys(texts):
        add(state, text, "reviewer", state="mended", reason="The work was sent back, and a reviewer approved the next.")


def take_rulings(state: State, outcome: Evaluated) -> tuple[str, ...]:
    """Returns the ids of the findings over which the judge refuses."""
    for ruling in outcome.rulings:
        if ruling.state != "open":
            state.findings[ruling.id] = state.findings[ruling.id].now(ruling.state, f"The judge: {ruling.reason}")
    new = [(add(state, defect.text, "judge").id, defect.blocking) for defect in outcome.defects]
    old = [(ruling.id, ruling.blocking and ruling.state == "open") for ruling in outcome.rulings]
    return tuple(id for id, blocking in (*old, *new) if blocking)
