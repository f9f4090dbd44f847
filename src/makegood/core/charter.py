"""What the operator asked for: questions, answers, and the criteria that they approved."""

from typing import Literal

from makegood.core.attachments import Passage
from makegood.core.value import Value

TOPICS = ("users", "scope", "platform", "data", "timeline", "done", "other")


class Question(Value):
    topic: str
    text: str
    suggestion: str = ""
    # Only a person may settle a dispute or give a verdict: neither `--yes` nor an answers file does.
    purpose: Literal["ask", "dispute", "verdict"] = "ask"
    criterion: str | None = None


DONE_QUESTION = Question(
    topic="done",
    text="How will we know that it is done?",
    suggestion="Its behaviour has an automated test suite that passes.",
)


class Criterion(Value):
    id: str
    text: str
    guard: bool = False  # it may be green from the start
    needs: tuple[str, ...] = ()
    finding: bool = False  # it is no part of the charter, and says that a tester's finding is mended
    under: str | None = None  # for a finding: the criterion that it breaks, and is waived with
    source: Passage | None = None  # in a run with attachments


class Charter(Value):
    title: str
    summary: str
    criteria: tuple[Criterion, ...]
    assumptions: tuple[str, ...] = ()
    not_verified: tuple[str, ...] = ()  # built all the same, but no check will show it
    retires: tuple[str, ...] = ()  # earlier runs' criteria that this change ends
    packages: bool = False  # whether packages may be added to those that the project had
    left_out: tuple[str, ...] = ()  # what the attachments ask for, and this run will not build
    committed: tuple[str, ...] = ()  # names of the attachments that may be copied into the project


class Verdict(Value):
    criterion: str
    met: bool
    reason: str


def read_verdict(answer: str) -> bool | None:
    """The operator's yes or no, if the answer opens with one."""
    words = answer.casefold().replace(",", " ").replace(".", " ").replace(":", " ").replace("!", " ").split()
    return {"yes": True, "y": True, "no": False, "n": False}.get(words[0]) if words else None
