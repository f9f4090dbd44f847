"""The routes that only read."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from makegood.core.errors import UsageError
from makegood.git.process import git
from makegood.rounds.comparison import History, history_of
from makegood.rounds.running import find_log
from makegood.runtime.publication import with_publication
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
from makegood.web.api.given import TheProjects, TheRun
from makegood.web.previews import PreviewView
from makegood.web.projects import NotFound
from makegood.web.report import png_of, report_of
from makegood.web.run import Checking, Run
from makegood.web.standing import Standing, standing_of
from makegood.web.work import owner_in, patch_of, whole_patch

router = APIRouter()

_LOOK_SECONDS = 0.3


@router.get("/runs")
def runs(projects: TheProjects) -> list[Standing]:
    """The most recently active first."""
    return sorted(map(standing, projects.runs()[0]), key=lambda each: -each.time)


@router.get("/runs/{id}")
def standing(run: TheRun) -> Standing:
    with run.reading() as (state, driven):
        return standing_of(run, state, driven)


@router.get("/runs/{id}/status")
def status(run: TheRun) -> Status:
    """As `makegood status --json`."""
    with run.reading() as (state, driven):
        return with_publication(run.project.home, state, status_of(state, driven=driven))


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


@router.get("/runs/{id}/diff")
def whole_diff(run: TheRun) -> tuple[FileDiff, ...]:
    """All that the run has changed, against the commit that it began from."""
    return files_of(whole_patch(run), whole=True)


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


@router.get("/runs/{id}/preview")
def preview(run: TheRun) -> PreviewView:
    return run.showing.view


@router.get("/runs/{id}/check")
def check(run: TheRun) -> Checking:
    return run.checking()


@router.get("/rounds")
def rounds(projects: TheProjects) -> History:
    return history_of(find_log(projects.folder).read())
