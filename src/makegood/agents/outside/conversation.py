"""The caller that is an outside agent. Its own loop runs in the sandbox, and asks us for model calls and tools.

Each model call is a moment when the agent's tools have finished, so that is when its files are stored.
"""

import time
from collections.abc import Sequence

from makegood.agents.loop import Conversation, Tools
from makegood.agents.outside import briefing
from makegood.agents.outside.history import as_stored
from makegood.agents.outside.process import AgentProcess, AgentRequest, Ended, ToolCall
from makegood.agents.outside.program import find_program
from makegood.agents.outside.settings import variables
from makegood.agents.role import Ending, ToolResult
from makegood.agents.steering import is_steer
from makegood.core import events as ev
from makegood.core.errors import RESUME, Halt
from makegood.core.jobs import Blocked, Built, Disputed, Outcome, Unfinished
from makegood.core.messages import Call, Message, Prompt, Reply, Request, Result, Usage
from makegood.core.text import clip, one_line
from makegood.ecosystems import registry
from makegood.git.process import GitError
from makegood.models import NoTools, Overflow
from makegood.models.arguments import fit_arguments
from makegood.models.proxy import TOO_LONG, Asked, Rejected
from makegood.store.room import require_room

_FAILURES = 3  # how often the agent's process may fail before the run waits
_OVERFLOWS = 3  # this many context overflows in a row end the agent's process
_SUMMARY_CHARACTERS = 2000


