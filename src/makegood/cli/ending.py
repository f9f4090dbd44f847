"""Shows how a run ended: its evidence or why it waits, the cost, and what to type next. Sets the exit status."""

import re
import shlex
import shutil
import socket
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from makegood.cli.criteria import show_evidence
from makegood.cli.prompts import Pending, show_pending
from makegood.cli.screen import Screen, print_json
from makegood.core.checks import Contract
from makegood.core.state import State
from makegood.core.text import one_line
from makegood.runtime.project import Project
from makegood.runtime.publication import with_publication
from makegood.views.evidence import evidence_of
from makegood.views.figures import cost, cost_by_role
from makegood.views.status import Status, status_of, status_with_dir

if TYPE_CHECKING:
    from makegood.cli.watch import Watch

_PORT = re.compile(r"\$PORT\b|\$\{PORT(:?[-=][^}]*)?\}")
_USUAL_PORT = 8000
_UNPUBLISHED = 5  # the exit status of a completed run whose pull request failed


def finish(project: Project, screen: Screen, watch: "Watch", driven: Status) -> NoReturn:
    """Ends a command that drove a run: shows the ending, and exits."""
    if driven.stop and driven.stop.mechanism == "database_unreachable":  # so the ledger cannot be read again
        status = status_with_dir(driven.model_copy(update={"choices": ()}), screen.where)
        screen.title(f"Waiting at {status.stage} (database_unreachable)", "bold yellow")
        screen.say(f"{driven.stop.sentence} The stored work is kept. When it is back:")
        screen.command(screen.with_dir(driven.stop.next))
    elif driven.state == "completed":  # it may know more of the pull request than could be stored
        status = status_with_dir(driven, screen.where)
        with project.journal() as journal:
            show_status(project, screen, journal.state, status, watch.shown)
    else:
        status = show_ending(project, screen, watch.shown)
    if screen.as_json:
        print_json(status)
    raise typer.Exit(130 if watch.interrupted else exit_code(status))


def exit_code(status: Status) -> int:
    if status.stop:
        return {"bug": 1, "interrupted": 130}.get(status.stop.mechanism, 3)
    if status.pull_request_error:
        return _UNPUBLISHED
    return {"completed": 0, "cancelled": 4}.get(status.state, 3)


def show_ending(project: Project, screen: Screen, shown: Pending | None = None) -> Status:
    """Shows where the run stands, and returns its status, with `--dir` added to its commands where needed."""
    with project.journal() as journal:
        state = journal.state
    status = status_with_dir(with_publication(project.home, state, status_of(state, driven=False)), screen.where)
    show_status(project, screen, state, status, shown)
    return status


def show_status(project: Project, screen: Screen, state: State, status: Status, shown: Pending | None = None) -> None:
    """Shows where the run stands, and ends with what to type next."""
    if status.state == "completed":
        status = status_with_dir(with_publication(project.home, state, status), screen.where)
        screen.title(f"Completed: {one_line(status.title or '')}", "bold green")
        branch = f"on the new branch {status.branch}, " if status.branch else ""
        screen.say(f"Commit {state.trunk[:10]} is {branch}in {screen.where or 'this folder'}.")
        show_evidence(screen, evidence_of(state))
    elif status.state == "cancelled":
        screen.title(f"Cancelled at {status.stage}", "bold red")
        screen.say("Its history is kept, and nothing more is spent.")
    elif status.stop and status.stop.mechanism in ("replan_cap", "sandbox_lacks"):
        show_evidence(screen, evidence_of(state))  # so that the operator sees what to amend or waive
    for matter in (*status.questions, status.charter, status.plan):
        if matter and matter != shown:
            show_pending(screen, matter, state, project)
    if status.stop:
        _show_stop(screen, state, status)
    if status.spend.requests and status.state != "running" and not state.terms.settings.models.is_replay:
        screen.heading("Cost" if state.over else "Cost so far")
        screen.say(cost(status.spend, status.seconds), indent=2)
        for line in cost_by_role(status.spend.by_role):
            screen.say((line, "dim"), indent=4)
    if not status.pull_request_error:
        show_choices(screen, status)
    for warning in status.warnings:
        screen.gap()
        screen.say((warning, "yellow"), label=("Warning: ", "bold yellow"))
    if status.state == "completed" and status.branch:
        _show_branch(screen, state, status)
    elif status.state == "completed" and state.contract:
        _show_start(screen, state.contract, packages=bool(state.charter and state.charter.packages))
    _show_pull_request(screen, status)


