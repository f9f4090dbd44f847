"""Describes each control event (any event that is not part of a transcript) in a sentence, for the log."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from makegood.core import events as ev
from makegood.core import jobs
from makegood.core.fold import fold
from makegood.core.fold.building import failures_in
from makegood.core.plan import CONTRACT, ROOT, is_of_attack
from makegood.core.state import State
from makegood.core.text import count, one_line
from makegood.core.value import Value

# A milestone is worth keeping on a screen; a step is worth a line of progress; a detail is for the log alone.
Weight = Literal["milestone", "step", "detail"]
Tone = Literal["plain", "stage", "good", "bad"]


class LogLine(Value):
    seq: int
    time: float
    type: str
    actor: str
    job: str | None
    text: str
    weight: Weight
    tone: Tone


class _Told(NamedTuple):
    text: str
    weight: Weight = "detail"
    tone: Tone = "plain"


def log_of(entries: Iterable[ev.Entry]) -> Iterator[LogLine]:
    """One line for each entry. `entries` must begin at the start of the run."""
    state = None
    for entry in entries:
        state = fold([entry], state)
        yield line_of(entry, state)


def line_of(entry: ev.Entry, state: State) -> LogLine:
    """`state` is the state just after this entry."""
    event = entry.event
    job = event.job.id if isinstance(event, ev.JobOrdered) else entry.job
    told = _tell(event, job or "", state)
    return LogLine(
        seq=entry.seq, time=entry.time, type=type(event).__name__, actor=entry.actor, job=job, **told._asdict()
    )


def doing(job: jobs.Job) -> str:
    what = job.kind.doing
    if job.subject == CONTRACT and job.role in ("reviewer", "merge"):
        return f"{what} the contract"
    if is_of_attack(job.subject):
        return f"{what} the tester's work"
    if job.bugs:
        return f"writing checks for {count(len(job.bugs), 'seeded bug')} that survived"
    if job.role == "plan_reviewer":
        return f"{what} for {job.subject}"
    return what + (f", attempt {job.attempt}" if job.attempt > 1 else "")


def base_of(state: State) -> str:
    base_project = state.base_project
    assert base_project
    left_out = f" Uncommitted changes to {count(base_project.uncommitted, 'file')} are left out, and left alone."
    return f"{base_project.branch or 'HEAD'} at {state.base[:10]}.{left_out if base_project.uncommitted else ''}"


def is_relay_wait(text: str) -> bool:
    return "makegood relay" in text


def _tell(event: ev.Event, job: str, state: State) -> _Told:
    match event:
        case ev.Started() if state.policy.base == "head":
            return _Told(f"Started from {base_of(state)} {one_line(event.brief, 1000)}")
        case ev.Started():
            return _Told(f"Started: {one_line(event.brief, 1000)}")
        case ev.Resumed():
            return _Told(f"Resumed at {state.stage}")
        case ev.ModeChanged():
            return _Told(f"The mode is now {event.policy.mode}", "milestone")
        case ev.Equipped():
            mounts = f"; it mounts {', '.join(event.mounts)}" if event.mounts else ""
            return _Told(f"Sandbox: {event.sandbox}, with {', '.join(event.offers)}{mounts}")
        case ev.Moved():
            return _Told(f"Stage: {event.to}", "milestone", "stage")
        case ev.Stopped(stop=stop):
            return _Told(f"Waiting ({stop.mechanism}): {stop.sentence}")
        case ev.JobOrdered():
            quiet = event.job.role in ("gate", "merge", "trial")
            return _Told(f"{job}: {doing(event.job)}", "detail" if quiet else "step")
        case ev.JobResumed():
            return _Told(f"{event.job}: goes on", "step")
        case ev.JobTaken():
            return _Told(f"{job}: taken by {event.worker}")
        case ev.JobReturned():
            return _Told(f"{job}: taken back. {event.reason}", "milestone", "bad")
        case ev.JobPaused():
            return _Told(f"{job}: put down" + (f". {event.stop.sentence}" if event.stop else ""))
        case ev.JobEnded():
            told = _outcome(event.outcome)
            return told._replace(text=f"{job}: {told.text}")
        case ev.Asked():
            return _Told(f"{event.asker} asks: {' '.join(question.text for question in event.questions)}")
        case ev.Spent(usage=usage):
            tokens = f"{usage.input_tokens:,} tokens in ({usage.cached_tokens:,} cached), {usage.output_tokens:,} out"
            return _Told(f"{job}: {tokens}" + (", estimated" if usage.estimated else ""))
        case ev.Waited(text=""):
            return _Told(f"{job}: the wait is over")
        case ev.Waited():
            is_usual = is_relay_wait(event.text) or event.text.endswith(ev.IS_THINKING)
            return _Told(f"{job} waits: {event.text}", "detail" if is_usual else "step")
        case ev.Absorbed():
            return _Told(f"{job or 'makegood'}: {event.mechanism}: {event.evidence}")
    return _progress(event, state) or _operator_action(event, state) or _Told(type(event).__name__)


def _progress(event: ev.Event, state: State) -> _Told | None:
    match event:
        case ev.ContractFrozen():
            return _Told(
                f"The contract is frozen, with {count(len(event.contract.checks), 'check')}", "milestone", "good"
            )
        case ev.KeptWhole():
            return _Told(f"{event.address} is kept whole: {event.reason}", "step")
        case ev.UnitAdded():
            return _Told(f"{event.unit.id} is added to the plan: {event.reason}", "milestone")
        case ev.PanelSkipped():
            return _Told(f"No panel: {event.reason}")
        case ev.PlanSentBack():
            return _Told(f"The panel sent the plan back, with {count(len(event.findings), 'finding')}", "milestone")
        case ev.UnitMerged(address=address) if address == ROOT:
            return _Told("Merged the integrator's work", "milestone", "good")
        case ev.UnitMerged(address=address):
            merged = sum(state.works[leaf].step == "merged" for leaf in state.plan.leaves)
            title = state.plan.units[address].title
            return _Told(f"Merged {address} ({merged} of {len(state.plan.leaves)}): {title}", "milestone", "good")
        case ev.UnitDied():
            return _Told(f"{event.address} is out of attempts", "milestone", "bad")
        case ev.UnitRevived():
            return _Told(f"{event.address} has another attempt", "milestone")
        case ev.Replanned():
            return _Told(f"Replanning the remainder: {' '.join(state.planning.failures)}", "milestone", "bad")
    return None


def _operator_action(event: ev.Event, state: State) -> _Told | None:
    match event:
        case ev.Answered():
            asked = next(asking.question.text for asking in state.askings if asking.id == event.question)
            source = {
                "answers": "From the answers file",
                "suggestion": "Suggestion taken",
                "memory": "From an earlier run",
            }.get(event.source, "Answer")
            return _Told(f"{event.question}: {asked}\n{source}: {event.text}", "milestone")
        case ev.Approved():
            return _Told(f"The {event.what} is approved", "milestone", "good")
        case ev.ChangesRequested():
            return _Told(f"Changes asked to the {event.what}: {event.text}", "milestone")
        case ev.Guided():
            return _Told(f"Guidance: {event.text}", "milestone")
        case ev.Steered():
            return _Told(f"Steered: {event.text}", "milestone")
        case ev.Amended():
            return _Told(f"{event.criterion} is amended: {event.text}", "milestone")
        case ev.Waived():
            return _Told(f"{event.criterion} is waived", "milestone")
        case ev.Cancelled():
            return _Told("The run is cancelled", "milestone", "bad")
    return None


def _outcome(outcome: jobs.Outcome) -> _Told:
    match outcome:
        case jobs.Attached():
            return _Told(f"attached {', '.join(each.name for each in outcome.attachments) or 'nothing more'}", "step")
        case jobs.Surveyed(survey=survey):
            ran = [f"`{r.check.typed}`: {len(r.tests):,} pass, {len(r.failing):,} fail already" for r in survey.suites]
            return _Told("; ".join(ran) or "found no tests of the project's own to run", "milestone")
        case jobs.Proposed():
            return _Told("found a set-up with which more tests pass", "milestone")
        case jobs.Chartered(charter=charter):
            return _Told(f"wrote a charter with {count(len(charter.criteria), 'criterion', 'criteria')}")
        case jobs.Contracted():
            return _Told(f"wrote {count(len(outcome.contract.checks), 'check')}")
        case jobs.Prepared():
            return _Told(f"ran {count(len(outcome.contract.proofs), 'standing check')}")
        case jobs.Planned():
            return _Told(f"planned {', '.join(unit.id for unit in outcome.units) or 'no split'}", "step")
        case jobs.Reviewed(approve=True):
            return _Told("approved")
        case jobs.Reviewed():
            return _Told(f"refused: {' '.join(outcome.findings)}", "milestone", "bad")
        case jobs.Built():
            return _Told(f"submitted: {outcome.summary}")
        case jobs.Disputed():
            return _Told(f"disputes the check of {outcome.criterion}: {outcome.reason}", "milestone")
        case jobs.Blocked():
            return _Told(f"needs {outcome.unit} first", "step")
        case jobs.Tested() if outcome.checks or outcome.harmless:
            return _Told(f"caught {count(len(outcome.caught), 'more seeded bug')}", "milestone")
        case jobs.Tested():
            shown = [one_line(finding.text) for finding in outcome.findings if not finding.flaw]
            return _Told(f"found: {' '.join(shown)}" if shown else "showed no defect", "milestone")
        case jobs.Seeded():
            return _Told(f"wrote {count(len(outcome.bugs), 'bug')}", "step")
        case jobs.Tried():
            result = "only breaks the build" if outcome.result == "breaks_build" else outcome.result
            return _Told(f"{result}. {one_line(outcome.reason)}".strip(), "step")
        case jobs.Frozen():
            return _Told(f"froze {count(len(outcome.records), 'more check')}", "step")
        case jobs.Shipped():
            return _Told("done")
        case jobs.Evaluated():
            refused = [f"{v.criterion}: {v.reason}" for v in outcome.verdicts if not v.met]
            refused += [f"{each.id}: {each.reason}" for each in outcome.rulings if each.blocking]
            if refused := refused + [f"it: {each.text}" for each in outcome.defects if each.blocking]:
                return _Told(f"refused {' '.join(refused)}", "milestone", "bad")
            return _Told("found every criterion met")
        case jobs.Unfinished():
            return _Told(f"ended early ({outcome.cause}): {outcome.reason}", "milestone", "bad")
        case jobs.Checked(passed=True):
            return _Told(f"ran {count(len(outcome.records) + len(outcome.tried), 'check')}")
        case jobs.Checked():
            return _Told(" ".join(failures_in(outcome)), "milestone", "bad")
        case jobs.Delivered():
            return _Told(f"delivered {outcome.commit[:10]}" + (f" as {outcome.branch}" if outcome.branch else ""))
    return _Told(outcome.kind)
