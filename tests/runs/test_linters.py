"""An existing project's own linters guard a run, and what guards nothing is said."""

import json
import re
import threading
from types import SimpleNamespace

import pytest
from support import existing, story
from support.existing import CHECK, CODE, FILES, KELVIN, commit
from support.registry import Registry

import makegood
from makegood.checks import Checker
from makegood.core.checks import Contract
from makegood.core.settings import ProjectSettings, SandboxSettings
from makegood.ecosystems import registry
from makegood.ecosystems.dependencies import Dependencies
from makegood.ecosystems.files import Files
from makegood.git import Repo
from makegood.runtime.survey_linters import survey_linters

SOURCE = "src/weather/convert.py"
# Stands where flake8 would, and objects to each file that says TODO.
FLAKE8 = """import pathlib, sys
def main():
    found = [p for p in sorted(pathlib.Path().rglob("*.py")) if p.parts[0] != ".venv" and "TODO" in p.read_text()]
    print(*(f"./{path}:1:1: T100 unfinished" for path in found), sep="\\n")
    sys.exit(1 if found else 0)
"""
LINTED = FILES | {".flake8": "[flake8]\n", "requirements-dev.txt": "flake8\n"}


@pytest.fixture
def run(run, monkeypatch, tmp_path):
    run.cast.clear()
    run.cast.update(existing.cast())
    with Registry() as index:
        index.configure(monkeypatch, tmp_path / "cache")
        index.wheel("flake8", "1.0", {"flake8.py": FLAKE8}, entry_points="[console_scripts]\nflake8 = flake8:main\n")
        yield run


def commands(files):
    return [linter.command for linter, _ in registry.detect_linters(Files((), lambda name: None).edited(files))]


def package(scripts, *tools):
    return {"package.json": json.dumps({"scripts": scripts, "devDependencies": dict.fromkeys(tools, "*")})}


def workflow(*steps):
    return {".github/workflows/ci.yml": "".join(f"  - run: {step}\n" for step in steps)}


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (FILES, []),
        ({"pyproject.toml": "[tool.ruff.lint.isort]\n"}, ["ruff check --no-fix --no-cache ."]),
        ({"pyproject.toml": "[tool.black]\n[tool.mypy]\nstrict = true\nfiles = ['a']\n"}, ["black --check .", "mypy"]),
        ({"setup.cfg": "[mypy]\n[options]\npackages = find:\n"}, ["mypy ."]),
        (workflow("pip install mypy types-x", "python -m mypy -p it --strict"), ["mypy -p it --strict"]),
        ({"Makefile": "# black is gone\nblack-box:\n"}, []),
        (package({"lint": "eslint src"}, "eslint") | {".eslintrc": ""}, ["npm run --silent lint"]),
        (package({"lint": "eslint --fix src"}, "eslint") | {".eslintrc": ""}, ["eslint ."]),
        (package({}, "typescript") | {"tsconfig.json": "", ".prettierrc": ""}, ["tsc --noEmit"]),
        ({"package.json": "[]"}, []),
        ({"go.mod": ""} | workflow("go vet ./..."), ["! gofmt -l . 2>&1 | grep .", "go vet ./..."]),
        ({"Cargo.toml": "", "rustfmt.toml": ""}, ["cargo fmt --all -- --check --files-with-diff"]),
    ],
)
def test_only_what_a_project_configures_is_found(files, found):
    assert commands(files) == found


def test_a_clean_file_must_stay_clean_and_an_old_fault_is_blamed_on_nobody(run):
    commit(run.folder, LINTED | {"old notes.py": "# TODO\n"})
    submit = run.cast["architect"][0]
    run.cast["architect"] = [existing.cast(check=CHECK + "# TODO\n")["architect"][0], submit]
    run.cast["builder/kelvin/1"] = [story.work({SOURCE: CODE + KELVIN + "# TODO\n"})]

    status = run.build(brief=existing.BRIEF)

    assert status.state == "completed", status.stop
    assert "`flake8 --extend-exclude=.venv` finds fault with tests/test_kelvin.py" in run.seen("architect")[-1].last
    told = run.seen("builder/kelvin/2")[0].text
    assert f"lint flake8 --extend-exclude=.venv: FAILED. It finds fault with 1 file that had none: {SOURCE}." in told
    assert "TODO" not in run.git("diff", "HEAD", status.branch)
    assert [(r.check, r.passed, r.commit) for r in run.evidence.other_records][-1] == (
        "lint flake8 --extend-exclude=.venv",
        True,
        status.commit,
    )
    assert (
        "`flake8 --extend-exclude=.venv` must find no fault outside the 1 file that it faulted before."
        in run.evidence.protection.by
    )


