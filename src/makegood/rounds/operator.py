"""The automatic operator. It answers what is asked from a sheet, and approves all but a weakened charter.

It never amends, waives or guides, and leaves disputes and verdicts to a person.
"""

from collections.abc import Iterator, Mapping

from makegood.core import events as ev
from makegood.core.charter import Criterion
from makegood.core.state import State
from makegood.rounds.experiment import Arm
from makegood.runtime.driver import Observer
from makegood.store.journal import Journal

MOST_OBJECTIONS = 2
NO_PREFERENCE = "No preference. Choose what is sensible."


class AutomaticOperator:
    def __init__(self, sheet: Mapping[str, str], arm: Arm, watcher: Observer | None = None) -> None:
        self._sheet = {**sheet, "done": arm.done}
        self._arm = arm
        self._watcher = watcher

    def look(self, journal: Journal) -> bool:
        if self._watcher:
            self._watcher.look(journal)
        with journal.reading() as state:
            has_input = next(self._words(state), None) is not None
        if has_input:
            journal.write_from(lambda state: [(word, "operator") for word in self._words(state)])
        return False

    def _words(self, state: State) -> Iterator[ev.Event]:
        if state.over:
            return
        for asking in state.unanswered:
            if asking.question.purpose == "ask":
                yield ev.Answered(question=asking.id, text=self._sheet.get(asking.question.topic, NO_PREFERENCE))
        if not state.awaiting:
            return
        missing = [need for need in self._arm.needs if not criteria_needing(state, need)]
        if not missing:
            yield ev.Approved(what=state.awaiting)
        elif state.awaiting == "charter" and len(state.requests) < MOST_OBJECTIONS:
            yield ev.ChangesRequested(
                what="charter",
                text=f'This is less than I asked for. I said: "{self._arm.done}". Make that a criterion which needs '
                f"{' and '.join(missing)} and is not a guard, whether or not this sandbox can show it.",
            )


def criteria_needing(state: State, need: str) -> list[Criterion]:
    return [criterion for criterion in state.criteria if need in criterion.needs and not criterion.guard]
