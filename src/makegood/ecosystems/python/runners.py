"""What Python's test runners share. Each runs in the sandbox as a script of inside/, which writes the report."""

import re
from dataclasses import replace
from typing import ClassVar

from makegood.core.checks import Check, Contract, as_git_names, is_under
from makegood.ecosystems.files import Files
from makegood.ecosystems.python.ecosystem import CONFTEST, TESTS
from makegood.ecosystems.python.inside.imports import RESERVED
from makegood.ecosystems.python.pytest_settings import settings_file
from makegood.ecosystems.shadowing import without_shadowing_files
from makegood.ecosystems.test_runner import RunnerReport, TestRunner, Tests
from makegood.execution.report import only, read_report
from makegood.execution.workspace import CheckWorkspace
from makegood.git import Repo

UNITTEST_SAMPLE = """\
import unittest


class Test(unittest.TestCase):
    def test_passes(self):
        self.assertEqual(1, 1)

    def test_fails(self):
        self.assertEqual(1, 2)
"""


class PythonRunner(TestRunner):
    ecosystem = "python"
    script: ClassVar[str]
    in_own_python: ClassVar[bool] = False  # it imports a compiled package of makegood's, which fits no other version

    def takes(self, path: str) -> bool:
        return is_python_test(path)

    def guard(self, repo: Repo, checkout: str, check: Check, contract: Contract) -> str:
        checkout = without_shadowing_files(repo, checkout, check, contract)
        if check.origin in ("builder", "project"):
            return checkout
        own = as_git_names(check.frozen)
        others = [path for path in repo.files(checkout) if re.search(CONFTEST, path) and not is_under(path, own)]
        return repo.with_files(checkout, dict.fromkeys(others))

    def files_of_suite(self, tests: Tests) -> list[str]:
        """The test files to give the script. If there are none, the script finds the tests itself."""
        return list(tests.check_run.check.only)

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        check_run = tests.check_run
        finished = workspace.script(
            f"ecosystems.python.inside.{self.script}",
            python=workspace.sandbox.python if self.in_own_python else "",
            path="" if tests.is_suite else tests.own[0],
            own=list(tests.own),
            start=check_run.start or "",
            native=check_run.check.native,
            suite=tests.is_suite,
            files=self.files_of_suite(tests) if tests.is_suite else list(check_run.check.only),
            left_out=sorted(check_run.left_out),
        )
        result, entries = workspace.result(tests.command, finished), read_report(workspace)
        clashes = sorted(path.name for path in workspace.tree.glob("*.py") if path.stem in RESERVED)
        if clashes and only(entries, "failed"):
            note = f"Tests cannot import {', '.join(clashes)}: the standard library or the runner has that name."
            result = replace(result, output=f"{result.output}\n\n{note}")
        return RunnerReport(result, entries)


def is_python_test(path: str) -> bool:
    return bool(re.search(TESTS, path))


def is_set_up_for_pytest(project: Files) -> bool:
    return bool(settings_file(project) or any(re.search(CONFTEST, path) for path in project.names))
