"""The job that brings a project's workflow and Dockerfile up to date, and says what of them is not verified."""

import shutil
import subprocess

from makegood.agents.context import RunServices
from makegood.checks.shipping import DOCKERFILE, WORKFLOW
from makegood.checks.standalone import shipping
from makegood.checks.stored_data import DATA_DIR, stores_data
from makegood.core.commit_style import in_style
from makegood.core.jobs import Job, Shipped
from makegood.core.state import State
from makegood.core.text import one_line, printable
from makegood.ecosystems.files import Files


def ship(services: RunServices, state: State, job: Job) -> Shipped:
    assert job.base
    assert state.contract
    repo, commit, project = services.repo, job.base, Files.at(services.repo, job.base)
    wanted = shipping(repo, state, state.contract, commit)
    if stale := {
        path: text.encode(errors="replace") for path, text in wanted.files.items() if project.text(path) != text
    }:
        message = in_style(state.commit_style, "build", f"Write {', '.join(stale)} for the project as it is now")
        commit = repo.commit(repo.with_files(commit, stale), commit, message)
    notes = (
        [f"That {WORKFLOW} passes on GitHub: it was not run. {_linted(wanted.files[WORKFLOW])}"]
        if WORKFLOW in wanted.files
        else []
    )
    if container := wanted.container:
        notes.append(
            "That the image builds: the Dockerfile's start was run in the sandbox, but not Docker or its installs."
        )
        if stores_data(project) and not container.keeps_data:
            notes.append(
                f"That its data outlives a container: it does not read {DATA_DIR}, so the Dockerfile has no volume."
            )
    elif DOCKERFILE in project.names:
        notes.append("That the Dockerfile works: it is not makegood's, so its commands were not run.")
    return Shipped(commit=commit, container=container.check if container else None, not_verified=tuple(notes))


def _linted(workflow: str) -> str:
    if not (actionlint := shutil.which("actionlint")):
        return "actionlint, which would check it, is not installed."
    command = [actionlint, "-no-color", "-oneline", "-shellcheck=", "-pyflakes=", "-"]
    ended = subprocess.run(command, input=workflow.encode(errors="replace"), capture_output=True, cwd="/", check=False)
    said = printable(one_line((ended.stdout + ended.stderr).decode(errors="replace"), 300))
    return f"actionlint finds a fault in it: {said}" if ended.returncode else "actionlint finds no fault in it."
