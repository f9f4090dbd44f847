"""The usual caller in a conversation: a model that is offered the role's tools, and calls them."""

from collections.abc import Sequence
from typing import Any

from makegood.agents import condensing
from makegood.agents.loop import Conversation, Tools
from makegood.agents.repeats import Repeats
from makegood.agents.role import Ending, Tool, ToolResult
from makegood.core import events as ev
from makegood.core.jobs import Unfinished
from makegood.core.messages import Call, Prompt, Reply, Result
from makegood.core.text import one_line
from makegood.git.process import GitError
from makegood.models import Overflow
from makegood.store.room import require_room

_NO_CALLS = ", and called no tool. A small model may do better with --set models.dialect=compact"
_TOO_LONG = "its conversation does not fit, even condensed. Raise bounds.context_tokens, or the model's window"


class ToolModel:
    def __init__(self, conversation: Conversation, more_tools: tuple[Tool[Any], ...] = ()) -> None:
        self.conversation = conversation
        self.context = context = conversation.context
        self.transcript = context.transcript
        self._tools = (*conversation.role.tools, *more_tools)
        self._repeats = Repeats(context.bounds.repeats, context.services.repo.tree_of)

    def open(self) -> None:
        self.conversation.brief(may_continue=True)

    def close(self) -> None:
        """There is nothing to close."""

    def calls(self) -> Sequence[Call]:
        self._repeats.read(self.transcript)
        return self.transcript.unanswered()

    def tools(self) -> Tools:
        return self._offered(self.transcript.turns)

    def take_result(self, call: Call, result: ToolResult | Ending, seconds: float) -> Ending | None:
        if not isinstance(result, ToolResult):
            return result
        writes = result.status != "not_offered" and any(t.writes and t.name == call.name for t in self._tools)
        snapshot, note = self._store_files() if writes else (None, "")
        require_room(self.context.services.trees)  # the call is made again later, rather than blamed for a full disk
        told = Result(call=call.id, name=call.name, text=result.text + note, images=result.images, status=result.status)
        self.transcript.add(told, snapshot=snapshot, seconds=seconds)
        return None

    def step(self) -> Unfinished | None:
        conversation = self.conversation
        self._repeats.read(self.transcript)
        circles = conversation.unfinished("repeats", "it went in circles") if self._repeats.limit_reached else None
        if ending := circles or conversation.out_of_turns():
            called = any(isinstance(message, Reply) and message.calls for message in self.transcript.messages)
            return ending if called else ending.model_copy(update={"reason": ending.reason + _NO_CALLS})
        return conversation.out_of_time() if self.context.seconds_left <= 0 else self.next_reply()

    def next_reply(self) -> Unfinished | None:
        require_room(self.context.services.trees)
        tools = self._offered(self.transcript.turns + 1)
        self._nudge(tools)
        self.conversation.pass_on_steers()
        specs, limit = tuple(tool.spec for tool in tools.values()), self.context.context_tokens
        last = next((each for each in reversed(self.transcript.messages) if isinstance(each, Reply)), None)
        while request := condensing.fit(self.transcript, specs, limit):
            request = request.model_copy(update={"needs_a_call": bool(last and not last.calls)})
            try:
                answer = self.conversation.ask(request, self.context.seconds_left)
            except Overflow as overflow:
                limit = condensing.shrink(request, overflow.window)
            else:
                return answer if isinstance(answer, Unfinished) else None
        return self.conversation.unfinished("context", _TOO_LONG)

    def _offered(self, turn: int) -> Tools:
        """The tools that the model may call in this turn. Turns are counted from 1."""
        return {
            tool.name: tool
            for tool in self._tools
            if tool.offered(self.context)
            and (tool.ends or (turn < self.conversation.turns and tool.name not in self._repeats.withdrawn))
        }

    def _store_files(self) -> tuple[str | None, str]:
        """Snapshots the work tree. Changes that cannot be stored are undone, or every resume would stop here."""
        try:
            require_room(self.context.services.trees)
            return self.context.tree.snapshot(), ""
        except (OSError, GitError) as error:
            self.context.undo()
            require_room(self.context.services.trees)
            reason = one_line(getattr(error, "strerror", None) or str(error))
            self.transcript.write(ev.Absorbed(mechanism="files_undone", evidence=reason))
            return None, f"\n[The files could not be stored ({reason}), so this call's changes were undone.]"

    def _nudge(self, tools: Tools) -> None:
        last = self.transcript.messages[-1]
        if isinstance(last, Prompt) and len(self.transcript.messages) > 1:
            return  # this prompt was added before the job was stopped and resumed
        enders = " or ".join(f"`{tool.name}`" for tool in tools.values() if tool.ends)
        nudges = []
        if isinstance(last, Reply):
            nudges.append(f"Nobody reads plain replies here. Call a tool; when you have finished, call {enders}.")
        if nudge := self._repeats.nudge:
            nudges.append(nudge)
            self.transcript.write(ev.Absorbed(mechanism="repeat", evidence=nudge))
        if self.transcript.turns + 1 == self.conversation.turns:
            nudges.append(f"This is your last turn. Call {enders} now, with what you have.")
        if nudges:
            self.transcript.add(Prompt(text=" ".join(nudges)))
