"""Checks, the records of running them, and the contract that freezes them."""

import hashlib
import shlex
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import Literal

from makegood.core.value import Value

CHECK_LIST = "acceptance/checks.json"

Origin = Literal["architect", "tester", "operator", "builder", "system", "project"]
# Where a check failed: in a test, in what prepares one, or in building or importing the code.
FailedAt = Literal["test", "setup", "load"]


class Check(Value):
    # The name of a test runner; or `example`, `data`, `operator`, the operator's own `command`, the system's `start`,
    # `readme` or `container`; or `suite` or `lint`, for an existing project's own tests and linters.
    kind: str
    origin: Origin
    criterion: str | None = None
    path: str | None = None
    command: str | None = None
    stdin: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    exit_code: int = 0
    frozen: tuple[str, ...] = ()
    web: bool = False  # for `start`: it must answer HTTP on $PORT
    held_out: bool = False  # a builder learns only whether it passed
    native: bool = False  # it runs with the project's own test settings and plugins
    runner: str | None = None  # a suite's test runner; or the project's runner, used in place of this kind's
    runs: bool = False  # for `readme`: its commands are run
    # For a suite: run just these files. For `readme`: what its test command must run. For `container`: the
    # variables that the app must obey.
    only: tuple[str, ...] = ()
    # For `lint`: the files that it found fault with before the run. For `readme`: the files of waived checks.
    excused: tuple[str, ...] = ()
    folder: str = ""  # where it runs, if it belongs to a package in a subfolder. Paths still start at the root
    seconds: float = 0  # its own time limit, where bounds.check_seconds is too short

    @cached_property
    def id(self) -> str:
        # Defaults are left out, so that a field added later changes no stored id.
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12]

    def but(self, **changes: object) -> "Check":
        """A copy with these changes. `model_copy` would keep the old cached id."""
        return Check.model_validate(self.model_dump() | changes)

    @property
    def label(self) -> str:
        return "held out" if self.held_out else f"{self.kind} {self.path or self.typed}".strip()

    @property
    def typed(self) -> str:
        """Its command, as a person in the project's root would type it."""
        return in_folder(self.folder, self.command or "")


class Record(Value):
    """What the system saw when it ran a check."""

    check: Check
    commit: str
    command: str
    passed: bool
    exit_code: int | None = None
    tests: tuple[str, ...] = ()  # the id of every real test that was reported
    reason: str = ""  # one sentence on why it did not pass
    broken: bool = False  # the check itself is at fault: a syntax error, no tests
    failed_at: FailedAt | None = None
    flaky: bool = False  # it failed, and passed when run again on the same tree
    output: str | None = None  # hash of a text blob
    screenshot: str | None = None  # hash of a PNG blob
    seconds: float = 0
    inputs: tuple[str, ...] | None = None  # the project's files that it opened. None if that is not known
    leftovers: tuple[str, ...] = ()  # on the baseline: the new paths that it left, and that git does not ignore
    # The tests that failed. For a suite, only those that the baseline does not have; for `lint`, the files at fault.
    failing: tuple[str, ...] = ()
    # The rest is for a suite, whose `tests` are those that passed.
    skipped: int = 0
    notes: tuple[str, ...] = ()  # how the installed packages differ from those at home
    lost: tuple[str, ...] = ()  # passed at the baseline; now gone or skipped
    edited: tuple[str, ...] = ()  # the existing test files that the work changes
    outdated: tuple[str, ...] = ()  # tests whose versions from before that change fail on the work

    @property
    def named_tests(self) -> tuple[str, ...]:
        """A suite that reports on no test may count its whole command as one."""
        return tuple(name for name in self.tests if name != self.check.command)

    @property
    def failure(self) -> str:
        return f"{self.check.criterion or 'The check'} ({self.check.label}) failed: {self.for_builders.reason}"

    @property
    def for_builders(self) -> "Record":
        if not self.check.held_out or self.passed:
            return self
        return self.model_copy(
            update={"reason": "The code is wrong for an input that builders do not see.", "output": None}
        )


class Setup(Value):
    """What an existing project's tests turned out to need. The operator's `project` settings come first."""

    steps: tuple[tuple[str, str], ...] = ()  # (the folder whose checks need it, a command to run in the root)
    env: tuple[tuple[str, str], ...] = ()
    services: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()  # test tools that no manifest declares
    test: str | None = None  # a command for tests that detection did not find

    def command_for(self, folder: str) -> str:
        needed = (command for scope, command in self.steps if not folder or scope in ("", folder))
        return " && ".join(f"({command}\n)" for command in dict.fromkeys(needed))


class Baseline(Value):
    """An existing project's tests, as they stood before any work."""

    commit: str
    failing: tuple[str, ...] = ()
    set_apart: tuple[str, ...] = ()  # earlier criteria's checks, which are no part of the suite
    setup: Setup = Setup()


class Contract(Value):
    commit: str  # where the frozen paths come from
    skeleton: str  # the commit with no feature code, on which checks must fail
    checks: tuple[Check, ...]
    start: str | None = None
    web: bool = False  # the start command serves HTTP on $PORT
    proofs: tuple[Record, ...] = ()  # the checks, as they ran on the skeleton
    notes: str = ""  # interface notes that are kept out of an existing project's files
    baseline: Baseline | None = None
    choices: tuple[str, ...] = ()  # what the architect decided where the charter was silent
    one_unit: bool = False  # the architect judged that one builder can do it all, so no planner is needed
    listed: tuple[str, ...] = ()  # ids of the checks that CHECK_LIST holds
    stores_data: bool = False  # the project's files suggest that it does

    @cached_property
    def frozen(self) -> tuple[str, ...]:
        paths = {path for check in self.checks for path in check.frozen}
        has_own_entry = self.listed and not is_under(CHECK_LIST, tuple(paths))
        return tuple(sorted(paths | {CHECK_LIST} if has_own_entry else paths))

    def but(self, **changes: object) -> "Contract":
        """A copy with these changes. `model_copy` would keep the old cached paths."""
        return Contract.model_validate(self.model_dump() | changes)


def paths_of(checks: Iterable[Check]) -> list[str]:
    return [check.path for check in checks if check.path]


def is_under(path: str, roots: tuple[str, ...]) -> bool:
    """Whether a relative path is one of the roots, or inside one."""
    return f"{path}/".startswith(_as_folders(roots))


def all_under(paths: Iterable[str], roots: tuple[str, ...]) -> list[str]:
    folders = _as_folders(roots)
    return [path for path in paths if f"{path}/".startswith(folders)]


def as_git_names(paths: Iterable[str]) -> tuple[str, ...]:
    """The paths as git writes them: with no leading `./` and no trailing `/`."""
    return tuple(str(PurePosixPath(path)) for path in paths)


@lru_cache(maxsize=256)
def _as_folders(roots: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{root.rstrip('/')}/" for root in roots)


def in_folder(folder: str, command: str) -> str:
    return f"cd {shlex.quote(folder)} && {command}" if folder and command else command
