"""What roles find wrong with the work, and the bugs that are seeded to measure its checks."""

from typing import Literal

from makegood.core.charter import Criterion
from makegood.core.checks import Record
from makegood.core.value import Value

FindingState = Literal["open", "mended", "rejected", "waived"]


class Finding(Value):
    id: str
    text: str
    by: Literal["reviewer", "tester", "judge"]
    state: FindingState = "open"
    reason: str = ""  # why it is in that state
    files: tuple[str, ...] = ()  # those of the work that it is about
    criterion: str | None = None

    def now(self, state: FindingState, reason: str) -> "Finding":
        return self.model_copy(update={"state": state, "reason": reason})

    def as_criterion(self) -> Criterion:
        text = f"This defect is gone: {self.text}"
        return Criterion(id=self.id, text=text, guard=True, finding=True, under=self.criterion)


class Reported(Value):
    """A defect as a tester reports it."""

    text: str
    criterion: str | None = None
    repeats: str | None = None  # the id of an open finding that is the same defect
    record: Record | None = None  # its check, run on the product
    flaw: str = ""  # why that check does not show it


class Ruling(Value):
    """The judge's word on an open finding."""

    id: str
    state: Literal["open", "mended", "rejected"]
    reason: str
    blocking: bool = False  # it is open, and the work may not be delivered with it


class Defect(Value):
    """A defect that the judge saw, outside any criterion."""

    text: str
    blocking: bool


class Bug(Value):
    """One edit that should make a criterion false. It is only ever made in a throwaway copy."""

    criterion: str
    text: str
    path: str
    old: str
    new: str


# `caught_later` is by a check that a tester then wrote. `harmless` changes no behaviour that the charter asks for.
BugState = Literal["untried", "breaks_build", "caught", "survived", "caught_later", "harmless"]


class SeededBug(Value):
    bug: Bug
    state: BugState = "untried"
    reason: str = ""  # the failure that caught it, or why it is not counted

    def now(self, state: BugState, reason: str) -> "SeededBug":
        return self.model_copy(update={"state": state, "reason": reason})
