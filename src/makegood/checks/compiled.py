"""What the kinds `go` and `cargo` share: whose fault it is when a check does not compile."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from makegood.checks.workspace import CheckResult, CheckRun, CheckWorkspace
from makegood.core.checks import is_under
from makegood.sandbox import install_command


class CompileError(NamedTuple):
    file: str
    line: str
    text: str
    regardless: bool  # no other file could put it right

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}"


def unrunnable(workspace: CheckWorkspace, check_run: CheckRun, command: str) -> CheckResult | None:
    path, kind = check_run.check.path, check_run.check.kind
    if not (path and workspace.holds(path)):
        reason = f"There is no {path or 'path'} in the project: write it, or correct the check's path."
        return CheckResult(command, reason, broken=True)
    if kind not in workspace.sandbox.offers:
        return CheckResult(command, f"This sandbox has no {kind}. To supply it: {install_command([kind])}", broken=True)
    return None


def not_compiled(result: CheckResult, check_run: CheckRun, errors: Sequence[CompileError]) -> CheckResult:
    """Once a check has compiled on the skeleton, a name or a type that it misses was taken from the project."""
    own = tuple(map(posixpath.normpath, (check_run.check.path or "", *check_run.check.frozen)))
    for error in errors:
        if is_under(error.file, own) and (error.regardless or not check_run.proven):
            return result.failed(f"Mend the check itself, or add what it names to the skeleton: {error}", broken=True)
    detail = errors[0] if errors else result.output.strip().partition("\n")[0]
    return result.failed(f"It does not compile: {detail}", broken=not check_run.proven)
