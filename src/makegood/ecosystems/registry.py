"""Lists every ecosystem, package manager and test runner, and has the look-ups that span them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from makegood.core.checks import Check
from makegood.core.settings import SandboxSettings
from makegood.ecosystems.ecosystem import Ecosystem
from makegood.ecosystems.files import Files
from makegood.ecosystems.linter import Linter
from makegood.ecosystems.others import OTHER_LANGUAGES, OTHER_TESTS
from makegood.ecosystems.package_manager import PackageManager
from makegood.ecosystems.test_runner import TestRunner
from makegood.git.conventions import FileConventions
from makegood.sandbox import Sandbox
from makegood.sandbox.backends import first_that_works
from makegood.sandbox.needs import Vocabulary

# Modules of this package, each with an ECOSYSTEM, a PACKAGE_MANAGER or a TEST_RUNNER.
_ECOSYSTEMS = ("python.ecosystem", "javascript.ecosystem", "go.ecosystem", "rust.ecosystem")
_PACKAGE_MANAGERS = ("python.packages", "javascript.packages", "go.modules", "rust.crates")
_TEST_RUNNERS = (
    "python.django_test",
    "python.unittest_runner",
    "python.pytest_runner",
    "python.browser",
    "javascript.node_test",
    "javascript.mocha",
    "javascript.jest",
    "javascript.vitest",
    "javascript.playwright",
    "go.go_test",
    "rust.cargo_test",
    "junit",
    "any_command",
)
_STRAY = (".ds_store", "nohup.out", "*.orig", "*.rej", "*.swp")


def _load(modules: Sequence[str], name: str) -> list[Any]:
    return [getattr(import_module(f"makegood.ecosystems.{module}"), name) for module in modules]


ECOSYSTEMS: list[Ecosystem] = _load(_ECOSYSTEMS, "ECOSYSTEM")
PACKAGE_MANAGERS: dict[str, type[PackageManager]] = {m.name: m for m in _load(_PACKAGE_MANAGERS, "PACKAGE_MANAGER")}
PACKAGE_WORDS = ", ".join(manager.label for manager in PACKAGE_MANAGERS.values())
EXTRA_PACKAGES = "Python packages that the tests need, and that the project names only outside its manifests."
TEST_RUNNERS: dict[str, TestRunner] = {runner.name: runner for runner in _load(_TEST_RUNNERS, "TEST_RUNNER")}
CHECK_KINDS = {name: runner for name, runner in TEST_RUNNERS.items() if runner.prompt}  # kinds that agents may write
LANGUAGES = [*(ecosystem.language for ecosystem in ECOSYSTEMS), *OTHER_LANGUAGES]
VOCABULARY = Vocabulary(LANGUAGES)
SCRIPT_FILES = {"make": "Makefile"} | {name: file for each in ECOSYSTEMS for name, file in each.script_files.items()}


def _matching(patterns: Iterable[str]) -> Callable[[str], bool]:
    pattern = re.compile("|".join(f"(?:{each})" for each in patterns if each))
    return lambda path: bool(pattern.search(path))


is_test = _matching(ecosystem.tests for ecosystem in ECOSYSTEMS)
is_test_plugin = _matching(ecosystem.test_plugins for ecosystem in ECOSYSTEMS)
is_manifest = _matching(ecosystem.manifests for ecosystem in ECOSYSTEMS)
is_stale = _matching(ecosystem.stale for ecosystem in ECOSYSTEMS)
is_lock = _matching(ecosystem.locks for ecosystem in ECOSYSTEMS)
is_load_error = _matching(ecosystem.load_error for ecosystem in ECOSYSTEMS)
_is_in_a_test_folder = _matching([r"(^|/)(tests?|__tests__|specs?|acceptance|testdata|__snapshots__)/"])

FILE_CONVENTIONS = FileConventions(
    never_stored=(*_STRAY, *(pattern for ecosystem in ECOSYSTEMS for pattern in ecosystem.never_stored)),
    resolvers=(
        *(ecosystem.resolve_conflict for ecosystem in ECOSYSTEMS if ecosystem.resolve_conflict),
        lambda path, sides, merge_lines: sides[0] if is_lock(path) else None,  # its tool updates it after the merge
    ),
)


def is_generated(name: str) -> bool:
    """Whether a folder of this name holds installed packages or caches."""
    return name in FILE_CONVENTIONS.never_stored


def serves_tests(path: str) -> bool:
    """Whether the path is a test, or a helper, fixture or data file beside one."""
    return is_test(path) or is_test_plugin(path) or _is_in_a_test_folder(path)


def runner_of(check: Check) -> TestRunner | None:
    return TEST_RUNNERS[check.runner] if check.runner else CHECK_KINDS.get(check.kind)


def needs_of(check: Check) -> tuple[str, ...]:
    """What the sandbox must offer for this check to run."""
    return ("loopback",) if check.web else runner.needs if (runner := runner_of(check)) else ()


def detect_suites(project: Files) -> Iterator[tuple[TestRunner, str, str]]:
    """Yields the runner, command and folder of each suite. A folder has at most one for each ecosystem."""
    for ecosystem in ECOSYSTEMS:
        own = [runner for runner in TEST_RUNNERS.values() if runner.ecosystem == ecosystem.language.name]
        for folder in ecosystem.test_folders(project):
            files = project.within(folder)
            if found := next(((runner, command) for runner in own if (command := runner.detect(files))), None):
                yield *found, folder
            elif command := ecosystem.test_command(files):
                yield TEST_RUNNERS["command"], command, folder


def preparations_for(project: Files, suite: Check) -> list[str]:
    """Commands that a failing suite may need first. One whose runner is unknown may be of any ecosystem."""
    runner = runner_of(suite)
    own = (each for each in ECOSYSTEMS if runner and runner.ecosystem in ("", each.language.name))
    return [command for ecosystem in own for command in ecosystem.preparations(project, suite.folder)]


def detect_linters(project: Files) -> list[tuple[Linter, str]]:
    """Each linter, with the folder in which it runs. A subfolder's is used only if the root has none like it."""
    found = {"": [linter for ecosystem in ECOSYSTEMS for linter in ecosystem.linters(project)]}
    folders = {folder for manager in PACKAGE_MANAGERS.values() for folder in manager.folders(project)}
    for folder in sorted(folders - {""}):
        own = (linter for ecosystem in ECOSYSTEMS for linter in ecosystem.linters(project.within(folder)))
        found[folder] = [linter for linter in own if linter not in found[""]]
    return [(linter, folder) for folder, linters in found.items() for linter in linters]


def tests_by_language(paths: Collection[str]) -> dict[str, list[str]]:
    """The files that look like tests. Those of a language that has no ecosystem are under the empty name."""
    patterns = {each.language.name: each.tests for each in ECOSYSTEMS if each.tests} | {"": OTHER_TESTS}
    return {name: [path for path in paths if re.search(pattern, path)] for name, pattern in patterns.items()}


def project_variables(tree: Path) -> dict[str, str]:
    """The environment variables for commands on a checkout that follows the project's conventions."""
    return {name: value for ecosystem in ECOSYSTEMS for name, value in ecosystem.variables(tree).items()}


def open_sandbox(settings: SandboxSettings, scratch: Path) -> Sandbox:
    """Opens a sandbox that offers every known language that this machine has. Raises Halt."""
    return first_that_works(settings, scratch, VOCABULARY)


def install_command(lacking: Iterable[str]) -> str:
    return VOCABULARY.install_command(lacking)
