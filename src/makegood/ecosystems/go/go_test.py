"""`go test`: one _test.go file or folder as a check, and every package as a suite."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from makegood.core.checks import Check, Contract
from makegood.ecosystems.compiled import CompileError, not_compiled
from makegood.ecosystems.files import Files
from makegood.ecosystems.test_runner import RunnerReport, Sample, TestRunner, Tests
from makegood.execution.report import ReportEntry, only
from makegood.execution.workspace import CheckResult, CheckWorkspace
from makegood.git import Repo

_REPORT = "go.jsonl"
_SUITE = "go test -v ./..."
_NOT_BUILT = re.compile(r"^FAIL *\t(\S+).*failed\]$", re.MULTILINE)
_SAMPLE = """\
package it

import "testing"

func Test_passes(t *testing.T) {}

func Test_fails(t *testing.T) { t.Error("as it should") }
"""
_NOT_CODE = re.compile(r"""//.*|/\*(?s:.*?)\*/|`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_TEST = re.compile(r"^func (Test(?![a-z]|Main\b)\w*)\(", re.MULTILINE)
_ERROR = re.compile(r"^(?:\./)?(\S+\.go):(\d+):(?:\d+:)? (.*)", re.MULTILINE)
_SYNTAX = re.compile(r"syntax error|^expected |and not used|but not used|wrong signature|not terminated")
_FRAMING = re.compile(r"\s*(=== |--- |(PASS|FAIL|ok)\b)")
_RUNTIME_FRAME = re.compile(r"^.*\n\t/\S+/src/(runtime|testing)/.*\n", re.MULTILINE)


class GoTest(TestRunner):
    name = "go"
    ecosystem = "go"
    needs = ("go",)
    configuration = r"(^|/)go\.work$"
    prompt = "a `_test.go` file"
    if_no_test = "Write functions named Test… that take *testing.T, in a file named …_test.go."
    sample = Sample({"go.mod": "module it\n\ngo 1.19\n", "it_test.go": _SAMPLE}, path="it_test.go")

    def detect(self, project: Files) -> str | None:
        return (
            _SUITE if "go.mod" in project.names and any(path.endswith("_test.go") for path in project.names) else None
        )

    def command(self, path: str) -> str:
        return f"go test ./{_folder_of(path)}"

    def marked(self, text: str, variable: str, name: str) -> str:
        imported = re.sub(r"(?m)^package .*", rf'\g<0>\nimport {name} "os"', text, count=1)
        write = f'{name}.WriteFile({name}.Getenv("{variable}")+"/{name}", nil, 0o600)'
        return f"{imported}\nfunc Test_{name}(*testing.T) {{ {write} }}\n"

    def guard(self, repo: Repo, checkout: str, check: Check, contract: Contract) -> str:
        """Removes new test files and restores any with a TestMain: both are built into the package's checks."""
        if check.origin in ("builder", "project"):
            return checkout
        checkout = super().guard(repo, checkout, check, contract)
        original, tests = repo.files(contract.commit), (p for p in repo.files(checkout) if p.endswith("_test.go"))
        restored = [path for path in tests if path not in original or b"TestMain" in (repo.read(checkout, path) or b"")]
        return repo.overlay(checkout, contract.commit, restored)

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        if tests.is_suite:
            result, ended, printed = _go_test(workspace, shlex.split(_SUITE), folder=None)
            entries = [ReportEntry(event="found", name=entry.name) for entry in ended] + ended
            unbuilt = _NOT_BUILT.findall(printed)
            entries += [ReportEntry(event="failed", name=package, summary="it does not build") for package in unbuilt]
            reached_its_end = result.exit_code == 0 or bool(only(entries, "failed"))
        else:
            folder, names = _folder_of(tests.own[0]), _names_in(workspace, tests.own[0])
            argv = ["go", "test", "-count=1", "-vet=off", "-run", f"^({'|'.join(names)})$", f"./{folder}"]
            result, ended, printed = _go_test(workspace, argv, folder, tests.check_run.check.native)
            if not ended and result.exit_code and re.search(r"\[(build|setup) failed\]|^go: |^# ", result.output, re.M):
                found = _ERROR.findall(result.output)
                errors = [CompileError(file, line, text, bool(_SYNTAX.search(text))) for file, line, text in found]
                raise not_compiled(result, tests.check_run, errors)
            entries = [ReportEntry(event="found", name=f"{folder}::{name}") for name in names] + ended
            reached_its_end = bool(re.search(r"^(PASS|FAIL)$", printed, re.MULTILINE))
        return RunnerReport(result, entries + [ReportEntry(event="end")] * reached_its_end)


def _folder_of(path: str) -> str:
    return str(PurePosixPath(path).parent) if path.endswith(".go") else path


def _names_in(workspace: CheckWorkspace, path: str) -> list[str]:
    """Reads test names from the source, so that a process that ends early or prints nothing cannot hide any."""
    in_folder = (f"{path}/{file.name}" for file in (workspace.tree / path).glob("*_test.go"))
    sources = (
        workspace.tree / file
        for file in ([path] if path.endswith(".go") else sorted(in_folder))
        if workspace.holds(file)
    )
    return [name for file in sources for name in _TEST.findall(_NOT_CODE.sub("", file.read_text(errors="replace")))]


def _go_test(
    workspace: CheckWorkspace, argv: list[str], folder: str | None, native: bool = True
) -> tuple[CheckResult, list[ReportEntry], str]:
    """The result, the tests that ended, and all output. With no folder, it names by package and drops subtests."""
    script = 'report=$1; shift; exec "$@" -json >"$report"'
    env = {"GOWORK": "off"} if folder and not native else {}
    finished = workspace.execute(["sh", "-c", script, "sh", str(workspace.reports / _REPORT), *argv], env)
    printed: defaultdict[str, str] = defaultdict(str)
    ended = []
    for event in _json_lines(workspace):
        test = event.get("Test", "")
        name = test and f"{folder or event.get('Package')}::{test}"
        printed[name] += workspace.relative(_text(event))
        if test and event.get("Action") in ("pass", "fail", "skip") and (folder or "/" not in test):
            ended.append((name, event["Action"]))
    result = workspace.result(shlex.join(argv), finished)
    result = replace(result, output=_RUNTIME_FRAME.sub("", result.output + printed[""]))
    return result, [_entry(name, action, printed[name]) for name, action in ended], "".join(printed.values())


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


TEST_RUNNER = GoTest()
