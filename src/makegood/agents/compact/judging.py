"""The reviewer and the judge. A small model's opinion of code is close to noise, so records decide.

A doubt of the model's is reported to the operator. Its approval adds nothing to what the checks showed.
"""

from makegood.agents.compact.moves import Ask, Move, call, decided, decision, render
from makegood.agents.compact.source import without_preamble
from makegood.agents.compact.task import Task
from makegood.agents.context import JobContext
from makegood.core.text import clip, one_line

_CODE_CHARACTERS = 4000


def review(context: JobContext, task: Task) -> Move:
    assert context.job.commit
    doubt = _doubt(context, task, context.job.commit, "Is this code free of bugs?")
    if isinstance(doubt, Ask):
        return doubt
    # Only a commit that has passed its gate comes to review.
    return [call("submit_review", approve=True, findings=[doubt] * bool(doubt))]


def judge(context: JobContext, task: Task) -> Move:
    doubt = _doubt(context, task, context.base, "Does this code do what was asked?")
    if isinstance(doubt, Ask):
        return doubt
    verdicts = []
    for criterion in context.state.criteria:
        passed = [record.passed for record in context.job.records if record.check.criterion == criterion.id]
        met = bool(passed) and all(passed)
        reason = f"Its check {'passed' if met else 'did not pass'} on the final commit."
        verdicts.append({"criterion": criterion.id, "met": met, "reason": reason})
    return [call("submit_evaluation", verdicts=verdicts, not_verified=[doubt] * bool(doubt))]


def _doubt(context: JobContext, task: Task, commit: str, question: str) -> Ask | str:
    """The model's doubt ("" for none), or the next question to ask it. All start alike, so the server's cache hits."""
    code = without_preamble((context.services.repo.read(commit, task.file) or b"").decode(errors="replace"))
    variables = {"task": task, "code": clip(code, _CODE_CHARACTERS)}
    first = decision(render("opinion.md", question=question, **variables), "answer", {"enum": ["yes", "no"]})
    if (reply := first.answer_in(context.transcript)) is None:
        return first
    if decided(reply, "answer") != "no":
        return ""
    second = decision(render("opinion.md", question=None, **variables), "fault", {"type": "string", "maxLength": 160})
    if (reply := second.answer_in(context.transcript)) is None:
        return second
    return f"A doubt of the model's, which no check bears out: {one_line(str(decided(reply, 'fault') or 'none given'))}"
