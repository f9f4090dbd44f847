"""Runs checks outside any run, where there is no ledger to keep their output."""

import hashlib
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from makegood.checks import Checker
from makegood.core.checks import Check, Contract
from makegood.core.value import Value
from makegood.ecosystems.dependencies import Dependencies
from makegood.git import Repo


class Rerun(Value):
    criterion: str | None
    check: str
    result: Literal["passed", "failed", "cannot run"]
    tests: int = 0
    reason: str = ""
    output: str = ""  # of a failure


class Rerunner:
    def __init__(self, repo: Repo, dependencies: Dependencies, scratch: Path, seconds: float) -> None:
        self._blobs: dict[str, bytes] = {}
        self._checker = Checker(repo, dependencies, scratch, self._keep, seconds, threading.Event())

    def run(self, check: Check, commit: str, contract: Contract, expected: Sequence[str] = ()) -> Rerun:
        record = self._checker.run(check, commit, contract, expected=expected)
        return Rerun(
            criterion=check.criterion,
            check=check.label,
            result="passed" if record.passed else "failed",
            tests=len(record.tests),
            reason="It passed only at a second try." if record.flaky else record.reason,
            output="" if record.passed else self._blobs.get(record.output or "", b"").decode(),
        )

    def _keep(self, data: bytes) -> str:
        self._blobs[digest := hashlib.sha256(data).hexdigest()] = data
        return digest


def cannot_run(check: Check, lacks: Sequence[str], fixes: Iterable[str | None]) -> Rerun:
    advice = " && ".join(dict.fromkeys(filter(None, fixes)))
    reason = f"This sandbox lacks {' and '.join(lacks)}.{advice and f' To supply it: {advice}'}"
    return Rerun(criterion=check.criterion, check=check.label, result="cannot run", reason=reason)
