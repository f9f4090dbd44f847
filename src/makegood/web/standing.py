"""Summarises a run's state for the dashboard, with a headline and a mood that sets its colour."""

import hashlib
from typing import Literal

from makegood.core.events import IS_THINKING
from makegood.core.messages import Spend
from makegood.core.policy import Mode
from makegood.core.stages import Stage, Stop
from makegood.core.state import State
from makegood.core.text import count, one_line, printable
from makegood.core.value import Value
from makegood.views.charter import charter_of
from makegood.views.log import doing
from makegood.views.plan import plan_of
from makegood.views.status import stop_of
from makegood.web.run import Run

Mood = Literal["running", "asking", "stopped", "completed", "cancelled"]

_STOP_NAMES = {
    "provider_auth": "The model's key was refused",
    "provider_quota": "The model's account is out of credit",
    "provider_outage": "The model is not answering",
    "provider_refused": "The model's server refused the request",
    "sandbox_unavailable": "There is no working sandbox",
    "sandbox_lacks": "The sandbox cannot show a criterion",
    "tests_cannot_run": "The project's own tests cannot be run",
    "too_large": "This is too large for quick mode",
    "work_lost": "Some stored work is lost",
    "left_recording": "The replay has left its recording",
    "registry_unreachable": "The package registry is not answering",
    "no_usable_reply": "The model gave nothing usable",
    "gave_up": "The model gave up",
    "budget": "The budget is spent",
    "replan_cap": "It is stuck, and the decision is yours",
    "disk_full": "The disk is full",
    "database_unreachable": "The database is not answering",
    "no_worker": "No machine can do a job",
    "delivery_blocked": "The software cannot be put in its folder",
    "interrupted": "No process is driving this run",
    "bug": "makegood has a bug",
}


class Standing(Value):
    id: str
    url: str
    folder: str
    number: int  # among its project's runs, from 1
    title: str
    brief: str
    stage: Stage
    state: Literal["running", "waiting", "completed", "cancelled"]
    mood: Mood
    headline: str
    stop: Stop | None
    driven: bool
    refusal: str | None  # why the last resume failed
    spend: Spend
    time: float  # of its last control event
    moving: bool  # some job is at work, and not waiting for a server or the relay
    mode: Mode
    replay: bool
    instead: str | None  # if it is cancelled: the page of the run that left the project as it is
    seen: str | None  # a hash of the charter or plan that waits for approval


def standing_of(run: Run, state: State, driven: bool) -> Standing:
    stop = None if run.is_resuming(state, driven) else stop_of(state, driven=driven)
    mood, headline = _mood(state, stop)
    waiting = {job for job, wait in state.waits.items() if not wait.endswith(IS_THINKING)}
    moving = mood == "running" and not (waiting and waiting.issuperset(each.job.id for each in state.running))
    return Standing(
        id=run.id,
        url=f"/runs/{run.id}",
        folder=printable(str(run.project.folder)),
        number=run.number,
        title=one_line(state.charter.title if state.charter else state.brief, 120),
        brief=state.brief,
        stage=state.stage,
        state="cancelled" if state.cancelled else "completed" if state.over else "waiting" if stop else "running",
        mood=mood,
        headline=run.progress(state) or headline,
        moving=moving,
        instead=f"/runs/{run.current.id}" if state.cancelled and run.current is not run else None,
        mode=state.policy.mode,
        replay=state.terms.settings.models.is_replay,
        stop=stop,
        driven=driven,
        refusal=run.refusal(state, driven),
        spend=state.spend,
        time=state.time,
        seen=approval_hash(state),
    )


def _mood(state: State, stop: Stop | None) -> tuple[Mood, str]:
    if state.cancelled:
        return "cancelled", "Cancelled"
    if state.over and not state.policy.agrees:
        return "completed", "Completed, with no agreed criteria"
    if state.over:
        waived = f", {len(state.waived)} waived" if state.waived else ""
        return (
            "completed",
            f"Completed: {count(sum(not c.finding for c in state.criteria), 'criterion', 'criteria')} met{waived}",
        )
    if stop and not stop.for_operator:
        return "stopped", _STOP_NAMES.get(stop.mechanism, stop.mechanism.replace("_", " ").capitalize())
    if state.unanswered:
        return "asking", f"{count(len(state.unanswered), 'question')} for you"
    if state.awaiting:
        return "asking", f"The {state.awaiting} waits for your approval"
    if stop:
        return ("stopped", _STOP_NAMES["interrupted"]) if state.heard else ("asking", _STOP_NAMES["replan_cap"])
    if state.stage == "executing":
        merged = sum(state.works[leaf].step == "merged" for leaf in state.plan.leaves)
        return "running", f"Building: {merged} of {count(len(state.plan.leaves), 'unit')} merged"
    if running := state.running:
        what = doing(running[0].job)
        return "running", what[:1].upper() + what[1:]
    return "running", "Proving the sandbox and the model"


def approval_hash(state: State) -> str | None:
    if state.over or not state.awaiting:
        return None
    view = charter_of(state) if state.awaiting == "charter" else plan_of(state)
    return hashlib.sha256(view.model_dump_json().encode()).hexdigest()[:16]
