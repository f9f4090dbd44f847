"""What a test runner must do. One runner serves a criterion's checks and a project's own suite alike.

It only runs tests and says what became of each; checks/verdicts.py decides what that means.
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
    # Of a check: its file or folder. Of a suite: every file that `takes` accepts and that is to run.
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
    """For each test an entry `found`, then one of `passed`, `failed` or `skipped`; for each process, one `end`.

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
    """A small project that the runner is tested on. One test's name holds `passes`, and another's `fails`."""

    files: Mapping[str, str]
    path: str | None = None  # what a check of them would give
    command: str | None = None
    start: str | None = None


class TestRunner(ABC):
    name: ClassVar[str]  # stored, as a check's `kind` and a suite's `runner`
    sample: ClassVar[Sample]
    ecosystem: ClassVar[str] = ""  # its language's name. Of an ecosystem's runners, the first that detects is used
    needs: ClassVar[tuple[str, ...]] = ()  # of the sandbox
    given: ClassVar[Literal["path", "command"]] = "path"  # the field of a check that says what to run
    prompt: ClassVar[str] = ""  # what a check of this kind is. Without it, agents cannot write one
    if_no_test: ClassVar[str] = ""  # advice to whoever wrote a check in which none was found
    built_in: ClassVar[bool] = False  # it comes with its language, so architects are told to prefer it
    runs_kind: ClassVar[str] = ""  # where it runs a project's suite, it runs checks of that kind too
    suite_prompt: ClassVar[str] = ""  # for the architect of such a project
    # Patterns, searched for in a path. Its configuration is taken from the contract, whatever the work holds.
    configuration: ClassVar[str] = ""
    reviewed_files: ClassVar[str] = ""  # a change to these is put to the reviewer, as one to a test is
    tests_among_code: ClassVar[bool] = False  # any change may remove a test
    runs_scripts: ClassVar[bool] = False  # a change to the files that its command names is put to the reviewer too

    def detect(self, project: Files) -> str | None:
        """The command for the project's own tests, if they are this runner's."""
        return None

    def takes(self, path: str) -> bool:
        """Whether it is a test file that a suite could be asked to run, or to leave out."""
        return False

    def command(self, path: str) -> str:
        """What a person would type to run a check's tests."""
        return f"{self.name} {shlex.quote(path)}"

    def guard(self, repo: Repo, checkout: str, check: Check, contract: Contract) -> str:
        """The commit `checkout`, without whatever in it could take the place of the check or of this runner."""
        source = source_of(check, contract)
        paths = {*repo.files(checkout), *repo.files(source)} if self.configuration else ()
        restored = [path for path in paths if re.search(self.configuration, path)]
        return repo.overlay(checkout, source, restored) if restored else checkout

    @abstractmethod
    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        """Raises NotRun."""


def source_of(check: Check, contract: Contract) -> str:
    """The commit whose configuration counts."""
    return contract.baseline.commit if contract.baseline and check.kind == "suite" else contract.commit
