"""What Jest and Vitest share. Each is run through its own options, and writes much the same JSON report."""

import json
import re
import shlex
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from makegood.core.checks import is_under
from makegood.core.text import printable
from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.manifests import read_packages
from makegood.ecosystems.javascript.script_runner import ScriptRunner, as_ended
from makegood.ecosystems.test_runner import RunnerReport, Tests
from makegood.execution.inside.task import Fault
from makegood.execution.report import ReportEntry
from makegood.execution.workspace import CheckWorkspace

_REPORT = "report.json"
_FRAME = re.compile(r"^\s+(at|\u276f) .*(\bnode:|node_modules/|<anonymous>\)).*\n?", re.MULTILINE)
_HEADING = re.compile(r"\A\s*● Test suite failed to run\s*")
_ERROR = re.compile(r"^\s*\w*Error: .*", re.MULTILINE)
_EMPTY = re.compile(r"Your test suite must contain at least one test|No test (suite )?found in")
# Each pattern finds the file that is to blame.
_FAULTS: tuple[tuple[Fault, str], ...] = (
    ("absent", r"""(?:Cannot find (?:module|package)|Failed to resolve import) .*? from ['"]?([^'"\n]+)"""),
    ("absent", r"Failed to load url .* in (.+)\. Does the file exist"),
    ("absent", r"(?m)^\s*(.+):\d+:\d+ - error TS2307"),
    ("wrong", r"(?m)^\s*(.+):\d+:\d+(?: - error TS(?:1[01]\d\d|2304)\b|: ERROR: )"),
    ("wrong", r"SyntaxError: (.+?): .*\(\d+:\d+\)"),
    ("wrong", r"\[PARSE_ERROR\].*\n.*\[ ?(.+?):\d+:\d+"),
    ("wrong", r"Failed to parse source.*\n(?:.*Plugin: .*\n)?\s*(?:File:|\u276f) (.+?):\d+:\d+"),
    ("wrong", r"ReferenceError: .*\n(?:.*\n)*? *(?:at (?:.*? \()?|\u276f (?:\S+ )?)(.+?):\d+:\d+"),
)


class JestLike(ScriptRunner):
    if_no_test = "Call test(title, function), in a file whose name and folder the project's test settings match."
    too_old: ClassVar[str]  # matches the major versions that lack one of `options`

    @abstractmethod
    def options(self, workspace: CheckWorkspace, tests: Tests, report: str) -> list[str]:
        """They make it run once, without coverage, and write `report`."""

    def detect(self, project: Files) -> str | None:
        ranges = (each.range for each in read_packages(project).requirements if each.name == self.name)
        return None if re.match(rf"[~^=v]*({self.too_old})\b", next(ranges, "")) else super().detect(project)

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        options = self.options(workspace, tests, str(workspace.reports / _REPORT))
        result = self.start(workspace, tests, options, {"CI": "true"})
        try:
            entries = list(_entries(workspace, tests, json.loads(workspace.read(_REPORT) or b""), result.output))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            entries = []
        result = replace(result, output=_FRAME.sub("", result.output))
        return RunnerReport(result, as_ended(result, entries) if tests.is_suite else entries)

    def command(self, path: str) -> str:
        return f"npx {self.name} {shlex.quote(path)}"


def _entries(workspace: CheckWorkspace, tests: Tests, report: Any, printed: str) -> Iterator[ReportEntry]:
    def clean(text: str) -> str:
        return printable(workspace.relative(text))

    seen = Counter[str]()
    for file in sorted(report["testResults"], key=lambda file: file["name"]):
        path, results = clean(file["name"]), file["assertionResults"]
        for test in results:
            title = clean(f"{path}::" + " > ".join(filter(None, [*test["ancestorTitles"], test["title"]])))
            seen[title] += 1
            name = f"{title} #{seen[title]}" if seen[title] > 1 else title
            yield ReportEntry(event="found", name=name)
            if test["status"] == "failed":
                yield _failure(name, clean("\n".join(test["failureMessages"] or ())), tests)
            else:
                passed = test["status"] == "passed" and not test.get("failing")
                yield ReportEntry(event="passed" if passed else "skipped", name=name)
        # It did not load, or a hook failed. Vitest only prints where.
        if file["status"] == "failed" and all(test["status"] != "failed" for test in results):
            shown = re.search(rf"FAIL .*{re.escape(path)} [\[>].*\n((?:(?!⎯).*\n)+)", printed)
            yield _failure(path, shown[1] if shown else clean(file["message"]), tests)
    snapshots = report.get("snapshot", {})
    if snapshots.get("added") or snapshots.get("updated"):  # settings can overrule CI mode
        yield ReportEntry(event="failed", name="snapshots", summary="they were written instead of compared")
    yield ReportEntry(event="end")


def _failure(name: str, text: str, tests: Tests) -> ReportEntry:
    text = _HEADING.sub("", text)
    blamed = ((fault, found[1]) for fault, pattern in _FAULTS if tests.own and (found := re.search(pattern, text)))
    fault = next((fault for fault, path in blamed if is_under(path.removeprefix("./"), tests.own)), None)
    summary = (error[0] if (error := _ERROR.search(text)) else text).strip().partition("\n")[0]
    fault = "wrong" if _EMPTY.search(summary) else fault
    return ReportEntry(event="failed", name=name, summary=summary, detail=_FRAME.sub("", text), fault=fault)
