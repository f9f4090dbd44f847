"""Runs a suite of which only the command is known. The result comes from any report, or else the exit status."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from makegood.ecosystems.junit import reported_tests, run_for_report
from makegood.ecosystems.python.pytest_runner import Pytest
from makegood.ecosystems.test_runner import RunnerReport, Sample, TestRunner, Tests
from makegood.execution.report import ReportEntry, only
from makegood.execution.workspace import CheckWorkspace

# Makes any pytest that the command starts write a JUnit report.
_ASK_PYTEST = 'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml=$MAKEGOOD_REPORT"\n'
# unittest's output names each failure, and has a closing summary if it ran to the end.
_FAILED = re.compile(r"^(?:FAIL|ERROR): (\w+ \(\S+\))", re.MULTILINE)
_RAN = re.compile(r"^Ran \d+ tests? in .*\n\nFAILED", re.MULTILINE)
_TAP_PLAN = re.compile(r"^1\.\.[1-9]\d*$", re.MULTILINE)
_TAP_LINE = re.compile(
    r"^# (?P<group>.*)|^ *(?P<word>(?:not )?ok) \d+ *-? *(?P<name>.*?)(?P<note> +# .*)?$", re.MULTILINE
)


class AnyCommand(TestRunner):
    name = "command"
    given = "command"
    runs_scripts = True
    reviewed_files = r"^(pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml)$"  # it may be pytest
    sample = Sample(Pytest.sample.files, command="pytest")

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        result = replace(run_for_report(workspace, _ASK_PYTEST + tests.command), command=tests.command)
        entries = reported_tests(workspace) or list(_unittest_failures(result.output)) or list(_tap(result.output))
        return RunnerReport(
            result, entries + [ReportEntry(event="end")] * bool(result.exit_code == 0 or only(entries, "failed"))
        )


def _unittest_failures(output: str) -> Iterator[ReportEntry]:
    for name in _FAILED.findall(output) if _RAN.search(output) else ():
        if "_FailedTest" not in name:
            yield ReportEntry(event="found", name=name)
        yield ReportEntry(event="failed", name=name)


def _tap(output: str) -> Iterator[ReportEntry]:
    """The Test Anything Protocol, as tape, tap and others print it. Output that was cut would seem to lose tests."""
    group, seen = "", Counter[str]()
    for line in _TAP_LINE.finditer(output) if _TAP_PLAN.search(output) and "bytes left out ..." not in output else ():
        group = line["group"] or group
        if line["word"]:
            seen[title := f"{group} > {line['name']}" if group else line["name"]] += 1
            name = f"{title} #{seen[title]}" if seen[title] > 1 else title
            yield ReportEntry(event="found", name=name)
            if re.match(r"(?i) +# (skip|todo)", line["note"] or ""):
                yield ReportEntry(event="skipped", name=name)
            else:
                yield ReportEntry(event="passed" if line["word"] == "ok" else "failed", name=name)


TEST_RUNNER = AnyCommand()
