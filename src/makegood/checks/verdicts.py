"""Compares a runner's report with what is expected of it: of a criterion's check, or of a project's suite."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from makegood.core.checks import FailedAt
from makegood.core.text import clip, count, one_line
from makegood.ecosystems.registry import is_load_error
from makegood.ecosystems.test_runner import RunnerReport
from makegood.execution.report import ReportEntry, only
from makegood.execution.workspace import CheckResult, CheckRun

_DETAIL_LIMIT = 2_500
_FAILURES_LIMIT = 11_000
_PRINTED_LIMIT = 4_000
_NO_TESTS = 5  # the exit status with which a runner may say that it found none


def check_verdict(report: RunnerReport, check_run: CheckRun, if_no_test: str) -> CheckResult:
    """Every test must pass, and there must be some."""
    result, entries = report.result, report.entries
    tests = tuple(dict.fromkeys(entry.name for entry in only(entries, "found")))
    result = replace(result, tests=tests, output=_describe(entries, tests, result.output))
    failed, skipped = only(entries, "failed"), only(entries, "skipped")
    result, unfinished = replace(result, failed_at=_failed_at(failed, entries)), _unfinished(entries)
    result = replace(result, failing=tuple(dict.fromkeys([*(entry.name for entry in failed), *unfinished])))

    # One fault of the check's own is enough: no program could pass the check as it stands.
    for entry in failed:
        if entry.fault == "wrong":
            return result.failed(f"Mend the check itself: {_headline(entry)}", broken=True)
        if entry.fault == "absent" and not check_run.proven:
            advice = "The check imports something that is in neither the project nor the sandbox"
            return result.failed(f"{advice}; add it to the skeleton or do without: {_headline(entry)}", broken=True)
    if failed:
        others = len({entry.name for entry in failed}) - 1
        more = f" ({count(others, 'more failure')})" if others else ""
        return result.failed(_headline(failed[0]) + more)
    if len(only(entries, "end")) < report.processes:
        where = f" in {unfinished[0]}" if unfinished else ""
        return result.failed(f"The test process exited with {result.exit_code}{where}, before the tests had ended.")
    if skipped:
        return result.failed(f"A skipped test shows nothing; make it run: {_headline(skipped[0])}", broken=True)
    if unfinished:
        return result.failed(f"{count(len(unfinished), 'test')} never ran, such as {unfinished[0]}.")
    if missing := sorted(check_run.expected - set(tests)):
        return result.failed(f"The check has lost {count(len(missing), 'test')}: {', '.join(missing[:5])}.")
    if not tests:
        return result.failed(f"No test was found. {if_no_test}", broken=True)
    if result.exit_code != 0:
        return result.failed(f"The tests passed, but their process exited with {result.exit_code}.")
    return result


def suite_verdict(report: RunnerReport, check_run: CheckRun) -> CheckResult:
    """Whatever passed at the baseline must pass."""
    result, entries = report.result, report.entries
    failed = only(entries, "failed")
    names = dict.fromkeys(entry.name for entry in failed)
    passed = tuple(dict.fromkeys(entry.name for entry in only(entries, "passed") if entry.name not in names))
    excused = check_run.failing - check_run.expected  # another suite may have failed a test that this one passed
    new = [entry for entry in failed if entry.name not in excused]
    result = replace(
        result,
        tests=passed,
        failed_at=_failed_at(new, entries),
        failing=tuple(dict.fromkeys(entry.name for entry in new)),
        skipped=len({entry.name for entry in only(entries, "skipped")}),
        lost=_lost(check_run.expected - names.keys(), passed, entries),
        output=_describe([*only(entries, "passed"), *new], [*passed, *names], result.output),
    )
    silent = not (failed or only(entries, "found")) and result.exit_code not in (0, _NO_TESTS)
    if silent or len(only(entries, "end")) < report.processes:
        reason = f"It exited with {result.exit_code}, and did not report on every test."
        return replace(result, lost=()).failed(reason, broken=True)
    if new:
        more = f" ({count(len(result.failing) - 1, 'more failure')})" if len(result.failing) > 1 else ""
        return result.failed(_headline(new[0]) + more, broken=not passed and _never_began(entries))
    if result.lost:
        gone = f"{count(len(result.lost), 'test')} that passed before no longer ran"
        return result.failed(f"{gone}: {', '.join(result.lost[:5])}.")
    return result


def _failed_at(failed: Sequence[ReportEntry], entries: Sequence[ReportEntry]) -> FailedAt:
    """The furthest that any of these failures got."""
    tests = {entry.name for entry in only(entries, "found")}
    loaded = [entry for entry in failed if not is_load_error(entry.summary)]
    if not tests or (failed and not loaded):
        return "load"
    return "setup" if failed and all(entry.in_setup or entry.name not in tests for entry in loaded) else "test"


def _never_began(entries: Sequence[ReportEntry]) -> bool:
    """Whether only setup failed, or most tests failed with one error that is no assertion, such as a database down."""
    failed = only(entries, "failed")
    [(reason, times)] = Counter(entry.summary for entry in failed).most_common(1)
    alike = times > max(1, len(failed) / 2) and not re.search("(?i)assert|NotImplemented|^$", reason)
    return alike or {entry.name for entry in only(entries, "found")}.isdisjoint(entry.name for entry in failed)


def _lost(expected: frozenset[str], passed: tuple[str, ...], entries: Sequence[ReportEntry]) -> tuple[str, ...]:
    """Expected tests that did not pass. Parameters may vary between runs, so another case can replace a missing one."""
    families = {_family(name) for name in passed if _family(name) != name}
    skipped = {entry.name for entry in only(entries, "skipped")}
    missing = expected.difference(passed)
    return tuple(sorted(name for name in missing if name in skipped or _family(name) not in families))


def _family(name: str) -> str:
    """Without the parameters of `function[parameters]`. A bracket elsewhere is part of a path or a title."""
    return re.sub(r"(?s)(?<=::)(\w+)\[.*\]$", r"\1", name)


def _unfinished(entries: Sequence[ReportEntry]) -> list[str]:
    found, passed = (Counter(entry.name for entry in only(entries, event)) for event in ("found", "passed"))
    return list(found - passed)


def _headline(entry: ReportEntry) -> str:
    return ": ".join(filter(None, [entry.name, one_line(entry.summary, 300)]))


def _describe(entries: Sequence[ReportEntry], tests: Sequence[str], printed: str) -> str:
    # A skeleton or a failed fixture gives many tests the very same failure.
    names: dict[str, list[str]] = {}
    for entry in only(entries, "failed"):
        names.setdefault(entry.detail or entry.summary, []).append(entry.name)
    parts = [
        "".join(f"FAILED {name}\n" for name in dict.fromkeys(group)) + clip(detail.rstrip(), _DETAIL_LIMIT)
        for detail, group in names.items()
    ]
    parts += [f"SKIPPED {_headline(entry)}" for entry in only(entries, "skipped")]
    passed = {e.name for e in only(entries, "passed")} - {e.name for e in only(entries, "failed")}
    tally = f"{len(passed)} of {count(len(tests), 'test')} passed." if tests else "No test ran."
    sections = [tally, clip("\n\n".join(parts), _FAILURES_LIMIT)]
    if printed.strip():
        sections.append("Output:\n" + clip(printed.strip(), _PRINTED_LIMIT))
    return "\n\n".join(filter(None, sections))
