"""The HTML pages. Each is complete as served; the script fetches it again when its run changes."""

import os
import shlex
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from makegood.core.errors import UsageError
from makegood.core.settings import Settings
from makegood.core.state import State
from makegood.models import default_model
from makegood.models.prices import rough_usd
from makegood.rounds.report import row_lines
from makegood.runtime.attachments.gathering import MOST_FILES, TOTAL_MB
from makegood.runtime.project import Project
from makegood.runtime.publication import with_publication
from makegood.store.transcript import Transcript
from makegood.views.charter import charter_of
from makegood.views.choices import with_dir, with_dir_in_text
from makegood.views.diff import files_of
from makegood.views.evidence import evidence_of
from makegood.views.faults import faults_of
from makegood.views.jobs import Owner, owner_of
from makegood.views.plan import plan_of
from makegood.views.pull_request import pull_request_of
from makegood.views.status import status_of
from makegood.views.transcript import turns_of
from makegood.views.trust import trust_of
from makegood.web.api import reading
from makegood.web.api.given import TheProjects, TheRun, TheStarts
from makegood.web.consents import unpriced
from makegood.web.projects import NotFound
from makegood.web.run import Run
from makegood.web.standing import standing_of
from makegood.web.wording import for_a_page
from makegood.web.work import owner_in, patch_of, whole_patch

router = APIRouter(include_in_schema=False)

_LOG_LINES = 300


def render(request: Request, name: str, facts: dict[str, Any], code: int = 200) -> HTMLResponse:
    return HTMLResponse(request.app.state.templates.get_template(f"{name}.html").render(facts, page=name), code)


@router.get("/")
def home(request: Request, projects: TheProjects, starts: TheStarts, project: str | None = None) -> HTMLResponse:
    """`project` is where the form's run is to be: blank for a new one."""
    (runs, faults), repositories = projects.runs(), projects.repositories()
    chosen = "." if project is None and "." in repositories else project if project in repositories else ""
    histories = defaultdict(list)
    for each in sorted(map(reading.standing, runs), key=lambda each: -each.time):
        histories[each.folder].append(each)
    facts = {
        "histories": [sorted(history, key=lambda each: -each.number) for history in histories.values()],
        "faults": faults,
        "repositories": {name: name if name != "." else projects.folder.name for name in repositories},
        "project": chosen,
        **_form(starts.settings(Project(projects.folder / chosen))),
    }
    return render(request, "home", facts)


def _form(settings: Settings) -> dict[str, Any]:
    """The template variables of a form that starts a run."""
    found = None if settings.models.base_url else default_model(os.environ)
    return {"settings": settings, "found_model": found, "most_files": MOST_FILES, "total_mb": TOTAL_MB}


@router.get("/rounds")
def rounds(request: Request, projects: TheProjects) -> HTMLResponse:
    urls = {run.journal.run: f"/runs/{run.id}" for run in projects.runs()[0]}
    history = reading.rounds(projects)
    facts = {"history": history, "urls": urls, "lines_of": lambda row: [*row_lines(row, history.findings)][1:]}
    return render(request, "rounds", facts)


@router.get("/runs/{id}")
def overview(request: Request, run: TheRun, projects: TheProjects, starts: TheStarts) -> HTMLResponse:
    with _looking(request, run) as (state, facts):
        more = {
            "charter": charter_of(state) if state.charter else None,
            "plan": plan_of(state),
            "evidence": (evidence := evidence_of(state)),
            "trust": trust_of(state, evidence),
            "checking": run.checking(),
            "unpriced": None if state.over else unpriced(state.terms.settings),
            "unusable": None,
            "place": str(run.project.folder.relative_to(projects.folder)),
        }
        if state.stage == "completed" and run.current is run:
            try:
                more |= _form(starts.settings(run.project, run.last_terms()))
            except UsageError as error:  # the run can still be read
                more["unusable"] = str(error)
        return render(request, "overview", facts | more)


@router.get("/runs/{id}/changes")
def changes(request: Request, run: TheRun, whole: bool = False) -> HTMLResponse:
    files = files_of(whole_patch(run), whole=whole)
    with _looking(request, run) as (state, facts):
        described = pull_request_of(state, facts["status"].warnings) if facts["status"].pull_request else None
        return render(request, "changes", facts | {"files": files, "description": described})


@router.get("/runs/{id}/plan")
def plan(request: Request, run: TheRun) -> HTMLResponse:
    with _looking(request, run) as (state, facts):
        return render(request, "plan", facts | {"plan": plan_of(state), "owner": None})


