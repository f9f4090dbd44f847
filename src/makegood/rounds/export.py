"""Builds a run's recording from its ledger."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from makegood.agents.compact.conversation import is_begun
from makegood.core import events as ev
from makegood.core.checks import Record
from makegood.core.errors import UsageError
from makegood.core.events import Entry
from makegood.core.fold import fold
from makegood.core.jobs import Checked
from makegood.core.messages import Reply, Usage
from makegood.core.state import State
from makegood.ecosystems import registry
from makegood.git.trees import PROGRAM
from makegood.rounds import recording as rec
from makegood.rounds.privacy import masker
from makegood.runtime.project import Project
from makegood.runtime.user_files import expanded
from makegood.store.journal import Journal
from makegood.store.transcript import Transcript

# Stops that follow from the ledger alone. Any other came from outside, and a replay skips it.
_DECIDED = ("too_large", "needs_answer", "needs_approval", "replan_cap", "sandbox_lacks", "no_usable_reply", "gave_up")
# Bounds on tokens, money and time, which a replay does not spend. They are left out of a recording.
_LIFTED = {"tokens", "usd", "run_minutes", "job_seconds", "first_token_seconds", "outage_seconds"}

Mask = Callable[[str], str]


@dataclass
class _Stretch:
    """The part of a run from its start or a resume to the next resume."""

    lines: list[rec.RecordedReply | rec.Step] = field(default_factory=list)
    words: list[rec.OperatorInput] = field(default_factory=list)  # what the operator said since the last decision
    needs: set[str] = field(default_factory=set)
    compact: bool = False
    cut: bool = True


def export(project: Project, path: Path, note: str = "") -> rec.Recording:
    with project.journal() as journal:
        recording = record(project, journal, note)
    path = expanded(path)
    try:
        if path.is_file() and path.stat().st_size and not path.read_bytes().startswith(b'{"kind": "recording"'):
            raise UsageError(f"{path} is there already, and is not a recording. Name another file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(recording.text(), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
    return recording


def record(project: Project, journal: Journal, note: str) -> rec.Recording:
    entries = journal.ledger.entries(journal.run, transcripts=True)
    state = fold(entry for entry in entries if not isinstance(entry.event, ev.TRANSCRIPT))
    if state.policy.base != "nothing":
        raise UsageError("This run changed a project that was there already. Only a new project's run can be recorded.")
    mask = masker(project.folder, entries, in_code=True)
    usages = [entry.event.usage for entry in entries if isinstance(entry.event, ev.Spent)]
    repo = project.repo(journal.ledger)
    attached = {digest for attachment in state.attachments for digest in attachment.blobs}
    head = rec.Head(
        kind="recording",
        format=rec.FORMAT,
        brief=mask(state.brief),
        models=tuple(dict.fromkeys(mask(usage.model) for usage in usages)),
        note=note,
        makegood=state.makegood,
        spend=state.spend,
        policy=fold(entries[:1]).policy,
        attachments=state.attachments,
        blobs=tuple(base64.b64encode(journal.ledger.blob(digest)) for digest in sorted(attached)),
        went_in_circles=any(fault.mechanism == "repeat" for fault in state.faults),
        checks=tuple(mask(check.command or "") for check in state.operator_checks),
        files=tuple(
            rec.File(path=path, base64=base64.b64encode(repo.objects.read(blob)), executable=mode == PROGRAM)
            for path, (mode, blob) in repo.objects.entries(state.base).items()
        ),
    )
    return rec.Recording(head, tuple(_lines(journal, entries, mask)))


def _lines(journal: Journal, entries: list[Entry], mask: Mask) -> list[rec.RecordedReply | rec.Step]:
    openings = {entry.job: entry.seq for entry in reversed(entries) if entry.job and isinstance(entry.event, ev.Said)}
    transcripts = {seq: Transcript(journal, job) for job, seq in openings.items()}
    replies = {seq: reply for each in transcripts.values() for seq, reply in _replies(each, entries, mask)}
    unwritten: dict[str, list[rec.RecordedReply]] = defaultdict(list)
    sessions = _Sessions(mask)
    state, stretch = fold(entries[:1]), _Stretch()
    for entry in entries[1:]:
        event, job = entry.event, entry.job or ""
        if entry.seq in transcripts:
            stretch.compact |= is_begun(transcripts[entry.seq])
        if entry.seq in replies:
            unwritten[job].append(replies[entry.seq])
        if isinstance(event, ev.TRANSCRIPT):
            continue
        # A replay starts with every attachment, and so is asked for none.
        if state.over or state.missing or isinstance(event, ev.Spent | ev.Absorbed | ev.Waited):
            pass
        elif isinstance(event, ev.Resumed):
            sessions.add(state, stretch)
            stretch = _Stretch()
        elif entry.actor == "operator" and (word := _word(event, mask)):
            stretch.words.append(word)
        else:
            stretch.lines += _said(stretch.words)
            stretch.words = []
            if isinstance(event, ev.Stopped):
                stretch.cut = bool(state.halt) or event.stop.mechanism not in _DECIDED
            elif isinstance(event, ev.JobEnded | ev.Asked) and _is_current(state, job, event.delivery):
                stretch.lines += [
                    *unwritten.pop(job, ()),
                    rec.Outcome(kind="outcome", job=job, result=rec.result_of(event)),
                ]
                if isinstance(event, ev.JobEnded) and isinstance(event.outcome, Checked):
                    stretch.needs.update(*(_needs(state, r) for r in event.outcome.records + event.outcome.tried))
        fold([entry], state)
    # The operator's last inputs belong to the last session, so a replay does not stop where the original waits.
    stretch.cut = not state.over and (stretch.cut or bool(stretch.words and state.stop and state.stop.for_operator))
    stretch.lines += [*_said(stretch.words), *(reply for left in unwritten.values() for reply in left)]
    stretch.words = []
    sessions.add(state, stretch)
    return sessions.lines


class _Sessions:
    """Joins stretches where the resume between them changed nothing that a replay would notice."""

    def __init__(self, mask: Mask) -> None:
        self.lines: list[rec.RecordedReply | rec.Step] = []
        self._mask = mask
        self._opened = 0
        self._joinable: rec.Session | None = None

    def add(self, state: State, stretch: _Stretch) -> None:
        terms, stop = state.terms, state.stop
        bounds = terms.settings.bounds
        session = rec.Session(
            kind="session",
            browser="browser" in state.equipment.offers,
            mode=terms.settings.run.mode,
            compact=stretch.compact,
            bounds=type(bounds).model_validate(bounds.model_dump(exclude=_LIFTED)),
            answers={topic: self._mask(text) for topic, text in terms.answers.items()},
            yes=terms.yes,
        )
        needs = set(stretch.needs)
        if session == self._joinable:
            del self.lines[max(place for place, line in enumerate(self.lines) if isinstance(line, rec.End))]
            opening = self.lines[self._opened]
            assert isinstance(opening, rec.Session)
            needs.update(opening.needs)
        else:
            self._opened = len(self.lines)
            self.lines.append(session)
        self.lines[self._opened] = session.model_copy(update={"needs": tuple(sorted(needs))})
        mechanism = None if state.over else stop.mechanism if stop else "interrupted"
        end = rec.End(kind="end", stage=state.stage, mechanism=mechanism, cut=stretch.cut)
        self.lines += [*stretch.lines, end, *_said(stretch.words)]
        # A resume gives a fresh start to a job that twice ended unfinished, and so is a change in itself.
        goes_on = stretch.cut or (stop and stop.for_operator and state.heard)
        self._joinable = session if goes_on and not (stretch.cut and state.misses) else None


def _replies(transcript: Transcript, entries: list[Entry], mask: Mask) -> Iterator[tuple[int, rec.RecordedReply]]:
    """The model's replies, each with its ledger seq. In the compact dialect, code wrote those that have calls."""
    messages, turn, usage, compact = iter(transcript.messages), 0, None, is_begun(transcript)
    for entry in (entry for entry in entries if entry.job == transcript.job):
        if isinstance(entry.event, ev.Spent):
            usage = entry.event.usage
        elif isinstance(entry.event, ev.Said) and isinstance(message := next(messages), Reply):
            turn += 1
            if not (compact and message.calls):
                yield entry.seq, _reply(transcript.job, turn, message, usage, mask)


