"""The conventions of Python projects."""

from pathlib import Path

from makegood.ecosystems.ecosystem import Ecosystem
from makegood.ecosystems.python.libraries import for_the_sandbox
from makegood.ecosystems.python.linters import python_linters
from makegood.ecosystems.python.merging import merge_lists
from makegood.sandbox.needs import Language

TESTS = r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$"
CONFTEST = r"(^|/)conftest\.py$"


def _import_path(tree: Path) -> dict[str, str]:
    """Puts src/ on PYTHONPATH, since the project is not installed."""
    return {"PYTHONPATH": str(tree.resolve() / "src")} if (tree / "src").is_dir() else {}


ECOSYSTEM = Ecosystem(
    language=Language(
        "python",
        # Python's sqlite3 module meets a need for SQLite.
        aliases="py|python3|cpython|pytest|unittest|sqlite|sqlite3|stdlib|python standard library",
        system_packages=("python3", "python3", "python", "python3", "python3"),
        on_macos="python",
        libraries=for_the_sandbox,
        commands=("pytest",),
    ),
    tests=TESTS,
    test_plugins=CONFTEST,
    manifests=r"^(requirements[^/]*\.txt|requirements/.*|pyproject\.toml)$",
    described_by=r"pyproject\.toml|setup\.cfg",
    formatted_by=r"\.?ruff\.toml|\.flake8",
    never_stored=("__pycache__", ".pytest_cache", ".venv", "*.pyc"),
    stale=r"(^|/)__pycache__/.*\.pyc$",
    prompt="Its pytest settings and conftest.py apply, and src/ is on the import path.",
    resolve_conflict=merge_lists,
    linters=python_linters,
    variables=_import_path,
)
