"""The project's own Jest."""

from makegood.core.checks import is_under
from makegood.ecosystems.javascript.jest_like import JestLike
from makegood.ecosystems.javascript.scripts import WORD
from makegood.ecosystems.test_runner import Sample, Tests
from makegood.execution.workspace import CheckWorkspace

# Any other option, or a path, might choose the tests, write snapshots or move the report.
_SWITCH = (
    r"-[ib]|--(no-)?(ci|coverage|collect-?coverage|verbose|silent|colors?|cache|watchman|watch|watch-?all|bail|expand"
    r"|run-?in-?band|force-?exit|detect-?open-?handles|pass-?with-?no-?tests|log-?heap-?usage|no-?stack-?trace)(=\w+)?"
)
_SETTING = rf"(-[cw]|--(config|env|max-?workers|test-?timeout|coverage-?(directory|provider|reporters)))(=| +){WORD}"
_MANIFEST = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}'
_SAMPLE = """\
test("passes", () => expect(1).toBe(1));
test("fails", () => expect(1).toBe(2));
"""


class Jest(JestLike):
    name = "jest"
    prompt = "a Jest test file, if the project declares `jest`"
    suite_prompt = "A `jest` check has the project's settings: name it `*.test.*` or `*.spec.*`, where they find tests."
    configuration = reviewed_files = r"(^|/)jest[\w.-]*(config|setup|preset)[\w.-]*\.\w+$|(^|/)\.npmrc$"
    fixtures = r"\.snap$|(^|/)__mocks__/"  # a file in __mocks__ replaces a package without being asked for
    program = (
        r"jest|react-scripts test|node(?: +--[\w-]+(?:=\w+)?)* +(?:\./)?node_modules/(?:\.bin|jest/bin)/jest(?:\.js)?"
    )
    of_a_check = rf"( +(?i:{_SWITCH}|{_SETTING}))*"
    too_old = r"1?\d|2[0-3]"
    sample = Sample({"package.json": _MANIFEST, "test/it.test.js": _SAMPLE}, path="test/it.test.js")

    def options(self, workspace: CheckWorkspace, tests: Tests, report: str) -> list[str]:
        options = ["--ci", "--watch=false", "--watchAll=false", "--coverage=false", "--json", f"--outputFile={report}"]
        if tests.is_suite:
            return options
        files = [f"./{path}" for path in workspace.files() if is_under(path, tests.own[:1])]
        return [*options, "--passWithNoTests", "--forceExit", "--runTestsByPath", *files]


TEST_RUNNER = Jest()
