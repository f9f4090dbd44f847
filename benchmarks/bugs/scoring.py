"""Puts one bug into a fresh clone of an app, and runs what was delivered with it."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from makegood.runtime.checking import check
from makegood.runtime.project import Project


class _Failed(Exception):
    pass


def first_failure(folder, only_start=False):
    """The start check runs first."""

    def seen(rerun):
        if rerun.result == "cannot run":
            raise SystemExit(f"{rerun.check} cannot run. {rerun.reason}")
        if rerun.result == "failed" or only_start:
            raise _Failed(rerun if rerun.result == "failed" else None)

    try:
        check(Project(folder), (), seen)
    except _Failed as failed:
        return failed.args[0]
    return None


@contextmanager
def clone_with(app, bug=None):
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        subprocess.run(["git", "clone", "--quiet", app, folder], check=True)
        if bug:
            file = Path(folder, bug["path"])
            file.write_text(file.read_text().replace(bug["old"], bug["new"]))
        yield Path(folder)
