import pytest

from makegood.checks.verdicts import suite_verdict
from makegood.core.checks import Check
from makegood.ecosystems.test_runner import RunnerReport
from makegood.execution.report import ReportEntry
from makegood.execution.workspace import CheckResult, CheckRun


@pytest.mark.parametrize(
    ("before", "now", "is_lost"),
    [
        ("test_a.py::test_a[0x7f]", "test_a.py::test_a[0x80]", False),
        ("test_a.py::T::test_a[a::b[1]]", "test_a.py::T::test_a[c]", False),
        ("app/[id]/a.test.js::loads", "app/[id]/a.test.js::saves", True),
        ("a.test.js::given [] > is empty", "a.test.js::given [] > is falsy", True),
    ],
)
def test_only_another_case_of_the_same_function_replaces_a_test_that_is_gone(before, now, is_lost):
    entries = [ReportEntry(event=event, name=now) for event in ("found", "passed", "end")]
    check_run = CheckRun(Check(kind="suite", origin="project"), (), None, frozenset([before]), False, False)

    result = suite_verdict(RunnerReport(CheckResult("test", exit_code=0), entries), check_run)

    assert result.lost == (before,) * is_lost
