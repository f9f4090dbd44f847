"""Runs every check again on clean checkouts, and writes nothing to the ledger."""

import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from makegood.core import oracle
from makegood.core.checks import Check
from makegood.core.errors import UsageError, WorkLost
from makegood.core.state import State
from makegood.core.value import Value
from makegood.ecosystems.registry import open_sandbox
from makegood.git.disk import remove
from makegood.git.existing import OperatorRepo
from makegood.runtime.dependencies import dependencies_of
from makegood.runtime.equipment import equipped
from makegood.runtime.project import Project
from makegood.runtime.reruns import Rerun, Rerunner, cannot_run


class Verification(Value):
    commit: str
    delivered: bool
    sandbox: str
    passed: bool
    checks: tuple[Rerun, ...]
    edited: tuple[str, ...] = ()  # the folder's files that have changed since, of which this says nothing


def verify(project: Project, seen: Callable[[Rerun], None] = lambda _: None) -> Verification:
    """Checks the delivered commit, or else trunk. Raises Halt if no sandbox works."""
    with project.journal() as journal:
        state = journal.state
    if not state.contract:
        raise UsageError("This run has no checks yet. `makegood status` says where it stands.")
    settings = state.terms.settings
    # Chosen before this machine's equipment is known, so that a sandbox that lacks things cannot shorten the list.
    checks = {check.id: check for check in (*oracle.all_checks(state), *oracle.final_checks(state))}
    scratch = Path(tempfile.mkdtemp(prefix="verify-", dir=project.home))
    reruns = []
    try:
        sandbox = open_sandbox(settings.sandbox, scratch / "sandbox")
        state.equipment = equipped(sandbox, settings, state.charter)
        repo = project.repo(journal.ledger, journal)
        try:
            repo.objects.fetch(state.contract.commit)
        except WorkLost:  # an amendment's own commit is never delivered, but trunk has the same frozen files
            state.contract = state.contract.model_copy(update={"commit": state.trunk})
        dependencies = dependencies_of(project, journal, repo, sandbox, threading.Event(), scratch)
        runner = Rerunner(repo, dependencies, scratch / "checks", settings.bounds.check_seconds)
        for check in checks.values():
            reruns.append(
                _without_running(state, check)
                or runner.run(check, state.trunk, state.contract, state.tests.get(check.id, ()))
            )
            seen(reruns[-1])
    finally:
        remove(scratch)
    return Verification(
        commit=state.trunk,
        delivered=state.delivered == state.trunk,
        sandbox=sandbox.name,
        passed=all(rerun.result == "passed" for rerun in reruns),
        checks=tuple(reruns),
        edited=_edited(project, state),
    )


def _edited(project: Project, state: State) -> tuple[str, ...]:
    """A branch that is not merged yet differs from the folder by design."""
    if not (state.delivery and (clone := OperatorRepo.at(project.folder)) and clone.commit_of(state.trunk)):
        return ()
    return () if state.delivery.branch and not clone.holds(state.trunk) else tuple(clone.edited_since(state.trunk))


def _without_running(state: State, check: Check) -> Rerun | None:
    result: Literal["passed", "cannot run"] = "cannot run"
    first = state.final.get(check.id)
    lacks = oracle.lacking(state, check)
    if first and first.screenshot and "browser" in state.equipment.lacks:
        lacks = sorted({*lacks, "browser"})  # otherwise the smoke test would pass with no browser
    if check.kind == "operator" and first and first.passed:
        result, reason = "passed", "The operator's verdict on this commit stands; nothing was run."
    elif check.kind == "operator":
        reason = "Only the operator can judge it, and has not passed it."
    elif lacks:
        return cannot_run(check, lacks, map(state.equipment.lacks.get, lacks))
    else:
        return None
    return Rerun(criterion=check.criterion, check=check.label, result=result, reason=reason)
