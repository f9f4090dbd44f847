"""The caller for small models: code works out each role's next calls, from short replies."""

from collections.abc import Callable

from makegood.agents.compact import attack, building, contract, intake, judging
from makegood.agents.compact.moves import Ask, Move, call, render
from makegood.agents.compact.task import Task, task_of
from makegood.agents.context import JobContext
from makegood.agents.loop import Conversation
from makegood.agents.tool_model import ToolModel
from makegood.core.jobs import Unfinished
from makegood.core.messages import Prompt, Reply, Request
from makegood.models import Overflow
from makegood.store.transcript import Transcript

# Keyed by the name of the role's prompt. There is no plan reviewer, since a plan of one unit has no panel.
_PARTS: dict[str, Callable[[JobContext, Task], Move]] = {
    "architect": contract.write,
    "contract_reviewer": contract.review,
    "planner": contract.plan,
    "builder": building.build,
    "integrator": building.build,
    "reviewer": judging.review,
    "tester": attack.skip,
    "survivors": attack.skip,
    "seeder": attack.seed,
    "evaluator": judging.judge,
}
_OWN_TOOLS = (intake.ASK_FOR_EXAMPLES, building.RUN_EXAMPLES)
_OPENING = "This job is in the compact dialect: code makes the calls, and asks the model only what it cannot work out."
_NOT_OURS = (
    "A model without tool calls can work only to a charter of examples that it drew up itself. "
    "Give this role a model that has them."
)


def is_begun(transcript: Transcript) -> bool:
    """Whether the job has begun in the compact dialect. If so it stays in it, whichever model it is resumed with."""
    return Prompt(text=_OPENING) in transcript.messages


class CompactModel(ToolModel):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation, _OWN_TOOLS)

    def open(self) -> None:
        if not self.transcript.messages:
            self.transcript.open(render("system.md"), Prompt(text=_OPENING), self.context.tree.snapshot())
        elif not is_begun(self.transcript):
            self.transcript.add(Prompt(text=_OPENING))

    def next_reply(self) -> Unfinished | None:
        move = self._move()
        if isinstance(move, Ask):
            return self._put(move)
        turn = self.transcript.turns
        calls = (each.model_copy(update={"id": f"code{turn:03d}{place:02d}"}) for place, each in enumerate(move))
        self.transcript.add(Reply(calls=tuple(calls)))
        return None

    def _move(self) -> Move:
        if self.conversation.role.prompt == "interviewer":
            return intake.interview(self.context)
        task, part = task_of(self.context.state), _PARTS.get(self.conversation.role.prompt)
        return part(self.context, task) if task and part else [call("give_up", reason=_NOT_OURS)]

    def _put(self, ask: Ask) -> Unfinished | None:
        transcript, prompt, form = self.transcript, Prompt(text=ask.text), ask.form
        if transcript.messages[-1] != prompt:
            transcript.add(prompt)
        if any(isinstance(message, Reply) and message.reasoning for message in transcript.messages):
            form = form.model_copy(update={"reply_tokens": None, "stop": ()})  # either would end its thinking
        request = Request(
            job=transcript.job, turn=transcript.turns, system=render("system.md"), messages=(prompt,), form=form
        )
        try:
            answer = self.conversation.ask(request, self.context.seconds_left)
        except Overflow:
            return self.conversation.unfinished("context", "even one short question does not fit the model's context")
        return answer if isinstance(answer, Unfinished) else None
