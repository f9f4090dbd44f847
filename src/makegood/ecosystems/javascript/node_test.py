"""Node's own `node:test`, one process for each file, with the loaders that the project's `test` script gives it."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path, PurePosixPath

from makegood.core.checks import Check, Contract, is_under
from makegood.ecosystems.files import Files, glob_matches
from makegood.ecosystems.javascript.ecosystem import TESTS
from makegood.ecosystems.javascript.marks import with_mark
from makegood.ecosystems.javascript.script_runner import with_settings
from makegood.ecosystems.javascript.scripts import WORD, RunnerCall, runner_call, test_script
from makegood.ecosystems.shadowing import without_shadowing_files
from makegood.ecosystems.test_runner import RunnerReport, Sample, TestRunner, Tests, source_of
from makegood.execution.report import ReportEntry, only, read_report
from makegood.execution.workspace import CheckResult, CheckWorkspace
from makegood.git import Repo

_NODE_TEST = re.compile(r"(test|test[-_].*|.*[-_.](test|spec))\.[cm]?[jt]s")
_PROGRAM = rf"(?:node|tsx)(?=(?: +{WORD})* +--test(?: |$))"
_WITH_A_VALUE = (
    r"-r|--(?:import|require|(?:experimental-)?loader|conditions|env-file|test-(?:reporter|conc|time)[\w-]*)"
)
_OPTION = re.compile(rf" +((?:{_WITH_A_VALUE})(?:=| +(?!-)){WORD}|-{WORD})")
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
        if call := runner_call(project, _PROGRAM):
            return call.command()
        packages = tuple(filter(None, project.packages_with("package.json")))  # each has a suite of its own
        tests = {p for p in project.names if self.takes(p) and p.endswith("js") and not is_under(p, packages)}
        uses_it = tests and not test_script(project) and tests.intersection(project.mentioning(["node:test"]))
        return "node --test" if uses_it else None

    def takes(self, path: str) -> bool:
        return bool(re.search(TESTS, path)) and path.endswith(("js", "ts"))

    def command(self, path: str) -> str:
        return f"node --test {shlex.quote(path)}"

    def marked(self, text: str, variable: str, name: str) -> str:
        return with_mark(text, variable, name)

    def guard(self, repo: Repo, checkout: str, check: Check, contract: Contract) -> str:
        checkout = without_shadowing_files(repo, checkout, check, contract)
        return with_settings(repo, checkout, source_of(check, contract), check.folder, self.name)

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        call = runner_call(Files.of(workspace.tree), _PROGRAM) if tests.check_run.check.native else None
        files = _of_suite(tests.paths, call) if tests.is_suite else _files_at(workspace, tests.own[0])
        result, entries = CheckResult(tests.command, exit_code=0), []
        if call and call.before:
            result = workspace.result(tests.command, workspace.shell(" && ".join(call.before)))
            if result.exit_code != 0:
                return RunnerReport(result, [])
        for number, file in enumerate(files):
            latest, reported = _run_file(workspace, _node_as_in(call), file, list(tests.own), f"node-{number}.jsonl")
            entries += _as_ended(file, latest, reported) if tests.is_suite else reported
            exit_code = result.exit_code or latest.exit_code
            result = replace(latest, command=tests.command, exit_code=exit_code, output=result.output + latest.output)
            if result.cut_short:
                break
        return RunnerReport(result, entries, processes=len(files))


def _node_as_in(call: RunnerCall | None) -> str:
    if not call:
        return "node"
    options = [option for option in _OPTION.findall(call.arguments) if not option.startswith(("--test", "--watch"))]
    return " ".join([f"{call.variables}node", *["--import=tsx"] * (call.program == "tsx"), *options])


def _of_suite(paths: tuple[str, ...], call: RunnerCall | None) -> list[str]:
    """The files that the script names. TypeScript needs a loader or a late Node.js, so it runs only if asked for."""
    if globs := shlex.split(_OPTION.sub("", call.arguments)) if call else []:
        return [path for path in paths if any(glob_matches(g, path) or glob_matches(f"{g}/**", path) for g in globs)]
    has_scripts = any(path.endswith("js") for path in paths)
    return [path for path in paths if path.endswith("js") or _node_as_in(call) != "node" or not has_scripts]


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
    workspace: CheckWorkspace, node: str, file: str, own: list[str], report: str
) -> tuple[CheckResult, list[ReportEntry]]:
    # Not `node --test`: it passes a file that exits with 0, and makes up a test to say so.
    env = {
        "MAKEGOOD_REPORT": str(workspace.reports / report),
        "MAKEGOOD_TEST": file,
        "MAKEGOOD_OWN": json.dumps(own),
        "NODE_PATH": ".",
    }
    argv = [
        "sh",
        "-c",
        f'{node} "$@"',
        "sh",
        "--require",
        str(_REPORTER),
        f"--test-reporter={_REPORTER.as_uri()}",
        f"./{file}",
    ]
    result = workspace.result(file, workspace.execute(argv, env))
    printed = _NODE_FRAME.sub("", result.output)
    entries = read_report(workspace, report)
    if result.exit_code and (error := _NODE_SYNTAX.search(printed)) and is_under(error[1], tuple(own)):
        entries.insert(0, ReportEntry(event="failed", name=f"{error[1]}:{error[2]}", summary=error[3], fault="wrong"))
    return replace(result, output=printed), entries


TEST_RUNNER = NodeTest()
