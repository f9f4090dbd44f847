"""Runs a unittest file, or those in a folder."""

import importlib.util
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....execution.inside.task import Task
from .failures import report_failure, report_skip
from .imports import admit_project


class Result(unittest.TestResult):
    def __init__(self, task: Task, path: str, module: str) -> None:
        super().__init__()
        self._task, self._path, self._module = task, path, module
        self.clean = True

    def name(self, test: unittest.TestCase) -> str:
        if not self._path:
            return test.id()
        return f"{self._path}::{test.id().replace(self._module + '.', '', 1)}"

    def addSuccess(self, test: unittest.TestCase) -> None:
        self._task.report("passed", self.name(test))

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self.clean = False
        report_failure(self._task, self.name(test), err[1])

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.addError(subtest, err)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        report_skip(self._task, self.name(test), reason, sys.exception())

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.addUnexpectedSuccess(test)

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self._task.report("skipped", self.name(test), "it is marked as an expected failure")


def main(task: Task) -> int:
    files = (
        [Path(task.root, file) for file in task.files]
        if task.suite or task.files
        else _files_at(Path(task.root, task.path))
    )
    admit_project(task)
    results = [run_file(task, file) for file in files]
    return 0 if all(results) else 1


def _files_at(target: Path) -> list[Path]:
    return sorted({*target.rglob("test*.py"), *target.rglob("*_test.py")}) if target.is_dir() else [target]


def run_file(task: Task, file: Path) -> bool:
    path = file.relative_to(task.root)
    module = ".".join(part.replace(".", "_") for part in path.with_suffix("").parts)
    try:
        suite = _load(file, module)
    except BaseException as error:
        report_failure(task, str(path), error)
        return False
    result = Result(task, str(path), module)
    for test in flatten(suite):
        task.report("found", result.name(test))
    suite.run(result)
    return result.clean


def _load(file: Path, name: str) -> unittest.TestSuite:
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        return unittest.TestSuite()
    if str(file.parent) not in sys.path:
        sys.path.insert(1, str(file.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    # unittest would call this hook itself, even one that came with `import *`, and turn its errors into a test.
    hook = vars(module).pop("load_tests", None)
    loader = unittest.TestLoader()
    suite = loader.loadTestsFromModule(module)
    return hook(loader, suite, None) if hook and hook.__globals__ is vars(module) else suite


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]
