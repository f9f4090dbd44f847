"""Runs a pytest file or folder. The project's own settings apply only if the check is `native`."""

import os
import sys
from collections.abc import Generator
from importlib.util import find_spec
from pathlib import Path

import pytest

from ....execution.inside.task import Task
from .failures import report_failure, report_skip
from .imports import PLAYWRIGHT_PLUGIN, admit_project


class _Reporter:
    def __init__(self, task: Task) -> None:
        self._task = task

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, object, object]:
        admit_project(self._task)
        try:
            return (yield)
        except Exception as error:
            report_failure(self._task, "conftest.py", _unwrap(error))
            raise pytest.UsageError("a conftest.py did not load") from None

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if not isinstance(excinfo.value, pytest.Session.Interrupted):  # that one follows errors already reported
            report_failure(self._task, self._task.path, excinfo.value)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            # An empty list of parameters leaves one placeholder, which is gone once the list is filled.
            if not any("empty parameter set" in mark.kwargs.get("reason", "") for mark in item.iter_markers("skip")):
                self._task.report("found", item.nodeid)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        try:
            report = yield
        except SystemExit as error:  # pytest would take it for a crash of its own
            report_failure(self._task, collector.nodeid, error)
            return pytest.CollectReport(collector.nodeid, "failed", "SystemExit", [])
        raised = getattr(getattr(report, "call", None), "excinfo", None)
        if report.skipped:
            report_skip(self._task, report.nodeid, _why_skipped(report), raised and raised.value)
        elif report.failed and raised:
            report_failure(self._task, report.nodeid, _unwrap(raised.value))
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if hasattr(report, "wasxfail"):
            raised = error if isinstance(error, pytest.xfail.Exception) else None
            report_skip(self._task, item.nodeid, "it is marked as an expected failure", raised)
        elif report.skipped:
            report_skip(self._task, item.nodeid, _why_skipped(report), error)
        elif isinstance(error, pytest.FixtureLookupError):
            self._task.report("failed", item.nodeid, f"there is no fixture named {error.argname!r}", fault="wrong")
        elif report.failed and error:
            report_failure(self._task, item.nodeid, error, in_setup=call.when == "setup")
        elif report.failed:
            self._task.report("failed", item.nodeid, report.longreprtext)
        elif call.when == "call":
            self._task.report("passed", item.nodeid)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str]:
        return report.outcome, "", ""  # no progress dots among what the tests print


def _unwrap(error: BaseException) -> BaseException:
    wrapped = isinstance(error, pytest.Collector.CollectError) or type(error).__name__ == "ConftestImportFailure"
    return error.__cause__ if wrapped and error.__cause__ else error


def _why_skipped(report: pytest.TestReport | pytest.CollectReport) -> str:
    return report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else ""


def main(task: Task, *plugins: object, with_playwright: bool = False) -> int:
    if not with_playwright and os.environ.get("PYTEST_PLUGINS") == PLAYWRIGHT_PLUGIN:
        del os.environ["PYTEST_PLUGINS"]
    if task.native:
        return pytest.main(_native_arguments(task), plugins=[_Reporter(task), *plugins])
    # The project is not on the import path yet, so the only plugins to be found are those of declared packages.
    settings = str(Path(__file__).with_name("pytest.ini"))
    arguments = ["-c", settings, "--rootdir", task.root, "--confcutdir", task.root]
    arguments += [f"{task.root}/{path}" for path in task.files or [task.path]]
    return pytest.main(arguments, plugins=[_Reporter(task), *plugins])


def _native_arguments(task: Task) -> list[str]:
    """Every test runs, in this process, whatever the settings say of stopping early, workers and coverage."""
    root = Path(task.root)
    settings = next(root.glob(".makegood-pytest.*"), root / "pytest.toml")
    arguments = ["-c", str(settings), "--rootdir", task.root, "--maxfail=0", "--continue-on-collection-errors"]
    arguments += ["-qq", "--no-summary", "--color=no", "-o", f"cache_dir={os.environ['TMPDIR']}/pytest-cache"]
    arguments += [option for plugin, option in (("xdist", "-n0"), ("pytest_cov", "--no-cov")) if find_spec(plugin)]
    arguments += [f"--ignore={root / path}" for path in task.left_out]
    admit_project(task)  # its settings may name a plugin of its own
    sys.argv = ["pytest"]
    return [*arguments, *(f"./{path}" for path in task.files or filter(None, [task.path]))]
