"""Runs a check on a commit, and makes the record."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from makegood.checks import apps, commands, pipeline
from makegood.checks.lint import run_linter
from makegood.core.checks import Check, Contract, Record
from makegood.core.text import clip, one_line, printable
from makegood.ecosystems import registry
from makegood.ecosystems.dependencies import Dependencies
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace
from makegood.git import Repo
from makegood.git.disk import remove

_OUTPUT_LIMIT = 16_000
_REASON_LIMIT = 500
_LOOK_SECONDS = 120

# Every other kind of check is run by a test runner.
_OWN_KINDS: dict[str, Callable[[CheckWorkspace, CheckRun], CheckResult]] = {
    "example": commands.run_example,
    "command": commands.run_command,
    "lint": run_linter,
    "readme": commands.find_readme,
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
    ) -> Record:
        before = contract.baseline
        checkout, left_out = pipeline.prepare(self._repo, check, commit, contract)
        failing = frozenset(before.failing if before and check.kind == "suite" else ())
        proven = any(p.check.id == check.id and not p.broken and p.commit != commit for p in contract.proofs)
        proven |= bool(before and check.path)  # an existing project has no skeleton, so a module may be yet to come
        # Criteria that share a test share its run.
        bare = Check.model_validate(check.model_dump(exclude={"criterion"}))
        check_run = CheckRun(
            bare, contract.frozen, contract.start, frozenset(expected), proven, retry, failing, left_out
        )
        key = (check_run, self._repo.tree_of(checkout))
        if not fresh and (known := self._records.get(key)):
            return known.model_copy(update={"check": check, "commit": commit})

        began = time.monotonic()
        result = first = self._try(check_run, checkout, commit, on_skeleton=commit == contract.skeleton)
        if retry and first.reason and not (first.broken or first.cut_short):
            second = self._try(check_run, checkout, commit)
            if not second.reason:
                output = f"It failed, and passed when run again. The failure: {first.reason}\n\n{first.output}"
                result = replace(second, output=output)
        record = self._record(check, commit, result, result is not first, time.monotonic() - began)
        if not result.cut_short:
            self._records[key] = record
        return record

    def look(self, tree: Path, start: str, path: str = "/", steps: Sequence[str] = ()) -> apps.Look:
        """Start the app from a copy of `tree`, open a page, do the steps and say what is there."""
        with self._workspace(min(self._seconds, _LOOK_SECONDS)) as workspace:
            return apps.look(workspace, tree, start, path, steps)

    def _try(self, check_run: CheckRun, checkout: str, commit: str, *, on_skeleton: bool = False) -> CheckResult:
        seconds = max(self._seconds, check_run.check.seconds)
        # To a test that asks git, the checkout is all committed, and holds nothing of makegood's.
        ours = [path for path in self._repo.files(checkout) if path.startswith(".makegood-")]
        head = self._repo.with_files(checkout, dict.fromkeys(ours))
        head = commit if self._repo.tree_of(head) == self._repo.tree_of(commit) else head
        with (
            self._workspace(seconds, check_run.frozen) as workspace,
            self._repo.work_tree(checkout, workspace.tree, head) as tree,
        ):
            tree.open()
            if check_run.check.kind != "readme" and (unequipped := workspace.install_and_set_up()):
                # A check that never began was not seen to fail.
                return replace(unequipped, command=check_run.check.command or check_run.check.label, broken=on_skeleton)
            if check_run.check.native:
                workspace.env |= registry.project_variables(workspace.tree)
            return _OWN_KINDS.get(check_run.check.kind, pipeline.run_tests)(workspace, check_run)

    @contextmanager
    def _workspace(self, seconds: float, frozen: tuple[str, ...] = ()) -> Iterator[CheckWorkspace]:
        self._scratch.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="check-", dir=self._scratch)).resolve()
        try:
            yield CheckWorkspace(
                self.dependencies.sandbox, self.dependencies.environment, self._stop, seconds, folder, frozen
            )
        finally:
            remove(folder)

    def _record(self, check: Check, commit: str, result: CheckResult, flaky: bool, seconds: float) -> Record:
        output = clip(printable(result.output).strip(), _OUTPUT_LIMIT)
        return Record(
            check=check,
            commit=commit,
            command=result.command,
            passed=not result.reason,
            exit_code=result.exit_code,
            tests=result.tests,
            reason=one_line(printable(result.reason), _REASON_LIMIT),
            broken=result.broken,
            flaky=flaky,
            output=self._keep(output.encode()) if output else None,
            screenshot=self._keep(result.screenshot) if result.screenshot else None,
            seconds=round(seconds, 3),
            failing=result.failing,
            lost=result.lost,
            skipped=result.skipped,
        )
