"""Runs again checks that have passed before, several files to a process where that saves its start."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence

from makegood.checks.checker import Checker
from makegood.core.checks import Check, Contract, Record
from makegood.ecosystems import registry

_MOST_FILES = 20
_QUICK_SECONDS = 2


def rerun(checker: Checker, earlier: Sequence[Record], commit: str, contract: Contract) -> list[Record]:
    """Files that fail together are run alone, so each failure is a check's own."""
    groups = defaultdict[Check, list[Record]](list)
    for record in earlier:
        groups[_group_of(record)].append(record)
    parts = [
        (key, same[at : at + _MOST_FILES]) for key, same in groups.items() for at in range(0, len(same), _MOST_FILES)
    ]

    def run(part: tuple[Check, list[Record]]) -> list[Record]:
        group, records = part
        if len(records) > 1:
            check, expected = group.but(only=[r.check.path for r in records]), [t for r in records for t in r.tests]
            if (whole := checker.run(check, commit, contract, expected=expected, retry=False)).passed:
                return [_part_of(whole, record, records) for record in records]
        return [checker.run(record.check, commit, contract, expected=record.tests) for record in records]

    return [record for records in checker.each(run, parts) for record in records]


def _group_of(record: Record) -> Check:
    check = record.check
    runner, folder = registry.runner_of(check), posixpath.dirname(check.path or "")
    is_file = runner and check.path and runner.takes(check.path) and not check.folder
    if runner and runner.runs_files_together and is_file and folder and record.seconds < _QUICK_SECONDS:
        return check.but(path=folder, criterion=None)
    return check


def _part_of(whole: Record, earlier: Record, group: Sequence[Record]) -> Record:
    """Any of them may have opened a file that none opened before."""
    check, inputs = earlier.check, None
    if whole.inputs is not None and earlier.inputs is not None:
        new = set(whole.inputs).difference(*(record.inputs or () for record in group))
        inputs = tuple(sorted(new.union(earlier.inputs)))
    tests = tuple(name for name in whole.tests if name.startswith(f"{check.path}::"))
    return earlier.model_copy(update={"commit": whole.commit, "tests": tests, "inputs": inputs, "flaky": False})
