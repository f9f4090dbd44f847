"""Node's own `node:test`, one process for each file."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path, PurePosixPath

from makegood.core.checks import Check, Contract, is_under
from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.ecosystem import NODE_TEST_SCRIPT, TESTS, test_script
from makegood.ecosystems.shadowing import without_shadowing_files
from makegood.ecosystems.test_runner import RunnerReport, Sample, TestRunner, Tests
from makegood.execution.report import ReportEntry, only, read_report
from makegood.execution.workspace import CheckResult, CheckWorkspace
from makegood.git import Repo

_NODE_TEST = re.compile(r"(test|test[-_].*|.*[-_.](test|spec))\.[cm]?js")
# Node tells where an ES module's syntax error is only in what it prints.
_NODE_SYNTAX = re.compile(
    r"^(?:\./)?(.+):(\d+)\n.*\n.*\n+(SyntaxError: (?!.*export(?: named| '.*' not found)).*)", re.MULTILINE
)
_NODE_FRAME = re.compile(r"^\s+at .*\bnode:.*\n?|^node:internal/.*\n.*\n.*\^.*\n|^Node\.js v.*\n?", re.MULTILINE)
_REPORTER = Path(__file__).resolve().with_name("inside") / "node_reporter.cjs"
_SAMPLE = """\
const assert = require("node:assert");
const { test } = require("node:test");
test("passes", () => assert.equal(1, 1));
test("fails", () => assert.equal(1, 2));
"""


class NodeTest(TestRunner):
    name = "node"
    ecosystem = "node"
    needs = ("node",)
    built_in = True
    prompt = "a `node:test` file"
    if_no_test = "Call test(name, function) from node:test."
    sample = Sample({"test/it.test.js": _SAMPLE}, path="test/it.test.js")

    def detect(self, project: Files) -> str | None:
        if (script := test_script(project)) and not NODE_TEST_SCRIPT.fullmatch(script):
            return None
        tests = set(filter(self.takes, project.names))
        return "node --test" if tests and tests.intersection(project.mentioning(["node:test"])) else None

    def takes(self, path: str) -> bool:
        return bool(re.search(TESTS, path)) and path.endswith("js")

    def command(self, path: str) -> str:
        return f"node --test {shlex.quote(path)}"

    def guard(self, repo: Repo, checkout: str, check: Check, contract: Contract) -> str:
        return without_shadowing_files(repo, checkout, check, contract)

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        files = tests.paths if tests.is_suite else _files_at(workspace, tests.own[0])
        result, entries = CheckResult(tests.command, exit_code=0), []
        for number, file in enumerate(files):
            latest, reported = _run_file(workspace, file, list(tests.own), f"node-{number}.jsonl")
            entries += _as_ended(file, latest, reported) if tests.is_suite else reported
            exit_code = result.exit_code or latest.exit_code
            result = replace(latest, command=tests.command, exit_code=exit_code, output=result.output + latest.output)
            if result.cut_short:
                break
        return RunnerReport(result, entries, processes=len(files))


def _files_at(workspace: CheckWorkspace, path: str) -> list[str]:
    if not (workspace.tree / path).is_dir():
        return [path]
    found = map(PurePosixPath, workspace.files(path))
    return [str(file) for file in found if _NODE_TEST.fullmatch(file.name) and "node_modules" not in file.parts]


def _as_ended(file: str, result: CheckResult, entries: list[ReportEntry]) -> list[ReportEntry]:
    """A suite file's entries. If the file exits with an error, it fails alone, and the other files still count."""
    kept = [entry for entry in entries if entry.event != "end"]
    if result.exit_code and not only(entries, "failed"):
        kept.append(ReportEntry(event="failed", name=file, summary=f"it exited with {result.exit_code}"))
    return kept if result.cut_short else [*kept, ReportEntry(event="end")]


def _run_file(
    workspace: CheckWorkspace, file: str, own: list[str], report: str
) -> tuple[CheckResult, list[ReportEntry]]:
    # Not `node --test`: it passes a file that exits with 0, and makes up a test to say so.
    env = {
        "MAKEGOOD_REPORT": str(workspace.reports / report),
        "MAKEGOOD_TEST": file,
        "MAKEGOOD_OWN": json.dumps(own),
        "NODE_PATH": ".",
    }
    argv = ["node", "--require", str(_REPORTER), f"--test-reporter={_REPORTER.as_uri()}", f"./{file}"]
    result = workspace.result(file, workspace.execute(argv, env))
    printed = _NODE_FRAME.sub("", result.output)
    entries = read_report(workspace, report)
    if result.exit_code and (error := _NODE_SYNTAX.search(printed)) and is_under(error[1], tuple(own)):
        entries.insert(0, ReportEntry(event="failed", name=f"{error[1]}:{error[2]}", summary=error[3], fault="wrong"))
    return replace(result, output=printed), entries


TEST_RUNNER = NodeTest()
