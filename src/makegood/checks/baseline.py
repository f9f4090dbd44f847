"""An existing project's own tests, held to what they did before the work: whatever passed must pass."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath

from makegood.checks import junit, native, suites
from makegood.checks.report import ReportEntry, describe, headline, only, read_report
from makegood.checks.workspace import CheckResult, CheckRun, CheckWorkspace
from makegood.core.checks import Baseline, Check, Runner, is_under
from makegood.core.test_files import is_conftest, is_node_test, is_python_test, is_test
from makegood.core.text import count
from makegood.git import Repo

# For runners that say what happened only in what they print: a test's name and its result.
_LINES: dict[Runner, re.Pattern[str]] = {
    "cargo": re.compile(r"^test (?P<name>.+?)(?: \(line \d+\))? \.\.\. (?P<result>ok|FAILED|ignored)", re.MULTILINE),
    "go": re.compile(r"^--- (?P<result>PASS|FAIL|SKIP): (?P<name>\S+)", re.MULTILINE),
    # unittest names its failures, and `_RAN` says that it came to its end.
    "command": re.compile(r"^(?P<result>FAIL|ERROR): (?P<name>\w+ \(\S+\))", re.MULTILINE),
}
_RAN = re.compile(r"^Ran \d+ tests? in .*\n\nFAILED", re.MULTILINE)
_NO_TESTS = 5  # pytest's exit status when it finds none
_GO_PACKAGE = re.compile(r"^(ok|FAIL) *\t(\S+)(.*)$", re.MULTILINE)
# Any pytest that the command starts then writes a report, unasked.
_ASK_PYTEST = 'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml=$MAKEGOOD_REPORT"\n'


def prepare(repo: Repo, check: Check, commit: str, baseline: Baseline) -> tuple[str, frozenset[str]]:
    """The checkout, and its test files that must not run: those that came after the baseline, or belong to criteria.

    They stay where the runner can be told so, since a test of the project's may read every file.
    """
    original = repo.files(baseline.commit)
    unwanted = [
        path
        for path in repo.files(commit)
        if (is_test(path) or is_conftest(path)) and (path not in original or is_under(path, baseline.set_apart))
    ]
    left_out = frozenset(path for path in unwanted if runs_file(check, path))
    removed = [path for path in unwanted if path not in left_out]
    checkout = repo.with_files(commit, dict.fromkeys(removed)) if removed else commit
    return native.with_settings(repo, checkout, baseline.commit) if check.runner == "pytest" else checkout, left_out


def run(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    result, entries = _execute(workspace, check_run)
    failed = only(entries, "failed")
    names = dict.fromkeys(entry.name for entry in failed)
    passed = tuple(dict.fromkeys(entry.name for entry in only(entries, "passed") if entry.name not in names))
    new = [entry for entry in failed if entry.name not in check_run.failing]
    result = replace(
        result,
        tests=passed,
        failing=tuple(dict.fromkeys(entry.name for entry in new)),
        lost=_lost(check_run.expected - names.keys(), passed, entries),
        output=describe([*only(entries, "passed"), *new], [*passed, *names], result.output),
    )
    silent = not (failed or only(entries, "found")) and result.exit_code not in (0, _NO_TESTS)
    if silent or not only(entries, "end"):
        reason = f"It exited with {result.exit_code}, and did not report on every test."
        return replace(result, lost=()).failed(reason, broken=True)
    if new:
        more = f" ({count(len(result.failing) - 1, 'more failure')})" if len(result.failing) > 1 else ""
        return result.failed(headline(new[0]) + more, broken=not passed and _never_began(entries))
    if result.lost:
        gone = f"{count(len(result.lost), 'test')} that passed before no longer ran"
        return result.failed(f"{gone}: {', '.join(result.lost[:5])}.")
    return result


def _never_began(entries: list[ReportEntry]) -> bool:
    """No test got as far as failing, or most failed for one reason that is no assertion: a database that is down."""
    failed = only(entries, "failed")
    [(reason, times)] = Counter(entry.summary for entry in failed).most_common(1)
    alike = times > max(1, len(failed) / 2) and not re.search("(?i)assert|NotImplemented|^$", reason)
    return alike or {entry.name for entry in only(entries, "found")}.isdisjoint(entry.name for entry in failed)


def _lost(expected: frozenset[str], passed: tuple[str, ...], entries: list[ReportEntry]) -> tuple[str, ...]:
    """A test's parameters may come from the code or from chance, so other cases of it stand in for one that is gone."""
    families = {name.partition("[")[0] for name in passed if "[" in name}
    skipped = {entry.name for entry in only(entries, "skipped")}
    missing = expected.difference(passed)
    return tuple(sorted(name for name in missing if name in skipped or name.partition("[")[0] not in families))


