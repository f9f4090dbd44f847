"""Tools for asking the operator and for giving up."""

from collections.abc import Sequence

from pydantic import Field

from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Suspended, Tool
from makegood.core.charter import TOPICS, Question
from makegood.core.jobs import Unfinished


class _Question(Arguments):
    topic: str = Field(default="other", json_schema_extra={"enum": list(TOPICS)})
    text: str = Field(min_length=1)
    suggestion: str = Field(default="", description="The answer you would choose, worded as theirs.")


class Ask(Arguments):
    questions: list[_Question] = Field(min_length=1)

    def as_questions(self) -> list[Question]:
        return [
            Question(
                topic=topic if topic in TOPICS else "other", text=each.text.strip(), suggestion=each.suggestion.strip()
            )
            for each in self.questions
            for topic in [each.topic.strip().casefold()]
        ]


class _GiveUp(Arguments):
    reason: str = Field(description="What you tried, and what stands in the way.")


def put_to_operator(context: JobContext, questions: Sequence[Question]) -> str | Suspended:
    """The answers, verbatim; or the job's suspension, if this call has not been answered yet."""
    key = str(len(context.transcript.messages))
    state = context.state
    asked = [asking for asking in state.askings if (asking.asker, asking.key) == (context.job.id, key)]
    if not asked:
        return Suspended(tuple(questions), key)
    return "\n\n".join(f"You asked: {asking.question.text}\nThe operator said: {asking.answer}" for asking in asked)


ASK_OPERATOR = Tool(
    "ask_operator",
    "Ask the person who gave the brief. Your work waits for them, so ask only what you cannot sensibly decide.",
    Ask,
    lambda context, arguments: put_to_operator(context, arguments.as_questions()),
)
GIVE_UP = Tool(
    "give_up",
    "End this job without a result. An honest stop is better than a false claim.",
    _GiveUp,
    lambda context, arguments: Unfinished(cause="gave_up", reason=arguments.reason, commit=context.tree.snapshot()),
    ends=True,
)
