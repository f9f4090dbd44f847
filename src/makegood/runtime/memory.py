"""What a project's earlier runs hand on to the next, in a size that does not grow with their number."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from makegood.agents.compact.examples import without_examples
from makegood.agents.compact.withheld import secret_criteria, without_any_examples
from makegood.checks.baseline import passing
from makegood.core import defects, oracle
from makegood.core.attachments import FILE_TOPIC
from makegood.core.errors import WorkLost
from makegood.core.existing import Memory
from makegood.core.state import State
from makegood.core.text import clip, one_line
from makegood.git import Repo
from makegood.git.existing import OperatorRepo
from makegood.runtime.attachments.gathering import MOST_FILES
from makegood.views.evidence import choices_made

T = TypeVar("T")

_MOST = 12  # of each kind, the newest
_CHARACTERS = 400  # for each


def last_delivered(runs: Sequence[State], clone: OperatorRepo, repo: Repo) -> State | None:
    """The newest completed run whose work is in HEAD, merged in any way."""
    files = repo.files(clone.head)

    def is_there(run: State) -> bool:
        assert run.contract
        if clone.holds(run.trunk):
            return True
        try:
            kept = repo.files(run.contract.commit).keys() & repo.files(run.trunk).keys()
            added, same = kept - repo.files(run.base).keys(), repo.tree_of(run.trunk) == repo.tree_of(clone.head)
        except WorkLost:
            added, same = {c.path for c in oracle.all_checks(run) if c.path and c not in run.memory.checks}, False
        return same or (bool(added) and all(path in files for path in added))

    return next((run for run in reversed(runs) if run.stage == "completed" and is_there(run)), None)


def remember(runs: Sequence[State], delivered: State | None) -> Memory:
    if any(map(secret_criteria, runs)):
        # Strip examples from every run, since one that was given up may have been told the same ones.
        runs = [without_any_examples(replace(run, steers=tuple(map(without_examples, run.steers)))) for run in runs]
    said = dict(pair for run in runs for pair in _answers(run))
    done = [text for run in runs if (text := _answer_on_done(run))]
    memory = Memory(
        ids=tuple(dict.fromkeys(id for run in runs for id in _ids(run))),
        done=done[-1] if done else None,
        answers=_newest((one_line(about, _CHARACTERS), clip(text, _CHARACTERS)) for about, text in said.items()),
        decisions=_newest(one_line(text, _CHARACTERS) for run in runs for text in _decisions(run)),
        lessons=_newest(one_line(text, _CHARACTERS) for run in runs for text in _lessons(run)),
    )
    if surveys := [run.survey for run in runs if run.survey and run.survey.by_surveyor]:
        memory = memory.model_copy(update={"setup": surveys[-1].baseline.setup, "passing": passing(surveys[-1].suites)})
    if not (delivered and (contract := delivered.contract)):
        return memory
    waived = [check.path for check in contract.checks if check.criterion in delivered.waived and check.path]
    binding = {
        "criteria": tuple(criterion.model_copy(update={"guard": True}) for criterion in delivered.criteria),
        "checks": tuple(oracle.all_checks(delivered)),
        "commit": delivered.trunk,
        "start": contract.start,
        "web": contract.web,
        "defects": tuple(defects.known_defects(delivered)),
        "unproved": tuple(sorted(delivered.unproved)),
        "attachments": tuple(delivered.readable.values())[-MOST_FILES:],
        "set_apart": (*delivered.memory.set_apart, *waived),
    }
    return memory.model_copy(update=binding)


def _ids(run: State) -> list[str]:
    return [*(criterion.id for criterion in (run.charter.criteria if run.charter else ())), *run.findings]


def _newest(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))[-_MOST:]


def _answers(run: State) -> Iterator[tuple[str, str]]:
    on_done = _answer_on_done(run)
    on_files = {asking.question.text for asking in run.askings if asking.question.topic == FILE_TOPIC}
    yield from ((about, text) for about, text in run.said if text and text != on_done and about not in on_files)
    yield from (
        (f"While “{one_line(run.brief, 60)}” was being built ({n})", text)
        for n, text in enumerate(run.steers, 1)
        if text
    )


def _answer_on_done(run: State) -> str | None:
    asked = [a.answer for a in run.askings if (a.stage, a.question.topic) == ("intake", "done") and a.answer]
    return asked[-1] if asked else run.terms.answers.get("done")


def _decisions(run: State) -> Iterator[str]:
    if not run.charter or run.stage != "completed":
        return
    yield from (f"Assumed, and approved: {assumption}" for assumption in run.charter.assumptions)
    yield from (f"Chosen while building: {choice}" for choice in choices_made(run))
    waived = run.waived - secret_criteria(run)
    yield from (f"No longer required: {c.text}" for c in run.charter.criteria if c.id in waived)
    yield f"Built: {run.charter.title}. {run.charter.summary}"


def _lessons(run: State) -> Iterator[str]:
    secret = secret_criteria(run)
    for dispute in run.disputes:
        if dispute.by == "builder" and dispute.criterion not in secret:
            yield f"A check of {dispute.criterion} was disputed, and {dispute.ruling or 'left'}: {dispute.reason}"
    yield from (f"Work had to be planned again: {f.evidence}" for f in run.faults if f.mechanism == "replanned")
    for address, work in run.works.items():
        if work.step == "dead":
            yield f"`{address}` ran out of attempts. {' '.join((*work.notes, *(r.failure for r in work.records)))}"