@pytest.mark.slow
def test_a_fault_that_the_architect_keeps_in_a_frozen_check_is_told_and_stops_no_builder(run):
    commit(run.folder, LINTED)
    run.cast["architect"] = existing.cast(check=CHECK + "# TODO\n")["architect"] * 3

    status = run.build(brief=existing.BRIEF)

    assert status.state == "completed", status.stop
    told = "`flake8 --extend-exclude=.venv` finds fault with frozen checks: tests/test_kelvin.py."
    assert told in run.evidence.protection.gaps
    assert "finds fault with frozen checks" in (run.folder / status.pull_request).read_text()


@pytest.mark.slow
def test_the_operator_can_turn_linters_off_in_the_middle_of_a_run(run):
    commit(run.folder, LINTED)
    run.cast["builder"] = [story.work({SOURCE: CODE + KELVIN + "# TODO\n"})]
    run.assert_waits(run.build(brief=existing.BRIEF, yes=False), "needs_approval")

    status = makegood.resume(run.folder, yes=True, settings={"project.lint": False})

    assert status.state == "completed", status.stop
    assert "project.lint is off, so no linter is run." in run.evidence.protection.gaps


def test_the_charter_says_what_guards_the_run_and_why_the_rest_does_not(run):
    elsewhere = {"web/app.test.js": "", "tests/test_empty.py": "", "mypy.ini": "[mypy]\n"}
    commit(run.folder, FILES | elsewhere)

    protection = run.build(brief=existing.BRIEF, yes=False).charter.protection

    assert (protection.tests, protection.by) == (2, ("`pytest`: 2 tests must go on passing.",))
    failed, *others = protection.gaps
    assert failed.startswith("`pytest`: 1 test failed already. tests/test_convert.py::test_never_worked: ")
    assert others == [
        "`pytest`: 1 test skipped.",
        "These look like test files, and no test in them ran: tests/test_empty.py, web/app.test.js.",
        "`mypy .` is not run: it is not among the project's installed packages, or in the sandbox.",
    ]
    assert "Not guarded" in run.command("status").stdout


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"web/package.json": "{}", "web/app.test.js": ""}, "web/app.test.js"),
        ({"src/test/java/AppTest.java": ""}, "AppTest.java"),
        ({"test_a.py": "import pytest\n@pytest.mark.skip\ndef test_a(): pass\n"}, "1 test skipped"),
    ],
)
def test_a_project_with_tests_of_which_none_can_guard_stops_before_anything_is_paid(run, files, why):
    commit(run.folder, files)

    status = run.build(brief=existing.BRIEF, yes=False)

    run.assert_waits(status, "tests_cannot_run")
    assert why in status.stop.sentence
    assert not run.seen("interviewer")
    protection = run.resume(settings={"project.test": "none"}).charter.protection
    assert protection.gaps == ("project.test is `none`, so they are not run.",)


CRATE = {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n', "src/lib.rs": "pub fn a() {}\n"}
MODULE = {"go.mod": "module a\n", "a.go": "package a\n"}
PRINTS = 'package a\n\nimport "fmt"\n\nfunc A() { fmt.Printf("%d", "a") }\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "tool", "path", "faulty"),
    [
        (MODULE, "gofmt", "a.go", "package  a\n"),
        (MODULE | workflow("go vet ./..."), "go vet", "a.go", PRINTS),
        (CRATE | {"rustfmt.toml": ""}, "cargo fmt", "src/lib.rs", "pub fn  a() {}\n"),
        (CRATE | {"clippy.toml": ""}, "cargo clippy", "src/lib.rs", "pub fn a() -> u8 { return 1; }\n"),
        (package({}, "prettier") | {".prettierrc": "{}\n", "a.js": "a;\n"}, "prettier", "a.js", "a  ;"),
        (package({}, "typescript") | {"tsconfig.json": "{}", "a.ts": "let a = 1;"}, "tsc", "a.ts", "let a: 2 = 1;"),
    ],
)
def test_a_real_tool_names_the_file_that_it_faults(tmp_path, files, tool, path, faulty):
    sandbox, stop = registry.open_sandbox(SandboxSettings(browser="off"), tmp_path / "sandbox"), threading.Event()
    repo = Repo.open(tmp_path / "repo", registry.FILE_CONVENTIONS)
    base = repo.with_files(repo.empty_commit(), {name: text.encode() for name, text in files.items()})
    project, contract = Files.at(repo, base), Contract(commit=base, skeleton=base, checks=())
    dependencies = Dependencies(sandbox, ProjectSettings(), project, lambda: False, tmp_path / "run", stop)
    checker = Checker(repo, dependencies, tmp_path / "my checks", bytes.decode, 120, stop)
    usable, gaps = survey_linters(
        SimpleNamespace(checker=checker, ledger=SimpleNamespace(text=lambda t: t or "")), project, contract
    )
    if any(tool in gap and re.search("not among|no such (sub)?command|not found", gap) for gap in gaps):
        pytest.skip(f"this sandbox has no {tool}")
    assert not [gap for gap in gaps if tool in gap]
    [check] = [each.check for each in usable if tool in each.check.command]

    record = checker.run(check, repo.with_files(base, {path: faulty.encode()}), contract, retry=False)

    assert (record.passed, record.failing) == (False, (path,))
