import json

import pytest

from makegood.core.commit_style import in_style, style_of
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files

PACKAGES = {"jest": "29", "vitest": "3", "mocha": "11"}


def suites(files):
    found = registry.detect_suites(Files((), lambda name: None).edited(files))
    return [(runner.name, command, folder) for runner, command, folder in found]


def package(test=None, scripts=None, **more):
    return json.dumps({"scripts": ({"test": test} if test else {}) | (scripts or {}), **more})


@pytest.mark.parametrize(
    ("script", "others", "runner", "command"),
    [
        ("cross-env X=1 jest --coverage --runInBand", {}, "jest", "X=1 jest --runInBand"),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js", {}, "jest", None),
        ("jest --config config/other.js --watchAll -u", {}, "jest", "jest --config config/other.js"),
        ("react-scripts test", {}, "jest", None),
        ("tsc && npx jest src", {}, "jest", "tsc && jest src"),
        ("pnpm lint && vitest run --typecheck", {"lint": "eslint ."}, "vitest", "vitest run --typecheck"),
        ("vitest --outputFile=out.json", {}, "vitest", "vitest"),
        ("run-s lint unit", {"lint": "xo", "unit": "c8 -r lcov mocha -u tdd"}, "mocha", "mocha -u tdd"),
        ("npm run unit -- -b", {"pretest": "npm run build", "unit": "mocha"}, "mocha", "npm run build && mocha -b"),
        ("NODE_ENV=test ./node_modules/.bin/mocha test/*.js && eslint .", {}, "mocha", "NODE_ENV=test mocha test/*.js"),
        ("node --import tsx --test 'src/**/*.test.ts'", {}, "node", None),
        ("npm test", {"test:unit": "jest"}, "command", "npm test"),
        ("xo && c8 ava && tsd", {}, "command", "ava --tap"),
        ('pnpm run "/^test:.*/"', {"test:lint": "eslint .", "test:spec": "vitest run"}, "vitest", "vitest run"),
        ("vitest bench", {}, "command", "npm test"),
        ("mocha $(find test -name '*.js')", {}, "command", "npm test"),
        ("mocha -- test", {}, "command", "npm test"),
        ("mocha # all", {}, "command", "npm test"),
        ("mocha-webpack", {}, "command", "npm test"),
    ],
)
def test_the_runner_is_found_in_a_test_script(script, others, runner, command):
    files = {"package.json": package(script, others, devDependencies=PACKAGES), "a.test.js": ""}
    assert suites(files) == [(runner, command or script, "")]


@pytest.mark.parametrize(("name", "range"), [("jest", "^23.6.0"), ("vitest", "^0.34.0")])
def test_a_runner_that_is_too_old_to_report_is_only_a_command(name, range):
    assert suites({"package.json": package(name, devDependencies={name: range})}) == [("command", "npm test", "")]


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (
            {"package.json": package("own-wrapper test", devDependencies={"vitest": "3"}), "src/a.spec.ts": ""},
            [("vitest", "")],
        ),
        (
            {
                "package.json": package("npm test --workspaces", workspaces=["packages/*", "!packages/old"]),
                "packages/a/package.json": package("mocha"),
                "packages/b/package.json": package(),
                "examples/c/package.json": package("jest"),
            },
            [("mocha", "packages/a")],
        ),
        (
            {
                "package.json": package("vitest"),
                "pnpm-workspace.yaml": "packages: ['a']",
                "a/package.json": package("jest"),
            },
            [("vitest", "")],
        ),
        (
            {
                "api/pyproject.toml": "",
                "api/tests/test_a.py": "import pytest",
                "api/conftest.py": "",
                "web/package.json": package("jest"),
            },
            [("pytest", "api"), ("jest", "web")],
        ),
        ({"site/manage.py": "import django", "site/app/tests.py": ""}, [("django", "site")]),
        ({"go.mod": "", "a_test.go": "", "tools/go.mod": "", "tools/b_test.go": ""}, [("go", ""), ("go", "tools")]),
        (
            {
                "Cargo.toml": '[workspace]\nmembers = ["a"]',
                "a/Cargo.toml": "",
                "b/Cargo.toml": "",
                "fuzz/Cargo.toml": "",
            },
            [("cargo", ""), ("cargo", "b")],
        ),
    ],
)
def test_each_package_has_its_suite(files, found):
    assert [(runner, folder) for runner, _, folder in suites(files)] == found


@pytest.mark.parametrize(
    ("subjects", "written"),
    [
        (["feat(url): add x", "chore: release", "Update README"], "feat: add Kelvin"),
        (["chore(deps): bump a", "chore(deps): bump b", "Add x"], "Add Kelvin"),
        (["add x", "release 2", "drop y", "Update README"], "add Kelvin"),
        ([], "Add Kelvin"),
    ],
)
def test_a_commit_is_worded_as_the_projects_are(subjects, written):
    assert in_style(style_of(subjects), "feat", "Add Kelvin") == written
