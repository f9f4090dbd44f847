"""An existing project's own tests, held to what they did before the work: whatever passed must pass."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath

from makegood.checks import junit, native, suites
from makegood.checks.bench import Bench, Outcome, Trial
from makegood.checks.report import Entry, describe, headline, only, read_report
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


def run(bench: Bench, trial: Trial) -> Outcome:
    outcome, entries = _execute(bench, trial)
    failed = only(entries, "failed")
    names = dict.fromkeys(entry.name for entry in failed)
    passed = tuple(dict.fromkeys(entry.name for entry in only(entries, "passed") if entry.name not in names))
    new = [entry for entry in failed if entry.name not in trial.failing]
    outcome = replace(
        outcome,
        tests=passed,
        failing=tuple(dict.fromkeys(entry.name for entry in new)),
        lost=_lost(trial.expected - names.keys(), passed, entries),
        output=describe([*only(entries, "passed"), *new], [*passed, *names], outcome.output),
    )
    silent = not (failed or only(entries, "found")) and outcome.exit_code not in (0, _NO_TESTS)
    if silent or not only(entries, "end"):
        reason = f"It exited with {outcome.exit_code}, and did not report on every test."
        return replace(outcome, lost=()).failed(reason, broken=True)
    if new:
        more = f" ({count(len(outcome.failing) - 1, 'more failure')})" if len(outcome.failing) > 1 else ""
        return outcome.failed(headline(new[0]) + more, broken=not passed and _never_began(entries))
    if outcome.lost:
        gone = f"{count(len(outcome.lost), 'test')} that passed before no longer ran"
        return outcome.failed(f"{gone}: {', '.join(outcome.lost[:5])}.")
    return outcome


def _never_began(entries: list[Entry]) -> bool:
    """No test got as far as failing, or most failed for one reason that is no assertion: a database that is down."""
    failed = only(entries, "failed")
    [(reason, times)] = Counter(entry.summary for entry in failed).most_common(1)
    alike = times > max(1, len(failed) / 2) and not re.search("(?i)assert|NotImplemented|^$", reason)
    return alike or {entry.name for entry in only(entries, "found")}.isdisjoint(entry.name for entry in failed)


def _lost(expected: frozenset[str], passed: tuple[str, ...], entries: list[Entry]) -> tuple[str, ...]:
    """A test's parameters may come from the code or from chance, so other cases of it stand in for one that is gone."""
    families = {name.partition("[")[0] for name in passed if "[" in name}
    skipped = {entry.name for entry in only(entries, "skipped")}
    missing = expected.difference(passed)
    return tuple(sorted(name for name in missing if name in skipped or name.partition("[")[0] not in families))


def _execute(bench: Bench, trial: Trial) -> tuple[Outcome, list[Entry]]:
    """The entries close with `end` if the runner got to its end."""
    check = trial.check
    command = check.command or ""
    if check.runner in ("pytest", "unittest", "django"):
        files = list(check.only) or ([] if check.runner != "unittest" else _files(bench, trial))
        finished = bench.script(
            "run_suite", runner=check.runner, files=files, left_out=sorted(trial.left_out), native=True
        )
        return bench.outcome(command, finished), read_report(bench)
    if check.runner == "node":
        return _run_node(bench, command, list(check.only) or _files(bench, trial))
    outcome, entries = junit.execute(bench, _ASK_PYTEST + command)
    entries = entries or _read_lines(check.runner or "command", outcome.output)
    ended = outcome.exit_code == 0 or only(entries, "failed")
    return replace(outcome, command=command), [*entries, *([Entry(event="end")] if ended else [])]


def _files(bench: Bench, trial: Trial) -> list[str]:
    paths = (str(PurePosixPath(path.relative_to(bench.tree))) for path in bench.tree.rglob("*.*"))
    return sorted(path for path in paths if runs_file(trial.check, path) and path not in trial.left_out)


def runs_file(check: Check, path: str) -> bool:
    """Whether the suite could be asked to run just this file."""
    if check.runner == "node":
        return is_node_test(path) and path.endswith("js")
    return check.runner in ("pytest", "unittest") and is_python_test(path)


def _run_node(bench: Bench, command: str, files: list[str]) -> tuple[Outcome, list[Entry]]:
    outcome, entries = Outcome(command, exit_code=0), []
    for number, file in enumerate(files):
        latest, reported = suites.run_node_file(bench, file, [], f"node-{number}.jsonl")
        entries += [entry for entry in reported if entry.event != "end"]
        if latest.exit_code and not only(reported, "failed"):
            entries.append(Entry(event="failed", name=file, summary=f"it exited with {latest.exit_code}"))
        exit_code = outcome.exit_code or latest.exit_code
        outcome = replace(latest, command=command, exit_code=exit_code, output=outcome.output + latest.output)
        if outcome.cut_short:
            return outcome, entries
    return outcome, [*entries, Entry(event="end")]


def _read_lines(runner: Runner, output: str) -> list[Entry]:
    if runner == "command" and not _RAN.search(output):
        return []
    entries = []
    for line in _LINES[runner].finditer(output):
        package = _GO_PACKAGE.search(output, line.end()) if runner == "go" else None
        name, result = f"{package[2]}::{line['name']}" if package else line["name"], line["result"]
        if "_FailedTest" not in name:
            entries.append(Entry(event="found", name=name))
        if result in ("ok", "PASS"):
            entries.append(Entry(event="passed", name=name))
        else:
            entries.append(Entry(event="failed" if result in ("FAIL", "FAILED", "ERROR") else "skipped", name=name))
    unbuilt = (package for package in _GO_PACKAGE.finditer(output) if "failed]" in package[3])
    return [*entries, *(Entry(event="failed", name=package[2], summary="it does not build") for package in unbuilt)]
