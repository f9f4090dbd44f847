"""Asks an operator who is at the keyboard for answers and approvals."""

from collections.abc import Callable
from dataclasses import dataclass

from makegood.cli import documents
from makegood.cli.keyboard import Keyboard
from makegood.cli.screen import Screen, styled
from makegood.core import events as ev
from makegood.core import words
from makegood.core.errors import UsageError
from makegood.core.state import State
from makegood.runtime.project import Project
from makegood.store.journal import Journal
from makegood.views.charter import CharterView, charter_of
from makegood.views.plan import PlanView, plan_of
from makegood.views.status import OpenQuestion, questions_of

Pending = OpenQuestion | CharterView | PlanView

_YES = ("", "y", "yes", "ok", "okay", "approve", "approved")
_NO = ("n", "no")


def pending_of(state: State) -> Pending | None:
    """The first question, charter or plan that the operator must answer or approve in person."""
    if state.over or state.halt or (state.stop and not state.stop.for_operator):
        return None
    terms = state.terms
    for question in questions_of(state):
        asked = next(asking.question for asking in state.askings if asking.id == question.id)
        standing = question.topic in terms.answers or state.memory.answer_to(asked) or (terms.yes and asked.suggestion)
        if question.purpose != "ask" or not standing:
            return question
    if terms.yes or not state.awaiting:
        return None
    return charter_of(state) if state.awaiting == "charter" else plan_of(state)


def show_pending(screen: Screen, matter: Pending, state: State, project: Project) -> None:
    match matter:
        case OpenQuestion():
            documents.show_question(screen, matter, project)
        case CharterView():
            documents.show_charter(screen, matter, state.terms.settings, state.equipment)
        case PlanView():
            documents.show_plan(screen, matter)


@dataclass
class Prompt:
    matter: Pending
    screen: Screen
    keyboard: Keyboard
    refused: bool = False  # the operator said no, and is asked what to change

    def open(self) -> None:
        matter = self.matter
        if self.refused:
            hint = "What should change?"
        elif not isinstance(matter, OpenQuestion):
            what = "charter" if isinstance(matter, CharterView) else "plan"
            hint = f"Enter approves the {what}, or type what to change."
        else:
            hint = "Enter takes the suggestion, or type your own." if matter.suggestion else ""
        if hint:
            self.screen.say((hint, "dim" if isinstance(matter, OpenQuestion) else "bold"))
        self.keyboard.forget()
        self.screen.console.print(styled(("> ", "bold cyan")), end="")

    def hear(self, journal: Journal) -> bool:
        """Reads a line, if one was typed. Returns whether the answer or approval is now stored. Raises EOFError."""
        if (line := self.keyboard.line()) is None:
            return False
        try:
            if make_event := self._event_for(line):
                journal.say(lambda state: self._if_still_open(make_event, state))
                return True
        except UsageError as error:
            self.screen.say((str(error), "yellow"))
        self.open()
        return False

    def _event_for(self, line: str) -> Callable[[State], ev.Event] | None:
        matter, plain = self.matter, line.casefold().rstrip(".!")
        if isinstance(matter, OpenQuestion):
            return lambda state: words.answer(state, line or matter.suggestion, matter.id)
        if plain in _NO or (self.refused and not line):
            self.refused = plain in _NO
            return None
        if not self.refused and plain in _YES and (plain or not line):
            return words.approve
        return lambda state: words.approve(state, line)

    def _if_still_open(self, make_event: Callable[[State], ev.Event], state: State) -> ev.Event:
        if pending_of(state) != self.matter:
            raise UsageError("That changed while you were typing.")
        return make_event(state)
