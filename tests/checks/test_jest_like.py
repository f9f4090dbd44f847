import json

import pytest

from makegood.checks import Checker
from makegood.core.checks import Baseline, Check, Contract
from makegood.core.settings import ProjectSettings
from makegood.ecosystems import registry
from makegood.ecosystems.dependencies import Dependencies
from makegood.ecosystems.files import Files

PACKAGES = {"jest": {"jest": "29"}, "vitest": {"vitest": "3", "vite": "6"}}
PATH = "test/a.test.js"
TESTS = """\
describe("d", () => {
  it("twin", () => {});
  it("twin", () => { lib.f(); });
});
"""
IDS = (f"{PATH}::d > twin", f"{PATH}::d > twin #2")
SNAPSHOT = "it('s', () => expect(1).toMatchSnapshot());"


def manifest(tool, script, packages=None, **more):
    packages = PACKAGES[tool] if packages is None else packages
    return {"package.json": json.dumps({"scripts": {"test": script}, "devDependencies": packages, **more})}


def settings(tool, **values):
    if tool == "jest":
        return {"jest.config.json": json.dumps(values)}
    return {"vitest.config.mjs": f"export default {json.dumps({'test': values})}"}


def files_of(tool):
    if tool == "jest":
        files = {PATH: "const lib = require('../lib');\n" + TESTS, "lib.js": "exports.f = () => {};"}
        return files | manifest(tool, "node --experimental-vm-modules node_modules/jest/bin/jest.js --coverage")
    files = {PATH: "import * as lib from '../lib';\n" + TESTS, "lib.js": "export const f = () => {};"}
    return files | manifest(tool, "X=1 vitest --run --globals")


@pytest.fixture(params=PACKAGES)
def tool(request, project, tmp_path_factory):
    """Lets the project fetch one of the two."""
    if project.sandbox.lacks(["node", "npm"]):
        pytest.skip("this sandbox has no npm")
    files = Files.at(project.repo, project.commit(files_of(request.param)))
    folder = tmp_path_factory.getbasetemp() / request.param
    dependencies = Dependencies(project.sandbox, ProjectSettings(), files, lambda: False, folder, project.stop)
    project.checker = Checker(project.repo, dependencies, project.folder / "scratch é", project.keep, 120, project.stop)
    return request.param


def surveyed(project, tool, files):
    """The suite's first record, and a function that runs it again on some work."""
    base = project.commit(files_of(tool) | files)
    suite = Check(kind="suite", origin="project", runner=tool, command="npm test", native=True)

    def run(work, expected=(), failing=()):
        contract = Contract(commit=base, skeleton=base, checks=(), baseline=Baseline(commit=base, failing=failing))
        return project.checker.run(suite, project.commit(work, base), contract, expected=expected, retry=False)

    first = run({})
    assert not first.broken, project.output(first)
    return first, lambda work: run(work, first.tests, first.failing)


@pytest.mark.parametrize(
    ("files", "runner"),
    [
        (manifest("jest", "cross-env X=1 jest --coverage --runInBand"), "jest"),
        (manifest("jest", "node --experimental-vm-modules node_modules/jest/bin/jest.js"), "jest"),
        (manifest("jest", "jest --config config/jest.config.js --watchAll"), "jest"),
        (manifest("jest", "jest --config other.js"), "command"),
        (manifest("jest", "jest -u"), "command"),
        (manifest("jest", "jest src"), "command"),
        (manifest("jest", "tsc && jest"), "command"),
        (manifest("jest", "jest", {"jest": "^23.6.0"}), "command"),
        (manifest("jest", "jest", {}), "command"),
        (manifest("vitest", "vitest"), "vitest"),
        (manifest("vitest", "vitest run --coverage -c vitest.unit.config.ts"), "vitest"),
        (manifest("vitest", "vitest bench"), "command"),
        (manifest("vitest", "vitest --outputFile=out.json"), "command"),
        (manifest("vitest", "vitest", {"vitest": "^0.34.0"}), "command"),
    ],
)
def test_a_script_that_is_not_understood_is_left_as_it_is(files, runner):
    found = registry.detect_suites(Files((), lambda name: None).edited(files))
    assert [(each.name, command) for each, command in found] == [(runner, "npm test")]


@pytest.mark.slow
def test_a_suite_excuses_old_failures_and_notices_new_harm(project, tool):
    old = {"test/b.test.js": "(", "test/c.test.js": f"it.skip('x', () => {{}}); it.todo('y'); {SNAPSHOT}"}
    first, after = surveyed(project, tool, old)
    assert (first.tests, first.failing) == (IDS, ("test/b.test.js", "test/c.test.js::s"))
    assert after(settings(tool, testNamePattern="^s$")).lost == IDS
    assert not after({"lib.js": files_of(tool)["lib.js"].replace("{}", "process.exit(0)")}).passed


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["jest"], indirect=True)
def test_a_suite_that_never_wrote_a_report_is_judged_by_its_exit_status(project, tool):
    first, after = surveyed(project, tool, {"lib.js": "process.exit(0)"})
    assert (first.passed, first.tests) == (True, ("npm test",))
    assert after({"lib.js": files_of(tool)["lib.js"]}).passed


@pytest.mark.slow
def test_a_check_runs_alone_with_the_settings_of_the_contract(project, tool):
    coverage = {"enabled": True, "thresholds": {"lines": 100}}
    strict = {"coverageThreshold": {"global": {"functions": -0.5}}} if tool == "jest" else {"coverage": coverage}
    files = files_of(tool) | settings(tool, **strict) | {f"other/{PATH}": "throw 1"}
    files["lib.js"] += "function unused() {}"
    work = manifest(tool, "exit 1", jest={"testRegex": "none"}) | settings(tool, testNamePattern="none")
    record = project.run(files, work, kind=tool, path=PATH, frozen=(PATH,), native=True)
    assert (record.passed, record.tests) == (True, IDS), project.output(record)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "broken", "said"),
    [
        ({PATH: "it(;"}, True, "Mend the check itself"),
        ({"lib.js": "unknown()"}, False, "ReferenceError"),
    ],
)
def test_a_check_is_broken_only_by_its_own_fault(project, tool, files, broken, said):
    record = project.run(files_of(tool) | files, kind=tool, path=PATH, frozen=(PATH,), native=True)
    assert (record.passed, record.broken) == (False, broken), project.output(record)
    assert said in record.reason
