"""The routes that start something, or store what the operator says."""

from fastapi import APIRouter

from makegood.core import events as ev
from makegood.core import words
from makegood.core.errors import UsageError
from makegood.core.state import State
from makegood.runtime import runs
from makegood.views.status import Status
from makegood.web.api.given import TheProjects, TheRun, TheStarts
from makegood.web.api.reading import standing
from makegood.web.bodies import Answers, Approval, Change, Flags, NewRun, Text
from makegood.web.consents import require_agreement
from makegood.web.previews import PreviewView
from makegood.web.run import Checking
from makegood.web.standing import Standing, approval_hash
from makegood.web.starts import Start

router = APIRouter()


@router.post("/runs", status_code=202)
def start(new: NewRun, starts: TheStarts) -> Start:
    """Start a project in a new subfolder, or work on one. Ask at `poll` until there is a `run` or an `error`."""
    return starts.build(new)


@router.post("/runs/{id}/change", status_code=202)
def change(run: TheRun, starts: TheStarts, given: Change) -> Start:
    """Start a follow-up run in the same project. Ask at `poll`, as for a new one."""
    return starts.change(run, given)


@router.post("/demo", status_code=202)
def demo(starts: TheStarts) -> Start:
    """Start `makegood demo` in a new subfolder. Ask at `poll`, as for a new run."""
    return starts.demo()


@router.get("/starts/{key}")
def started(key: str, starts: TheStarts) -> Start:
    return starts.outcome(key)


@router.post("/runs/{id}/answers")
def answer(run: TheRun, given: Answers) -> Standing:
    """Like an approval, guidance, an amendment or a waiver, this resumes a run that no process drives."""
    by_id = {id.strip().upper() or "?": text for id, text in given.answers.items()}
    run.say(lambda state: [words.answer(state, text, id) for id, text in by_id.items()])
    return standing(run)


@router.post("/runs/{id}/approve")
def approve(run: TheRun, given: Approval) -> Standing:
    """Approve the charter or the plan, or ask for changes to it."""

    def said(state: State) -> list[ev.Event]:
        verdict = words.approve(state, given.changes)
        if given.seen and given.seen != approval_hash(state):
            raise UsageError(f"The {state.awaiting} changed while you were reading. Look at it again.")
        return [*(words.amend(state, id, text) for id, text in given.amend.items()), verdict]

    run.say(said)
    return standing(run)


@router.post("/runs/{id}/guide")
def guide(run: TheRun, given: Text) -> Standing:
    """Give guidance at the cap on replanning, which buys one more plan."""

    def said(state: State) -> list[ev.Event]:
        if not state.over and (state.unanswered or not (state.stop and state.stop.mechanism == "replan_cap")):
            raise UsageError("The run is not waiting for guidance.")
        return [words.answer(state, given.text)]

    run.say(said)
    return standing(run)


@router.post("/runs/{id}/steer")
def steer(run: TheRun, given: Text) -> Standing:
    """Tell every job something. A run that waits goes on waiting."""
    run.journal.say(lambda state: words.steer(state, given.text))
    return standing(run)


@router.post("/runs/{id}/criteria/{criterion}/amend")
def amend(run: TheRun, criterion: str, given: Text) -> Standing:
    run.say(lambda state: [words.amend(state, criterion, given.text)])
    return standing(run)


@router.post("/runs/{id}/criteria/{criterion}/waive")
def waive(run: TheRun, criterion: str) -> Standing:
    run.say(lambda state: [words.waive(state, criterion)])
    return standing(run)


@router.post("/runs/{id}/cancel")
def cancel(run: TheRun, projects: TheProjects) -> Standing:
    run.say(lambda state: [words.cancel(state)])
    return standing(projects.run(run.id))  # another run may be the project's current one now


@router.post("/runs/{id}/resume", status_code=202)
def resume(run: TheRun, flags: Flags | None = None) -> Standing:
    """Settings that are refused show up afterwards, as the run's `refusal`."""
    flags = flags or Flags()
    require_agreement(run.project, flags, run.journal.refresh().terms)
    run.resume(flags)
    return standing(run)


@router.post("/runs/{id}/pause")
def pause(run: TheRun) -> Standing:
    """Stop the process that drives the run, as Ctrl-C does."""
    run.pause()
    return standing(run)


@router.post("/runs/{id}/switch", status_code=202)
def switch(run: TheRun, flags: Flags) -> Standing:
    """Pause, and resume with another model or other settings."""
    terms = run.journal.refresh().terms
    require_agreement(run.project, flags, terms)
    runs.terms_for(run.project, flags.options(), terms)  # what would be refused does not stop the run
    run.pause()
    run.resume(flags)
    return standing(run)


@router.post("/runs/{id}/check", status_code=202)
def check(run: TheRun) -> Checking:
    """Start `makegood check` on the project's files as they are now. GET gives the result."""
    run.check()
    return run.checking()


@router.post("/runs/{id}/pull-request")
def pull_request(run: TheRun) -> Status:
    """Push a completed run's work, and open or update its pull request."""
    if not run.latest:
        raise UsageError("This project has a later run, and a pull request is made from the latest.")
    return runs.publish(run.project)


@router.post("/runs/{id}/preview", status_code=202)
def start_preview(run: TheRun) -> PreviewView:
    if run.current is not run:
        raise UsageError("Only a project's latest run has a preview. This one's software can be downloaded.")
    run.showing.start()
    return run.showing.view


@router.post("/runs/{id}/preview/stop")
def stop_preview(run: TheRun) -> PreviewView:
    run.showing.stop()
    return run.showing.view
