"""Runs tests through `manage.py test`, which sets up the databases. makegood replaces only the step that runs them."""

import os
import runpy
import sys
import unittest
from dataclasses import replace
from typing import Any

from ....execution.inside.task import Task
from . import run_unittest
from .failures import report_failure
from .imports import admit_project


def main(task: Task) -> int:
    def run(runner: unittest.TextTestRunner, suite: Any) -> unittest.TestResult:
        result = run_unittest.Result(task, "", "")
        for test in run_unittest.flatten(suite):
            if type(test).__name__ != "_FailedTest":
                task.report("found", result.name(test))
        suite.run(result)
        return result

    unittest.TextTestRunner.run = run  # type: ignore[assignment, method-assign]
    os.environ["DJANGO_TEST_PROCESSES"] = "1"
    labels = [task.path.removesuffix(".py").replace("/", ".")] if task.path else []
    admit_project(replace(task, path=""))  # an app's folder on the import path would load its models twice
    sys.argv = ["manage.py", "test", "--noinput", *labels]
    try:
        runpy.run_path("manage.py", run_name="__main__")
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            report_failure(task, "manage.py", error)
            return 1
    return 0
