"""Runs checks for `evidence --verify` and for `check`, and prints the results."""

from collections.abc import Sequence
from typing import NoReturn

import typer

from makegood.cli.screen import Screen, print_json
from makegood.core.errors import Halt
from makegood.core.text import count, some_of
from makegood.runtime.project import Project
from makegood.runtime.reruns import Rerun
from makegood.runtime.verification import verify


def verify_evidence(screen: Screen) -> NoReturn:
    try:
        verification = verify(Project(screen.folder), lambda rerun: _show_rerun(screen, rerun))
    except Halt as halt:
        screen.halt(halt)
    passed = sum(rerun.result == "passed" for rerun in verification.checks)
    commit = f"{'the delivered commit' if verification.delivered else 'unfinished work,'} {verification.commit[:10]}"
    screen.gap()
    screen.say(f"{passed} of {count(len(verification.checks), 'check')} passed on a clean checkout of {commit}.")
    if verification.edited:
        warning = f"Your files have changed since, and this says nothing of: {some_of(verification.edited)}."
        screen.say((f"{warning} To check them as they are now:", "yellow"))
        screen.command(screen.with_dir("makegood check"))
    if screen.as_json:
        print_json(verification)
    raise typer.Exit(0 if verification.passed else 3)


def check_files(screen: Screen, overrides: Sequence[str]) -> NoReturn:
    from makegood.runtime.checking import check

    try:
        report = check(Project(screen.folder), overrides, lambda rerun: _show_rerun(screen, rerun))
    except Halt as halt:
        screen.halt(halt)
    passed = sum(rerun.result == "passed" for rerun in report.checks)
    screen.gap()
    screen.say(f"{passed} of {count(len(report.checks), 'check')} passed on your files as they are now.")
    if report.edited_checks:
        screen.say((f"These checks are no longer as they were delivered: {some_of(report.edited_checks)}.", "yellow"))
    if screen.as_json:
        print_json(report)
    raise typer.Exit(0 if report.passed else 3)


def _show_rerun(screen: Screen, rerun: Rerun) -> None:
    tests = f" ({count(rerun.tests, 'test')})" if rerun.tests else ""
    label = (f"{rerun.result:<11}", "green" if rerun.result == "passed" else "bold red")
    screen.say(f"{rerun.criterion or ''} {rerun.check}{tests}".strip(), label=label)
    for text in filter(None, (rerun.reason, "\n".join(rerun.output.splitlines()[-15:]))):
        screen.say((text, "dim"), indent=11)
