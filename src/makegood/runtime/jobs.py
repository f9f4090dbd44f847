"""Does one job, and returns how it ended as events. Every exception is recorded."""

import re
import traceback
from collections.abc import Callable
from pathlib import Path

from makegood.agents.context import RunServices
from makegood.agents.job import converse
from makegood.agents.role import Suspended
from makegood.core import events as ev
from makegood.core.errors import Halt, Interrupted, Mechanism, UsageError, WorkLost
from makegood.core.job_kinds import named
from makegood.core.jobs import Job, Outcome, Unfinished
from makegood.core.stages import Stop
from makegood.core.state import OpenJob, State
from makegood.core.text import one_line, printable
from makegood.execution.progress import progress_to
from makegood.git.process import GitError
from makegood.store.room import has_room, is_disk_full, require_room

_DAMAGE = re.compile(r"(?i)corrupt|(bad|missing|invalid) (object|blob|tree|file)|unable to (read|unpack)|not a tree")


def carry_out(services: RunServices, state: State, job: Job) -> Outcome | Suspended:
    """Does the job, with a model or with makegood's own code. `state` is a snapshot."""
    kind, doer = job.kind, named(job.kind.done_by)
    ending: Outcome | Suspended
    with progress_to(lambda text: services.transcript_of(job.id).write(ev.Waited(text=text))):
        ending = converse(services, state, job, doer) if kind.by_model else doer(services, state, job)
    assert isinstance(ending, Suspended | Unfinished) or ending.kind in kind.outcomes, f"{job.id} gave {ending.kind}"
    return ending


def ending_of(state: State, open_job: OpenJob, folder: Path, work: Callable[[], Outcome | Suspended]) -> list[ev.Event]:
    """Does the work. The last of the events is the one that ends the delivery."""
    delivery = open_job.delivery
    try:
        ending = work()
        require_room(folder)  # a failure on a full disk says nothing about the work
    except Interrupted:
        return [ev.JobPaused(delivery=delivery)]
    except Exception as error:
        stop, traces = stop_for(state, error, folder)
        return [*traces, ev.JobPaused(delivery=delivery, stop=stop)]
    if isinstance(ending, Suspended):
        return [ev.Asked(questions=ending.questions, asker=open_job.job.id, key=ending.key, delivery=delivery)]
    return [ev.JobEnded(delivery=delivery, outcome=ending)]


def stop_for(state: State, error: Exception, folder: Path) -> tuple[Stop, list[ev.Event]]:
    """Why the run must wait, and for a bug of ours, its trace."""

    def stop(mechanism: Mechanism, sentence: str) -> Stop:
        return Stop(stage=state.stage, mechanism=mechanism, sentence=sentence)

    if isinstance(error, Interrupted):
        return stop("interrupted", "The run was interrupted. Its work is kept."), []
    # Not every program says why it could not write.
    if is_disk_full(error) or not has_room(folder):
        return stop("disk_full", "The disk that holds the project is full. Free some space; the work is kept."), []
    if isinstance(error, GitError) and _DAMAGE.search(str(error)):
        error = WorkLost(f"some of its files ({one_line(str(error))})")
    if isinstance(error, Halt):
        return Stop(stage=state.stage, mechanism=error.mechanism, sentence=error.sentence, next=error.next), []
    trace = ev.Absorbed(mechanism="bug", evidence="".join(traceback.format_exception(error)))
    if isinstance(error, UsageError):
        return stop("bug", str(error)), [trace]
    told = printable(one_line(f"{type(error).__name__}: {error}"))
    return stop("bug", f"makegood has a bug: {told}. `makegood log` has the trace."), [trace]
