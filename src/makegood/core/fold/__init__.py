"""Computes a run's state from its events. The fold only records facts; `decide` chooses what follows from them."""

from collections.abc import Iterable

from makegood.core import events as ev
from makegood.core.attachments import FILE_TOPIC
from makegood.core.events import Entry
from makegood.core.fold import building, contract, operator, planning
from makegood.core.fold.outcomes import end_job
from makegood.core.job_kinds import named
from makegood.core.jobs import Job
from makegood.core.messages import Spend
from makegood.core.plan import ROOT, Plan
from makegood.core.policy import Policy, policy_of_first_release
from makegood.core.stages import MOVES
from makegood.core.state import AskedQuestion, Drafting, Fault, OpenJob, Planning, State, Transition, Work


def fold(entries: Iterable[Entry], state: State | None = None) -> State:
    for entry in entries:
        if state is None:
            state = _begin(entry)
        else:
            _apply(state, entry)
    assert state, "a ledger opens with Started"
    return state


def _begin(entry: Entry) -> State:
    event = entry.event
    assert isinstance(event, ev.Started), "a ledger opens with Started"
    return State(
        brief=event.brief,
        base=event.base,
        trunk=event.base,
        terms=event.terms,
        operator_checks=event.checks,
        makegood=event.makegood,
        seq=entry.seq,
        time=entry.time,
        base_project=event.base_project,
        policy=event.policy or policy_of_first_release(event.base_project),
        memory=event.memory,
        attachments=event.attachments,
        missing=dict(event.missing),
        issue_url=event.issue_url,
        waived=frozenset(event.retired),
        findings={finding.id: finding for finding in event.memory.defects},
        unproved=set(event.memory.unproved),
    )


def _apply(state: State, entry: Entry) -> None:
    event = entry.event
    if not (state.stop or state.over or isinstance(event, ev.Resumed) or entry.actor == "operator"):
        state.seconds_run += max(0, entry.time - state.time)
    state.seq, state.time = entry.seq, entry.time

    match event:
        case ev.Spent(usage=usage):
            role = (entry.job or "").partition("/")[0]
            state.spend = state.spend.plus(usage)
            state.spend_by_role[role] = (state.spend_by_role.get(role) or Spend()).plus(usage)
        case ev.Absorbed():
            state.faults.append(Fault(state.stage, entry.job, event.mechanism, event.evidence))
        case ev.Waited(text=""):
            state.waits.pop(entry.job or "", None)
        case ev.Waited():
            state.waits[entry.job or ""] = event.text
        case _ if not state.over:
            state.news = entry.seq
            _control(state, entry)


def _control(state: State, entry: Entry) -> None:
    match event := entry.event:
        case ev.JobOrdered():
            _order(state, event.job, entry.seq)
        case ev.JobResumed():
            state.jobs[event.job] = OpenJob(state.jobs[event.job].job, entry.seq)
        case ev.JobTaken():
            if open_job := state.current(entry.job, event.delivery):
                open_job.taken = event.worker
                state.waits.pop(open_job.job.id, None)
        case ev.JobReturned():
            _take_back(state, entry.job, event)
        case ev.JobPaused():
            if open_job := state.current(entry.job, event.delivery):
                open_job.paused = True
                state.halt = state.halt or event.stop
        case ev.JobEnded():
            if open_job := state.current(entry.job, event.delivery):
                del state.jobs[open_job.job.id]
                end_job(state, open_job.job, event.outcome)
        case ev.Asked():
            _ask(state, event)
        case ev.Moved():
            assert (state.stage, event.to) in MOVES, f"no move leads from {state.stage} to {event.to}"
            state.transitions.append(Transition(entry.seq, state.stage, event.to, entry.actor))
            state.stage = event.to
        case ev.Stopped():
            _pause_all(state)
            state.stop, state.heard = event.stop, False
        case ev.Resumed():
            _pause_all(state)
            state.stop, state.terms = None, event.terms
            state.misses.clear()
            state.unfit.clear()
        case ev.ModeChanged():
            _change_mode(state, event.policy)
        case ev.Steered():
            state.steers += (event.text,)
        case ev.Equipped():
            state.equipment = event
        case ev.ContractFrozen():
            contract.freeze(state, event.contract, event.trunk)
        case ev.KeptWhole() | ev.UnitAdded() | ev.PanelSkipped() | ev.PlanSentBack() | ev.Replanned():
            planning.apply(state, event)
        case ev.UnitMerged() | ev.UnitDied() | ev.UnitRevived():
            building.apply(state, event)
        case (
            ev.Answered()
            | ev.Approved()
            | ev.ChangesRequested()
            | ev.Guided()
            | ev.Amended()
            | ev.Waived()
            | ev.Cancelled()
        ):
            operator.apply(state, event)


def _change_mode(state: State, policy: Policy) -> None:
    if not state.policy.agrees:
        state.charter, state.charter_step, state.contract, state.drafting = None, "write", None, Drafting()
        state.trunk, state.plan, state.planning, state.works = state.base, Plan(), Planning(), {ROOT: Work()}
        state.green, state.red, state.final, state.proven, state.disputes = {}, {}, {}, set(), []
        state.findings = {finding.id: finding for finding in state.memory.defects}
        state.waived &= state.inherited
        state.askings = [asking for asking in state.askings if asking.answer is not None]
        state.tests = {record.check.id: record.tests for record in (state.survey.suites if state.survey else ())}
        state.jobs, state.choices, state.remarks, state.test_edits, state.amended = {}, [], [], [], {}
    state.policy = policy


def _order(state: State, job: Job, seq: int) -> None:
    state.jobs[job.id] = OpenJob(job, seq)
    state.numbers[job.role, job.subject] = job.number
    if job.kind.begins:
        named(job.kind.begins)(state, job)


def _take_back(state: State, job: str | None, event: ev.JobReturned) -> None:
    if not ((open_job := state.current(job, event.delivery)) and open_job.taken):
        return
    open_job.paused, worker = True, open_job.taken
    state.waits.pop(open_job.job.id, None)
    state.unfit[worker] = state.unfit.get(worker, frozenset()).union(event.lacks)
    state.faults.append(Fault(state.stage, job, "worker_unfit" if event.lacks else "worker_lost", event.reason))


def _ask(state: State, event: ev.Asked) -> None:
    if event.delivery is not None:
        if not (open_job := state.current(event.asker, event.delivery)):
            return
        open_job.paused = True
    for question in event.questions:
        # A replay has its files already, so the questions about them must not shift the other questions' ids.
        letter = "A" if question.topic == FILE_TOPIC else "Q"
        id = f"{letter}{sum(asking.id[0] == letter for asking in state.askings) + 1}"
        state.askings.append(AskedQuestion(id, question, event.asker, event.key, state.stage))
        if question.purpose == "dispute":
            contract.refer(state, event.asker)


def _pause_all(state: State) -> None:
    """No process is running any job now, so each must be started again."""
    state.halt = None
    state.waits.clear()
    for open_job in state.jobs.values():
        open_job.paused = True
