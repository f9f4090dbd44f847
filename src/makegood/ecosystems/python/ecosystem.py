"""The conventions of Python projects."""

import re
from collections.abc import Iterator
from pathlib import Path

from makegood.core.checks import in_folder, is_under
from makegood.ecosystems.ecosystem import Ecosystem
from makegood.ecosystems.files import Files
from makegood.ecosystems.python.app_fixtures import with_plugin
from makegood.ecosystems.python.deployment import deployment
from makegood.ecosystems.python.libraries import for_the_sandbox
from makegood.ecosystems.python.linters import python_linters
from makegood.ecosystems.python.manifests import install_folders, members_of
from makegood.ecosystems.python.merging import merge_lists
from makegood.ecosystems.python.readme import README_COMMANDS
from makegood.sandbox.needs import Language

TESTS = r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$"
CONFTEST = r"(^|/)conftest\.py$"
_RUN_FROM_HERE = rf"{TESTS}|^(conftest\.py|pytest\.ini)$"
_LOCK = r"(^|/)(uv|poetry|requirements)\.lock$"


def _import_path(tree: Path) -> dict[str, str]:
    """Puts src/ on PYTHONPATH, since the project is not installed."""
    return {"PYTHONPATH": str(tree.resolve() / "src")} if (tree / "src").is_dir() else {}


def _test_folders(project: Files) -> list[str]:
    """The packages in subfolders, unless there are tests or pytest settings outside them."""
    folders = sorted({*install_folders(project), *members_of(project), *project.packages_with("manage.py")} - {""})
    outermost = [folder for folder in folders if not any(folder.startswith(f"{other}/") for other in folders)]
    outside = (path for path in project.names if not is_under(path, tuple(folders)))
    is_whole = "[tool.pytest" in project.text("pyproject.toml") or any(re.search(_RUN_FROM_HERE, p) for p in outside)
    return [""] if is_whole or not folders else outermost


def _preparations(project: Files, folder: str) -> Iterator[str]:
    if "django" in project.within(folder).text("manage.py"):
        yield in_folder(folder, "python3 manage.py collectstatic --noinput")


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
    manifests=rf"(^|/)(requirements[^/]*\.txt|requirements/.*|pyproject\.toml)$|{_LOCK}",
    locks=_LOCK,
    described_by=r"pyproject\.toml|setup\.cfg",
    formatted_by=r"\.?ruff\.toml|\.flake8",
    never_stored=("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv", ".coverage", "*.pyc"),
    stale=r"(^|/)__pycache__/.*\.pyc$",
    load_error=r"\b(Import|ModuleNotFound|Syntax|Indentation)Error: |: No module named |can't open file ",
    readme=README_COMMANDS,
    prompt="Its pytest settings and conftest.py apply, and src/ is on the import path.",
    resolve_conflict=merge_lists,
    test_folders=_test_folders,
    preparations=_preparations,
    linters=python_linters,
    deployment=deployment,
    variables=_import_path,
    additions=with_plugin,
)
