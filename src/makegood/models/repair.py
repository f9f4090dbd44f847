"""Repairs what a model sent into a well-formed reply."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from makegood.core.messages import Call, Reply, Request, ToolSpec
from makegood.models.arguments import fit_arguments, read_arguments
from makegood.models.scrub import Scrubber
from makegood.models.textcalls import DraftCall, find_calls, offered_name

Absorbed = Callable[[str, str], None]

CUT_SHORT = (
    "Your reply reached the length limit during this call, so it was not run. "
    "Send it again in smaller pieces: a long file can be split, or written in part and then extended."
)
_THINKING = re.compile(r"\s*<(think|thinking|thought|reasoning)>(.*?)(?:</\1>|\Z)", re.DOTALL)
# Some chat templates write the opening tag themselves, so that the reply has only the closing one.
_UNOPENED_THINKING = re.compile(r"((?:(?!<think>|<function|<tool_call).)*?)(?:^</think>|</think>$)", re.DOTALL | re.M)


@dataclass(frozen=True)
class Draft:
    """A reply as it was received, before repair."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[DraftCall, ...] = ()
    opaque: dict[str, Any] = field(default_factory=dict)
    cut_short: bool = False  # by the length limit

    @classmethod
    def of(cls, reply: Reply) -> "Draft":
        calls = tuple(DraftCall(call.name, call.arguments, call.id, call.fault) for call in reply.calls)
        return cls(reply.text, reply.reasoning, calls, reply.opaque)

    @property
    def empty(self) -> bool:
        return not (self.text.strip() or self.reasoning.strip() or self.calls)


def repair(draft: Draft, request: Request, scrubber: Scrubber, absorbed: Absorbed) -> Reply:
    tools = {tool.name: tool for tool in request.tools}
    written = not draft.calls  # a call that was written as text is not expected to have an id
    draft = _with_text_calls(_with_thinking_apart(draft), tools, absorbed)
    drafts = list(draft.calls)
    if draft.cut_short:
        absorbed("length_limit", f"the reply was cut short{f' in a call of {drafts[-1].name}' if drafts else ''}")
        if drafts:  # even if it parses: some servers close the JSON themselves
            drafts[-1] = replace(drafts[-1], fault=CUT_SHORT)
    taken = {call.id for message in request.messages if isinstance(message, Reply) for call in message.calls}
    calls, opaque_calls = [], {}
    for each in drafts:
        name = offered_name(each.name, tools) or re.sub(r"[^A-Za-z0-9_-]", "_", scrubber.prose(each.name))[:64]
        if name != each.name:
            absorbed("call_name", f"{each.name} was read as {name}")
        arguments, fault = _arguments(each, tools.get(name), absorbed)
        id = scrubber.prose(each.id)
        if not id.strip() or id in taken:
            if not written:
                absorbed("call_id", f"a call of {name} had {f'the id {id} again' if id else 'no id'}")
            id = _new_id(request.turn, taken)
        taken.add(id)
        calls.append(Call(id=id, name=name or "unnamed", arguments=scrubber.data(arguments), fault=fault))
        if each.opaque:
            opaque_calls[id] = each.opaque
    return Reply(
        text=scrubber.prose(draft.text),
        reasoning=scrubber.prose(draft.reasoning),
        calls=tuple(calls),
        opaque=scrubber.data(draft.opaque | {"calls": opaque_calls} if opaque_calls else draft.opaque),
    )


def _with_thinking_apart(draft: Draft) -> Draft:
    match = _THINKING.match(draft.text)
    if not match and "</think>" in draft.text:
        match = _UNOPENED_THINKING.match(draft.text)
    if not match:
        return draft
    reasoning = "\n\n".join(filter(None, (draft.reasoning, match.groups()[-1].strip())))
    return replace(draft, text=draft.text[match.end() :].lstrip(), reasoning=reasoning)


def _with_text_calls(draft: Draft, tools: dict[str, ToolSpec], absorbed: Absorbed) -> Draft:
    if draft.calls:
        return draft
    text, calls = find_calls(draft.text, tools)
    mechanism = "call_in_text"
    # A call in the reasoning is not run if the model went on to write text, or was cut short.
    if not draft.text.strip() and not draft.cut_short:
        mechanism, (_, calls) = "call_in_reasoning", find_calls(draft.reasoning, tools)
    if not calls:
        if draft.reasoning and not draft.text.strip():
            absorbed("reasoning_only", draft.reasoning)
        return draft
    absorbed(mechanism, ", ".join(call.name for call in calls))
    return replace(draft, text=text, calls=tuple(calls))


def _arguments(call: DraftCall, tool: ToolSpec | None, absorbed: Absorbed) -> tuple[dict[str, Any], str | None]:
    if call.fault:
        return {}, call.fault
    try:
        arguments = read_arguments(call.arguments)
    except ValueError as error:
        absorbed("malformed_arguments", f"{call.name}: {error}: {call.arguments}")
        return {}, f"The arguments were not one whole JSON object ({error}), so the call was not run. Send it again."
    fitted = fit_arguments(arguments, tool.parameters) if tool else arguments
    if fitted != arguments or (isinstance(call.arguments, str) and call.arguments.startswith('"')):
        absorbed("encoded_arguments", f"{call.name}: {call.arguments}")
    return fitted, None


def _new_id(turn: int, taken: set[str]) -> str:
    """Nine letters and digits, which is all that the strictest servers take."""
    serial = turn * 100
    while (id := f"call{serial:05d}") in taken:
        serial += 1
    return id