def show_choices(screen: Screen, status: Status) -> None:
    if status.choices:
        screen.gap()
    for choice in status.choices:
        screen.say(f"To {choice.to}:")
        screen.command(choice.command)


def _show_stop(screen: Screen, state: State, status: Status) -> None:
    stop = status.stop
    assert stop
    screen.title(
        f"Waiting at {stop.stage} ({stop.mechanism})", "bold red" if stop.mechanism == "bug" else "bold yellow"
    )
    if status.failures and not state.heard:
        screen.say("It has been planned again as often as bounds.replans allows, and the decision is yours.")
        screen.bullets("What failed", status.failures)
    elif status.questions and stop.mechanism == "needs_answer":
        screen.say(f"It needs your answer to {', '.join(question.id for question in status.questions)}.")
    else:
        screen.say(stop.sentence)
    traces = [fault.evidence for fault in state.faults if fault.mechanism == "bug"]
    if stop.mechanism == "bug" and traces:
        screen.say((traces[-1].rstrip(), "dim"), indent=2)


def _show_branch(screen: Screen, state: State, status: Status) -> None:
    assert state.base_project
    assert status.pull_request
    screen.gap()
    left_out = " The work does not include your uncommitted changes." * bool(state.base_project.uncommitted)
    screen.say(f"Your files and your current branch are as you left them.{left_out}")
    if not status.pull_request_url:
        description = Path(screen.where or "", status.pull_request)
        screen.say("A description for its pull request: ", (str(description), "bold"))
    git = f"git -C {shlex.quote(screen.where)}" if screen.where else "git"
    screen.say("To read the change:")
    screen.command(f"{git} diff {state.base[:10]} {status.branch}")
    if status.pull_request_url:
        return
    screen.say("To take it:")
    rewritten = state.delivery and state.delivery.rewritten
    screen.command(
        f"{git} cherry-pick {state.base[:10]}..{status.branch}" if rewritten else f"{git} merge {status.branch}"
    )


def _show_pull_request(screen: Screen, status: Status) -> None:
    if status.pull_request_url:
        screen.gap()
        screen.say("Its pull request:")
        screen.command(status.pull_request_url)
    elif status.pull_request_error:
        screen.title("The work is kept, but its pull request is not opened or updated", "bold yellow")
        screen.say(status.pull_request_error)
        show_choices(screen, status)


def _show_start(screen: Screen, contract: Contract, *, packages: bool = False) -> None:
    if not contract.start:
        screen.gap()
        screen.say("Its README says how to use it.")
        return
    port = _free_port() if contract.web or _PORT.search(contract.start) else None
    screen.heading(f"To start it{', once its packages are installed as its README says' if packages else ''}:", "")
    screen.command(start_command(contract.start, port, screen.where))
    if contract.web:
        screen.say("Then open ", (f"http://localhost:{port}/", "bold cyan"))
        screen.say("Or, to try it while it stays in the sandbox:")
        screen.command(screen.with_dir("makegood preview"))


def start_command(start: str, port: int | None, folder: str | None) -> str:
    if start.startswith("python ") and not shutil.which("python"):  # the sandbox has it under both names
        start = "python3" + start.removeprefix("python")
    if port:
        start = _PORT.sub(str(port), start)
    if re.search(r"[;&|\n]", start):
        start = f"sh -c {shlex.quote(start)}"
    if port and not start.startswith(f"PORT={port} "):  # the program may read it from the environment
        start = f"PORT={port} {start}"
    return f"cd {shlex.quote(folder)} && {start}" if folder else start


def _free_port() -> int:
    try:
        with socket.create_server(("127.0.0.1", _USUAL_PORT)):
            return _USUAL_PORT
    except OSError:
        with socket.socket() as spare:
            spare.bind(("127.0.0.1", 0))
            return int(spare.getsockname()[1])
