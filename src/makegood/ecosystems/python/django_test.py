"""Django's `manage.py test`, which sets up the databases."""

import shlex

from makegood.ecosystems.files import Files
from makegood.ecosystems.python.runners import UNITTEST_SAMPLE, PythonRunner, is_python_test, is_set_up_for_pytest
from makegood.ecosystems.python.unittest_runner import Unittest
from makegood.ecosystems.test_runner import Sample

_MANAGE = """\
import sys

from django.conf import settings
from django.core.management import execute_from_command_line

settings.configure()
execute_from_command_line(sys.argv)
"""


class Django(PythonRunner):
    name = "django"
    script = "run_django"
    runs_kind = "unittest"
    runs_scripts = True
    suite_prompt = "A check of kind `unittest` runs through `manage.py test`, so it can use django.test."
    if_no_test = Unittest.if_no_test
    sample = Sample({"manage.py": _MANAGE, "requirements.txt": "django\n", "test_it.py": UNITTEST_SAMPLE}, "test_it.py")

    def detect(self, project: Files) -> str | None:
        uses_it = "django" in project.text("manage.py") and not is_set_up_for_pytest(project)
        return "python3 manage.py test" if uses_it and any(map(is_python_test, project.names)) else None

    def takes(self, path: str) -> bool:
        return False  # it finds its tests itself, and names them by module

    def command(self, path: str) -> str:
        return f"python3 -m unittest {shlex.quote(path)}"


TEST_RUNNER = Django()
