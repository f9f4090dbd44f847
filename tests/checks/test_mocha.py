import json

import pytest

from makegood.checks import Checker
from makegood.core.checks import Baseline, Check, Contract
from makegood.core.settings import ProjectSettings
from makegood.ecosystems import registry
from makegood.ecosystems.dependencies import Dependencies
from makegood.ecosystems.files import Files

PATH = "test/a.js"
TESTS = """\
const lib = require("../lib");
let tries = 0;
describe("d", () => {
  it("twin", function () { this.retries(1); if (!tries++) throw Error("once"); });
  it("twin", () => lib.f());
  it("last", () => {});
});
"""
IDS = (f"{PATH}::d > twin", f"{PATH}::d > twin #2", f"{PATH}::d > last")


def manifest(script="mocha", scripts=None, **more):
    scripts = {"test": script, **(scripts or {})}
    return {"package.json": json.dumps({"scripts": scripts, "devDependencies": {"mocha": "11"}, **more})}


FILES = manifest() | {PATH: TESTS, "lib.js": "exports.f = () => {};"}


@pytest.fixture
def mocha(project, tmp_path_factory):
    """A project that may fetch Mocha."""
    if project.sandbox.lacks(["node", "npm"]):
        pytest.skip("this sandbox has no npm")
    files, folder = Files.at(project.repo, project.commit(FILES)), tmp_path_factory.getbasetemp() / "mocha"
    dependencies = Dependencies(project.sandbox, ProjectSettings(), files, lambda: False, folder, project.stop)
    project.checker = Checker(project.repo, dependencies, project.folder / "scratch é", project.keep, 120, project.stop)
    return project


def surveyed(project, files):
    """The suite's first record, and a function that runs it again on some work."""
    base = project.commit(FILES | files)
    [(_, command, _)] = registry.detect_suites(Files.at(project.repo, base))
    suite = Check(kind="suite", origin="project", runner="mocha", command=command, native=True)

    def run(work, expected=(), failing=()):
        contract = Contract(commit=base, skeleton=base, checks=(), baseline=Baseline(commit=base, failing=failing))
        return project.checker.run(suite, project.commit(work, base), contract, expected=expected, retry=False)

    first = run({})
    assert not first.broken, project.output(first)
    return first, lambda work: run(work, first.tests, first.failing)


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        manifest("mocha -R dot 'test/**/a.js'") | {"test/b.js": "throw 1"},
        {".mocharc.yml": f"spec: {PATH}\nreporter: tap\nparallel: true\njobs: 2", "test/b.js": "throw 1"},
        manifest(scripts={"pretest": "cp source.js lib.js"}) | {"lib.js": "", "source.js": FILES["lib.js"]},
        {"test/b.js": "after(() => process.exit(0))"},
    ],
)
def test_a_suite_runs_as_its_script_and_settings_say(mocha, files):
    first, _ = surveyed(mocha, files)
    assert (first.passed, first.tests) == (True, IDS)


@pytest.mark.slow
def test_a_suite_excuses_an_old_hook_and_notices_new_harm(mocha):
    old = (
        "describe('e', () => { it('later'); describe('f', () => { before(() => { throw 1; }); it('g', () => {}); }); })"
    )
    first, after = surveyed(mocha, {"test/b.js": old})
    assert (first.tests, first.failing) == (IDS, ('test/b.js::e > f > "before all" hook',))
    assert after({"test/new.js": "it('is no part of it', () => { throw 1; })"}).passed
    assert after({"lib.js": "exports.f = () => process.exit(0)"}).failing == (IDS[1],)
    assert after({".mocharc.json": '{"grep": "twin"}'} | manifest("true")).tests == IDS
    assert not after({"lib.js": "("}).passed
    assert not after({"lib.js": "process.exit(0)"}).passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "broken", "said"),
    [
        ({"lib.js": "exports.f = () => process.exit(0)"}, False, f"exited with 0 in {IDS[1]}"),
        ({"lib.js": "("}, False, "SyntaxError"),
        ({PATH: TESTS + "after(() => { throw Error('no'); })"}, False, '"after all" hook: Error: no'),
        ({PATH: TESTS + "it('later')"}, True, "A skipped test"),
        ({PATH: TESTS + "it.only('one', () => {})"}, True, "left it out"),
        ({PATH: "it('a', () => unknown())"}, True, "Mend the check itself"),
        ({PATH: "unknown()"}, True, "Mend the check itself"),
        ({"lib.js": "unknown()"}, False, "ReferenceError"),
        ({"lib.js": "require('chai')"}, False, "chai"),
        (manifest(type="module") | {PATH: "import 'chai'"}, True, "chai"),
        ({PATH: "it(;"}, True, "Mend the check itself"),
        ({PATH: "require('chai')"}, True, "chai"),
        (manifest(type="module") | {PATH: "it(;"}, True, "Mend the check itself"),
        (manifest(type="module") | {PATH: "import '../lib.js'", "lib.js": "("}, False, "SyntaxError"),
        ({"package.json": "{}"}, True, "Mocha is not among"),
    ],
)
def test_a_check_is_broken_only_by_its_own_fault(mocha, files, broken, said):
    record = mocha.run(FILES | files, kind="mocha", path=PATH, frozen=(PATH,))
    assert (record.passed, record.broken) == (False, broken), mocha.output(record)
    assert said in record.reason


@pytest.mark.slow
@pytest.mark.parametrize("native", [False, True])
def test_a_check_runs_alone_and_without_the_settings_of_the_work(mocha, native):
    files = FILES | {"test/b.js": "throw 1"}
    if native:
        files |= manifest("mocha --require ./one.js") | {"lib.js": "exports.f = () => one + two"}
        files |= {".mocharc.json": '{"spec": "test/*.js", "file": "two.js", "parallel": false}'}
        files |= {"one.js": "global.one = 1", "two.js": "global.two = 2"}
    work = manifest("exit 1", mocha={"grep": "twin"}) | {".mocharc.js": "throw 1"}
    record = mocha.run(files, work, kind="mocha", path=PATH, frozen=(PATH,), native=native)
    assert (record.passed, record.tests) == (True, IDS), mocha.output(record)
