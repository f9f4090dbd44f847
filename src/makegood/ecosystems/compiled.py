"""Decides whether the check or the project is at fault when a check does not compile."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from makegood.core.checks import is_under
from makegood.ecosystems.test_runner import NotRun
from makegood.execution.workspace import CheckResult, CheckRun


class CompileError(NamedTuple):
    file: str
    line: str
    text: str
    regardless: bool  # no change to another file could fix it, as with a syntax error

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}"


def not_compiled(result: CheckResult, check_run: CheckRun, errors: Sequence[CompileError]) -> NotRun:
    """If the check compiled on the skeleton, a name or type that is now missing is the project's fault."""
    own = tuple(map(posixpath.normpath, (check_run.check.path or "", *check_run.check.frozen)))
    for error in errors:
        if is_under(error.file, own) and (error.regardless or not check_run.proven):
            return NotRun(
                result.failed(f"Mend the check itself, or add what it names to the skeleton: {error}", broken=True)
            )
    detail = errors[0] if errors else result.output.strip().partition("\n")[0]
    return NotRun(result.failed(f"It does not compile: {detail}", broken=not check_run.proven))
