"""The one loop that every role runs: ask the model, carry out its calls, until one ends the job.

The loop keeps nothing that the transcript does not hold, so it can stop anywhere and go on in
another process. A bound ends a job with an outcome, never with an exception.
"""

import time
from typing import Any, Literal

from makegood.agents import condensing, prompts
from makegood.agents.context import JobContext
from makegood.agents.recorder import JobRecorder
from makegood.agents.repeats import Repeats
from makegood.agents.role import Refusal, Role, Seen, Suspended, Tool
from makegood.agents.steering import unheard
from makegood.core import events as ev
from makegood.core.errors import Interrupted
from makegood.core.jobs import Outcome, Unfinished
from makegood.core.messages import Call, Prompt, Reply, Result
from makegood.core.text import count, one_line
from makegood.git.process import GitError
from makegood.models import OutOfTime, Overflow
from makegood.store.room import require_room

_TOO_LONG = "its conversation does not fit, even condensed. Raise bounds.context_tokens, or the model's window"


class Conversation:
    def __init__(self, context: JobContext, role: Role) -> None:
        self.context = context
        self.role = role
        self.transcript = context.transcript
        self.turns = context.bounds.turns_for(context.job.role)
        self.repeats = Repeats(context.bounds.repeats, context.services.repo.tree_of)

    def run(self) -> Outcome | Suspended:
        transcript = self.transcript
        self._open()
        while True:
            self.repeats.read(transcript)
            for call in transcript.unanswered():
                if ending := self._carry_out(call):
                    return ending
            self.repeats.read(transcript)
            if ending := self._bound_reached() or self._ask():
                return ending

    def _open(self) -> None:
        if not self.transcript.messages:
            system, opening = prompts.render(self.role, self.context)
            self.transcript.open(system, opening, self.context.tree.snapshot())

    def _tools(self, turn: int) -> dict[str, Tool[Any]]:
        """What the reply of this turn, counted from 1, may call."""
        return {
            tool.name: tool
            for tool in self.role.tools
            if tool.offered(self.context)
            and (tool.ends or (turn < self.turns and tool.name not in self.repeats.withdrawn))
        }

    def _carry_out(self, call: Call) -> Outcome | Suspended | None:
        context, began = self.context, time.monotonic()
        if context.services.stop.is_set():
            raise Interrupted
        tools = self._tools(self.transcript.turns)
        tool = tools.get(call.name)
        try:
            if call.fault:
                raise Refusal(call.fault)
            if not tool:
                raise Refusal(f"`{call.name}` is not on offer. You have: {', '.join(tools)}.")
            result = tool.act(context, tool.parse(call.arguments))
        except Refusal as refusal:
            result = f"Refused: {refusal}"
            self.transcript.write(
                ev.Absorbed(mechanism=f"{tool.name if tool else 'call'}_refused", evidence=one_line(result, 500))
            )
        if not isinstance(result, str | Seen):
            return result
        text, images = (result, ()) if isinstance(result, str) else (result.text, (result.image,))
        snapshot = None
        if tool and tool.writes:
            snapshot, note = self._store_files()
            text += note
        require_room(context.services.trees)  # the call is made again later, rather than blamed for a full disk
        self.transcript.add(
            Result(call=call.id, name=call.name, text=text, images=images),
            snapshot=snapshot,
            seconds=time.monotonic() - began,
        )
        return None

    def _store_files(self) -> tuple[str | None, str]:
        """Files that cannot be stored would stop the run at this call after every resume, so they are given up."""
        try:
            require_room(self.context.services.trees)
            return self.context.tree.snapshot(), ""
        except (OSError, GitError) as error:
            self.context.undo()
            require_room(self.context.services.trees)
            reason = one_line(getattr(error, "strerror", None) or str(error))
            self.transcript.write(ev.Absorbed(mechanism="files_undone", evidence=reason))
            return None, f"\n[The files could not be stored ({reason}), so this call's changes were undone.]"

    def _bound_reached(self) -> Unfinished | None:
        if self.repeats.hopeless:
            return self._unfinished("repeats", "it went in circles")
        if self.transcript.turns >= self.turns:
            return self._unfinished("turns", f"it used its {count(self.turns, 'turn')}")
        return self._out_of_time() if self.context.seconds_left <= 0 else None

    def _out_of_time(self) -> Unfinished:
        return self._unfinished(
            "seconds", f"it used its {self.context.bounds.seconds_for(self.context.job.role):g} seconds"
        )

    def _unfinished(self, cause: Literal["turns", "seconds", "repeats", "context"], reason: str) -> Unfinished:
        results = (message for message in reversed(self.transcript.messages) if isinstance(message, Result))
        if (last := next(results, None)) and last.text.startswith("Refused"):
            reason += f". {one_line(last.text, 600)}"
        return Unfinished(
            cause=cause, reason=reason, commit=self.context.tree.snapshot() if self.role.keeps_files else None
        )

    def _ask(self) -> Unfinished | None:
        services, transcript = self.context.services, self.transcript
        if services.pause.is_set():
            raise Interrupted
        require_room(services.trees)
        tools = self._tools(transcript.turns + 1)
        self._nudge(tools)
        if words := unheard(self.context.state.steers, transcript.messages):
            transcript.add(Prompt(text=words))
        specs = tuple(tool.spec for tool in tools.values())
        model, limit = self.context.model, self.context.context_tokens
        while request := condensing.fit(transcript, specs, limit):
            try:
                services.gateway.ask(
                    request, model, JobRecorder(services.journal, transcript), self.context.seconds_left
                )
            except OutOfTime:
                return self._out_of_time()
            except Overflow as overflow:
                limit = condensing.shrink(request, overflow.window)
            else:
                return None
        return self._unfinished("context", _TOO_LONG)

    def _nudge(self, tools: dict[str, Tool[Any]]) -> None:
        last = self.transcript.messages[-1]
        if isinstance(last, Prompt) and len(self.transcript.messages) > 1:
            return  # it was nudged before a stop
        enders = " or ".join(f"`{tool.name}`" for tool in tools.values() if tool.ends)
        nudges = []
        if isinstance(last, Reply):
            nudges.append(f"Nobody reads plain replies here. Call a tool; when you have finished, call {enders}.")
        if nudge := self.repeats.nudge:
            nudges.append(nudge)
            self.transcript.write(ev.Absorbed(mechanism="repeat", evidence=nudge))
        if self.transcript.turns + 1 == self.turns:
            nudges.append(f"This is your last turn. Call {enders} now, with what you have.")
        if nudges:
            self.transcript.add(Prompt(text=" ".join(nudges)))
