"""Runs an existing project's own tests on a unit's work."""

import re
from pathlib import PurePosixPath

from makegood.agents.context import RunServices
from makegood.core import oracle
from makegood.core.checks import Check, Contract, Record
from makegood.core.jobs import Job
from makegood.core.plan import ROOT
from makegood.core.state import State
from makegood.ecosystems import registry
from makegood.ecosystems.registry import is_test, serves_tests


def run_suite(services: RunServices, state: State, job: Job, check: Check, commit: str, contract: Contract) -> Record:
    """At a gate, changes to the tests are listed for the reviewer. At a merge, only the approved ones are excused."""
    assert job.base
    assert contract.baseline
    repo = services.repo
    changed, original = repo.changed(job.base, commit), repo.files(contract.baseline.commit)
    edited = [path for path in changed if path in check.frozen or (path in original and serves_tests(path))]
    runner = registry.runner_of(check)
    assert runner
    if runner.reviewed_files:
        edited += [path for path in changed if re.search(runner.reviewed_files, path) and path not in edited]
    expected = state.tests[check.id]
    if job.role == "merge" and (work := state.works.get(job.subject)):
        excused = {name for record in work.records if record.check == check for name in record.lost}
        expected = tuple(name for name in expected if name not in excused)

    part = check
    if job.subject != ROOT and (files := _affected(services, state, check, job.base, changed)) is not None:
        expected = tuple(name for name in expected if name.partition("::")[0] in files)
        if not (present := sorted(files & repo.files(commit).keys())) and not expected:
            return Record(check=check, commit=commit, command="", passed=True, reason="The change affects none.")
        part = check.but(only=present)
    record = services.checker.run(part, commit, contract, expected=expected).model_copy(update={"check": check})
    if job.role != "gate" or not (edited or runner.tests_among_code):
        return record
    stood = services.checker.run(part, repo.overlay(commit, job.base, edited), contract, expected=expected)
    outdated = stood.failing or (() if stood.passed or stood.lost else (f"`{check.typed}`",))
    told: dict[str, object] = {"edited": tuple(edited), "outdated": outdated}
    if record.lost and not record.failing and record.exit_code is not None:
        told |= {"passed": True, "reason": ""}
    return record.model_copy(update=told)


def _affected(services: RunServices, state: State, check: Check, base: str, changed: list[str]) -> set[str] | None:
    """For a slow suite, the test files that are changed or that name a changed file. None means all."""
    runner = registry.runner_of(check)
    assert runner
    passing = set(filter(runner.takes, {name.partition("::")[0] for name in state.tests[check.id]}))
    if check in oracle.quick_suites(state) or not passing or any(map(registry.is_test_plugin, changed)):
        return None
    paths = [PurePosixPath(path) for path in changed if not is_test(path)]
    names = {path.parent.name if path.stem in ("__init__", "index") else path.stem for path in paths} - {""}
    named = (path for path in passing if PurePosixPath(path).stem.removeprefix("test_") in names)
    return {path for path in (*changed, *named, *services.repo.mentioning(base, names)) if path in passing}
