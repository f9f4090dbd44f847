"""The format of a recording: JSON lines, in the order in which things happened."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import Base64Bytes, Field, TypeAdapter, ValidationError, field_validator, model_validator

from makegood.core import events as ev
from makegood.core import words
from makegood.core.attachments import Attachment
from makegood.core.bounds import Bounds
from makegood.core.errors import Mechanism, UsageError
from makegood.core.jobs import Checked, Reviewed, Tried, Unfinished
from makegood.core.messages import Spend
from makegood.core.policy import NEW_PROJECT, Mode, Policy
from makegood.core.stages import Stage
from makegood.core.state import State
from makegood.core.value import Value
from makegood.rounds.lines import first_fault, read_bytes, read_lines
from makegood.runtime.user_files import expanded

FORMAT = 1


class File(Value):
    """A file that the operator's own checks name."""

    path: str
    base64: Base64Bytes
    executable: bool = False

    @field_validator("path")
    @classmethod
    def _inside(cls, path: str) -> str:
        parts = PurePosixPath(path.casefold()).parts
        if not parts or "\0" in path or parts[0].startswith(("/", ".", "makegood.toml")) or {"..", ".git"} & {*parts}:
            raise ValueError("it must name a plain file inside the project")
        return path


class Head(Value):
    kind: Literal["recording"]
    format: int
    brief: str
    models: tuple[str, ...]  # who wrote the replies
    note: str = ""
    makegood: str = ""
    spend: Spend = Field(default_factory=Spend)  # of the original run
    went_in_circles: bool = False
    checks: tuple[str, ...] = ()
    files: tuple[File, ...] = ()
    policy: Policy = NEW_PROJECT
    attachments: tuple[Attachment, ...] = ()
    blobs: tuple[Base64Bytes, ...] = ()  # those of the attachments

    @model_validator(mode="after")
    def _with_every_blob(self) -> Self:
        held = {hashlib.sha256(blob).hexdigest() for blob in self.blobs}
        if lacking := [each.name for each in self.attachments if not held.issuperset(each.blobs)]:
            raise ValueError(f"the contents of {lacking[0]} are missing or changed")
        return self

    @field_validator("policy")
    @classmethod
    def _of_a_new_project(cls, policy: Policy) -> Policy:
        if (policy.base, policy.survey, policy.delivery) != ("nothing", False, "checkout"):
            raise ValueError("it must be that of a new project")
        return policy


class Session(Value):
    """The start of the run, or a resume that changed something."""

    kind: Literal["session"]
    browser: bool
    needs: tuple[str, ...] = ()  # what its checks used
    mode: Mode = "standard"
    compact: bool = False  # its jobs began in the compact dialect
    # Of the settings, only bounds are kept: a file from elsewhere must not choose a model, a server or a sandbox.
    bounds: Bounds = Field(default_factory=Bounds)
    answers: dict[str, str] = Field(default_factory=dict)
    yes: bool = False


class RecordedCall(Value):
    name: str
    arguments: dict[str, Any]
    fault: str | None = None


class RecordedReply(Value):
    kind: Literal["reply"]
    job: str
    turn: Annotated[int, Field(ge=1)]
    input_tokens: int = 0
    output_tokens: int = 0
    text: str = ""
    calls: tuple[RecordedCall, ...] = ()


class OperatorInput(Value):
    """One input from the operator, such as an answer or an approval."""

    say: Literal["answer", "approve", "changes", "amend", "waive", "cancel"]
    about: str = ""  # a question or a criterion
    text: str = ""

    def to_event(self, state: State) -> ev.Event:
        """The event for this input, validated like anything that an operator types."""
        match self.say:
            case "answer":
                return words.answer(state, self.text, self.about)
            case "approve":
                return words.approve(state)
            case "changes":
                return words.approve(state, self.text)
            case "amend":
                return words.amend(state, self.about, self.text)
            case "waive":
                return words.waive(state, self.about)
            case "cancel":
                return words.cancel(state)


class OperatorInputs(Value):
    """What the operator said with no decision in between."""

    kind: Literal["words"]
    words: tuple[OperatorInput, ...]


class Outcome(Value):
    kind: Literal["outcome"]
    job: str
    result: str


class End(Value):
    """How a session ended."""

    kind: Literal["end"]
    stage: Stage
    mechanism: Mechanism | None = None  # None when the run was over
    cut: bool = False  # it was stopped from outside, so a replay would not stop here by itself


Step = Session | OperatorInputs | Outcome | End
Line = Head | RecordedReply | Step


@dataclass(frozen=True)
class Recording:
    head: Head
    lines: tuple[RecordedReply | Step, ...]

    @property
    def steps(self) -> list[Step]:
        return [line for line in self.lines if not isinstance(line, RecordedReply)]

    @property
    def replies(self) -> dict[tuple[str, int], RecordedReply]:
        return {(line.job, line.turn): line for line in self.lines if isinstance(line, RecordedReply)}

    @property
    def needs(self) -> frozenset[str]:
        return frozenset(need for line in self.lines if isinstance(line, Session) for need in line.needs)

    def text(self) -> str:
        values = (line.model_dump(mode="json", exclude_defaults=True) for line in (self.head, *self.lines))
        return "".join(f"{json.dumps(value)}\n" for value in values)


def result_of(event: ev.Asked | ev.JobEnded) -> str:
    """The part of an outcome that decides what the run does next."""
    match None if isinstance(event, ev.Asked) else event.outcome:
        case None:
            return "asked"
        case Checked() as checked:
            return "passed" if checked.passed else "failed"
        case Reviewed(approve=approve):
            return "approved" if approve else "refused"
        case Tried(result=result):
            return "survived" if result == "survived" else "stopped"  # with no browser, another check may stop it
        case Unfinished(cause=cause):
            return f"unfinished: {cause}"
        case outcome:
            return outcome.kind


def read_recording(path: Path) -> Recording:
    data = read_bytes(expanded(path))
    values, torn = read_lines(data, path, "recording", FORMAT, "a recording")
    again = "Export it again, with `makegood export FILE`."
    if torn:
        raise UsageError(f"{path}, line {torn[0]} is cut short, or is not JSON. {again}")
    adapter: TypeAdapter[Line] = TypeAdapter(Annotated[Line, Field(discriminator="kind")])
    lines = []
    for number, value in values:
        try:
            lines.append(adapter.validate_python(value))
        except ValidationError as error:
            raise UsageError(f"{path}, line {number}: {first_fault(error)} {again}") from None
    if not lines or not isinstance(head := lines[0], Head):
        raise UsageError(f"{path} is empty. {again}")
    recording = Recording(head, tuple(line for line in lines if not isinstance(line, Head)))
    if len(recording.lines) + 1 < len(lines):
        raise UsageError(f"{path} holds more than one recording. {again}")
    if flaw := next(_flaws(recording), None):
        raise UsageError(f"{path} is not whole: {flaw}. {again}")
    return recording


def _flaws(recording: Recording) -> Iterator[str]:
    steps, within = recording.steps, False
    if not steps or not isinstance(steps[0], Session) or not isinstance(steps[-1], End):
        yield "it must open with a session and close with an end"
    for step in steps:
        if not isinstance(step, OperatorInputs) and isinstance(step, Session) == within:
            yield "each session needs one end"
        within = within if isinstance(step, OperatorInputs) else not isinstance(step, End)
    if len(recording.replies) + len(steps) < len(recording.lines):
        yield "a job has two replies for one turn"
