"""Provides what installing the project would add, its version and entry points, without running its build."""

import os
import re
import threading
from dataclasses import astuple, dataclass
from pathlib import Path

from makegood.execution.cache import Cache, digest
from makegood.sandbox import Command, Sandbox

_SCRIPT = """\
#!/usr/bin/env python3
import sys
from pkgutil import resolve_name

del sys.path[0]
sys.exit(resolve_name({target!r})())
"""


@dataclass(frozen=True)
class OwnPackage:
    """The project, as a Python package."""

    name: str
    version: str
    entry_points: tuple[tuple[str, str], ...]  # (group, `name=target`)
    source: str  # the folder from which it is imported
    version_file: str = ""  # a module that its build would write
    folder: str = ""  # for a member of a workspace


def write_version_file(sandbox: Sandbox, own_package: OwnPackage, tree: Path, stop: threading.Event) -> None:
    """Writes the file as setuptools-scm or hatch-vcs would, but in the sandbox, since its folder could be a link."""
    if not own_package.version_file or os.path.lexists(tree / own_package.version_file):
        return
    numbers = tuple(map(int, re.findall(r"\d+", own_package.version)[:3]))
    text = f"__version__ = version = {own_package.version!r}\n__version_tuple__ = version_tuple = {numbers}\n"
    sandbox.run(Command(["tee", own_package.version_file], tree, 60, stdin=text.encode()), stop)


def simulated_install(cache: Cache, own_package: OwnPackage) -> Path:
    """A cached folder that imitates the installed project: bin/ for PATH, and site/ for the import path."""

    def fill(folder: Path) -> None:
        info = folder / "site" / f"{own_package.name.replace('-', '_')}-{own_package.version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {own_package.name}\nVersion: {own_package.version}\n"
        )
        groups = dict.fromkeys(group for group, _ in own_package.entry_points)
        lines = {group: [line for each, line in own_package.entry_points if each == group] for group in groups}
        (info / "entry_points.txt").write_text("".join(f"[{g}]\n" + "\n".join([*lines[g], ""]) for g in groups))
        (folder / "bin").mkdir()
        for name, _, target in (line.partition("=") for line in lines.get("console_scripts", [])):
            (folder / "bin" / name).write_text(_SCRIPT.format(target=target))
            (folder / "bin" / name).chmod(0o755)

    return cache.folder(f"project-{digest(astuple(own_package), _SCRIPT)}", fill)
