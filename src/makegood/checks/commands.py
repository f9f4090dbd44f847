"""Runs the kinds of check that are one shell command."""

import difflib
import re
from dataclasses import replace
from itertools import zip_longest

from makegood.core.text import clip
from makegood.ecosystems.registry import is_load_error
from makegood.execution.shell import blame_command
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace


def run_command(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    result = workspace.result(command := check_run.check.command or "", workspace.shell(command))
    if result.exit_code != 0:
        result = result.failed(f"It exited with {result.exit_code}.")
    return _placed(result, check_run)


def run_example(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    check = check_run.check
    finished = workspace.shell(check.command or "", stdin=check.stdin or "")
    result = workspace.result(check.command or "", finished)
    stdout, stderr = (_lines(workspace.relative(stream)) for stream in (finished.stdout, finished.stderr))
    sections = {"stdout": stdout, "stderr": stderr}
    if result.exit_code != check.exit_code:
        last_line = f": {stderr[-1]}" if stderr else "."
        result = result.failed(f"It exited with {result.exit_code}, expected {check.exit_code}{last_line}")
    if check.stdout is not None and (wanted := _lines(check.stdout)) != _lines(finished.stdout):
        result = result.failed(_first_difference(wanted, _lines(finished.stdout)))
        diff = difflib.unified_diff(wanted[:500], stdout[:500], "expected", "actual", lineterm="", n=10)
        sections["stdout"] = list(diff) or stdout
    if check.stderr and (part := "\n".join(_lines(check.stderr))) not in (said := "\n".join(stderr)):
        result = result.failed(f"Expected stderr to contain {_quote(part)}, got {_quote(said)}.")
    output = "\n\n".join(f"{name}:\n" + clip("\n".join(lines), 7_500) for name, lines in sections.items() if lines)
    return _placed(replace(result, output=output), check_run)


def _placed(result: CheckResult, check_run: CheckRun) -> CheckResult:
    unloaded = result.exit_code in (126, 127) or (result.exit_code and is_load_error(result.output))
    return blame_command(replace(result, failed_at="load" if unloaded else "test"), check_run)


def _lines(text: str) -> list[str]:
    text = text.rstrip()
    return [line.rstrip() for line in re.split(r"\r\n|\r|\n", text)] if text else []


def _first_difference(wanted: list[str], got: list[str]) -> str:
    number, pair = next((n, pair) for n, pair in enumerate(zip_longest(wanted, got), 1) if pair[0] != pair[1])
    expected, actual = ("nothing" if line is None else _quote(line) for line in pair)
    return f"Line {number} of stdout: expected {expected}, got {actual}."


def _quote(text: str) -> str:
    return repr(text if len(text) <= 200 else text[:200] + "…")