def _reply(job: str, turn: int, reply: Reply, usage: Usage | None, mask: Mask) -> rec.RecordedReply:
    return rec.RecordedReply(
        kind="reply",
        job=job,
        turn=turn,
        input_tokens=usage.input_tokens if usage else 0,
        output_tokens=usage.output_tokens if usage else 0,
        text=mask(reply.text),
        calls=tuple(
            rec.RecordedCall(name=call.name, arguments=_masked(call.arguments, mask), fault=call.fault)
            for call in reply.calls
        ),
    )


def _masked(value: Any, mask: Mask) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value


def _word(event: ev.Event, mask: Mask) -> rec.OperatorInput | None:
    match event:
        case ev.Answered(source="operator"):
            return rec.OperatorInput(say="answer", about=event.question, text=mask(event.text))
        case ev.Guided():
            return rec.OperatorInput(say="answer", text=mask(event.text))
        case ev.Approved():
            return rec.OperatorInput(say="approve")
        case ev.ChangesRequested():
            return rec.OperatorInput(say="changes", text=mask(event.text))
        case ev.Amended():
            return rec.OperatorInput(say="amend", about=event.criterion, text=mask(event.text))
        case ev.Waived():
            return rec.OperatorInput(say="waive", about=event.criterion)
        case ev.Cancelled():
            return rec.OperatorInput(say="cancel")
    return None


def _said(words: list[rec.OperatorInput]) -> list[rec.OperatorInputs]:
    return [rec.OperatorInputs(kind="words", words=tuple(words))] if words else []


def _is_current(state: State, job: str, delivery: int | None) -> bool:
    open_job = state.jobs.get(job)
    return bool(open_job and open_job.delivery == delivery and not open_job.paused)


def _needs(state: State, record: Record) -> Iterator[str]:
    if record.check.origin != "system":
        yield from registry.needs_of(record.check)
        yield from (need for c in state.criteria if c.id == record.check.criterion for need in c.needs)
    elif not record.passed:  # a start or README that passed is as good as one that was not tried
        yield from registry.needs_of(record.check)
        yield from {"browser"} & set(state.equipment.offers if record.check.web else ())
