"""pytest: with makegood's own settings, or in an existing project with those that it had before the work."""

import shlex

from makegood.core.checks import Check, Contract
from makegood.ecosystems.files import Files
from makegood.ecosystems.python.editing import after_imports, touching
from makegood.ecosystems.python.pytest_settings import settings_file, with_conftests, with_settings
from makegood.ecosystems.python.runners import PythonRunner, is_python_test
from makegood.ecosystems.test_runner import Sample, source_of
from makegood.git import Repo

_SAMPLE = "def test_passes():\n    assert 1 == 1\n\n\ndef test_fails():\n    assert 1 == 2\n"


class Pytest(PythonRunner):
    name = "pytest"
    script = "run_pytest"
    runs_files_together = True
    prompt = "a Python test file for pytest, run from the root, which is on the import path"
    if_no_test = "Write functions named test_…."
    sample = Sample({"tests/test_it.py": _SAMPLE}, path="tests/test_it.py")

    def detect(self, project: Files) -> str | None:
        return "pytest" if any(map(is_python_test, project.names)) or settings_file(project) else None

    def command(self, path: str) -> str:
        return f"pytest {shlex.quote(path)}"

    def marked(self, text: str, variable: str, name: str) -> str:
        return after_imports(text, f"def test_{name}():\n    {touching(variable, name)}\n")

    def guard(self, repo: Repo, checkout: str, check: Check, contract: Contract) -> str:
        guarded = super().guard(repo, checkout, check, contract)
        if not check.native:
            return guarded
        if check.origin in ("builder", "project"):
            source = checkout if check.origin == "builder" else source_of(check, contract)
            return with_settings(repo, guarded, source, check.folder)
        return with_settings(repo, with_conftests(repo, guarded, contract.commit), contract.commit, check.folder)


TEST_RUNNER = Pytest()
