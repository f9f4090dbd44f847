"""pytest, with the started app and a Playwright page as fixtures."""

from dataclasses import replace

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
    needs = ("browser", "loopback")
    prompt = (
        "a pytest file whose tests take Playwright's sync `page` and the `base_url` of the started app "
        "(also `browser`, for a second profile, and `restart_app()`)"
    )
    if_no_test = "Write functions named test_… that take `page` and `base_url`."
    sample = Sample({"tests/test_it.py": _SAMPLE}, path="tests/test_it.py", start="python3 -m http.server $PORT")
    detect = TestRunner.detect  # never detected: the pytest runner runs a project's own browser tests

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        if not tests.check_run.start:
            raise NotRun(
                CheckResult(tests.command, "A browser check needs the contract to have a start command.", broken=True)
            )
        report = super().run(workspace, tests)
        return replace(report, result=replace(report.result, screenshot=workspace.screenshot()))


TEST_RUNNER = BrowserTests()
