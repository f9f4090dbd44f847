"""The interface of a test runner. The same runner runs a criterion's checks and a project's own suite.

A runner only runs tests and reports the result of each; checks/verdicts.py decides what that means.
"""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from makegood.core.checks import Check, Contract, as_git_names
from makegood.ecosystems.files import Files
from makegood.execution.report import ReportEntry
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace
from makegood.git import Repo


@dataclass(frozen=True)
class Tests:
    """Which tests to run."""

    check_run: CheckRun
    # For a check, its file or folder. For a suite, every file that `takes` accepts and that is to run.
    paths: tuple[str, ...]
    command: str  # as a person would type it

    @property
    def is_suite(self) -> bool:
        return self.check_run.check.kind == "suite"

    @property
    def own(self) -> tuple[str, ...]:
        """The paths that belong to a check: its tests, then what is frozen with them."""
        return () if self.is_suite else as_git_names([*self.paths, *self.check_run.check.frozen])


@dataclass(frozen=True)
class RunnerReport:
    """The results of one run of tests.

    Each test has a `found` entry, then one of `passed`, `failed` or `skipped`. Each process has one `end`.
    A test's name must be the same in every run, and starts with `PATH::` if the runner `takes` files.
    """

    result: CheckResult  # from `CheckWorkspace.result`
    entries: Sequence[ReportEntry]
    processes: int = 1


class NotRun(Exception):
    """No test could run, as when they do not compile. The result says why."""

    def __init__(self, result: CheckResult) -> None:
        self.result = result


@dataclass(frozen=True)
class Sample:
    """A small project that the runner is tested on. One test has `passes` in its name, and another `fails`."""

    files: Mapping[str, str]
    path: str | None = None  # `path`, `command` and `start` are what a check of these tests would be given
    command: str | None = None
    start: str | None = None


class TestRunner(ABC):
    name: ClassVar[str]  # stored, as a check's `kind` and a suite's `runner`
    sample: ClassVar[Sample]
    ecosystem: ClassVar[str] = ""  # its language's name; of a language's runners, the first to detect a suite runs it
    needs: ClassVar[tuple[str, ...]] = ()  # what the sandbox must offer, such as "node" or "browser"
    given: ClassVar[Literal["path", "command"]] = "path"  # the field of a check that says what to run
    prompt: ClassVar[str] = ""  # tells agents what a check of this kind is; if empty, they cannot write one
    if_no_test: ClassVar[str] = ""  # advice for the author of a check in which no test was found
    built_in: ClassVar[bool] = False  # it comes with its language, so architects are told to prefer it
    runs_kind: ClassVar[str] = ""  # in a project whose suite it runs, it also runs the checks of this other kind
    suite_prompt: ClassVar[str] = ""  # told to the architect of a project whose suite it runs
    # The next two are regular expressions that are searched for in a path.
    configuration: ClassVar[str] = ""  # its settings files, which `guard` restores whatever a builder changed
    reviewed_files: ClassVar[str] = ""  # files whose changes are shown to the reviewer, as changes to tests are
    runs_files_together: ClassVar[bool] = False  # for a check whose path is a folder, it runs just its `only` files
    tests_among_code: ClassVar[bool] = False  # tests lie in source files, so any change may remove one
    runs_scripts: ClassVar[bool] = False  # changes to the files that its command names are shown to the reviewer too

    def detect(self, project: Files) -> str | None:
        """The command that runs the project's own tests, or None if they do not use this runner."""
        return None

    def takes(self, path: str) -> bool:
        """Whether `path` is a test file that this runner can be told to run, or to leave out of a suite."""
        return False

    def command(self, path: str) -> str:
        """What a person would type to run a check's tests."""
        return f"{self.name} {shlex.quote(path)}"

    def marked(self, text: str, variable: str, name: str) -> str:
        """A test file that, when it is run, also makes the file `name` in the folder that `variable` names.

        That shows whether a README's test command runs it. If the text is returned as it is, nothing is demanded.
        """
        return text

    def support_paths(self, check: Check, files: Files) -> list[str]:
        """The new files that `support` writes, which are frozen with the check."""
        return []

    def support(self, check: Check, files: Files, start: str | None) -> dict[str, str]:
        """The text of each file that must be written or changed for the check to run without makegood."""
        return {}

    def guard(self, repo: Repo, checkout: str, check: Check, contract: Contract) -> str:
        """Returns the commit `checkout` without any file or change that could replace the check or this runner."""
        source = source_of(check, contract)
        paths = {*repo.files(checkout), *repo.files(source)} if self.configuration else ()
        restored = [path for path in paths if re.search(self.configuration, path)]
        return repo.overlay(checkout, source, restored) if restored else checkout

    @abstractmethod
    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        """Runs the tests in the workspace, and reports the result of each. Raises NotRun if none could run."""


def source_of(check: Check, contract: Contract) -> str:
    """The commit that a runner's configuration is taken from: the baseline's for a suite, or else the contract's."""
    return contract.baseline.commit if contract.baseline and check.kind == "suite" else contract.commit
