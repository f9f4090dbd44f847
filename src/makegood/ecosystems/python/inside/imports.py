"""Puts the project on the import path without letting it replace the runner."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from ....execution.inside.task import Task

_RUNNER = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "playwright", "greenlet", "pyee"}
_RUNNER |= {"pytest_playwright"}
PLAYWRIGHT_PLUGIN = "pytest_playwright.pytest_playwright"
# What the runner imports if it happens to be there.
_OPTIONAL = {"argcomplete", "colorama", "exceptiongroup", "typing_extensions", "sitecustomize", "usercustomize"}
RESERVED = sys.stdlib_module_names | _RUNNER | _OPTIONAL


class _Guard:
    """Finds reserved modules and the test's helpers before `sys.path` is searched, since tests often change it."""

    def __init__(self, test: Path, folder: Path) -> None:
        self._trusted = list(sys.path)
        # Plain names, since a Path for each file is slow in a folder of many tests.
        names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
        self._helpers = {name.removesuffix(".py") for name in names if name.endswith(".py") and name != test.name}
        self._folder = folder

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name in RESERVED:
            if spec := PathFinder.find_spec(name, self._trusted):
                return spec
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return PathFinder.find_spec(name, [str(self._folder)]) if name in self._helpers else None


def admit_project(task: Task) -> None:
    test = Path(task.root, task.path)
    folder = test if test.is_dir() else test.parent
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Guard(test, folder))
    source = [f"{task.root}/src"] if task.native and Path(task.root, "src").is_dir() else []
    source += os.environ.get("MAKEGOOD_SOURCES", "").splitlines()  # where the project is a package
    sys.path[:0] = [*source, task.root, str(folder)]
    sys.argv = [task.path]
