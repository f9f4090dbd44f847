"""A role is data: its prompt, what it is shown, and its tools, of which some end the job."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from makegood.agents.context import JobContext
from makegood.core.charter import Question
from makegood.core.jobs import Job, Outcome
from makegood.core.messages import Reply, ResultStatus, ToolSpec
from makegood.core.state import State


class Arguments(BaseModel):
    # Unknown arguments are ignored, as they are not worth a paid turn. A docstring here would be sent to the model.
    model_config = {"defer_build": True, "coerce_numbers_to_str": True}


class Refusal(Exception):
    """A call that was not carried out. The model is told every reason at once."""

    def __init__(self, *faults: str) -> None:
        super().__init__(faults[0] if len(faults) == 1 else "\n" + "\n".join(f"- {fault}" for fault in faults))


@dataclass(frozen=True)
class ToolResult:
    """What the model is told of a call. A tool that has only text to give may return just that."""

    text: str
    status: ResultStatus = "ok"
    images: tuple[str, ...] = ()


@dataclass(frozen=True)
class Suspended:
    """The job frees its slot until the operator has answered; then the same call is run again."""

    questions: tuple[Question, ...]
    key: str


Ending = Outcome | Suspended
A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    act: Callable[[JobContext, A], str | ToolResult | Ending]
    ends: bool = False  # it can end the job, so it is never withdrawn
    after_success: bool = False  # it is held back if an earlier call of the same reply failed
    writes: bool = False  # it can change the work tree
    offered: Callable[[JobContext], bool] = lambda context: True  # whether this job may use it

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.arguments.model_json_schema()
        return ToolSpec(
            name=self.name, description=self.description, parameters=_plain(schema, schema.get("$defs", {}))
        )

    def parse(self, arguments: dict[str, Any]) -> A:
        try:
            return self.arguments.model_validate(_without_nulls(arguments))
        except ValidationError as error:
            faults = [f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}" for fault in error.errors()]
            raise Refusal(*faults) from error


@dataclass(frozen=True)
class Role:
    prompt: str  # prompts/NAME.md, whose blocks are `system` and `opening`
    variables: Callable[[JobContext], dict[str, Any]]
    tools: tuple[Tool[Any], ...]
    keeps_files: bool = False  # its work tree is its deliverable, however the conversation ends
    # Whether a job may go on with the conversation of the one before, which opened with this text. If so, its opening
    # is the prompt's block `again`.
    continues: Callable[[JobContext, str], bool] = lambda context, opening: False
    sees_checks: bool = True  # otherwise its checkout has neither their files nor any history
    instead: Callable[[State, Job], "Role | None"] = lambda state, job: (
        None
    )  # another role, for some of its kind's jobs


def earlier_calls(context: JobContext, tool: Tool[A]) -> list[A]:
    """The arguments of this job's earlier calls to the tool. A draft is rebuilt from them, and so is not stored."""
    transcript, parsed = context.transcript, []
    calls = [call for message in transcript.messages if isinstance(message, Reply) for call in message.calls]
    for call in calls[: len(calls) - len(transcript.unanswered())]:
        if call.name == tool.name and not call.fault:
            with suppress(Refusal):
                parsed.append(tool.parse(call.arguments))
    return parsed


def _without_nulls(value: Any) -> Any:
    """Models write null for an optional argument that they mean to leave out."""
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value] if isinstance(value, list) else value


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """A schema with no references, titles or nulls: fewer tokens, and every server reads it."""
    if "anyOf" in schema:
        (kind,) = (option for option in schema["anyOf"] if option.get("type") != "null")
        schema = kind | schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    plain = {key: value for key, value in schema.items() if key not in ("anyOf", "$ref", "$defs", "title", "default")}
    if "properties" in plain:
        plain["properties"] = {name: _plain(inner, definitions) for name, inner in plain["properties"].items()}
    if "items" in plain:
        plain["items"] = _plain(plain["items"], definitions)
    return plain
