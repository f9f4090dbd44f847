"""Playwright's own test runner, which starts the app as its settings say."""

import shlex

from makegood.ecosystems.javascript.marks import with_mark
from makegood.ecosystems.junit import Junit
from makegood.ecosystems.test_runner import NotRun, RunnerReport, Sample, Tests
from makegood.execution.workspace import CheckResult, CheckWorkspace

_SETTINGS = """\
module.exports = {
  use: { baseURL: "http://localhost:8123", launchOptions: { executablePath: process.env.CHROMIUM_PATH } },
  webServer: { command: "python3 -m http.server 8123", port: 8123 },
};
"""
_TESTS = """\
const { test, expect } = require("@playwright/test");

test("passes", async ({ page }) => expect((await page.goto("/")).ok()).toBe(true));
test("fails", async ({ page }) => expect((await page.goto("/absent")).ok()).toBe(true));
"""


class PlaywrightTests(Junit):
    name = "playwright"
    ecosystem = "node"
    given = "path"
    needs = ("node", "browser", "loopback")
    prompt = (
        "a file for `@playwright/test`, in a project that declares it. playwright.config.js starts the app with "
        "`webServer`, on empty data in a temporary folder, sets `workers: 1`, and has "
        "`use.launchOptions.executablePath: process.env.CHROMIUM_PATH`"
    )
    if_no_test = "Call test(…) in a file that the settings' testDir and testMatch take."
    configuration = r"(^|/)playwright\.config\.\w+$"
    sample = Sample(
        {
            "package.json": '{"devDependencies": {"@playwright/test": "1"}}',
            "playwright.config.js": _SETTINGS,
            "tests/it.spec.js": _TESTS,
        },
        path="tests/it.spec.js",
    )

    def marked(self, text: str, variable: str, name: str) -> str:
        return with_mark(text, variable, name)

    def command(self, path: str) -> str:
        return f"playwright test {shlex.quote(path)}"

    def command_to_run(self, tests: Tests) -> str:
        options = "--reporter=junit --retries=0 --update-snapshots=none --output=$TMPDIR/results"
        return f"PLAYWRIGHT_JUNIT_OUTPUT_NAME=$MAKEGOOD_REPORT {tests.command} {options}"

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        if not workspace.has_program("playwright"):
            reason = "@playwright/test is not among the project's packages: add it."
            raise NotRun(CheckResult(tests.command, reason, broken=not tests.check_run.proven))
        return super().run(workspace, tests)


TEST_RUNNER = PlaywrightTests()
