"""Runs a project's standing checks on its files as they are now. It calls no model, and writes no event."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from makegood.core import oracle
from makegood.core.check_list import CheckList
from makegood.core.checks import CHECK_LIST, Check, Contract, all_under
from makegood.core.errors import UsageError, WorkLost
from makegood.core.state import State
from makegood.core.text import one_line
from makegood.core.value import Value
from makegood.ecosystems import registry
from makegood.ecosystems.dependencies import Dependencies
from makegood.ecosystems.files import Files
from makegood.git import Repo
from makegood.git.disk import remove
from makegood.git.existing import OperatorRepo
from makegood.git.working_files import commit_of_folder
from makegood.runtime import runs
from makegood.runtime.beginning import import_head
from makegood.runtime.memory import last_delivered
from makegood.runtime.project import NoRun, Project
from makegood.runtime.reruns import Rerun, Rerunner, cannot_run
from makegood.store.journal import Journal

_NO_CHECKS = (
    "{} has no standing checks: there is no " + CHECK_LIST + ", and no completed run whose work is in it. "
    "Name the project's folder with --dir."
)


class CheckReport(Value):
    passed: bool
    sandbox: str
    checks: tuple[Rerun, ...]
    edited_checks: tuple[str, ...]  # frozen files that differ from those delivered, if the ledger is here to tell


def check(project: Project, overrides: Sequence[str], seen: Callable[[Rerun], None]) -> CheckReport:
    """Raises Halt if no sandbox works."""
    runs.require_git()
    state, frozen = _delivered(project)
    if not (state or (project.folder / CHECK_LIST).is_file()):
        raise UsageError(_NO_CHECKS.format(project.folder))
    settings = runs.settings_for(project, runs.Options(overrides=overrides), state.terms if state else None)
    scratch, reruns = Path(tempfile.mkdtemp(prefix="makegood-check-")).resolve(), []
    try:
        repo, commit = _as_it_is_now(project, scratch)
        files = Files.at(repo, commit)
        contract = _contract(state, _listed(files), commit, repo.empty_commit())
        if not contract.checks:
            raise UsageError(_NO_CHECKS.format(project.folder))
        sandbox = registry.open_sandbox(settings.sandbox, scratch / "sandbox")
        history, stop = repo.path / "objects", threading.Event()
        dependencies = Dependencies(
            sandbox, settings.project, files, lambda: False, scratch / "versions", stop, history, scratch
        )
        runner = Rerunner(repo, dependencies, scratch / "checks", settings.bounds.check_seconds)
        for each in contract.checks:
            lacks = sorted(sandbox.lacks(registry.needs_of(each)))
            fixes = [registry.install_command(lacks)] if lacks else []
            reruns.append(cannot_run(each, lacks, fixes) if lacks else runner.run(each, commit, contract))
            seen(reruns[-1])
        edited = tuple(path for path, data in frozen.items() if files.read(path) != data)
    finally:
        remove(scratch)
    passed = all(rerun.result == "passed" for rerun in reruns)
    return CheckReport(passed=passed, sandbox=sandbox.name, checks=tuple(reruns), edited_checks=edited)


def _delivered(project: Project) -> tuple[State | None, dict[str, bytes | None]]:
    """The last run whose work is in the folder, and the frozen files that it delivered."""
    state, frozen = None, {}
    with suppress(NoRun, WorkLost), project.ledger() as ledger:
        states, repo = [Journal(ledger, run).state for run in ledger.runs()], project.repo(ledger)
        clone = OperatorRepo.at(project.folder)
        completed = (run for run in reversed(states) if run.stage == "completed")
        state = last_delivered(states, clone, repo) if clone else next(completed, None)
        if state and state.contract:
            paths = all_under(repo.files(state.trunk), state.contract.frozen)
            frozen = {path: repo.read(state.trunk, path) for path in paths}
    return state, frozen


def _as_it_is_now(project: Project, scratch: Path) -> tuple[Repo, str]:
    repo = Repo.open(scratch / "repo.git", registry.FILE_CONVENTIONS)
    base = repo.empty_commit()
    if clone := OperatorRepo.at(project.folder):
        base, base_project = import_head(clone, repo)
        repo = Repo.open(repo.path, registry.FILE_CONVENTIONS, scratch / "spares", base, base_project)
    return repo, commit_of_folder(repo, base, project.folder, scratch / "files")


def _listed(files: Files) -> CheckList | None:
    if CHECK_LIST not in files.names:
        return None
    try:
        listed = CheckList.model_validate_json(files.text(CHECK_LIST))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise UsageError(f"{CHECK_LIST} cannot be used. {where and f'{where}: '}{one_line(fault['msg'])}.") from None
    kinds, runners = {*registry.CHECK_KINDS, "example", "data", "command"}, {None, *registry.TEST_RUNNERS}
    if unknown := next((c for c in listed.checks if c.kind not in kinds or c.runner not in runners), None):
        raise UsageError(f"{CHECK_LIST} names a runner that this makegood lacks: {unknown.runner or unknown.kind}.")
    return listed


def _contract(state: State | None, listed: CheckList | None, commit: str, empty: str) -> Contract:
    """The list's checks; and from the ledger, held-out ones, builders' tests, and the project's suites and linters."""
    stored = state.contract if state else None
    source, checks = listed or stored, [*listed.checks] if listed else []
    if state:
        known = (*oracle.all_checks(state), *oracle.final_checks(state))
        checks += [each for each in known if each.kind not in ("operator", "readme", "start", "container")]
    start, web = (source.start, source.web) if source else (None, False)
    checks[:0] = [Check(kind="start", origin="system", command=start, web=web)] * bool(start)
    baseline = stored.baseline.model_copy(update={"commit": commit}) if stored and stored.baseline else None
    checks = list({each.id: each for each in checks}.values())
    return Contract(commit=commit, skeleton=empty, checks=tuple(checks), start=start, web=web, baseline=baseline)
