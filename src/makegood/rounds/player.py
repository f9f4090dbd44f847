"""Plays a recording to a real run, acting as both its model and its operator.

A run is determined by the order of its outcomes and the operator's inputs, so each is held back until its turn.
Nothing else advances the run, so if the next recorded job is not running, it never will be.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from makegood.core import events as ev
from makegood.core.decide import decide
from makegood.core.errors import Halt, Interrupted, UsageError
from makegood.core.fold.building import failures_in
from makegood.core.job_kinds import MODEL_ROLES
from makegood.core.jobs import Checked, Job, Unfinished
from makegood.core.messages import Call, Reply, Request
from makegood.core.state import State
from makegood.core.text import one_line
from makegood.models import CallRecorder, OutOfTime, Overflow
from makegood.rounds.recording import End, OperatorInputs, Outcome, Recording, Session, Step, result_of
from makegood.runtime.driver import Observer
from makegood.store.journal import Journal

GO_LIVE = "makegood resume --model MODEL"  # a live model can go on from wherever a replay stops
_POLL_SECONDS = 0.05


class Player:
    def __init__(self, recording: Recording, watcher: Observer | None = None) -> None:
        self._replies = recording.replies
        self._steps = recording.steps
        self._watcher = watcher
        self._place = 0
        self._needs: tuple[str, ...] = ()
        self._turn = threading.Condition()  # taken before the journal's lock, never after
        self._journal: Journal | None = None
        self._turns: dict[str, int] = {}  # the last reply that each job was given
        self._lacking_reply: set[str] = set()  # jobs that asked for a reply that the recording lacks
        self.left: str | None = None  # how the run diverged from the recording
        self.cut = False  # this session was ended on purpose

    @property
    def next(self) -> Step | None:
        return self._steps[self._place] if self._place < len(self._steps) else None

    @property
    def last(self) -> bool:
        return self._place == len(self._steps) - 1

    def has_role(self, role: str) -> bool:
        return any(isinstance(step, Outcome) and step.job.startswith(f"{role}/") for step in self._steps)

    def advance(self) -> None:
        if isinstance(session := self.next, Session):
            self._needs, self.cut = session.needs, False
            self._lacking_reply.clear()
        self._place += 1

    def answer(self, request: Request, recorder: CallRecorder, stop: threading.Event) -> Reply:
        job, turn = request.job, request.turn + 1
        self._turns[job] = request.turn
        if reply := self._replies.get((job, turn)):
            self._turns[job] = turn
            calls = (Call(id=f"call_{turn}_{n}", **call.model_dump()) for n, call in enumerate(reply.calls, 1))
            return Reply(text=reply.text, calls=tuple(calls))
        results = [step.result for step in self._steps if isinstance(step, Outcome) and step.job == job]
        if "unfinished: seconds" in results:
            raise OutOfTime
        if "unfinished: context" in results:
            raise Overflow
        with self._turn:
            self._lacking_reply.add(job)
        stop.wait()  # jobs that come before it end first
        raise Interrupted

    @contextmanager
    def ending(self, job: Job, events: Sequence[ev.Event], stop: threading.Event) -> Iterator[None]:
        event = events[-1]
        if not isinstance(event, ev.JobEnded | ev.Asked):
            yield
            return
        with self._turn:
            while not (step := self._due(job.id)):
                if stop.is_set():
                    raise Interrupted  # the job stays open, and its transcript brings it here again
                self._turn.wait(_POLL_SECONDS)
            yield
            if (result := result_of(event)) == step.result:
                self.advance()
            else:
                self.left = (
                    f"{self._name(job.id)} ended as `{result}`, and in the recording as `{step.result}`. {_why(event)}"
                )
            self._turn.notify_all()

    def look(self, journal: Journal) -> bool:
        self._journal = journal
        if self._watcher:
            self._watcher.look(journal)
        with self._turn, journal.reading() as state:
            resuming = state.stop and state.stop.for_operator and state.heard
            if not (self.left or resuming or decide(state)) and isinstance(self.next, OperatorInputs):
                self.speak(journal)
            elif state.running and not state.over:
                self._hold_to_recording(state)
            self._turn.notify_all()
        return False

    def speak(self, journal: Journal) -> None:
        step = self.next
        assert isinstance(step, OperatorInputs)
        try:
            for word in step.words:
                journal.say(word.to_event)
        except UsageError as error:
            self.left = f"The operator's next word in the recording does not apply. {error}"
        else:
            self.advance()

    def awaited(self) -> str:
        match step := self.next:
            case Outcome():
                return self._name(step.job, ahead=1)
            case End():
                return f"a stop at {step.stage}"
        return "a word from the operator"

    def _hold_to_recording(self, state: State) -> None:
        if state.stop:
            return
        if halt := state.halt:  # the driver would wait for ever for the jobs that are held back
            raise Halt(halt.mechanism, halt.sentence, halt.next)
        if lacks := [need for need in self._needs if need in state.equipment.lacks]:
            fixes = " && ".join(dict.fromkeys(filter(None, map(state.equipment.lacks.get, lacks))))
            sentence = f"This recording's checks need {' and '.join(lacks)}, which this sandbox lacks."
            raise Halt("sandbox_lacks", f"{sentence} To supply it: {fixes}" if fixes else sentence, "makegood doctor")
        if not (self.left or decide(state)):
            self.left = self._divergence([open_job.job.id for open_job in state.running])
        if self.left:
            raise divergence_halt(self.left)

    def _divergence(self, running: list[str]) -> str | None:
        step = self.next
        others = ", ".join(self._name(job, ahead=1) for job in running)
        if isinstance(step, Outcome):
            if step.job in self._lacking_reply:
                return f"The recording has no reply for {self.awaited()}."
            return (
                None
                if step.job in running
                else f"The recording goes on with {self.awaited()}, but the run with {others}."
            )
        if not isinstance(step, End):
            return None
        if not step.cut:
            return f"The recording stops at {step.stage}, but the run goes on with {others}."
        if self.last:
            return f"The recording ends before {others}: the original run stopped here ({step.mechanism})."
        self.cut = True
        raise Interrupted

    def _due(self, job: str) -> Outcome | None:
        step = self.next
        if self.left or not (isinstance(step, Outcome) and step.job == job and self._journal):
            return None
        with self._journal.reading() as state:
            return None if decide(state) else step  # the operator's last input is decided on first

    def _name(self, job: str, ahead: int = 0) -> str:
        talks = job.partition("/")[0] in MODEL_ROLES
        return f"{job} (turn {self._turns.get(job, 0) + ahead})" if talks else job


def divergence_halt(how: str) -> Halt:
    return Halt("left_recording", f"The run left the recording. {how.strip()}", GO_LIVE)


def _why(event: ev.JobEnded | ev.Asked) -> str:
    match event:
        case ev.JobEnded(outcome=Checked() as checked):
            return one_line(" ".join(failures_in(checked)), 400)
        case ev.JobEnded(outcome=Unfinished(reason=reason)):
            return one_line(reason, 400)
    return ""
