"""pytest, with the started app and a Playwright page as fixtures."""

from dataclasses import replace

from makegood.core.checks import Check
from makegood.ecosystems.files import Files
from makegood.ecosystems.python import app_fixtures
from makegood.ecosystems.python.pytest_runner import Pytest
from makegood.ecosystems.test_runner import NotRun, RunnerReport, Sample, TestRunner, Tests
from makegood.execution.workspace import CheckResult, CheckWorkspace

_SAMPLE = """\
def test_passes(page, base_url):
    assert page.goto(base_url).ok


def test_fails(page, base_url):
    assert page.goto(f"{base_url}/absent").ok
"""


class BrowserTests(Pytest):
    name = "browser"
    script = "run_browser"
    in_own_python = True
    runs_files_together = False
    needs = ("browser", "loopback")
    prompt = (
        "a pytest-playwright file, whose tests take `page`, `base_url`, `new_context()` for a second user, and "
        "`restart_app()`. The system puts app_fixtures.py beside it, which starts the app once for the file. "
        "The README installs them with `pip install pytest pytest-playwright` and `playwright install chromium`"
    )
    if_no_test = "Write functions named test_… that take `page` and `base_url`."
    sample = Sample({"tests/test_it.py": _SAMPLE}, path="tests/test_it.py", start="python3 -m http.server $PORT")
    detect = TestRunner.detect  # never detected: the pytest runner runs a project's own browser tests

    def support_paths(self, check: Check, files: Files) -> list[str]:
        return [app_fixtures.beside(test) for test in app_fixtures.files_of(check, files)]

    def support(self, check: Check, files: Files, start: str | None) -> dict[str, str]:
        return dict(app_fixtures.written_for(check, files, start or ""))

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        if not tests.check_run.start:
            raise NotRun(
                CheckResult(tests.command, "A browser check needs the contract to have a start command.", broken=True)
            )
        report = super().run(workspace, tests)
        return replace(report, result=replace(report.result, screenshot=workspace.screenshot()))


TEST_RUNNER = BrowserTests()
