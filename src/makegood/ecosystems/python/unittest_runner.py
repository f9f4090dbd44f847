"""The standard library's unittest."""

import shlex

from makegood.ecosystems.files import Files
from makegood.ecosystems.python.editing import after_imports, touching
from makegood.ecosystems.python.runners import UNITTEST_SAMPLE, PythonRunner, is_python_test, is_set_up_for_pytest
from makegood.ecosystems.test_runner import Sample, Tests


class Unittest(PythonRunner):
    name = "unittest"
    script = "run_unittest"
    built_in = runs_files_together = True
    prompt = "a Python test file for unittest, run from the root, which is on the import path"
    if_no_test = "Write methods named test_… in a subclass of unittest.TestCase."
    sample = Sample({"tests/test_it.py": UNITTEST_SAMPLE}, path="tests/test_it.py")

    def detect(self, project: Files) -> str | None:
        if not (tests := set(filter(is_python_test, project.names))) or is_set_up_for_pytest(project):
            return None
        cases = set(project.mentioning(["TestCase", "IsolatedAsyncioTestCase"])) - set(project.mentioning(["pytest"]))
        return "python3 -m unittest" if tests <= cases else None

    def command(self, path: str) -> str:
        return f"python3 -m unittest {shlex.quote(path)}"

    def marked(self, text: str, variable: str, name: str) -> str:
        case = f'class Test_{name}(__import__("unittest").TestCase):\n    def test(self):\n'
        return after_imports(text, f"{case}        {touching(variable, name)}\n")

    def files_of_suite(self, tests: Tests) -> list[str]:
        return list(tests.paths)


TEST_RUNNER = Unittest()
