"""Deploying a Python project."""

import posixpath
import re
import shlex
import sys

from makegood.ecosystems.deployment import Deployment
from makegood.ecosystems.files import Files
from makegood.ecosystems.python import app_fixtures
from makegood.ecosystems.python.manifests import PINS, read_manifests

_VERSION = "{}.{}".format(*sys.version_info)  # the sandbox's, on which the checks passed
_VARIABLE = (
    r"""(?:environ\.get\(|getenv\(|environ\[)\s*["'](?P<name>\w+)["']"""
    r"""(?:(?:\s*,|\)\s*or)\s*(?P<default>"[^"\n]*"|'[^'\n]*'|\d+))?"""
)


def deployment(project: Files) -> Deployment | None:
    sources = [name for name in project.names if name.endswith(".py")]
    if not sources:
        return None
    install: tuple[str, ...] = ()
    for_tests: tuple[str, ...] = ()
    for folder in project.packages_with("requirements.txt", "pyproject.toml", "requirements-dev.txt"):
        within = project.within(folder)
        lock = posixpath.join(folder, PINS) if PINS in within.names else ""
        if any(not each.for_developers for each in read_manifests(within).requirements):
            listed = "requirements.txt" in within.names
            what = (
                f"-r {shlex.quote(posixpath.join(folder, 'requirements.txt'))}"
                if listed
                else shlex.quote(f"./{folder}")
            )
            install += (f"pip install --no-cache-dir {what}" + (f" -c {shlex.quote(lock)}" if lock else ""),)
        for_tests += (f"pip install -r {shlex.quote(lock)}",) if lock else install[-1:]
    # The sandbox has these, so a project need not declare them.
    has_browser_checks = any(posixpath.basename(name) == app_fixtures.FILE for name in sources)
    uses_pytest = any("test" in name or name not in sources for name in project.mentioning(["pytest"]))
    if has_browser_checks or uses_pytest:
        for_tests += (f"pip install pytest{'-playwright' * has_browser_checks}",)
    version = found[0] if (found := re.match(r"\d+\.\d+", project.text(".python-version"))) else _VERSION
    return Deployment(
        image=f"python:{version}-slim",
        starts=r"\b(python[\d.]*|flask|gunicorn|uvicorn|waitress-serve|hypercorn|streamlit|fastapi)\b",
        variable=_VARIABLE,
        action="actions/setup-python@v6",
        action_inputs={"python-version": version},
        install=install,
        install_for_tests=for_tests,
        can_join=True,
    )
