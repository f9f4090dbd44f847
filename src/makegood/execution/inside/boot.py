"""`python -I boot.py SCRIPT FOLDER` runs a script, named by its module within makegood, on the task in FOLDER."""

import importlib
import site
import sys
import types
from pathlib import Path

PACKAGE = "_makegood_inside"
_TASK = "execution.inside.task"


def main(script: str, folder: str) -> int:
    # A package of its own name, since importing `makegood` would bring in all of its dependencies.
    for module in (_TASK, script):
        _add_packages_above(module)
    task = importlib.import_module(f"{PACKAGE}.{_TASK}").Task.read(Path(folder))
    sys.path[:] = [entry for entry in sys.path if entry not in site.getsitepackages()] + task.libraries
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    exit_code = int(importlib.import_module(f"{PACKAGE}.{script}").main(task))
    task.report("end")
    return exit_code


def _add_packages_above(module: str) -> None:
    """Registers empty parent packages for the module, since the sandbox shows only the `inside` folders."""
    parts = module.split(".")
    for depth in range(len(parts)):
        name = ".".join([PACKAGE, *parts[:depth]])
        package = sys.modules.setdefault(name, types.ModuleType(name))
        package.__path__ = [str(Path(__file__).parents[2].joinpath(*parts[:depth]))]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
