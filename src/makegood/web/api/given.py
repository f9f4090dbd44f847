"""What a route can ask FastAPI to be given."""

from typing import Annotated

from fastapi import Depends, Request

from makegood.web.projects import ServedProjects
from makegood.web.run import Run
from makegood.web.starts import Starts


def _projects(request: Request) -> ServedProjects:
    projects: ServedProjects = request.app.state.projects
    return projects


def _starts(request: Request) -> Starts:
    starts: Starts = request.app.state.starts
    return starts


TheProjects = Annotated[ServedProjects, Depends(_projects)]
TheStarts = Annotated[Starts, Depends(_starts)]


def _run(id: str, projects: TheProjects) -> Run:
    return projects.run(id)


TheRun = Annotated[Run, Depends(_run)]
