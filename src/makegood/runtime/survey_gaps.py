"""Says which of an existing project's tests guard nothing, and why."""

from collections.abc import Collection, Iterator, Sequence

from makegood.core.checks import Record
from makegood.core.text import count, one_line
from makegood.ecosystems import registry


def gaps_in(suites: Sequence[Record], files: Collection[str]) -> Iterator[str]:
    for suite in suites:
        name = f"`{suite.check.command}`"
        if not (suite.named_tests or suite.skipped):
            if not suite.failing:
                yield f"{name} names no test. Only its exit status counts, so a test that stops running goes unnoticed."
            elif suite.check.runner == "command":
                yield f"{name} names only the tests that fail, so one that stops running goes unnoticed."
        if suite.failing:
            yield f"{name}: {count(len(suite.failing), 'test')} failed already. {one_line(suite.reason, 240)}"
        if suite.skipped:
            yield f"{name}: {count(suite.skipped, 'test')} skipped."
    if paths := never_run(suites, files):
        more = f" and {len(paths) - 3:,} more" if paths[3:] else ""
        yield f"These look like test files, and no test in them ran: {', '.join(paths[:3])}{more}."


def never_run(suites: Sequence[Record], files: Collection[str]) -> list[str]:
    """Test files in a language that no suite covers, and those that a suite was given but said nothing of."""
    runners = [runner for suite in suites if (runner := registry.runner_of(suite.check))]
    if any(not runner.ecosystem for runner in runners):
        return []  # a bare command might run anything
    reported = {name.partition("::")[0] for suite in suites for name in (*suite.tests, *suite.failing)}
    paths = []
    for language, tests in registry.tests_by_language(files).items():
        if not (own := [runner for runner in runners if runner.ecosystem == language]):
            paths += tests
        elif reported.intersection(tests):  # its tests are named by their files
            paths += [path for path in tests if path not in reported and own[0].takes(path)]
    return sorted(paths)


def guards_anything(suite: Record) -> bool:
    """A bare command that names no passing test can still begin to fail."""
    return bool(suite.tests) or (suite.check.runner == "command" and not suite.skipped)
