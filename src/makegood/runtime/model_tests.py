"""Tries on a model each thing that a run will ask of it. This is what `doctor --full` adds."""

import io
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from makegood.agents.condensing import room_in
from makegood.core.errors import Halt
from makegood.core.events import IS_THINKING
from makegood.core.messages import Message, Prompt, Reply, Request, Result, ToolSpec, Usage
from makegood.core.settings import ModelSettings
from makegood.core.text import one_line
from makegood.core.value import Value
from makegood.models import Answer, Gateway, NoTools, Overflow, estimate_usd

# Above Ollama's default window, and above the least that any provider caches.
LONG_PROMPT_TOKENS = 6000
INPUT_TOKENS = 2 * LONG_PROMPT_TOKENS + 1000
REPLY_TOKENS = 2000
_REQUESTS = 5
_USUAL_REPLY_TOKENS = 150
_WORD = "marmalade"
_TOOL = ToolSpec(
    name="look_up",
    description="Gives the code word of a shelf.",
    parameters={"type": "object", "properties": {"shelf": {"type": "integer"}}, "required": ["shelf"]},
)

Feature = Literal["tool call", "streaming", "long prompt", "caching", "picture"]


class Tried(Value):
    feature: Feature
    # `lacks`: runs work without it. `fails`: they would not.
    result: Literal["works", "lacks", "fails"]
    note: str = ""


@dataclass
class Unrecorded:
    """A CallRecorder for calls outside any run. It keeps their faults, and shows what they wait for."""

    show: Callable[[str], None]
    faults: list[tuple[str, str]] = field(default_factory=list)

    def waiting(self, text: str) -> None:
        if text:
            self.show(text)

    def thinking(self, model: str) -> None:
        self.waiting(model and model + IS_THINKING)

    def replied(self, reply: Reply, usage: Usage) -> None: ...

    def wasted(self, usage: Usage) -> None: ...

    def absorbed(self, mechanism: str, evidence: str) -> None:
        self.faults.append((mechanism, evidence))

    def image(self, digest: str) -> bytes:
        return _red_square()

    def saw(self, mechanism: str) -> bool:
        return any(name == mechanism for name, _ in self.faults)


def likely_usd(model: str, models: ModelSettings) -> float | None:
    return estimate_usd(model, models, INPUT_TOKENS, 0, _REQUESTS * _USUAL_REPLY_TOKENS)


class ModelTests:
    def __init__(self, gateway: Gateway, model: str, recorder: Unrecorded) -> None:
        self._gateway = gateway
        self._model = model
        self._recorder = recorder
        self._answers = 0

    def run(self) -> Iterator[Tried]:
        """A test that the server refuses fails, and the others are still tried."""
        tests: dict[Feature, Callable[[], Iterator[Tried]]] = {
            "tool call": self._tool_call,
            "long prompt": self._long_prompt,
            "picture": self._picture,
        }
        for feature, test in tests.items():
            try:
                yield from test()
            except (Halt, Overflow) as error:
                yield Tried(feature=feature, result="fails", note=str(error))
        if self._recorder.saw("not_streamed"):
            yield Tried(feature="streaming", result="lacks", note="Replies come whole, so a long one may time out.")
        elif self._answers:
            yield Tried(feature="streaming", result="works")

    def _tool_call(self) -> Iterator[Tried]:
        asked = Prompt(text="Look up shelf 7 with your tool, then tell me its code word.")
        reply = None
        with suppress(NoTools):
            if self._gateway.takes_tools(self._model):
                reply = self._ask("tools", asked, tools=(_TOOL,)).reply
        if reply is None:
            note = "It takes no tools or has a small window, so it can build only one function or one small tool."
            yield Tried(feature="tool call", result="lacks", note=note)
        elif [(call.name, call.arguments) for call in reply.calls[:1]] != [(_TOOL.name, {"shelf": 7})]:
            yield Tried(feature="tool call", result="fails", note=f"It did not make the call. {_said(reply)}")
        else:
            results = (Result(call=call.id, name=call.name, text=_WORD) for call in reply.calls)
            last = self._ask("tools", asked, reply, *results, tools=(_TOOL,)).reply
            yield _judged("tool call", last, _WORD, "fails", "It did not use the call's result.")

    def _long_prompt(self) -> Iterator[Tried]:
        window = self._gateway.window(self._model)
        lines = min(LONG_PROMPT_TOKENS, room_in(window) * 3 // 4) // 12
        filler = "".join(f"Shelf {number} holds nothing worth a second look.\n" for number in range(lines))
        asked = Prompt(text=f"The code word is {_WORD}.\n{filler}What is the code word? Answer in one word.")
        first = self._ask("long", asked)
        size = f"It read {first.usage.input_tokens:,} tokens" + (f", of a window of {window:,}." if window else ".")
        tried = _judged("long prompt", first.reply, _WORD, "fails", f"It did not recall the prompt's start. {size}")
        yield tried if tried.note else tried.model_copy(update={"note": size})
        usage = self._ask("long", asked, first.reply, Prompt(text="Say ok.")).usage
        note = f"The server reported {usage.cached_tokens:,} of {usage.input_tokens:,} tokens as cached."
        yield Tried(feature="caching", result="works" if usage.cached_tokens else "lacks", note=note)

    def _picture(self) -> Iterator[Tried]:
        asked = Prompt(text="What colour fills this picture? Answer in one English word.", images=("square",))
        reply = self._ask("picture", asked).reply
        if self._recorder.saw("images_refused"):
            yield Tried(feature="picture", result="lacks", note="It takes none, so it will not see screenshots.")
        else:
            yield _judged("picture", reply, "red", "lacks", "It did not see that the picture is red.")

    def _ask(self, subject: str, *messages: Message, tools: tuple[ToolSpec, ...] = ()) -> Answer:
        turn = sum(isinstance(message, Reply) for message in messages)
        request = Request(job=f"doctor/{subject}/1", turn=turn, system="Be brief.", messages=messages, tools=tools)
        answer = self._gateway.ask(request, self._model, self._recorder, math.inf)
        self._answers += 1
        return answer


def _judged(feature: Feature, reply: Reply, word: str, otherwise: Literal["lacks", "fails"], note: str) -> Tried:
    if re.search(rf"\b{word}\b", reply.text, re.IGNORECASE):
        return Tried(feature=feature, result="works")
    return Tried(feature=feature, result=otherwise, note=f"{note} {_said(reply)}")


def _said(reply: Reply) -> str:
    return f"It said: {one_line(reply.text, 100)}" if reply.text.strip() else "It said nothing."


def _red_square() -> bytes:
    from PIL import Image

    Image.new("RGB", (64, 64), "red").save(file := io.BytesIO(), "PNG")
    return file.getvalue()
