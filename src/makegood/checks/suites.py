"""The kinds that name a test file: unittest, pytest, browser and node."""

import json
import os
import re
import shlex
from dataclasses import replace
from pathlib import PurePosixPath

from makegood.checks.checkout import tidy
from makegood.checks.inside.imports import RESERVED
from makegood.checks.report import ReportEntry, judge, read_report
from makegood.checks.workspace import INSIDE, CheckResult, CheckRun, CheckWorkspace
from makegood.core.checks import is_under

_NODE_TEST = re.compile(r"(test|test[-_].*|.*[-_.](test|spec))\.[cm]?js")
# Node tells where an ES module's syntax error is only in what it prints.
_NODE_SYNTAX = re.compile(
    r"^(?:\./)?(.+):(\d+)\n.*\n.*\n+(SyntaxError: (?!.*export(?: named| '.*' not found)).*)", re.MULTILINE
)
_NODE_FRAME = re.compile(r"^\s+at .*\bnode:.*\n?|^node:internal/.*\n.*\n.*\^.*\n|^Node\.js v.*\n?", re.MULTILINE)


def run_python(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    kind, (path, *_) = check_run.check.kind, (own := _own_paths(check_run))
    command = f"{'python3 -m unittest' if kind == 'unittest' else 'pytest'} {shlex.quote(path)}"
    if missing := _missing(workspace, check_run, command):
        return missing
    if kind == "browser" and not check_run.start:
        return CheckResult(command, "A browser check needs the contract to have a start command.", broken=True)
    if kind == "browser" and "browser" not in workspace.sandbox.offers:
        return CheckResult(command, "This sandbox has no browser.")
    finished = workspace.script(
        "run_django" if check_run.check.runner == "django" else f"run_{kind}",
        path=path,
        own=own,
        start=check_run.start or "",
        native=check_run.check.native,
    )
    result = judge(workspace.result(command, finished), read_report(workspace), check_run)
    if result.reason and (clashes := sorted(p.name for p in workspace.tree.glob("*.py") if p.stem in RESERVED)):
        note = f"Tests cannot import {', '.join(clashes)}: the standard library or the runner has that name."
        result = replace(result, output=f"{result.output}\n\n{note}")
    return replace(result, screenshot=workspace.screenshot() if kind == "browser" else None)


def run_node(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    own = _own_paths(check_run)
    result = CheckResult(f"node --test {shlex.quote(own[0])}", exit_code=0)
    if missing := _missing(workspace, check_run, result.command):
        return missing
    if "node" not in workspace.sandbox.offers:
        return CheckResult(result.command, "This sandbox has no node.")
    files, entries = _node_files(workspace, own[0]), []
    for number, file in enumerate(files):
        latest, reported = run_node_file(workspace, file, own, f"node-{number}.jsonl")
        entries += reported
        exit_code = result.exit_code or latest.exit_code
        result = replace(latest, command=result.command, exit_code=exit_code, output=result.output + latest.output)
        if result.cut_short:
            break
    return judge(result, entries, check_run, runs=len(files))


def run_node_file(
    workspace: CheckWorkspace, file: str, own: list[str], report: str
) -> tuple[CheckResult, list[ReportEntry]]:
    # Not `node --test`: it passes a file that exits with 0, and makes up a test to say so.
    reporter = INSIDE / "node_reporter.cjs"
    env = {
        "MAKEGOOD_REPORT": str(workspace.reports / report),
        "MAKEGOOD_TEST": file,
        "MAKEGOOD_OWN": json.dumps(own),
        "NODE_PATH": ".",
    }
    argv = ["node", "--require", str(reporter), f"--test-reporter={reporter.as_uri()}", f"./{file}"]
    result = workspace.result(file, workspace.execute(argv, env))
    printed = _NODE_FRAME.sub("", result.output)
    entries = read_report(workspace, report)
    if result.exit_code and (error := _NODE_SYNTAX.search(printed)) and is_under(error[1], tuple(own)):
        entries.insert(0, ReportEntry(event="failed", name=f"{error[1]}:{error[2]}", summary=error[3], fault="wrong"))
    return replace(result, output=printed), entries


def _node_files(workspace: CheckWorkspace, path: str) -> list[str]:
    if not (workspace.tree / path).is_dir():
        return [path]
    found = (
        PurePosixPath(folder, name).relative_to(workspace.tree)
        for folder, _, names in os.walk(workspace.tree / path)
        for name in names
        if _NODE_TEST.fullmatch(name)
    )
    return sorted(str(file) for file in found if "node_modules" not in file.parts)


def _own_paths(check_run: CheckRun) -> list[str]:
    """The test file, then what is frozen with it."""
    return list(tidy([check_run.check.path or "", *check_run.check.frozen]))


def _missing(workspace: CheckWorkspace, check_run: CheckRun, command: str) -> CheckResult | None:
    if check_run.check.path and workspace.holds(check_run.check.path):
        return None
    reason = f"There is no {check_run.check.path or 'path'} in the project: write it, or correct the check's path."
    return CheckResult(command, reason, broken=True)
