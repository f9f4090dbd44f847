"""The JSON API. The pages act through it too."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer
from pydantic import Field

from makegood.core import events as ev
from makegood.core import words
from makegood.core.errors import UsageError
from makegood.core.state import State
from makegood.core.text import printable
from makegood.core.value import Value
from makegood.git.process import git
from makegood.rounds.comparison import History, history_of
from makegood.rounds.running import find_log
from makegood.store.transcript import Transcript
from makegood.views.charter import CharterView, charter_of
from makegood.views.diff import FileDiff, files_of
from makegood.views.evidence import Evidence, evidence_of
from makegood.views.jobs import JobView, Owner
from makegood.views.log import LogLine
from makegood.views.plan import PlanView, plan_of
from makegood.views.status import Status, status_of
from makegood.views.timeline import Timeline
from makegood.views.transcript import Turn, turns_of
from makegood.web.launch import Body, Flags
from makegood.web.previews import PreviewView
from makegood.web.projects import NotFound, ServedProjects
from makegood.web.report import png_of, report_of
from makegood.web.run import Run
from makegood.web.standing import Standing, approval_hash, standing_of
from makegood.web.work import owner_in, patch_of

# The guard checks the token. This only says so in the OpenAPI document.
router = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])

_LOOK_SECONDS = 0.3


def _projects(request: Request) -> ServedProjects:
    projects: ServedProjects = request.app.state.projects
    return projects


TheProjects = Annotated[ServedProjects, Depends(_projects)]


def _run(id: str, projects: TheProjects) -> Run:
    return projects.run(id)


TheRun = Annotated[Run, Depends(_run)]


class NewRun(Flags):
    brief: str
    yes: bool = Field(default=False, description="Take every suggestion, and approve the charter and the plan.")


class Start(Value):
    poll: str
    run: str | None = None
    url: str | None = None
    error: str | None = None


class Answers(Body):
    answers: dict[str, str] = Field(min_length=1, examples=[{"Q1": "Only me."}])


class Approval(Body):
    changes: str | None = Field(default=None, description="Ask for this, and do not approve.")
    amend: dict[str, str] = Field(default_factory=dict, description="New text for criteria, stored first.")
    seen: str | None = Field(default=None, description="The run's `seen`. If that has changed, nothing is stored.")


class Text(Body):
    text: str


@router.get("/runs")
def runs(projects: TheProjects) -> list[Standing]:
    """The most recently active first."""
    return sorted(map(standing, projects.runs()[0]), key=lambda each: -each.time)


@router.post("/runs", status_code=202)
def start(new: NewRun, projects: TheProjects) -> Start:
    """Start a project in a new subfolder. Ask at `poll` until there is a `run` or an `error`."""
    return Start(poll=f"/api/starts/{projects.start(new.brief, new, ['--yes'] if new.yes else [])}")


@router.get("/starts/{key}")
def started(key: str, projects: TheProjects) -> Start:
    run, error = projects.started(key)
    return Start(poll=f"/api/starts/{key}", run=run, url=run and f"/runs/{run}", error=error and printable(error))


@router.get("/runs/{id}")
def standing(run: TheRun) -> Standing:
    with run.reading() as (state, driven):
        return standing_of(run, state, driven)


@router.get("/runs/{id}/status")
def status(run: TheRun) -> Status:
    """As `makegood status --json`."""
    with run.reading() as (state, driven):
        return status_of(state, driven=driven)


@router.get("/runs/{id}/evidence")
def evidence(run: TheRun) -> Evidence:
    """As `makegood evidence --json`."""
    with run.reading() as (state, _):
        return evidence_of(state)


@router.get("/runs/{id}/charter")
def charter(run: TheRun) -> CharterView | None:
    with run.reading() as (state, _):
        return charter_of(state) if state.charter else None


@router.get("/runs/{id}/plan")
def plan(run: TheRun) -> PlanView:
    with run.reading() as (state, _):
        return plan_of(state)


@router.get("/runs/{id}/timeline")
def timeline(run: TheRun) -> Timeline:
    with run.reading() as (state, _):
        return run.run_log().timeline(state)


@router.get("/runs/{id}/log")
def log(run: TheRun, before: int | None = None, most: Annotated[int, Query(ge=1, le=10_000)] = 200) -> list[LogLine]:
    """The newest first. `before` is a line's `seq`."""
    with run.reading():
        return run.run_log().lines(most, before=before)


@router.get("/runs/{id}/units/{address}/jobs")
def jobs(run: TheRun, address: str) -> list[JobView]:
    return run.jobs(_unit(run, address))


@router.get("/runs/{id}/units/{address}/diff")
def diff(run: TheRun, address: str) -> tuple[FileDiff, ...]:
    return files_of(patch_of(run, _unit(run, address)))