def _execute(workspace: CheckWorkspace, check_run: CheckRun) -> tuple[CheckResult, list[ReportEntry]]:
    """The entries close with `end` if the runner got to its end."""
    check = check_run.check
    command = check.command or ""
    if check.runner in ("pytest", "unittest", "django"):
        files = list(check.only) or ([] if check.runner != "unittest" else _files(workspace, check_run))
        finished = workspace.script(
            "run_suite", runner=check.runner, files=files, left_out=sorted(check_run.left_out), native=True
        )
        return workspace.result(command, finished), read_report(workspace)
    if check.runner == "node":
        return _run_node(workspace, command, list(check.only) or _files(workspace, check_run))
    result, entries = junit.execute(workspace, _ASK_PYTEST + command)
    entries = entries or _read_lines(check.runner or "command", result.output)
    ended = result.exit_code == 0 or only(entries, "failed")
    return replace(result, command=command), [*entries, *([ReportEntry(event="end")] if ended else [])]


def _files(workspace: CheckWorkspace, check_run: CheckRun) -> list[str]:
    paths = (str(PurePosixPath(path.relative_to(workspace.tree))) for path in workspace.tree.rglob("*.*"))
    return sorted(path for path in paths if runs_file(check_run.check, path) and path not in check_run.left_out)


def runs_file(check: Check, path: str) -> bool:
    """Whether the suite could be asked to run just this file."""
    if check.runner == "node":
        return is_node_test(path) and path.endswith("js")
    return check.runner in ("pytest", "unittest") and is_python_test(path)


def _run_node(workspace: CheckWorkspace, command: str, files: list[str]) -> tuple[CheckResult, list[ReportEntry]]:
    result, entries = CheckResult(command, exit_code=0), []
    for number, file in enumerate(files):
        latest, reported = suites.run_node_file(workspace, file, [], f"node-{number}.jsonl")
        entries += [entry for entry in reported if entry.event != "end"]
        if latest.exit_code and not only(reported, "failed"):
            entries.append(ReportEntry(event="failed", name=file, summary=f"it exited with {latest.exit_code}"))
        exit_code = result.exit_code or latest.exit_code
        result = replace(latest, command=command, exit_code=exit_code, output=result.output + latest.output)
        if result.cut_short:
            return result, entries
    return result, [*entries, ReportEntry(event="end")]


def _read_lines(runner: Runner, output: str) -> list[ReportEntry]:
    if runner == "command" and not _RAN.search(output):
        return []
    entries = []
    for line in _LINES[runner].finditer(output):
        package = _GO_PACKAGE.search(output, line.end()) if runner == "go" else None
        name, status = f"{package[2]}::{line['name']}" if package else line["name"], line["result"]
        if "_FailedTest" not in name:
            entries.append(ReportEntry(event="found", name=name))
        if status in ("ok", "PASS"):
            entries.append(ReportEntry(event="passed", name=name))
        else:
            entries.append(
                ReportEntry(event="failed" if status in ("FAIL", "FAILED", "ERROR") else "skipped", name=name)
            )
    unbuilt = (package for package in _GO_PACKAGE.finditer(output) if "failed]" in package[3])
    return [
        *entries,
        *(ReportEntry(event="failed", name=package[2], summary="it does not build") for package in unbuilt),
    ]
