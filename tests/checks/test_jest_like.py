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
    [(_, command, _)] = registry.detect_suites(Files.at(project.repo, base))
    suite = Check(kind="suite", origin="project", runner=tool, command=command, native=True)

    def run(work, expected=(), failing=()):
        contract = Contract(commit=base, skeleton=base, checks=(), baseline=Baseline(commit=base, failing=failing))
        return project.checker.run(suite, project.commit(work, base), contract, expected=expected, retry=False)

    first = run({})
    assert not first.broken, project.output(first)
    return first, lambda work: run(work, first.tests, first.failing)


@pytest.mark.slow
def test_a_suite_excuses_old_failures_and_notices_new_harm(project, tool):
    old = {"test/b.test.js": "(", "test/c.test.js": f"it.skip('x', () => {{}}); it.todo('y'); {SNAPSHOT}"}
    first, after = surveyed(project, tool, old)
    assert (first.tests, first.failing) == (IDS, ("test/b.test.js", "test/c.test.js::s"))
    narrowed = settings(tool, testNamePattern="^s$") | manifest(tool, "true", jest={"testRegex": "none"})
    assert after(narrowed | {"lib.js": files_of(tool)["lib.js"].replace("{}", "{ throw 1; }")}).failing == IDS[1:]
    assert not after({"lib.js": files_of(tool)["lib.js"].replace("{}", "process.exit(0)")}).passed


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
