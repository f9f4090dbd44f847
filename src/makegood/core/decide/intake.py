"""From the brief to an approved charter."""

from collections.abc import Iterator

from makegood.core import events as ev
from makegood.core.decide.actions import Action, job
from makegood.core.plan import ROOT
from makegood.core.state import State


def intake(state: State) -> Iterator[Action]:
    if state.charter_step == "approved":
        yield ev.Moved(to="contract")
    elif state.charter_step == "write" and not state.jobs:
        yield job(state, "survey" if state.ground and not state.survey else "interviewer", ROOT)
