"""The place where one check runs once: a checkout, a folder for reports, and the sandbox around both."""

import os
import re
import shutil
import stat
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from makegood.core.checks import Check, FailedAt, Setup, as_git_names
from makegood.execution.environment import Environment
from makegood.execution.inside.app import SHELL
from makegood.execution.inside.task import SCREENSHOT, Task
from makegood.sandbox import Command, Finished, Sandbox

INSIDE = Path(__file__).resolve().with_name("inside")
_SOURCE = INSIDE.parents[1]
_SCRIPTS = (INSIDE, *_SOURCE.glob("ecosystems/*/inside"))  # every folder of scripts for the sandbox
_FILE_LIMIT = 20_000_000
LISTEN_SECONDS = 120  # a start command may build the app first
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


@dataclass(frozen=True)
class CheckRun:
    """Everything that a check's record depends on, except the checkout's files."""

    check: Check
    frozen: tuple[str, ...]
    start: str | None
    expected: frozenset[str]
    proven: bool  # it ran properly on the skeleton, so anything that is now missing is the project's fault
    retry: bool
    failing: frozenset[str] = frozenset()  # for a suite, the tests that failed at the baseline
    left_out: frozenset[str] = frozenset()  # for a suite, test files in the checkout that are no part of it
    setup: Setup = field(default_factory=Setup)
    earlier: str | None = None  # for a check of stored data: the commit from before the change


@dataclass(frozen=True)
class CheckResult:
    command: str
    reason: str = ""  # empty if it passed
    broken: bool = False  # the check itself is at fault
    failed_at: FailedAt = "test"
    cut_short: bool = False  # the sandbox ended it, so nothing is known of what it would have done
    exit_code: int | None = None
    tests: tuple[str, ...] = ()
    output: str = ""
    screenshot: bytes | None = None
    failing: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    skipped: int = 0
    inputs: tuple[str, ...] | None = None
    leftovers: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def failed(self, reason: str, *, broken: bool = False) -> "CheckResult":
        """This result, marked as failed. If it has already failed, the first reason is kept."""
        return self if self.reason else replace(self, reason=reason, broken=broken)


class CheckWorkspace:
    def __init__(
        self,
        sandbox: Sandbox,
        environment_of: Callable[[Path], Environment],
        stop: threading.Event,
        seconds: float,
        folder: Path,
        frozen: tuple[str, ...],
        is_generated: Callable[[str], bool],  # by a folder's name: whether it holds none of the project's files
        subfolder: str = "",
    ) -> None:
        self.sandbox = sandbox
        self.environment = Environment(sandbox)  # until `install_and_set_up` is called
        self._environment_of = environment_of
        self.root = folder / "project"
        self.tree = self.root / subfolder  # where commands run, and where the paths of runners start
        self._is_generated = is_generated
        self.reports = folder / "reports"
        self.reports.mkdir()
        self.env: dict[str, str] = {}  # for every command
        self._stop = stop
        self._seconds = seconds
        self._frozen = as_git_names(frozen)

    def install_and_set_up(self) -> CheckResult | None:
        """Installs the tree's packages and runs project.setup. Returns a failed result if either fails, or None."""
        self.environment = self._environment_of(self.root)
        problem = self.environment.problem or self.environment.set_up(
            self.root, self._seconds, self._stop, frozen=self._frozen
        )
        told = self.relative(problem)
        return CheckResult("", told, failed_at="load", cut_short=True, output=told) if problem else None

    def execute(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None, stdin: str = "", merge_output: bool = True
    ) -> Finished:
        entering = ("sh", "-c", 'cd "$0" && exec "$@"', str(self.tree)) if self.tree != self.root else ()
        command = Command(
            argv=(*entering, *argv),
            tree=self.root,
            seconds=self._seconds,
            stdin=stdin.encode(errors="replace"),
            env={**self.env, **(env or {})},
            readable=_SCRIPTS,
            writable=(self.reports,),
            frozen=self._frozen,
            merge_output=merge_output,
        )
        finished = self.environment.run(command, self._stop)
        self._seconds = max(self._seconds - finished.seconds, 0.1)  # a check's commands share one time limit
        return finished

    def shell(self, command: str, stdin: str = "") -> Finished:
        return self.execute([*SHELL, command], stdin=stdin, merge_output=False)

    def has_program(self, name: str) -> bool:
        return bool(shutil.which(name, path=self.environment.env.get("PATH", "")))

    def script(self, name: str, *, python: str = "", **fields: Any) -> Finished:
        """Run a script of an `inside` folder, named by its module, with these fields in its Task."""
        Task(
            folder=str(self.reports),
            libraries=[str(folder) for folder in self._libraries],
            browser=str(self.sandbox.browser) if "browser" in self.sandbox.offers else "",
            wait_seconds=min(LISTEN_SECONDS, self._seconds / 2),
            **fields,
        ).write()
        # -I keeps the project's folder, and so its sitecustomize.py, away from the interpreter as it starts.
        interpreter = [python or self.environment.python, "-I", "-B", "-X", "utf8"]
        return self.execute([*interpreter, str(INSIDE / "boot.py"), name, str(self.reports)])

    def result(self, command: str, finished: Finished) -> CheckResult:
        """Turns a finished command into a result, which counts as failed only if the command was cut short."""
        reason, output = finished.ended or "", self.relative(finished.stdout + finished.stderr)
        return CheckResult(command, reason, cut_short=bool(reason), exit_code=finished.exit_code, output=output)

    def holds(self, path: str) -> bool:
        """Whether the checkout has this path, without leaving it by a link or by `..`."""
        try:
            return not Path(path).is_absolute() and (self.tree / path).resolve(strict=True).is_relative_to(self.root)
        except (OSError, ValueError, RuntimeError):
            return False

    def files(self, folder: str = ".") -> list[str]:
        """The checkout's files under that folder, sorted. No link is followed."""
        found = []
        for above, folders, names in os.walk(self.tree / folder):
            folders[:] = [name for name in folders if name != ".git" and not self._is_generated(name)]
            found += [str(Path(above, name).relative_to(self.tree)) for name in names]
        return sorted(found)

    def read(self, name: str) -> bytes | None:
        """Reads a file in the reports folder. None if it is missing, or if a command left a link or a pipe instead."""
        try:
            descriptor = os.open(self.reports / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return None
        try:
            return os.read(descriptor, _FILE_LIMIT) if stat.S_ISREG(os.fstat(descriptor).st_mode) else None
        finally:
            os.close(descriptor)

    def screenshot(self) -> bytes | None:
        picture = self.read(SCREENSHOT)
        return picture if picture and picture.startswith(b"\x89PNG\r\n\x1a\n") else None

    def relative(self, text: str) -> str:
        """Strips this machine's paths, which differ in every checkout and mean nothing to a model."""
        python = Path(self.sandbox.python)
        for folder in (self.reports, *_SCRIPTS, *self._libraries, python.resolve().parents[1] / "lib"):
            text = text.replace(f"{folder}/", "")
        for library in self.environment.libraries:  # the sandbox has made the paths in a command's output relative
            text = text.replace(f"{os.path.relpath(library, self.root)}/", "")
        text = text.replace(self.environment.python, "python3").replace(str(python), "python3")
        for tree in dict.fromkeys((self.tree, self.root)):
            for prefix in (tree.as_uri(), f"file://{tree}", str(tree)):
                text = text.replace(f"{prefix}/", "").replace(prefix, ".")
        return _COLOUR.sub("", self.environment.without_paths(text))

    @property
    def _libraries(self) -> tuple[Path, ...]:
        return (*self.environment.libraries, *self.sandbox.libraries)
