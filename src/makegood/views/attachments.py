"""What the operator is told of the attachments: what was read, what will be committed, and what no model saw."""

from makegood.core.attachments import FILE_TOPIC
from makegood.core.state import State
from makegood.core.value import Value


class AttachmentView(Value):
    name: str
    about: str
    committed: bool
    notes: tuple[str, ...]

    def __str__(self) -> str:
        fate = "A copy will be committed to the project." if self.committed else "It will not be committed."
        return " ".join([f"{self.name}: {self.about}.", fate, *self.notes])


def attachments_of(state: State) -> tuple[AttachmentView, ...]:
    committed = state.charter.committed if state.charter else ()
    shown = (each for each in state.readable.values() if each in state.attachments or each.name in committed)
    return tuple(
        AttachmentView(name=each.name, about=each.about, committed=each.name in committed, notes=each.notes)
        for each in shown
    )


def unseen(state: State) -> tuple[str, ...]:
    """A sentence for what belongs to the brief, and was not taken into account."""
    blind = dict.fromkeys((f.job or "").partition("/")[0] for f in state.faults if f.mechanism == "images_refused")
    pictured = ", ".join(each.name for each in state.attachments if each.pictures)
    told = [f"The model of the {' and the '.join(blind)} cannot see pictures, so it did not see those of {pictured}."]
    unasked = (a for a in state.askings if a.question.topic == FILE_TOPIC and a.source == "suggestion")
    without = [f"{asking.question.text.rpartition(' To attach')[0]} The run went on without it." for asking in unasked]
    return (*(told if blind and pictured else ()), *without)
