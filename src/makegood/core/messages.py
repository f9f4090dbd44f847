"""A conversation with a model, in our own schema, so that a stored one outlives any SDK."""

from typing import Annotated, Any, Literal

from pydantic import Field

from makegood.core.value import Value


class Call(Value):
    id: str
    name: str
    arguments: dict[str, Any]
    # Why the call must not be run (cut short, malformed). Its arguments are then empty.
    fault: str | None = None


class Prompt(Value):
    kind: Literal["prompt"] = "prompt"
    text: str
    images: tuple[str, ...] = ()  # hashes of PNG blobs


class Reply(Value):
    kind: Literal["reply"] = "reply"
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    # What the provider needs back (thought signatures and the like). Only the gateway reads it.
    opaque: dict[str, Any] = Field(default_factory=dict)


# `failed`: the tool ran, and what it tried does not work. `refused` and `not_offered`: the tool did not run.
ResultStatus = Literal["ok", "failed", "refused", "not_offered"]


class Result(Value):
    kind: Literal["result"] = "result"
    call: str
    name: str
    text: str
    images: tuple[str, ...] = ()
    status: ResultStatus = "ok"

    @property
    def was_refused(self) -> bool:
        return self.status in ("refused", "not_offered")


Message = Annotated[Prompt | Reply | Result, Field(discriminator="kind")]


class ToolSpec(Value):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema


class Form(Value):
    """How a reply without tools should look. A server may ignore any of it, so the reader relies on none."""

    json_schema: dict[str, Any] | None = None
    prefill: str = ""  # the reply's first words
    stop: tuple[str, ...] = ()
    temperature: float = 0
    seed: int = 1
    reply_tokens: int | None = None


class Request(Value):
    job: str  # ROLE/SUBJECT/N
    turn: int  # how many replies this job has had already
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    form: Form | None = None
    needs_a_call: bool = False  # the last reply made none


class Usage(Value):
    model: str
    input_tokens: int  # the whole request, the cached part included
    cached_tokens: int = 0
    output_tokens: int
    usd: float | None = None
    estimated: bool = False


class Spend(Value):
    requests: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None
    estimated: bool = False
    # Those that `usd` pays for. It can be worked out from the ledger, so it is not stored.
    priced_tokens: int = Field(default=0, exclude=True)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, usage: Usage) -> "Spend":
        return Spend(
            requests=self.requests + 1,
            input_tokens=self.input_tokens + usage.input_tokens,
            cached_tokens=self.cached_tokens + usage.cached_tokens,
            output_tokens=self.output_tokens + usage.output_tokens,
            usd=self.usd if usage.usd is None else (self.usd or 0) + usage.usd,
            estimated=self.estimated or usage.estimated,
            priced_tokens=self.priced_tokens + (usage.input_tokens + usage.output_tokens if usage.usd else 0),
        )
