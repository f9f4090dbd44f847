"""The loop of every model's job: it carries out pending tool calls and asks the caller for more, until the job ends.

The loop keeps nothing that the transcript does not hold, so it can stop anywhere and go on in
another process. A bound ends a job with an outcome, never with an exception.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import takewhile
from typing import Any, Literal, Protocol

from makegood.agents import prompts
from makegood.agents.context import JobContext
from makegood.agents.recorder import JobRecorder
from makegood.agents.role import Ending, Refusal, Role, Tool, ToolResult
from makegood.agents.steering import new_steers
from makegood.core import events as ev
from makegood.core.errors import Interrupted
from makegood.core.jobs import Unfinished
from makegood.core.messages import Call, Prompt, Request, Result
from makegood.core.text import count, one_line
from makegood.models import OutOfTime
from makegood.models.asking import Answer

Tools = Mapping[str, Tool[Any]]
_HELD_BACK = "Not submitted, since a call before it in this reply failed. Mend that, or submit again if it is expected."


class Caller(Protocol):
    """Who makes the calls: a model with tools, code in the compact dialect, or an outside agent."""

    def open(self) -> None: ...

    def calls(self) -> Sequence[Call]:
        """The tool calls that have not been carried out yet."""

    def tools(self) -> Tools:
        """The tools that those calls may use."""

    def take_result(self, call: Call, result: ToolResult | Ending, seconds: float) -> Ending | None:
        """Receives a call's result. Returns an ending if the job is to end now."""

    def step(self) -> Ending | None:
        """Advances one step, most often by asking the model once."""

    def close(self) -> None: ...


class Conversation:
    def __init__(self, context: JobContext, role: Role) -> None:
        self.context = context
        self.role = role
        self.transcript = context.transcript
        self.turns = context.bounds.turns_for(context.job.role)

    def run(self, caller: Caller) -> Ending:
        with closing(caller):
            caller.open()
            while not (ending := self._carry_out_calls(caller) or caller.step()):
                pass
        if isinstance(ending, Unfinished) and self.role.keeps_files and not ending.commit:
            return ending.model_copy(update={"commit": self.context.tree.snapshot()})
        return ending

    def _carry_out_calls(self, caller: Caller) -> Ending | None:
        for call in caller.calls():
            if self.context.services.stop.is_set():
                raise Interrupted
            began = time.monotonic()
            result = self._carry_out(call, caller.tools())
            if ending := caller.take_result(call, result, time.monotonic() - began):
                return ending
        return None

    def _carry_out(self, call: Call, tools: Tools) -> ToolResult | Ending:
        tool = tools.get(call.name)
        try:
            if call.fault:
                raise Refusal(call.fault)
            if not tool:
                raise Refusal(f"`{call.name}` is not on offer. You have: {', '.join(tools)}.")
            if tool.after_success and self._follows_a_failure():
                return ToolResult(_HELD_BACK, "failed")
            result = tool.act(self.context, tool.parse(call.arguments))
        except Refusal as refusal:
            result = ToolResult(f"Refused: {refusal}", "refused" if tool or call.fault else "not_offered")
            mechanism = f"{tool.name if tool else 'call'}_refused"
            self.transcript.write(ev.Absorbed(mechanism=mechanism, evidence=one_line(result.text, 500)))
        return ToolResult(result) if isinstance(result, str) else result

    def _follows_a_failure(self) -> bool:
        """Whether a call before this one in the reply failed. A model that insists has seen that, and is heeded."""
        results = [message for message in self.transcript.messages if isinstance(message, Result)]
        own = list(takewhile(lambda message: isinstance(message, Result), reversed(self.transcript.messages)))
        before = results[: len(results) - len(own)]
        insists = bool(before) and before[-1].text == _HELD_BACK
        failed = any(result.status != "ok" for result in results[len(before) :])
        return self.context.state.policy.saves_turns and failed and not insists

    def brief(self, *, may_continue: bool = False) -> None:
        """Opens a new transcript with the role's prompt."""
        if not self.transcript.messages:
            system, opening, earlier = prompts.render(self.role, self.context, may_continue=may_continue)
            self.transcript.open(system, opening, self.context.tree.snapshot(), earlier)

    def pass_on_steers(self) -> None:
        if words := new_steers(self.context.services.steers(), self.transcript.history):
            self.transcript.add(Prompt(text=words))

    def ask(self, request: Request, seconds: float) -> Answer | Unfinished:
        """The reply is in the transcript when this returns. Raises Overflow and NoTools."""
        services = self.context.services
        if services.pause.is_set():
            raise Interrupted
        try:
            return services.gateway.ask(request, self.context.model, JobRecorder(self.transcript), seconds)
        except OutOfTime:
            return self.out_of_time()

    def out_of_turns(self) -> Unfinished | None:
        used = self.transcript.turns >= self.turns
        return self.unfinished("turns", f"it used its {count(self.turns, 'turn')}") if used else None

    def out_of_time(self) -> Unfinished:
        seconds = self.context.bounds.seconds_for(self.context.job.role)
        return self.unfinished("seconds", f"it used its {seconds:g} seconds")

    def unfinished(self, cause: Literal["turns", "seconds", "repeats", "context"], reason: str) -> Unfinished:
        results = (message for message in reversed(self.transcript.messages) if isinstance(message, Result))
        if (last := next(results, None)) and last.was_refused:
            reason += f". {one_line(last.text, 600)}"
        return Unfinished(cause=cause, reason=reason)
