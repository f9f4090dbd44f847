"""What a test runner reported, and the one definition of passing for all of them."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from makegood.checks.inside.task import REPORT, Event, Fault
from makegood.checks.workspace import CheckResult, CheckRun, CheckWorkspace
from makegood.core.text import clip, count, one_line, printable
from makegood.core.value import Value

_DETAIL_LIMIT = 2_500
_FAILURES_LIMIT = 11_000
_PRINTED_LIMIT = 4_000


class ReportEntry(Value):
    event: Event
    name: str = ""
    summary: str = ""
    detail: str = ""
    fault: Fault | None = None


def read_report(workspace: CheckWorkspace, name: str = REPORT) -> list[ReportEntry]:
    entries = []
    for line in (workspace.read(name) or b"").splitlines():
        try:
            # pydantic's own JSON parser refuses the lone surrogates that Python puts in messages.
            fields = json.loads(line)
            entries.append(
                ReportEntry.model_validate({k: v and printable(workspace.relative(v)) for k, v in fields.items()})
            )
        except (ValueError, TypeError, AttributeError, RecursionError):
            entries.append(ReportEntry(event="failed", summary="the runner's report was damaged"))
            break
    return entries


def only(entries: Sequence[ReportEntry], event: Event) -> list[ReportEntry]:
    return [entry for entry in entries if entry.event == event]


def judge(result: CheckResult, entries: Sequence[ReportEntry], check_run: CheckRun, runs: int = 1) -> CheckResult:
    """Add the verdict to the outcome of `runs` test processes."""
    tests = tuple(dict.fromkeys(entry.name for entry in only(entries, "found")))
    result = replace(result, tests=tests, output=describe(entries, tests, result.output))
    failed, skipped = only(entries, "failed"), only(entries, "skipped")
    unfinished = _unfinished(entries)

    # One such fault is enough: no program could pass the check as it stands.
    for entry in failed:
        if entry.fault == "wrong":
            return result.failed(f"Mend the check itself: {headline(entry)}", broken=True)
        if entry.fault == "absent" and not check_run.proven:
            advice = "The check imports something that is in neither the project nor the sandbox"
            return result.failed(f"{advice}; add it to the skeleton or do without: {headline(entry)}", broken=True)
    if failed:
        others = len({entry.name for entry in failed}) - 1
        more = f" ({count(others, 'more failure')})" if others else ""
        return result.failed(headline(failed[0]) + more)
    if len(only(entries, "end")) < runs:
        where = f" in {unfinished[0]}" if unfinished else ""
        return result.failed(f"The test process exited with {result.exit_code}{where}, before the tests had ended.")
    if skipped:
        return result.failed(f"A skipped test shows nothing; make it run: {headline(skipped[0])}", broken=True)
    if unfinished:
        return result.failed(f"{count(len(unfinished), 'test')} never ran, such as {unfinished[0]}.")
    if missing := sorted(check_run.expected - set(tests)):
        return result.failed(f"The check has lost {count(len(missing), 'test')}: {', '.join(missing[:5])}.")
    if not tests:
        return result.failed(f"No test was found. {_HOW.get(check_run.check.kind, '')}", broken=True)
    if result.exit_code != 0:
        return result.failed(f"The tests passed, but their process exited with {result.exit_code}.")
    return result


_HOW = {
    "unittest": "Write methods named test_… in a subclass of unittest.TestCase.",
    "pytest": "Write functions named test_….",
    "browser": "Write functions named test_… that take `page` and `base_url`.",
    "node": "Call test(name, function) from node:test.",
    "go": "Write functions named Test… that take *testing.T, in a file named …_test.go.",
    "cargo": "Write functions marked #[test].",
    "junit": "The report needs a <testcase> with a name.",
}


def _unfinished(entries: Sequence[ReportEntry]) -> list[str]:
    found, passed = (Counter(entry.name for entry in only(entries, event)) for event in ("found", "passed"))
    return list(found - passed)


def headline(entry: ReportEntry) -> str:
    return ": ".join(filter(None, [entry.name, one_line(entry.summary, 300)]))


def describe(entries: Sequence[ReportEntry], tests: Sequence[str], printed: str) -> str:
    # A skeleton or a failed fixture gives many tests the very same failure.
    names: dict[str, list[str]] = {}
    for entry in only(entries, "failed"):
        names.setdefault(entry.detail or entry.summary, []).append(entry.name)
    parts = [
        "".join(f"FAILED {name}\n" for name in dict.fromkeys(group)) + clip(detail.rstrip(), _DETAIL_LIMIT)
        for detail, group in names.items()
    ]
    parts += [f"SKIPPED {headline(entry)}" for entry in only(entries, "skipped")]
    passed = {e.name for e in only(entries, "passed")} - {e.name for e in only(entries, "failed")}
    tally = f"{len(passed)} of {count(len(tests), 'test')} passed." if tests else "No test ran."
    sections = [tally, clip("\n\n".join(parts), _FAILURES_LIMIT)]
    if printed.strip():
        sections.append("Output:\n" + clip(printed.strip(), _PRINTED_LIMIT))
    return "\n\n".join(filter(None, sections))
