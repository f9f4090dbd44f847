"""The kind `go`: the tests of one _test.go file, or of one folder."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from makegood.checks.compiled import CompileError, not_compiled, unrunnable
from makegood.checks.report import ReportEntry, judge
from makegood.checks.workspace import CheckResult, CheckRun, CheckWorkspace

_REPORT = "go.jsonl"
_NOT_CODE = re.compile(r"""//.*|/\*(?s:.*?)\*/|`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_TEST = re.compile(r"^func (Test(?![a-z]|Main\b)\w*)\(", re.MULTILINE)
_ERROR = re.compile(r"^(?:\./)?(\S+\.go):(\d+):(?:\d+:)? (.*)", re.MULTILINE)
_SYNTAX = re.compile(r"syntax error|^expected |and not used|but not used|wrong signature|not terminated")
_FRAMING = re.compile(r"\s*(=== |--- |(PASS|FAIL|ok)\b)")
_RUNTIME_FRAME = re.compile(r"^.*\n\t/\S+/src/(runtime|testing)/.*\n", re.MULTILINE)


def run(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    path = PurePosixPath(check_run.check.path or "")
    folder = path.parent if path.suffix == ".go" else path
    if refused := unrunnable(workspace, check_run, f"go test ./{folder}"):
        return refused
    # The names come from the source, so a process that ends early or prints nothing cannot shorten the list.
    files = [path] if folder != path else [folder / file.name for file in (workspace.tree / folder).glob("*_test.go")]
    sources = (workspace.tree / file for file in sorted(files) if workspace.holds(str(file)))
    names = [name for file in sources for name in _TEST.findall(_NOT_CODE.sub("", file.read_text(errors="replace")))]
    argv = ["go", "test", "-count=1", "-vet=off", "-run", f"^({'|'.join(names)})$", f"./{folder}"]
    script = 'report=$1; shift; exec "$@" -json >"$report"'
    finished = workspace.execute(["sh", "-c", script, "sh", str(workspace.reports / _REPORT), *argv], {"GOWORK": "off"})
    result = workspace.result(shlex.join(argv), finished)

    printed: defaultdict[str, str] = defaultdict(str)
    results = []
    for event in _json_lines(workspace):
        printed[event.get("Test", "")] += workspace.relative(_text(event))
        if event.get("Test") and event.get("Action") in ("pass", "fail", "skip"):
            results.append((event["Test"], event["Action"]))
    result = replace(result, output=_RUNTIME_FRAME.sub("", result.output + printed[""]))
    if not results and result.exit_code and re.search(r"\[(build|setup) failed\]|^go: |^# ", result.output, re.M):
        found = _ERROR.findall(result.output)
        errors = [CompileError(file, line, text, bool(_SYNTAX.search(text))) for file, line, text in found]
        return not_compiled(result, check_run, errors)

    entries = [ReportEntry(event="found", name=f"{folder}::{name}") for name in names]
    entries += [_entry(f"{folder}::{test}", action, printed[test]) for test, action in results]
    # Some versions of Go put the closing line down to the last test.
    if any(re.search(r"^(PASS|FAIL)$", text, re.MULTILINE) for text in printed.values()):
        entries.append(ReportEntry(event="end"))
    return judge(result, entries, check_run)


def _json_lines(workspace: CheckWorkspace) -> Iterator[dict[str, Any]]:
    for line in (workspace.read(_REPORT) or b"").decode(errors="replace").splitlines():
        event = None
        with suppress(ValueError, RecursionError):
            event = json.loads(line)
        sound = isinstance(event, dict) and isinstance(event.get("Test", ""), str)
        yield event if sound and event else {"Output": f"{line}\n"}


def _text(event: dict[str, Any]) -> str:
    return str(event.get("Output", "")).encode(errors="replace").decode()


def _entry(name: str, action: str, printed: str) -> ReportEntry:
    if action == "pass":
        return ReportEntry(event="passed", name=name)
    lines = [line.strip() for line in printed.splitlines() if line.strip() and not _FRAMING.match(line)]
    summary, detail = next(iter(lines), "it failed"), _RUNTIME_FRAME.sub("", printed)
    return ReportEntry(event="failed" if action == "fail" else "skipped", name=name, summary=summary, detail=detail)
