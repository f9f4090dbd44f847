"""Tells a command that the shell could not run from one that ran and failed."""

import re
from dataclasses import replace

from makegood.execution.workspace import CheckResult, CheckRun

# The shell that we start calls itself `sh`. An error in a project's script starts with that script's name.
_SHELL_ERROR = re.compile(
    r"^sh: (?:-c: )?(?:(?:line )?\d+: )?(.*(?:not found|(?i:syntax error)|unexpected EOF).*)", re.M
)


def blame_command(result: CheckResult, check_run: CheckRun) -> CheckResult:
    """Mark the check as broken if the shell could not run its command."""
    if not result.command.strip():
        return replace(result, reason="The check has no command.", broken=True)
    error = _SHELL_ERROR.search(result.output)
    if not result.reason or result.cut_short or check_run.proven or not error:
        return result
    advice = "write it for a POSIX shell, using only what the sandbox and the skeleton have"
    return replace(result, reason=f"The shell could not run the command ({error[1]}): {advice}.", broken=True)
