"""The project's own Mocha."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

from makegood.core.checks import is_under
from makegood.ecosystems.javascript.script_runner import ScriptRunner, as_ended
from makegood.ecosystems.javascript.scripts import WORD
from makegood.ecosystems.test_runner import RunnerReport, Sample, Tests
from makegood.execution.inside.task import Fault
from makegood.execution.report import ReportEntry, read_report
from makegood.execution.workspace import CheckWorkspace

_FRAME = re.compile(r"^\s+at .*(\bnode:|node_modules/).*\n?", re.MULTILINE)
_ERROR = re.compile(r"\b\w*Error\b.*: .*")
_IMPORTER = re.compile(r".*Cannot find (?:module|package) .*?(?: imported from |\nRequire stack:\n- )(?:\./)?(.*)")
_UNDEFINED_IN = re.compile(r"ReferenceError: .*\n\s+at (?:.*? \()?(?:\./)?(.*?):\d+:\d+")
_REPORTER = Path(__file__).resolve().with_name("inside") / "mocha_reporter.cjs"
_REPORT = "mocha.jsonl"
_MANIFEST = '{"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "11"}}'
_SAMPLE = """\
const assert = require("node:assert");
it("passes", () => assert.equal(1, 1));
it("fails", () => assert.equal(1, 2));
"""


class Mocha(ScriptRunner):
    name = "mocha"
    prompt = "a Mocha test file, if the project declares `mocha`"
    suite_prompt = "A `mocha` check has the project's options, but loads no other file of its `spec`: import helpers."
    if_no_test = "Call it(title, function)."
    configuration = reviewed_files = r"(^|/)(\.mocharc\.\w+|test/mocha\.opts|\.npmrc)$"
    program = r"(?:ts-|_)?mocha"
    of_a_check = rf"( +(?!--( |$)){WORD})*"
    sample = Sample({"package.json": _MANIFEST, "test/it.test.js": _SAMPLE}, path="test/it.test.js")

    def command(self, path: str) -> str:
        return f"npx mocha {shlex.quote(path)}"

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        check_run, argv = tests.check_run, ["--reporter", str(_REPORTER)]
        env = {"MAKEGOOD_REPORT": str(workspace.reports / _REPORT), "MAKEGOOD_OWN": json.dumps(tests.own)}
        if not tests.is_suite:
            # Mocha adds the project's `spec` to the path that it is given, so every other file is ignored.
            others = "!{,./}" + re.sub(r"[^\w./-]", "?", tests.own[0]) + "{,/**}"
            argv += [f"./{tests.own[0]}", "--ignore", others, "--recursive", "--no-parallel", "--exit"]
            env["MAKEGOOD_TEST"] = tests.own[0]
        if not check_run.check.native:
            argv += ["--no-config", "--no-package"]
            env["NODE_PATH"] = "."
        result = self.start(workspace, tests, argv, env)
        entries = read_report(workspace, _REPORT)
        if not (entries or tests.is_suite) and (error := _ERROR.search(result.output)):
            fault = _fault_in_loading(workspace, tests, result.output[error.start() :])
            entries = [ReportEntry(event="failed", name=tests.own[0], summary=error[0], fault=fault)]
        result = replace(result, output=_FRAME.sub("", result.output))
        return RunnerReport(result, as_ended(result, entries) if tests.is_suite else entries)


def _fault_in_loading(workspace: CheckWorkspace, tests: Tests, error: str) -> Fault | None:
    """Mocha only prints why a file did not load, and blames the test file for a syntax error in what it imports."""
    if (importer := _IMPORTER.match(error)) and is_under(importer[1], tests.own):
        return "absent"
    if (place := _UNDEFINED_IN.match(error)) and is_under(place[1], tests.own):
        return "wrong"
    own = (path for path in workspace.files() if is_under(path, tests.own[:1]) and path.endswith("js"))
    if error.startswith("SyntaxError") and any(workspace.execute(["node", "--check", f"./{p}"]).exit_code for p in own):
        return "wrong"
    return None


TEST_RUNNER = Mocha()
