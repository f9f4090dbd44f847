"""Runs a check on a commit, and makes the record."""

import math
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from makegood.checks import apps, commands, pipeline, stored_data
from makegood.checks.inputs import watching
from makegood.checks.lint import run_linter
from makegood.checks.readme import run_readme
from makegood.checks.shipping.container import run_container
from makegood.checks.turns import Turns
from makegood.core.checks import Check, Contract, Record, Setup, in_folder
from makegood.core.text import clip, one_line, printable
from makegood.ecosystems import registry
from makegood.ecosystems.dependencies import Dependencies
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace
from makegood.git import Repo
from makegood.git.disk import parents_of, remove

T = TypeVar("T")
R = TypeVar("R")

_OUTPUT_LIMIT = 16_000
_REASON_LIMIT = 500
_LOOK_SECONDS = 240
_MOST_LEFTOVERS = 100

# Every other kind of check is run by a test runner.
_OWN_KINDS: dict[str, Callable[[CheckWorkspace, CheckRun], CheckResult]] = {
    "example": commands.run_example,
    "command": commands.run_command,
    "container": run_container,
    "lint": run_linter,
    "readme": run_readme,
    "start": apps.run_start,
}


class Checker:
    """Runs checks, and caches their records. A run has one instance, which many threads may use."""

    def __init__(
        self,
        repo: Repo,
        dependencies: Dependencies,
        scratch: Path,
        keep: Callable[[bytes], str],
        seconds: float,
        stop: threading.Event,
    ) -> None:
        self._repo = repo
        self.dependencies = dependencies
        self.turns = Turns(os.cpu_count() or 1)
        self._scratch = scratch
        self._keep = keep
        self._seconds = seconds
        self._stop = stop
        self._records: dict[tuple[CheckRun, str], Record] = {}

    def run(
        self,
        check: Check,
        commit: str,
        contract: Contract,
        *,
        expected: Sequence[str] = (),
        fresh: bool = False,
        retry: bool = True,
        seconds: float | None = None,
    ) -> Record:
        """`seconds` can only shorten the usual time limit."""
        limit = min(max(self._seconds, check.seconds), seconds or math.inf)
        before = contract.baseline
        checkout, left_out = pipeline.prepare(self._repo, check, commit, contract)
        failing = frozenset(before.failing if before and check.kind == "suite" else ())
        proven = any(p.check.id == check.id and not p.broken and p.commit != commit for p in contract.proofs)
        proven |= bool(before and check.path)  # an existing project has no skeleton, so a module may be yet to come
        setup = before.setup if before else Setup()
        # Criteria that share a test share its run.
        bare = Check.model_validate(check.model_dump(exclude={"criterion"}))
        earlier = stored_data.earlier_version(self._repo, contract) if check.kind == "data" else None
        check_run = CheckRun(
            bare, contract.frozen, contract.start, frozenset(expected), proven, retry, failing, left_out, setup, earlier
        )
        key = (check_run, self._repo.tree_of(checkout))
        if not fresh and (known := self._records.get(key)):
            return known.model_copy(update={"check": check, "commit": commit})

        began = time.monotonic()
        result = first = self._try(check_run, checkout, commit, limit, on_skeleton=commit == contract.skeleton)
        if retry and first.reason and not (first.broken or first.cut_short):
            second = self._try(check_run, checkout, commit, limit)
            if not second.reason:
                output = f"It failed, and passed when run again. The failure: {first.reason}\n\n{first.output}"
                result = replace(second, output=output)
        record = self._record(check, commit, result, result is not first, time.monotonic() - began)
        if not result.cut_short:
            self._records[key] = record
        return record

    def each(self, run: Callable[[T], R], items: Sequence[T]) -> tuple[R, ...]:
        """Runs them side by side, unless they could collide on the machine's own ports."""
        sandbox = self.dependencies.sandbox
        if len(items) < 2 or sandbox.shares_loopback or not sandbox.confines:
            return tuple(map(run, items))
        context = copy_context()
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            return tuple(threads.map(lambda item: context.copy().run(run, item), items))

    def look(
        self, tree: Path, start: str, path: str = "/", steps: Sequence[str] = (), setup: Setup | None = None
    ) -> apps.Look:
        """Start the app from a copy of `tree`, open a page, do the steps and say what is there."""
        with self._workspace(min(self._seconds, _LOOK_SECONDS), setup or Setup()) as workspace:
            try:
                return apps.look(workspace, tree, start, path, steps)
            finally:
                self.dependencies.release(workspace.root)

    def _try(
        self, check_run: CheckRun, checkout: str, commit: str, seconds: float, *, on_skeleton: bool = False
    ) -> CheckResult:
        if check_run.check.kind == "data":
            self._scratch.mkdir(parents=True, exist_ok=True)
            check_out = partial(self._checked_out, check_run, seconds)
            return stored_data.run_data(check_out, check_run, checkout, self._repo, self._scratch)
        # To a test that asks git, the checkout is all committed, and holds nothing of makegood's.
        ours = [path for path in self._repo.files(checkout) if "/.makegood-" in f"/{path}"]
        head = self._repo.with_files(checkout, dict.fromkeys(ours))
        head = commit if self._repo.tree_of(head) == self._repo.tree_of(commit) else head
        with (
            self._workspace(seconds, check_run.setup, check_run.frozen, check_run.check.folder) as workspace,
            self._repo.work_tree(checkout, workspace.root, head) as tree,
        ):
            tree.open()
            try:
                is_watched = check_run.check.origin not in ("system", "project")
                with watching(workspace.root, self._repo.files(checkout) if is_watched else None) as opened:
                    result = _run_in(workspace, check_run, on_skeleton)
                    result = replace(result, inputs=opened())
            finally:
                self.dependencies.release(workspace.root)
            if check_run.check.origin == "project" and on_skeleton:
                result = replace(result, leftovers=_new_paths(self._repo, checkout, tree.new_files()))
            return result

    @contextmanager
    def _checked_out(self, check_run: CheckRun, seconds: float, commit: str) -> Iterator[CheckWorkspace]:
        with (
            self._workspace(seconds, check_run.setup, check_run.frozen, check_run.check.folder) as workspace,
            self._repo.work_tree(commit, workspace.root, commit) as tree,
        ):
            tree.open()
            try:
                yield workspace
            finally:
                self.dependencies.release(workspace.root)

    @contextmanager
    def _workspace(
        self, seconds: float, setup: Setup, frozen: tuple[str, ...] = (), subfolder: str = ""
    ) -> Iterator[CheckWorkspace]:
        self._scratch.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="check-", dir=self._scratch)).resolve()
        try:
            environment_of = partial(self.dependencies.environment, setup=setup, folder=subfolder)
            sandbox = self.dependencies.sandbox
            yield CheckWorkspace(
                sandbox, environment_of, self._stop, seconds, folder, frozen, registry.is_generated, subfolder
            )
        finally:
            remove(folder)

    def _record(self, check: Check, commit: str, result: CheckResult, flaky: bool, seconds: float) -> Record:
        output = clip(printable(result.output).strip(), _OUTPUT_LIMIT)
        return Record(
            check=check,
            commit=commit,
            command=in_folder(check.folder, result.command),
            passed=not result.reason,
            exit_code=result.exit_code,
            tests=result.tests,
            reason=one_line(printable(result.reason), _REASON_LIMIT),
            broken=result.broken,
            failed_at=result.failed_at if result.reason else None,
            flaky=flaky,
            output=self._keep(output.encode()) if output else None,
            screenshot=self._keep(result.screenshot) if result.screenshot else None,
            seconds=round(seconds, 3),
            inputs=result.inputs,
            failing=result.failing,
            lost=result.lost,
            skipped=result.skipped,
            leftovers=result.leftovers,
            notes=result.notes,
        )


def _run_in(workspace: CheckWorkspace, check_run: CheckRun, on_skeleton: bool) -> CheckResult:
    check = check_run.check
    if check.kind != "readme" and (unequipped := workspace.install_and_set_up()):
        # A check that never began was not seen to fail.
        return replace(unequipped, command=check.command or check.label, broken=on_skeleton)
    if check.native:
        workspace.env |= registry.project_variables(workspace.tree)
    if check.kind == "suite":  # a project's tests may be about colour
        wrapper = ("env", "-u", "NO_COLOR", *workspace.environment.wrapper)
        workspace.environment = replace(workspace.environment, wrapper=wrapper)
    result = _OWN_KINDS.get(check.kind, pipeline.run_tests)(workspace, check_run)
    return replace(result, notes=workspace.environment.notes) if check.kind == "suite" else result


def _new_paths(repo: Repo, commit: str, files: Iterable[str]) -> tuple[str, ...]:
    """Each file's outermost folder that the commit lacks, or else the file itself."""
    folders = {folder for path in repo.files(commit) for folder in parents_of(path)}
    outermost = {next((each for each in parents_of(path) if each not in folders), path) for path in files}
    return tuple(sorted(outermost)[:_MOST_LEFTOVERS])
