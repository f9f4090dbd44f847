"""Decides the steps from the brief to an approved charter."""

from collections.abc import Iterator

from makegood.core import events as ev
from makegood.core.decide.actions import Action, Inputs
from makegood.core.state import State


def attaching_due(state: State) -> Inputs | None:
    return {} if state.missing else None


def survey_due(state: State) -> Inputs | None:
    return {} if state.policy.survey and not state.survey and surveyor_due(state) is None else None


def surveyor_due(state: State) -> Inputs | None:
    return {} if state.shortfall and state.proposal is None else None


def interview_due(state: State) -> Inputs | None:
    return {} if state.policy.agrees and state.charter_step == "write" else None


def preparing_due(state: State) -> Inputs | None:
    return None if state.policy.agrees or state.contract else {}


def intake(state: State) -> Iterator[Action]:
    if state.charter_step == "approved":
        yield ev.Moved(to="contract" if state.policy.agrees else "planning")