class OutsideAgent:
    def __init__(self, conversation: Conversation, command: str) -> None:
        self.conversation = conversation
        self.context = conversation.context
        self.role = conversation.role
        self.command = command
        self.transcript = conversation.transcript
        self._process: AgentProcess | None = None
        self._failures = 0
        self._calling: AgentRequest | None = None  # a call of one of our tools, which waits for its result
        self._ending: Outcome | None = None
        self._open_calls: dict[str, Call] = {}  # handed to the agent, with no result yet
        self._latest: tuple[Asked, tuple[Reply, Usage]] | None = None
        self._overflows = 0
        self._since = time.monotonic()  # the transcript holds the job's time up to here
        self._prompt = ""
        self._outdated = False  # its sandbox lacks packages that were added since it started

    def open(self) -> None:
        self.conversation.brief()

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.__exit__()

    def tools(self) -> Tools:
        return briefing.tools_of(self.role, self.context)

    def calls(self) -> Sequence[Call]:
        if not (self._calling and isinstance(call := self._calling.what, ToolCall)):
            return ()
        tool = self.tools().get(call.name)
        arguments = fit_arguments(call.arguments, tool.spec.parameters) if tool else call.arguments
        return [Call(id="", name=call.name, arguments=arguments)]

    def take_result(self, call: Call, result: ToolResult | Ending, seconds: float) -> None:
        assert self._calling
        answer, self._calling = self._calling.answer, None
        if not isinstance(result, ToolResult):
            assert isinstance(result, Built | Disputed | Blocked | Unfinished)
            self._ending = result  # it takes effect at the next model call, since other tools may still be writing
            answer.set_result("Done. The job is over.")
        elif result.status != "ok":
            answer.set_exception(Rejected("refused", result.text))
        elif self.tools()[call.name].writes:
            self._outdated = True
            answer.set_result(f"{result.text}\nYou are now started again, so that your commands can use this.")
        else:
            answer.set_result(result.text)

    def step(self) -> Outcome | None:
        if not self._process:
            self._process, self._since = self._start(), time.monotonic()
        happened = self._process.next(self.context.services.stop)
        if isinstance(happened, Ended):
            return self._after_process(happened)
        if happened and isinstance(happened.what, ToolCall):
            self._calling = happened
        elif happened and not self._grant(happened):
            return self._after_process(None)
        elif self._seconds_left <= 0:
            self._ending = self._ending or self.conversation.out_of_time()
            return self._after_process(None)
        return None

    def _start(self) -> AgentProcess:
        context, tree = self.context, self.context.tree.path
        surroundings = context.services.checker.dependencies.environment(tree, context.state.setup)
        unready = surroundings.set_up(tree, context.bounds.check_seconds, context.services.stop, fresh=False)
        self._prompt = briefing.prompt_for(self.role, context, (surroundings.problem, unready))
        self._latest, self._outdated, self._overflows = None, False, 0
        env = variables(
            context.services.sandbox, context.context_tokens, context.state.terms.settings.models.output_tokens
        )
        env |= registry.project_variables(tree) if context.state.policy.project_conventions else {}
        return AgentProcess(surroundings, find_program(self.command), tree, env, self._prompt, context.contract.frozen)

    def _after_process(self, ended: Ended | None) -> Outcome | None:
        """Ends the agent's process, unless it has `ended` by itself. None means that it is started again."""
        self.close()
        trouble = ended.trouble if ended else ""
        if ended and ended.wrote_too_much:
            self.context.undo()
        if ended and self._overflows:
            trouble = ""  # it only reports the error that we sent
            self._too_long()
        elif ended and not trouble:
            self._ending = self._ending or Built(commit=self._store_files(), summary=self._last_reply_text())
        lost = f"The agent ended: {trouble}." if trouble else "The agent was ended before this call's result was seen."
        self._store([Result(call=id, name=call.name, text=lost) for id, call in self._open_calls.items()])
        if self._ending:
            return self._ending.model_copy(update={"commit": self._store_files()})
        if trouble:
            self._failures += 1
            self.transcript.write(ev.Absorbed(mechanism="agent_failed", evidence=trouble))
        if self._failures == _FAILURES:
            told = f"The agent `{self.command}` failed {_FAILURES} times in {self.context.job.id}."
            raise Halt("no_usable_reply", f"{told} The last time, {trouble}. Its files are kept.")
        return None

    def _grant(self, request: AgentRequest) -> bool:
        """Answers the agent's model request. Returns False if the agent is to be ended instead."""
        assert isinstance(request.what, Asked)
        try:
            answer = self._answer(request.what)
        except Rejected as rejected:
            request.answer.set_exception(rejected)
            return True
        if answer is not None:
            request.answer.set_result(answer)
        return answer is not None

    def _answer(self, asked: Asked) -> tuple[Reply, Usage] | None:
        if self._latest and self._latest[0] == asked and not self._ending:
            return self._latest[1]  # the agent's client gave up waiting, and tried again
        messages = as_stored(asked.messages, self.transcript.messages)
        self._hear(messages)
        if self._ending or self._outdated:
            return None
        answer = self._unused_reply(asked) or self._ask(asked, messages)
        if answer:
            self._latest = (asked, answer)
            self._open_calls |= {call.id: call for call in answer[0].calls}
        return answer

    def _hear(self, messages: tuple[Message, ...]) -> None:
        """Stores what the agent has added to its conversation."""
        start = max((place + 1 for place, message in enumerate(messages) if isinstance(message, Reply)), default=0)
        said = {message.text for message in self.transcript.messages if isinstance(message, Prompt)}
        results = [message for message in messages if isinstance(message, Result) and message.call in self._open_calls]
        prompts = [
            message
            for message in messages[start:]
            if isinstance(message, Prompt) and message.text not in said and self._prompt not in message.text
        ]
        self._store([*results, *([] if self._waiting_reply() else prompts)])

    def _store(self, messages: list[Message]) -> None:
        snapshot = self._store_files()
        if not messages and snapshot != self.transcript.snapshot and not self._waiting_reply():
            messages = [Prompt(text="[The agent changed its files.]")]
        for message in messages:
            now = time.monotonic()
            self.transcript.add(message, snapshot=snapshot, seconds=now - self._since)
            self._since = now
            if isinstance(message, Result):
                self._open_calls.pop(message.call, None)

    def _store_files(self) -> str:
        require_room(self.context.services.trees)
        try:
            return self.context.tree.snapshot()
        except (OSError, GitError) as error:
            # A process that the agent left running can remove a file as it is read.
            self.transcript.write(ev.Absorbed(mechanism="files_not_stored", evidence=one_line(str(error))))
            assert self.transcript.snapshot
            return self.transcript.snapshot

    def _waiting_reply(self) -> Reply | None:
        """A reply that was paid for before a stop, and whose calls have left no trace in the stored files."""
        last = self.transcript.messages[-1]
        return last if isinstance(last, Reply) and last.calls and not self._open_calls else None

    def _unused_reply(self, asked: Asked) -> tuple[Reply, Usage] | None:
        reply = self._waiting_reply()
        if reply and {call.name for call in reply.calls} <= {tool.name for tool in asked.tools}:
            return reply, Usage(model=self.context.model, input_tokens=0, output_tokens=0)
        return None

    def _ask(self, asked: Asked, messages: tuple[Message, ...]) -> tuple[Reply, Usage] | None:
        services, transcript, model = self.context.services, self.transcript, self.context.model
        if ending := self.conversation.out_of_turns():
            self._ending = ending
            return None
        self.conversation.pass_on_steers()
        # The history is the agent's own, so the operator's steers go in the system prompt.
        system = "\n\n".join([asked.system, *(message.text for message in transcript.messages if is_steer(message))])
        request = Request(
            job=transcript.job, turn=transcript.turns, system=system, messages=messages, tools=asked.tools
        )
        left, began = self._seconds_left, time.monotonic()
        try:
            if asked.tools and not services.gateway.takes_tools(model):
                raise NoTools
            answer = self.conversation.ask(request, left)
        except NoTools:
            sentence = f"The agent `{self.command}` needs a model that takes tools, and {model} does not."
            raise Halt("provider_refused", sentence, f"{RESUME} --model PROVIDER:NAME") from None
        except Overflow as overflow:
            self._overflows += 1
            if self._overflows < _OVERFLOWS:
                # Agents recognize this wording, and condense their history.
                raise Rejected(TOO_LONG, f"prompt is too long. {overflow}") from overflow
            self._too_long()
            return None
        finally:
            self._since += time.monotonic() - began  # `JobRecorder` has counted the job's share of this time
        if isinstance(answer, Unfinished):
            self._ending = answer
            return None
        self._overflows = 0
        return answer.reply, answer.usage

    @property
    def _seconds_left(self) -> float:
        return self.context.seconds_left - (time.monotonic() - self._since)

    def _too_long(self) -> None:
        """For an agent that did not condense. Starting it again shortens its history, unless it had none yet."""
        if self._latest:
            return
        reason = "its conversation does not fit the model's window"
        self._ending = self._ending or self.conversation.unfinished("context", reason)

    def _last_reply_text(self) -> str:
        replies = (message for message in reversed(self.transcript.messages) if isinstance(message, Reply))
        return clip(next(replies, Reply()).text.strip(), _SUMMARY_CHARACTERS)
