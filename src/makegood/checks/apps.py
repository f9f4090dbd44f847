"""Starts the project's app: as a check, or for an agent to look at."""

import re
import shutil
import stat
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from makegood.core.text import clip, printable
from makegood.ecosystems import registry
from makegood.execution.report import only, read_report
from makegood.execution.shell import blame_command
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace

_PORT = re.compile(r"\$(PORT\b|\{PORT\b)")


@dataclass(frozen=True)
class Look:
    text: str
    screenshot: bytes | None = None  # PNG


def is_web(start: str) -> bool:
    return bool(_PORT.search(start))


def run_start(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    return blame_command(watch_start(workspace, check_run.check.command or "", web=check_run.check.web), check_run)


def watch_start(
    workspace: CheckWorkspace, start: str, *, web: bool, ports: Sequence[int] = (), first_address: str = ""
) -> CheckResult:
    return _run(workspace, "run_start", start, 8_000, web=web, ports=list(ports), first_address=first_address)


def look(workspace: CheckWorkspace, tree: Path, start: str, path: str, steps: Sequence[str]) -> Look:
    if "browser" not in workspace.sandbox.offers:
        return Look("This sandbox has no browser.")
    try:
        # A copy, so that what the app saves does not end up in the agent's work.
        shutil.copytree(tree, workspace.tree, symlinks=True, ignore=_generated, copy_function=_copy_regular)
    except OSError as error:
        return Look(f"The project could not be copied: {str(error).replace(f'{tree}/', '')[:500]}")
    if unequipped := workspace.install_and_set_up():
        return Look(printable(unequipped.output))
    result = _run(workspace, "run_look", start, 2_000, path=path, steps=list(steps))
    return Look(printable(f"{result.reason}\n{result.output}").strip(), result.screenshot)


def _run(workspace: CheckWorkspace, script: str, start: str, printed_limit: int, **fields: Any) -> CheckResult:
    result = workspace.result(start, workspace.script(f"execution.inside.{script}", start=start, **fields))
    entries = read_report(workspace)
    lines = [entry.detail for entry in only(entries, "seen")]
    if printed := result.output.strip():
        lines.append("\nThe app printed:\n" + clip(printed, printed_limit))
    for entry in only(entries, "failed"):
        result = result.failed(entry.summary or "The app did not come up.")
    if result.exit_code != 0 or not only(entries, "end"):
        result = result.failed(f"Watching the app ended early, with exit status {result.exit_code}.")
    return replace(result, output="\n".join(lines), screenshot=workspace.screenshot())


def _generated(folder: str, names: list[str]) -> list[str]:
    return list(filter(registry.is_generated, names))


def _copy_regular(source: str, target: str) -> None:
    """Copies only regular files, since a pipe or a socket cannot be copied."""
    if stat.S_ISREG(Path(source).lstat().st_mode):
        shutil.copy2(source, target)
