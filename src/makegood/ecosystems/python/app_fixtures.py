"""Gives browser tests a file of fixtures that start the app, so that they need only pytest-playwright."""

import json
import posixpath
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from makegood.core.checks import Check, all_under, as_git_names
from makegood.ecosystems.files import Files
from makegood.ecosystems.python.editing import after_imports
from makegood.ecosystems.python.inside.imports import PLAYWRIGHT_PLUGIN
from makegood.execution.cache import Cache
from makegood.execution.environment import Additions, Environment

FILE = "app_fixtures.py"
IMPORT = re.compile(r"(?m)^from \.?app_fixtures import \*")
_TEMPLATE = Path(__file__).with_suffix(".py.txt")


def files_of(check: Check, files: Files) -> list[str]:
    paths = all_under(files.names, as_git_names([check.path or ""]))
    return [path for path in paths if path == check.path or re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", path)]


def beside(test: str) -> str:
    return posixpath.join(posixpath.dirname(test), FILE)


def written_for(check: Check, files: Files, start: str) -> Iterator[tuple[str, str]]:
    """Each file and its text. A check that does not freeze the fixtures runs with makegood's own, and gets none."""
    for test in (test for test in files_of(check, files) if beside(test) in check.frozen):
        text = _TEMPLATE.read_text().replace("{{ depth }}", str(test.count("/")))
        yield beside(test), text.replace("{{ start }}", json.dumps(start, ensure_ascii=False))
        if not IMPORT.search(source := files.text(test)):
            dot = "." * (posixpath.join(posixpath.dirname(test), "__init__.py") in files.names)
            yield test, after_imports(source, f"from {dot}app_fixtures import *  # noqa: F403\n")


def with_plugin(environment: Environment, cache: Cache, tree: Path, stop: threading.Event) -> Additions:
    """Makes pytest load makegood's pytest-playwright, in a project that has these fixtures and does not declare it."""
    declared = any((folder / "pytest_playwright").is_dir() for folder in environment.libraries)
    if declared or "browser" not in environment.sandbox.offers:
        return Additions()
    is_used = any(posixpath.basename(name) == FILE for name in Files.of(tree).names)
    return Additions(env={"PYTEST_PLUGINS": PLAYWRIGHT_PLUGIN} if is_used else {})
