"""Runs and shows rounds, and prints each one's row of the round log when it stops."""

from typing import Any, NoReturn

import typer

from makegood.cli.ending import exit_code, show_ending
from makegood.cli.screen import Screen, print_json
from makegood.cli.watch import Watch
from makegood.rounds import report, running
from makegood.rounds.comparison import ShownRow, history_of, summary_of
from makegood.rounds.log import LOG_NAME, Log
from makegood.rounds.running import RoundSpec
from makegood.runtime.folders import inherit_settings, new_folder
from makegood.runtime.project import Project
from makegood.runtime.runs import Options
from makegood.views.status import Status

_INTERRUPTED = 130


def run_rounds(
    screen: Screen, spec: RoundSpec, options: Options, repeat: int | None, *, named_folder: bool, named_log: bool
) -> NoReturn:
    parent = Project(screen.folder).folder
    in_place = named_folder and repeat is None and running.is_fresh(parent)
    if in_place and spec.log.resolve().is_relative_to(parent.resolve()):
        in_place = not named_log
        if in_place:
            spec = spec.model_copy(update={"log": parent.resolve().parent / LOG_NAME})
    options = running.options_for(spec, options, parent)

    stops: list[tuple[Status, ShownRow]] = []
    for _ in range(repeat or 1):
        screen.folder = parent if in_place else new_folder(parent, spec.arm.name, numbered=True)
        screen.title(f"A round of the {spec.arm.name} arm")
        if not in_place:
            inherit_settings(screen.folder)
            screen.say("It runs in a new folder: ", (f"{screen.where}/", "bold"))
        project = Project(screen.folder)
        with Watch(project, screen, prompting=False) as watch:
            number = running.start(project, spec, options, watch)
        stops.append(_show_stop(project, screen, Log(spec.log), number))
        if exit_code(stops[-1][0]) == _INTERRUPTED:
            break
    if repeat is None:
        _finish(screen, *stops[0])

    summary = summary_of(spec.arm.name, [row for _, row in stops])
    screen.title("These rounds")
    screen.say(report.block(report.arm_lines(summary)))
    if screen.as_json:
        print_json({"rounds": [_as_json(*stop) for stop in stops], "summary": summary})
    codes = [exit_code(status) for status, _ in stops]
    raise typer.Exit(next((code for code in (_INTERRUPTED, 1) if code in codes), max(codes)))


def resume_if_round(screen: Screen, options: Options) -> None:
    """If the run is a round, resumes it and exits. Otherwise returns, so that `resume` goes on."""
    if running.spec_of(Project(screen.folder)):
        resume_round(screen, options)


def resume_round(screen: Screen, options: Options, testing: str | None = None) -> NoReturn:
    project = Project(screen.folder)
    with Watch(project, screen, prompting=False) as watch:
        number = running.resume(project, options, watch, testing)
    _finish(screen, *_show_stop(project, screen, running.find_log(project.folder), number))


def _show_stop(project: Project, screen: Screen, log: Log, number: str) -> tuple[Status, ShownRow]:
    status, history = show_ending(project, screen), history_of(log.read())
    heading, *lines = report.row_lines(history.row(number), history.findings)
    screen.title(heading)
    for line in lines:
        screen.say(line.strip(), indent=4 if line.startswith(" ") else 2)
    screen.say(f"Logged in {Screen(log.path).where}", indent=2)
    return status, history.row(number)


def _finish(screen: Screen, status: Status, row: ShownRow) -> NoReturn:
    if screen.as_json:
        print_json(_as_json(status, row) | {"dir": str(Project(screen.folder).folder)})
    raise typer.Exit(exit_code(status))


def _as_json(status: Status, row: ShownRow) -> dict[str, Any]:
    return status.model_dump(mode="json") | {"row": row}
