"""Deploying a Node.js project."""

import re
import shutil
import subprocess
from functools import cache

from makegood.core.checks import in_folder
from makegood.ecosystems.deployment import Deployment
from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.manifests import install_folders, read_packages

_VARIABLE = (
    r"""process\.env(?:\.|\[["'])(?P<name>\w+)(?:["']\])?\)?"""
    r"""(?:\s*(?:\|\||\?\?)\s*(?P<default>"[^"\n]*"|'[^'\n]*'|\d+))?"""
)


def deployment(project: Files) -> Deployment | None:
    """A page's own scripts need no Node.js, so a project without a package.json must show that it runs there."""
    if not (project.folders_with("package.json") or project.mentioning(["node:", "process.env"])):
        return None
    declared = {folder: read_packages(project.within(folder)) for folder in install_folders(project)}
    install = tuple(
        in_folder(folder, "npm ci" if each.locks else "npm install")
        for folder, each in declared.items()
        if each.requirements
    )
    return Deployment(
        image=f"node:{_major_version()}-slim",
        starts=r"\b(node|npm|npx|next|vite|tsx)\b",
        variable=_VARIABLE,
        action="actions/setup-node@v6",
        action_inputs={"node-version": _major_version()},
        install=install,  # with the development packages, which a build needs
        install_for_tests=install,
        can_join=True,
        programs="node_modules/.bin" if install else "",
    )


@cache
def _major_version() -> str:
    """This machine's, on which the checks passed."""
    said = (
        subprocess.run(["node", "--version"], capture_output=True, text=True, cwd="/").stdout
        if shutil.which("node")
        else ""
    )
    return found[1] if (found := re.match(r"v(\d+)", said)) else "24"
