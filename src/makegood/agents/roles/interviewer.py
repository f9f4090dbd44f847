"""The interviewer, who questions the operator and turns the brief into a charter."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import Field

from makegood.agents import attachments, excerpts
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Role, Suspended, Tool
from makegood.agents.tools.files import READ_FILE
from makegood.agents.tools.talking import GIVE_UP, Ask, put_to_operator
from makegood.core.attachments import Passage, holds
from makegood.core.charter import DONE_QUESTION, Charter, Criterion
from makegood.core.jobs import Chartered
from makegood.core.messages import Result
from makegood.core.text import one_line
from makegood.ecosystems.permission import forbidding_words
from makegood.ecosystems.registry import PACKAGE_WORDS

_MOST_QUESTIONS = 6
_ID = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,23}")


class _Criterion(Arguments):
    id: str = Field(description="C1, C2, ...")
    text: str = Field(min_length=1)
    guard: bool = Field(default=False, description="True if it may hold before anything is built.")
    needs: list[str] = Field(default=[], description='What showing it takes: "browser", "loopback", or a toolchain.')


class _Charter(Arguments):
    title: str = Field(min_length=1)
    summary: str = Field(min_length=1)
    criteria: list[_Criterion]
    assumptions: list[str] = []
    not_verified: list[str] = Field(default=[], description="To be built, though no check here can show it.")
    retire: list[str] = Field(default=[], description="Ids of earlier runs' criteria that this change makes untrue.")
    packages: bool = Field(default=False, description=f"True if builders may add packages ({PACKAGE_WORDS}).")


class _Source(Arguments):
    file: str = Field(description="An attachment's name, or `brief`.")
    quote: str = Field(default="", description="A sentence or row of it, exactly. For a picture: which part.")


class _CitingCriterion(_Criterion):
    source: _Source | None = None


class _CitingCharter(_Charter):
    criteria: list[_CitingCriterion]  # type: ignore[assignment]
    left_out: list[str] = Field(default=[], description="What the attachments ask for, and no criterion covers.")
    commit: list[str] = Field(default=[], description="Attachments that may be copied into the project.")


def _may_ask(context: JobContext) -> bool:
    results = (message for message in context.transcript.messages if isinstance(message, Result))
    rounds = sum(result.name == "ask_operator" and not result.was_refused for result in results)
    return rounds < context.bounds.interview_rounds


def _ask(context: JobContext, arguments: Ask) -> str | Suspended:
    questions = arguments.as_questions()
    faults = [f"Give a suggestion for: {question.text}" for question in questions if not question.suggestion]
    if len(questions) > _MOST_QUESTIONS:
        faults.append(f"Ask at most {_MOST_QUESTIONS} at a time.")
    if faults:
        raise Refusal(*faults)
    asks_done = any(question.topic == "done" for question in questions)
    adds_done = context.state.policy.saves_turns and not (asks_done or _knows_done(context))
    return put_to_operator(context, [*questions, *[DONE_QUESTION] * adds_done])


def _knows_done(context: JobContext) -> bool:
    """Whether that was said or asked before this call."""
    state, key = context.state, str(len(context.transcript.messages))
    earlier = [asking for asking in state.askings if (asking.asker, asking.key) != (context.job.id, key)]
    return bool("done" in state.terms.answers or state.memory.done or any(a.question.topic == "done" for a in earlier))


def _submit(context: JobContext, arguments: _Charter) -> str | Suspended | Chartered:
    state = context.state
    if not _knows_done(context):
        answer = put_to_operator(context, [DONE_QUESTION])
        if isinstance(answer, Suspended):
            return answer
        # The suggestion asks for no more than every charter gives.
        if not (state.policy.saves_turns and answer.endswith(f"said: {DONE_QUESTION.suggestion}")):
            return f"Not accepted yet. {answer}\nFit the criteria to that, and submit again."
    criteria = tuple(
        Criterion(
            id=c.id.strip(), text=c.text.strip(), guard=c.guard, needs=tuple(n.strip().casefold() for n in c.needs)
        )
        for c in arguments.criteria
    )
    criteria = _with_operators_wording(context, criteria)
    standing = {(criterion.id, criterion.text) for criterion in state.memory.criteria}
    criteria = tuple(criterion for criterion in criteria if (criterion.id, criterion.text) not in standing)
    retires = tuple(dict.fromkeys(id.strip() for id in arguments.retire))
    faults = [
        f"{id} cannot be retired: it is not an earlier run's criterion." for id in retires if id not in state.inherited
    ]
    taken = {*state.memory.ids, *(check.criterion or "" for check in state.operator_checks)}
    faults += _faults(criteria, taken, _first_free(context))
    words = [state.memory.done or "", state.brief, *(text for _, text in state.said)]
    if arguments.packages and (phrase := forbidding_words(words)):
        faults.append(f'The operator said "{phrase}", so `packages` must be false. Fit the charter to that.')
    cited: dict[str, Any] = {}
    if isinstance(arguments, _CitingCharter):
        sources = {c.id.strip(): _passage(context, c.source) for c in arguments.criteria}
        criteria = tuple(c.model_copy(update={"source": sources.get(c.id, c.source)}) for c in criteria)
        cited = {"left_out": tuple(arguments.left_out), "committed": tuple(dict.fromkeys(arguments.commit))}
        faults += [f"{name} is not an attachment." for name in arguments.commit if name not in state.readable]
        # One correction is enough: after it, the operator is shown which criteria have no passage.
        if (unsourced := [c.id for c in criteria if not c.source]) and not context.refusals("submit_charter"):
            faults.append(f"The `source` of {', '.join(unsourced)} is missing, or its quote is not in that file.")
    if faults:
        raise Refusal(*faults)
    charter = Charter(
        title=one_line(arguments.title, 100),
        summary=arguments.summary.strip(),
        criteria=criteria,
        packages=arguments.packages,
        assumptions=tuple(arguments.assumptions),
        not_verified=tuple(arguments.not_verified),
        retires=retires,
        **cited,
    )
    return Chartered(charter=charter)


def _with_operators_wording(context: JobContext, criteria: tuple[Criterion, ...]) -> tuple[Criterion, ...]:
    """A criterion that the operator worded keeps its text. It goes only if their last request names it."""
    worded, requests = context.state.worded, context.state.requests
    named = re.findall(r"[\w.-]*\w", requests[-1][1].casefold()) if requests else []
    kept = tuple(c.model_copy(update={"text": worded[c.id].text}) if c.id in worded else c for c in criteria)
    texts = {criterion.text for criterion in kept}
    return (*kept, *(c for c in worded.values() if c.text not in texts and c.id.casefold() not in named))


def _passage(context: JobContext, source: _Source | None) -> Passage | None:
    """The source, if its file holds its quote. What is said of a picture cannot be checked."""
    if not source:
        return None
    state, file = context.state, source.file.strip()
    if attachment := state.readable.get(file):
        is_there = not attachment.text or holds(context.services.ledger.text(attachment.text), source.quote)
    else:
        is_there = file == "brief" and holds("\n".join([state.brief, *(text for _, text in state.said)]), source.quote)
    return Passage(file=file, quote=one_line(source.quote, 300)) if is_there else None


def _first_free(context: JobContext) -> str:
    numbers = (int(id[1:]) for id in context.state.memory.ids if re.fullmatch(r"[Cc]\d+", id))
    return f"C{max(numbers, default=0) + 1}"


def _variables(context: JobContext) -> dict[str, Any]:
    listing = excerpts.listing(context) if context.state.policy.scope == "change" else ""
    return {
        "most_questions": _MOST_QUESTIONS,
        "first_free": _first_free(context),
        "listing": listing,
        **attachments.in_full(context),
    }


def _faults(criteria: tuple[Criterion, ...], taken: set[str], free: str) -> Iterator[str]:
    if all(criterion.guard for criterion in criteria):
        yield "At least one criterion must not be a guard."
    taken = {id.casefold() for id in taken}
    for criterion in criteria:
        if not _ID.fullmatch(criterion.id):
            yield f"`{criterion.id}` cannot be an id; use C1, C2 and so on."
        elif criterion.id.casefold() in taken:
            yield f"The id {criterion.id} is taken. Ids are unique in a project: number yours from {free}."
        taken.add(criterion.id.casefold())


def _role(charter: type[_Charter]) -> Role:
    ask = "Ask the operator a few questions. The answers are the result."
    tools: tuple[Tool[Any], ...] = (
        replace(READ_FILE, offered=lambda context: context.state.policy.scope == "change"),
        Tool("ask_operator", ask, Ask, _ask, offered=_may_ask),
        Tool("submit_charter", "Submit the charter for the operator's approval.", charter, _submit, ends=True),
        GIVE_UP,
    )
    return Role(prompt="interviewer", variables=_variables, tools=tools)


_CITING = _role(_CitingCharter)
INTERVIEWER = replace(_role(_Charter), instead=lambda state, job: _CITING if state.attachments else None)
