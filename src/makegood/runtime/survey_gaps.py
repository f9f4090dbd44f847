"""Says which of an existing project's tests guard nothing, and why."""

import re
from collections.abc import Collection, Iterator, Sequence

from makegood.checks.baseline import not_begun
from makegood.core.checks import Record, is_under
from makegood.core.text import count, one_line
from makegood.ecosystems import registry

_MANY_FAILURES = 3  # and a tenth of a suite
_NAMED_AS_A_TEST = re.compile(r"\.(test|spec)\.\w+$")
_SAMPLES = re.compile(r"(^|/)(examples?|templates?|fixtures?|testdata|vendor|docs?|node_modules)/")


def gaps_in(suites: Sequence[Record], files: Collection[str]) -> Iterator[str]:
    for suite in suites:
        name = f"`{suite.check.typed}`"
        if not_begun(suite):
            yield f"{name} cannot run, so its tests guard nothing. {one_line(suite.reason, 240)}"
            continue
        if not (suite.named_tests or suite.skipped):
            if not suite.failing:
                yield f"{name} names no test. Only its exit status counts, so a test that stops running goes unnoticed."
            elif suite.check.runner == "command":
                yield f"{name} names only the tests that fail, so one that stops running goes unnoticed."
        if suite.failing:
            yield f"{name}: {count(len(suite.failing), 'test')} failed already. {one_line(suite.reason, 240)}"
        if suite.skipped:
            yield f"{name}: {count(suite.skipped, 'test')} skipped."
    if any(suite.failing or suite.skipped or not_begun(suite) for suite in suites):  # these may be the cause
        yield from dict.fromkeys(note for suite in suites for note in suite.notes)
    if paths := never_run(suites, files):
        more = f" and {len(paths) - 3:,} more" if paths[3:] else ""
        yield f"These look like test files, and no test in them ran: {', '.join(paths[:3])}{more}."


def never_run(suites: Sequence[Record], files: Collection[str]) -> list[str]:
    """Test files in a language that no suite covers, and those that a suite was given but said nothing of."""
    runners = [(runner, suite.check.folder) for suite in suites if (runner := registry.runner_of(suite.check))]
    reported = {name.partition("::")[0] for suite in suites for name in (*suite.tests, *suite.failing)}
    paths = []
    for language, tests in registry.tests_by_language(files).items():
        for path in (path for path in tests if path not in reported and not _SAMPLES.search(path)):
            # A bare command might run anything in its folder.
            around = [
                (r, at) for r, at in runners if r.ecosystem in ("", language) and (not at or is_under(path, (at,)))
            ]
            runner, folder = max(around, key=lambda pair: (not pair[0].ecosystem, len(pair[1])), default=(None, ""))
            names_files = any(each.startswith(folder) for each in reported.intersection(tests))
            if not runner or (
                runner.ecosystem and names_files and (runner.takes(path) or _NAMED_AS_A_TEST.search(path))
            ):
                paths.append(path)
    return sorted(paths)


def falls_short(suites: Sequence[Record], files: Collection[str]) -> bool:
    """Whether many tests fail or none was found, in a way that some set-up might change."""
    began = [suite for suite in suites if suite.exit_code is not None]
    many_fail = any(len(s.failing) >= max(_MANY_FAILURES, len(s.tests) / 9) or s.broken for s in began)
    return many_fail or (not suites and bool(never_run(suites, files)))


def guards_anything(suite: Record) -> bool:
    """A bare command that names no passing test can still begin to fail."""
    return bool(suite.tests) or (suite.check.runner == "command" and not suite.skipped)
