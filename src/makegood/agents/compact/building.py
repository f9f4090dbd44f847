"""The builder and the integrator: a few tries per job, each with a strategy that the run has not just used."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from makegood.agents.compact.moves import Move, call
from makegood.agents.compact.source import fingerprint, source_from, without_preamble
from makegood.agents.compact.strategies import FailedTry, strategy
from makegood.agents.compact.task import Task
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Tool, ToolResult
from makegood.core import events as ev
from makegood.core import oracle
from makegood.core.checks import Record
from makegood.core.messages import Message, Reply, Result
from makegood.core.plan import ROOT
from makegood.core.text import count, one_line

TRIES_A_JOB = 3


@dataclass(frozen=True)
class _Try:
    source: str
    checks: str  # the ids of the checks that applied at the time
    result: str
    passed: bool


def build(context: JobContext, task: Task) -> Move:
    mine = context.transcript.messages
    everything = [*_earlier(context), *mine]
    replies, last = _replies(everything), mine[-1]
    checks = " ".join(check.id for check in oracle.all_checks(context.state))
    tries = [each for each in _tries(everything) if each.checks == checks]

    def trial(source: str) -> Move:
        return [call("write_file", path=task.file, content=source), call(RUN_EXAMPLES.name, checks=checks)]

    if not tries and (before := list(_tries(everything))):
        # The operator has changed an example, so code that was refused may have been right.
        return trial(next((each for each in before if each.passed), before[0]).source)
    if isinstance(last, Result) and (last.name, last.status) == (RUN_EXAMPLES.name, "ok"):
        summary = f"Written by the model in {count(replies, 'try', 'tries')}. It passed the examples."
        return [call("submit_work", summary=summary)]
    if isinstance(last, Reply):
        source = source_from(last.text, strategy(replies - 1, task, None).form.prefill, task)
        if source and fingerprint(source) not in {fingerprint(each.source) for each in tries}:
            return trial(source)
        mechanism, what = ("identical_code", "repeats an earlier one") if source else ("no_code", "held no usable code")
        context.transcript.write(ev.Absorbed(mechanism=mechanism, evidence=f"Try {replies} {what}."))
    misses = [FailedTry(without_preamble(each.source), each.result) for each in tries if not each.passed]
    if _replies(mine) < TRIES_A_JOB:
        guidance = [text for about, text in context.state.requests if about != "the charter"]  # already in the demand
        steered = replace(task, demand="\n".join([task.demand, *guidance, *context.state.steers]))
        return strategy(replies, steered, misses[-1] if misses else None)
    if len(misses) < len(tries):
        why = "Some passed those that it was shown, and failed the rest."
    else:
        why = f"The last: {one_line(misses[-1].failure, 150).rstrip('.')}." if misses else "None held usable code."
    reason = f"{count(replies, 'try', 'tries')} gave no code that passes the examples. {why} A larger model may do it."
    return [call("give_up", reason=reason)]


def _earlier(context: JobContext) -> Iterator[Message]:
    state = context.state
    numbers = [(*key, last) for key, last in state.numbers.items() if key[0] in ("builder", "integrator")]
    for job in (f"{role}/{subject}/{number + 1}" for role, subject, last in numbers for number in range(last)):
        if job != context.job.id:
            yield from context.services.transcript_of(job).messages


def _replies(messages: list[Message]) -> int:
    """Counts the model's replies. A reply with tool calls was written by code, so it is not counted."""
    return sum(isinstance(message, Reply) and not message.calls for message in messages)


def _tries(messages: list[Message]) -> Iterator[_Try]:
    for reply, result in zip(messages, messages[2:], strict=False):
        if isinstance(reply, Reply) and isinstance(result, Result) and len(reply.calls) == 2:
            write, run = reply.calls
            if run.name == RUN_EXAMPLES.name and "checks" in run.arguments:
                yield _Try(write.arguments["content"], run.arguments["checks"], result.text, result.status == "ok")


def _run_examples(context: JobContext, _: Arguments) -> ToolResult:
    if isinstance(written := context.transcript.messages[-1], Result) and written.was_refused:
        return ToolResult(written.text, "failed")
    failure = _first_failure(context, context.tree.snapshot())
    return ToolResult(_plainly(failure), "failed") if failure else ToolResult("The examples pass.")


def _first_failure(context: JobContext, commit: str) -> Record | None:
    state = context.state
    claimed = () if context.job.subject == ROOT else state.plan.units[context.job.subject].criteria
    checks = oracle.usable(state, oracle.checks_of(state, claimed)) if claimed else oracle.final_checks(state)
    records = (context.services.checker.run(c, commit, context.contract, retry=False) for c in checks if not c.held_out)
    return next((record for record in records if not record.passed), None)


def _plainly(record: Record) -> str:
    """The failure's message without the test's id, which means nothing to the model."""
    first = re.sub(r" \(\d+ more failures?\)$", "", record.reason.partition(": ")[2])
    return first.removeprefix("AssertionError: ") if record.tests else record.failure


RUN_EXAMPLES = Tool("run_examples", "Run the examples that builders may see.", Arguments, _run_examples)
