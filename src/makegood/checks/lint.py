"""Runs one of a project's own linters. A file that was clean before the run must stay clean."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace

from makegood.core.checks import is_under
from makegood.core.text import count
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace

_PLAIN_PATH = re.compile(r"[\w@+./-]+")


def run_linter(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    check, files = check_run.check, workspace.files()
    result = workspace.result(check.command or "", workspace.shell(check.command or ""))
    if result.exit_code == 0 or result.cut_short:
        return result
    if not (named := _named_in(result.output.replace(f"./{check.folder}/", "./"), files)):
        return result.failed(f"It exited with {result.exit_code}, and named no file.")
    named = {posixpath.join(check.folder, path) for path in named}
    result = replace(result, failing=tuple(sorted(named.difference(check.excused))))
    # No builder could fix a frozen file.
    if new := [path for path in result.failing if not is_under(path, check_run.frozen)]:
        # A long list of old faults would crowd out the new ones.
        lines = [line for line in result.output.splitlines() if check.excused and any(p in line for p in new[:20])]
        result = replace(result, output="\n".join([*lines[:50], *[""] * bool(lines), result.output]))
        return result.failed(f"It finds fault with {count(len(new), 'file')} that had none: {', '.join(new[:5])}.")
    return result


def _named_in(output: str, files: Iterable[str]) -> set[str]:
    words = {word.removeprefix("./").rstrip(".") for word in _PLAIN_PATH.findall(output)}
    # With neither a folder nor a suffix, a file's name could be any word of a message.
    paths = (path for path in files if "." in path or "/" in path)
    return {path for path in paths if (path in words if _PLAIN_PATH.fullmatch(path) else path in output)}
