"""Supports any other test runner, by reading the JUnit XML that it writes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal
from xml.etree import ElementTree

from makegood.core.text import printable
from makegood.ecosystems.test_runner import NotRun, RunnerReport, Sample, TestRunner, Tests
from makegood.execution.inside.app import SHELL
from makegood.execution.report import ReportEntry, only
from makegood.execution.shell import blame_command
from makegood.execution.workspace import CheckResult, CheckWorkspace

_REPORT = "junit.xml"
_SAMPLE = '<testsuite><testcase name="passes"/><testcase name="fails"><failure/></testcase></testsuite>'
# Commands leave the variable unquoted, so it names the sandbox's /tmp: a project's path may hold spaces.
_COLLECT = """
export MAKEGOOD_REPORT="$TMPDIR/makegood-junit.xml"
sh -c "$1"
code=$?
[ -f "$MAKEGOOD_REPORT" ] && [ ! -L "$MAKEGOOD_REPORT" ] && cp "$MAKEGOOD_REPORT" "$2"
exit $code
"""
# Runners make up a test case for a file, a hook or a build that failed, and some for an empty file.
_MADE_UP = re.compile(
    r"|\S*\.(py|[cm]?[jt]sx?|rb|go|sh|php)|.*\[(build|setup) failed\]|.*\"(before|after) (all|each)\" hook.*"
    r"|initializationError|TestMain|(setUp|tearDown)(Class|Module)\b.*|Test suite failed to run"
)


_UNREADABLE = (ElementTree.ParseError, ValueError, LookupError)


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, *declaration: object) -> None:
        raise ValueError("it has a DOCTYPE")  # the only place where entities can be declared


class Junit(TestRunner):
    name = "junit"
    given: ClassVar[Literal["path", "command"]] = "command"
    prompt = "another runner, which writes JUnit XML to `$MAKEGOOD_REPORT`"
    if_no_test = "The report needs a <testcase> with a name."
    sample = Sample({"report.xml": _SAMPLE}, command="cp report.xml $MAKEGOOD_REPORT")

    def command_to_run(self, tests: Tests) -> str:
        return tests.command

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        result = replace(run_for_report(workspace, self.command_to_run(tests)), command=tests.command)
        unproven = not tests.check_run.proven
        if not workspace.read(_REPORT):
            reason = f"The command exited with {result.exit_code} and wrote no JUnit XML to $MAKEGOOD_REPORT."
            raise NotRun(blame_command(result.failed(reason, broken=unproven), tests.check_run))
        try:
            root = _parsed(workspace)
        except _UNREADABLE as error:
            raise NotRun(result.failed(f"$MAKEGOOD_REPORT is not JUnit XML: {error}.", broken=unproven)) from None
        entries = list(_entries(workspace, root))
        if not (only(entries, "failed") or only(entries, "skipped")):
            entries += _failures_outside_cases(workspace, root)
        return RunnerReport(result, [*entries, ReportEntry(event="end")])


def run_for_report(workspace: CheckWorkspace, command: str) -> CheckResult:
    """Runs the command with $MAKEGOOD_REPORT set, and keeps the report that it writes there."""
    return workspace.result(
        command, workspace.execute([*SHELL, _COLLECT, "sh", command, str(workspace.reports / _REPORT)])
    )


def reported_tests(workspace: CheckWorkspace) -> list[ReportEntry]:
    """The entries of the report that `run_for_report` kept. Empty if there is none, or it cannot be read."""
    try:
        return list(_entries(workspace, _parsed(workspace)))
    except _UNREADABLE:
        return []


def _parsed(workspace: CheckWorkspace) -> ElementTree.Element:
    return ElementTree.fromstring(workspace.read(_REPORT) or b"", ElementTree.XMLParser(target=_NoDoctype()))


def _entries(workspace: CheckWorkspace, root: ElementTree.Element) -> Iterator[ReportEntry]:
    seen: Counter[str] = Counter()
    for case in root.iter("testcase"):
        title = case.get("name", "").strip()
        name = printable(workspace.relative("::".join(filter(None, [case.get("classname"), title]))))
        seen[name] += 1
        if seen[name] > 1:  # numbered, or the loss of one of two tests with the same name would go unnoticed
            name += f" #{seen[name]}"
        failures = [*case.findall("failure"), *case.findall("error")]
        skips = case.findall("skipped")
        not_loaded = "_FailedTest" in name or any(
            child.get("message", "").startswith("collection ") for child in failures + skips
        )
        is_real = not not_loaded and not _MADE_UP.fullmatch(title)
        if is_real:
            yield ReportEntry(event="found", name=name)
        if failures:
            detail = workspace.relative(failures[0].text or "")
            summary = failures[0].get("message") or detail or "it failed"
            yield ReportEntry(event="failed", name=name, summary=workspace.relative(summary), detail=detail)
        elif skips or case.get("status") in ("notrun", "skipped", "disabled"):
            yield ReportEntry(
                event="skipped", name=name, summary=workspace.relative(skips[0].get("message", "")) if skips else ""
            )
        elif is_real:
            yield ReportEntry(event="passed", name=name)


def _failures_outside_cases(workspace: CheckWorkspace, root: ElementTree.Element) -> Iterator[ReportEntry]:
    """Failures for the errors and counts in the report that belong to no test case."""
    for error in (*root.findall("error"), *root.findall(".//testsuite/error")):
        yield ReportEntry(
            event="failed", summary=workspace.relative(error.get("message") or error.text or "a suite failed")
        )
    for suite in (root, *root.iter("testsuite")):
        for total in ("failures", "errors", "skipped"):
            if suite.get(total, "").strip("0 "):
                yield ReportEntry(event="failed", summary=f"The report counts {total}, but does not say which.")


TEST_RUNNER = Junit()
