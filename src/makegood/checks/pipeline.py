"""Runs a criterion's tests or the project's own: prepares the checkout, runs, reads the report and compares."""

from collections.abc import Iterable
from dataclasses import replace

from makegood.checks import readme
from makegood.checks.verdicts import check_verdict, suite_verdict
from makegood.core.checks import Baseline, Check, Contract, as_git_names, is_under
from makegood.ecosystems import registry
from makegood.ecosystems.test_runner import NotRun, TestRunner, Tests
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace
from makegood.git import Repo


def prepare(repo: Repo, check: Check, commit: str, contract: Contract) -> tuple[str, frozenset[str]]:
    """The commit that the check sees, and the test files in it that must not run."""
    runner, left_out = registry.runner_of(check), frozenset[str]()
    if check.runs:
        return readme.prepare(repo, check, commit, contract), left_out
    if check.kind == "suite":
        assert runner and contract.baseline
        # Test files that the runner can be told to leave out are kept, since a project's test may read every file.
        later = _later_tests(repo, commit, contract.baseline)
        left_out = frozenset(filter(runner.takes, later))
        checkout, unwanted = commit, [path for path in later if path not in left_out]
    else:
        checkout = repo.overlay(commit, contract.commit, as_git_names(contract.frozen)) if contract.frozen else commit
        unwanted = list(filter(registry.is_stale, repo.files(checkout)))
    checkout = repo.with_files(checkout, dict.fromkeys(unwanted))
    return runner.guard(repo, checkout, check, contract) if runner else checkout, left_out


def run_tests(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    check = check_run.check
    if not (runner := registry.runner_of(check)):
        return CheckResult("", f"This makegood has no test runner named {check.kind}.", broken=True)
    tests = _tests_of(workspace, _within_its_folder(check_run), runner)
    if runner.given == "path" and not (tests.is_suite or (check.path and workspace.holds(tests.paths[0]))):
        reason = f"There is no {check.path or 'path'} in the project: write it, or correct the check's path."
        return CheckResult(tests.command, reason, broken=True)
    if lacking := sorted(workspace.sandbox.lacks(runner.needs)):
        reason = f"This sandbox has no {lacking[0]}. To supply it: {registry.install_command(lacking)}"
        return CheckResult(tests.command, reason, broken=True)
    try:
        report = runner.run(workspace, tests)
    except NotRun as failure:
        return replace(failure.result, failed_at="load")
    if check.folder:  # so that a name is the same wherever its test ran, and differs from those of other packages
        named = (e.model_copy(update={"name": f"{check.folder}/{e.name}"}) if e.name else e for e in report.entries)
        report = replace(report, entries=list(named))
    return suite_verdict(report, check_run) if tests.is_suite else check_verdict(report, check_run, runner.if_no_test)


def _later_tests(repo: Repo, commit: str, baseline: Baseline) -> list[str]:
    """The test files that are no part of the suite: those added since the baseline, and those of criteria."""
    original = repo.files(baseline.commit)
    tests = (path for path in repo.files(commit) if registry.is_test(path) or registry.is_test_plugin(path))
    return [path for path in tests if path not in original or is_under(path, baseline.set_apart)]


def _within_its_folder(check_run: CheckRun) -> CheckRun:
    """With paths that start at the check's folder, which a runner takes for the root."""
    if not (check := check_run.check).folder:
        return check_run

    def inside(paths: Iterable[str]) -> list[str]:
        return [path.removeprefix(f"{check.folder}/") for path in paths if path.startswith(f"{check.folder}/")]

    path = next(iter(inside([check.path or ""])), None)
    check = check.but(path=path, frozen=inside(check.frozen), only=inside(check.only))
    return replace(check_run, check=check, left_out=frozenset(inside(check_run.left_out)))


def _tests_of(workspace: CheckWorkspace, check_run: CheckRun, runner: TestRunner) -> Tests:
    check = check_run.check
    if check.kind == "suite":
        found = (path for path in workspace.files() if runner.takes(path) and path not in check_run.left_out)
        return Tests(check_run, check.only or tuple(found), check.command or "")
    if runner.given == "command":
        return Tests(check_run, (), check.command or "")
    paths = as_git_names([check.path or ""])
    return Tests(check_run, paths, runner.command(paths[0]))