def _unit(run: Run, address: str) -> Owner:
    with run.reading() as (state, _):
        return owner_in(state, "units", address)


@router.get("/runs/{id}/transcripts/{job:path}")
def transcript(run: TheRun, job: str) -> tuple[Turn, ...]:
    """A job's id is ROLE/SUBJECT/N."""
    if not (turns := turns_of(Transcript(run.journal, job).messages) if job else ()):
        raise NotFound("No job of that name has a transcript.")
    return turns


@router.get("/runs/{id}/outputs/{digest}", response_class=Response)
def output(run: TheRun, digest: str) -> Response:
    """A record's `output`, whole."""
    try:
        return Response(run.journal.ledger.text(digest), media_type="text/plain")
    except UsageError:
        raise NotFound("There is no such output.") from None


@router.get("/runs/{id}/screenshots/{digest}", response_class=Response)
def screenshot(run: TheRun, digest: str) -> Response:
    if not (png := png_of(run.journal, digest)):
        raise NotFound("There is no such screenshot.")
    return Response(png, media_type="image/png", headers={"Cache-Control": "private, max-age=86400"})


@router.get("/runs/{id}/download", response_class=Response)
def download(run: TheRun) -> Response:
    """The delivered commit, or else trunk, as a zip file."""
    with run.reading() as (state, _):
        if not state.contract:
            raise UsageError("Nothing has been built yet.")
        commit = state.trunk
    # Uses the work tree's attributes, of which there are none, because the commit's own could leave files out.
    packed = git(run.repo.path, "archive", "--format=zip", "--worktree-attributes", commit).stdout
    return _attachment(packed, "application/zip", run, f"-{commit[:10]}.zip")


@router.get("/runs/{id}/report", response_class=Response)
def report(run: TheRun) -> Response:
    """As `makegood report`."""
    with run.reading() as (_, driven):
        return _attachment(
            report_of(run.project, run.journal, driven=driven).encode(), "text/html", run, "-report.html"
        )


def _attachment(data: bytes, kind: str, run: Run, ending: str) -> Response:
    name = quote(run.project.folder.name + ending, errors="replace")
    return Response(data, media_type=kind, headers={"Content-Disposition": f"attachment; filename*=UTF-8''{name}"})


@router.get("/runs/{id}/events", response_class=StreamingResponse)
def events(run: TheRun, projects: TheProjects, request: Request) -> StreamingResponse:
    """Server-sent events: the run's version, at once and at each change."""

    async def changes() -> AsyncIterator[str]:
        told = None
        with suppress(NotFound, UsageError):  # the page's next request says what is wrong
            while not request.app.state.closing() and not await request.is_disconnected():
                if (version := await run_in_threadpool(lambda: projects.run(run.id).version())) != told:
                    told = version
                    yield f"data: {version}\n\n"
                await asyncio.sleep(_LOOK_SECONDS)

    return StreamingResponse(changes(), media_type="text/event-stream")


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


@router.post("/runs/{id}/change", status_code=202)
def change(run: TheRun, projects: TheProjects, given: Text) -> Start:
    """Start a follow-up run in the same project. Ask at `poll`, as for a new one."""
    return Start(poll=f"/api/starts/{projects.change(run, given.text)}")


@router.post("/runs/{id}/criteria/{criterion}/amend")
def amend(run: TheRun, criterion: str, given: Text) -> Standing:
    run.say(lambda state: [words.amend(state, criterion, given.text)])
    return standing(run)


@router.post("/runs/{id}/criteria/{criterion}/waive")
def waive(run: TheRun, criterion: str) -> Standing:
    run.say(lambda state: [words.waive(state, criterion)])
    return standing(run)


@router.post("/runs/{id}/cancel")
def cancel(run: TheRun) -> Standing:
    run.say(lambda state: [words.cancel(state)])
    return standing(run)


@router.post("/runs/{id}/resume", status_code=202)
def resume(run: TheRun, flags: Flags | None = None) -> Standing:
    """Settings that are refused show up afterwards, as the run's `refusal`."""
    run.resume(flags or Flags())
    return standing(run)


@router.get("/runs/{id}/preview")
def preview(run: TheRun) -> PreviewView:
    return run.showing.view


@router.post("/runs/{id}/preview", status_code=202)
def start_preview(run: TheRun) -> PreviewView:
    if not run.latest:
        raise UsageError("Only a project's latest run has a preview. This one's software can be downloaded.")
    run.showing.start()
    return run.showing.view


@router.post("/runs/{id}/preview/stop")
def stop_preview(run: TheRun) -> PreviewView:
    run.showing.stop()
    return run.showing.view


@router.get("/rounds")
def rounds(projects: TheProjects) -> History:
    return history_of(find_log(projects.folder).read())
