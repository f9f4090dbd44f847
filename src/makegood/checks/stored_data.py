"""The check that what an app has stored outlives a restart, and a change of the app.

Its command is run twice: with STEP=write it stores some data, and with STEP=read it must find all of that. Each step
has a fresh checkout. In a change, the data is also written by the commit from before the change.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

from makegood.checks.commands import run_command
from makegood.core.checks import Contract, all_under, as_git_names
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace
from makegood.git import Repo
from makegood.git.disk import remove

DATA_DIR = "DATA_DIR"
STEP = "STEP"
_SIGNS = ("sqlite", "sqlite3", "SQLite", "sqlalchemy", DATA_DIR)

# Gives a workspace with that commit checked out.
CheckOut = Callable[[str], AbstractContextManager[CheckWorkspace]]


def stores_data(project: Files) -> bool:
    return any(not (registry.serves_tests(path) or registry.is_lock(path)) for path in project.mentioning(_SIGNS))


def earlier_version(repo: Repo, contract: Contract) -> str | None:
    """The commit from before this run, with the checks' files that it lacks. Those that it has were written for it."""
    if not contract.baseline:
        return None
    before, frozen = repo.files(contract.baseline.commit), as_git_names(contract.frozen)
    added = [path for path in all_under(repo.files(contract.commit), frozen) if path not in before]
    return repo.overlay(contract.baseline.commit, contract.commit, added)


def run_data(check_out: CheckOut, check_run: CheckRun, checkout: str, repo: Repo, scratch: Path) -> CheckResult:
    results = []
    for writer in dict.fromkeys(filter(None, (checkout, check_run.earlier))):
        who = "this version" if writer == checkout else "the version from before the change"
        kept = Path(tempfile.mkdtemp(prefix="data-", dir=scratch))
        try:
            with check_out(writer) as workspace:
                result = _step(workspace, check_run, "write", kept)
                _keep(workspace, repo.files(writer), kept)
            if result.reason:
                return replace(result, reason=f"With {STEP}=write, on {who}, it fails. {result.reason}")
            with check_out(checkout) as workspace:
                result = _step(workspace, check_run, "read", kept)
            if result.reason:
                return replace(result, reason=f"Data that {who} stored is lost, or cannot be read. {result.reason}")
        finally:
            remove(kept)
        results.append(replace(result, output=f"{result.output}\nWhat {who} stored was read back.".strip()))
    return replace(results[-1], output="\n".join(result.output for result in results))


def _places(workspace: CheckWorkspace) -> dict[str, Path]:
    return {DATA_DIR: workspace.reports / "data", "HOME": workspace.reports / "home"}


def _step(workspace: CheckWorkspace, check_run: CheckRun, step: str, kept: Path) -> CheckResult:
    if unequipped := workspace.install_and_set_up():
        return unequipped
    for name, folder in _places(workspace).items():
        folder.mkdir()
        _copy(kept / name, folder, ())
        workspace.env[name] = str(folder)
    _copy(kept / "project", workspace.root, ())
    workspace.env |= {STEP: step} | (registry.project_variables(workspace.tree) if check_run.check.native else {})
    result = run_command(workspace, check_run)
    last_line = result.output.strip().rpartition("\n")[2]
    return replace(result, reason=f"{result.reason} {last_line}".strip()) if result.reason else result


def _keep(workspace: CheckWorkspace, committed: Collection[str], kept: Path) -> None:
    """An app that uses DATA_DIR must need nothing else, as in a container. Any other keeps what lies in its folder."""
    for name, folder in _places(workspace).items():
        _copy(folder, kept / name, ())
    if not (kept / DATA_DIR).exists():
        _copy(workspace.root, kept / "project", committed)


def _copy(source: Path, target: Path, but: Collection[str]) -> None:
    """Only regular files, and by no link: a command may have left one that leads out of the sandbox."""
    for above, folders, names in os.walk(source) if not source.is_symlink() else ():
        folders[:] = [name for name in folders if name != ".git" and not registry.is_generated(name)]
        for file in (Path(above, name) for name in names if name != ".git"):
            relative = file.relative_to(source)
            copy = target.resolve() / relative
            is_regular = stat.S_ISREG(file.lstat().st_mode)
            if is_regular and relative.as_posix() not in but and copy.resolve() == copy and not copy.exists():
                with suppress(NotADirectoryError, FileExistsError, PermissionError):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, copy)