@router.get("/runs/{id}/evidence")
def evidence(request: Request, run: TheRun) -> HTMLResponse:
    with _looking(request, run) as (state, facts):
        return render(request, "evidence", facts | {"evidence": evidence_of(state)})


@router.get("/runs/{id}/timeline")
def timeline(request: Request, run: TheRun) -> HTMLResponse:
    with _looking(request, run) as (state, facts):
        now = time.time() if facts["run"].driven else None
        return render(request, "timeline", facts | {"timeline": run.run_log().timeline(state, now)})


@router.get("/runs/{id}/log")
def log(request: Request, run: TheRun, before: int | None = None, details: bool = False) -> HTMLResponse:
    with _looking(request, run) as (state, facts):
        lines = run.run_log().lines(_LOG_LINES, before=before, details=details)
        return render(request, "log", facts | {"lines": lines, "details": details, "faults": faults_of(state)})


@router.get("/runs/{id}/{kind}/{name}")
def unit(
    request: Request,
    run: TheRun,
    kind: str,
    name: str,
    tab: Literal["transcript", "diff", "records", "review"] = "transcript",
    job: str | None = None,
) -> HTMLResponse:
    with _looking(request, run) as (state, facts):
        owner = owner_in(state, kind, name)
        jobs = run.jobs(owner)
        talks = [each for each in jobs if each.spoke]
        if job and job not in (each.id for each in jobs):
            raise NotFound("This unit has no such job.")
        # If no job was asked for, show one that is still open, or else the last that wrote the work.
        likeliest = sorted(talks, key=lambda each: (each.state != "ended", "reviewer" not in each.role))[-1:]
        chosen = next((each for each in (*(t for t in talks if t.id == job), *likeliest)), None)
        transcript = Transcript(run.journal, chosen.id) if chosen and tab == "transcript" else None
        more = {
            "owner": owner,
            "tab": tab,
            "jobs": jobs,
            "talks": talks,
            "chosen": chosen,
            "system": transcript.system if transcript else "",
            "turns": turns_of(transcript.messages) if transcript else (),
            "files": files_of(patch_of(run, owner)) if tab == "diff" else (),
        }
        return render(request, "unit", facts | more)


@contextmanager
def _looking(request: Request, run: Run) -> Iterator[tuple[State, dict[str, Any]]]:
    """Yields the state, and the template variables that every page of a run gets."""
    version, folder, url = run.version(), str(run.project.folder), f"/runs/{run.id}"
    # The preview uses the other loopback name, so that the app is not sent the dashboard's cookie.
    other_host = "127.0.0.1" if request.url.hostname == "localhost" else "localhost"
    with run.reading() as (state, driven):
        running, standing = state.running if driven else [], standing_of(run, state, driven)
        busy = {owner_of(each.job.role, subject) for each in running for subject in each.job.subjects}
        yield (
            state,
            {
                "run": standing,
                "state": state,
                "status": with_publication(run.project.home, state, status_of(state, driven=driven)),
                "version": version,
                "url": url,
                "api": f"/api{url}",
                "latest": run.latest,
                "current": run.current is run,
                "current_url": f"/runs/{run.current.id}",
                "trial": run.project.trial,
                "running": [open_job.job for open_job in running],
                "moving": _moving(state, busy) if standing.moving else set(),
                "idle": max(0, time.time() - state.time) if driven and not (state.stop or state.over) else None,
                "preview": run.showing.view,
                "preview_url": f"http://{other_host}:{run.showing.view.port}/",
                "quoted_folder": shlex.quote(folder),
                "with_dir": lambda command: with_dir(command, folder),
                "with_dir_in_text": lambda sentence: with_dir_in_text(for_a_page(sentence), folder),
                "estimate": lambda: _estimate(state),
                "text_of": run.journal.ledger.text,
                "picture": lambda digest: f"/api{url}/screenshots/{digest}",
            },
        )


def _moving(state: State, busy: set[Owner]) -> set[tuple[str, str]]:
    """The units and phases in which a job is at work, each as its kind and name. A group moves with its leaves."""
    moving = {(owner.kind, owner.name) for owner in busy}
    units = {name for kind, name in moving if kind == "units"}
    return {*moving, *(("units", unit) for unit, leaves in state.plan.leaves_under.items() if units & set(leaves))}


def _estimate(state: State) -> tuple[int, float | None]:
    rough = charter_of(state).rough_cost
    return rough.tokens, rough_usd(rough, state.terms.settings.models)
