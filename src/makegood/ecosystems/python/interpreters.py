"""Finds an installed Python that a project runs on. None is downloaded."""

import json
import os
import platform
import subprocess
import time
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from uv import find_uv_bin

from makegood.core.errors import Halt
from makegood.sandbox.host import base_python, prefix_of

_OLDEST = Version("3.11")  # that makegood's scripts run on
_MINORS = tuple(range(_OLDEST.minor, 40))


class Interpreter(NamedTuple):
    path: Path
    version: str

    @property
    def minor(self) -> str:
        return ".".join(self.version.split(".")[:2])

    @property
    def site(self) -> str:
        return f"lib/python{self.minor}{'t' * self.path.name.endswith('t')}/site-packages"

    @property
    def folders(self) -> list[Path]:
        """What a command must be shown to run it."""
        return [] if self == OWN else prefix_of(self.path)


OWN = Interpreter(base_python(), platform.python_version())


@cache
def uv_program() -> Path:
    return Path(find_uv_bin()).resolve()


def interpreter_for(range: str, preferred: str) -> Interpreter:
    """The preferred version if it is installed, or else makegood's own if that fits, or else the oldest that does."""
    wanted = SpecifierSet()
    with suppress(InvalidSpecifier):
        wanted = SpecifierSet(range)
    if OWN.version in wanted and preferred in ("", OWN.minor):
        return OWN
    fitting = [each for each in (OWN, *_installed(int(time.monotonic() // 60))) if each.version in wanted]
    if found := next((each for each in fitting if each.minor == preferred), next(iter(fitting), None)):
        return found
    newer = (f"3.{minor}" for minor in _MINORS if any(f"3.{minor}.{patch}" in wanted for patch in (0, 99)))
    if version := next(newer, None):
        sentence = f"The project needs Python {range}, and this machine has none that fits."
        raise Halt("sandbox_unavailable", sentence, f"{uv_program()} python install {version}")
    return OWN  # it asks for one that is too old, and may well run on this


def version_for(range: str, preferred: str) -> str:
    """The version that a requirement's marker is tested against."""
    with suppress(Halt):
        return interpreter_for(range, preferred).version
    return OWN.version


@lru_cache(maxsize=1)
def _installed(minute: int) -> list[Interpreter]:
    """It is asked again each minute, since the operator may install one and then resume."""
    # pyenv's shims answer only for the version that is selected.
    of_pyenv = Path(os.environ.get("PYENV_ROOT") or Path("~/.pyenv").expanduser()).glob("versions/3.*/bin")
    folders = [*(folder for folder in os.get_exec_path() if not folder.endswith("/shims")), *map(str, of_pyenv)]
    argv = [
        str(uv_program()),
        "python",
        "list",
        "--only-installed",
        "--no-config",
        "--no-cache",
        "--output-format=json",
    ]
    # From the root, because a project's own files could choose the answer.
    env = os.environ | {"PATH": os.pathsep.join(folder for folder in folders if Path(folder).is_absolute())}
    listed = subprocess.run(argv, cwd="/", env=env, capture_output=True, timeout=120, check=False).stdout
    usable = (each for each in json.loads(listed or b"[]") if each["implementation"] == "cpython")
    found = {Interpreter(Path("/", each["path"]).resolve(), each["version"]) for each in usable}
    return sorted((each for each in found if Version(each.version) >= _OLDEST), key=lambda e: (Version(e.version), e))
