"""Python packages: wheels are fetched, source archives are built with no network, and all go into one environment."""

import importlib.util
import json
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from makegood.core.errors import Halt
from makegood.packages.cache import digest
from makegood.packages.declared import Requirement, Unavailable, python_requirement
from makegood.packages.installer import INSIDE, Installer, Resolution

SITE = f"lib/python{sysconfig.get_python_version()}{'t' * ('t' in sys.abiflags)}/site-packages"

_QUIET = ("--no-cache-dir", "--disable-pip-version-check", "--no-input", "--no-color")
_MISSING = re.compile(r"No matching distribution found for (\S+)")
_CUT_OFF = re.compile(r"ReadTimeoutError|ProtocolError|IncompleteRead|incomplete-download|DO NOT MATCH THE HASHES")
_MOST_BUILDS = 30
_MOST_LATE_NEEDS = 4
_WARM_UP = """
import sys
sys.path.insert(0, sys.argv[1])
import pip._internal.cli.main, pip._internal.commands.download, pip._internal.commands.install
import pip._internal.commands.wheel, pip._internal.resolution.resolvelib.resolver, pip._internal.metadata.importlib
"""


class Pip(Installer):
    program = "pip"

    def platform(self) -> object:
        return self.sandbox.python, sys.version, platform.machine(), platform.libc_ver(), _paths_module()

    def fetch(self, requirements: Sequence[Requirement], earlier: Resolution, work: Path) -> Resolution:
        if not requirements:
            return Resolution()
        for name in ("sources", "built"):
            (work / name).mkdir(exist_ok=True)
        pins = {name: version for name, version in earlier.versions.items() if _fits(requirements, name, version)}
        self._gather(requirements, pins, work, work / "wheels")
        wheels = (parse_wheel_filename(wheel.name) for wheel in (work / "wheels").glob("*.whl"))
        return Resolution(versions=dict(sorted((name, str(version)) for name, version, *_ in wheels)))

    def install(self, resolution: Resolution, work: Path, folder: Path) -> None:
        self._lay_out(folder)
        if not resolution.versions:
            return
        options = ["--no-index", "--no-deps", "--ignore-installed", "--find-links", (work / "wheels").as_uri()]
        exact = [f"{name}=={version}" for name, version in resolution.versions.items()]
        argv = [str(folder / "bin/python"), "-I", str(self._pip / "pip"), "install", *_QUIET, "-q", *options, *exact]
        finished = self.offline(argv, folder, [self._pip, work / "wheels"])
        if finished.exit_code != 0:
            raise self.unavailable("The packages could not be installed.", finished)

    def _gather(self, requirements: Sequence[Requirement], pins: Mapping[str, str], work: Path, into: Path) -> None:
        """pip is stopped at each source archive that it picks, and asked again once that is a wheel."""
        for _ in range(_MOST_BUILDS):
            (work / "pins.txt").write_text("".join(f"{name}=={version}\n" for name, version in pins.items()))
            (work / "outcome.json").write_text("{}")
            options = ["--prefer-binary", "--find-links", "built", "--constraint", "pins.txt", "--dest", str(into)]
            finished = self.online([str(self._pip), *_QUIET, *options, *map(str, requirements)], work, [self._pip])
            outcome: dict[str, Any] = json.loads((work / "outcome.json").read_text())
            if "done" in outcome:
                return
            if "url" in outcome:
                raise Unavailable(f"A package needs {outcome['url']} from outside the registry, which is not fetched.")
            if "source" in outcome:
                self._build(outcome["name"], work / "sources" / outcome["source"], outcome["needs"], work)
            elif outcome.get("trouble") or _CUT_OFF.search(finished.stdout):
                raise self.unreachable(outcome.get("trouble") or "a download was cut off")
            elif clashing := {*re.findall(r"\(constraint\) ([\w-]+)==", finished.stdout)} & pins.keys():
                pins = {name: version for name, version in pins.items() if name not in clashing}
            else:
                missing = _MISSING.search(finished.stdout)
                sentence = f"The registry has no {missing[1]}." if missing else "pip could not get these packages."
                errors = finished.stdout[max(0, finished.stdout.find("ERROR")) :].partition("To fix this")[0]
                raise self.unavailable(sentence, finished, errors)
        raise Unavailable(f"These packages need more than {_MOST_BUILDS} builds from source.")

    def _build(self, name: str, archive: Path, needs: list[str], work: Path) -> None:
        begun = archive.with_name(f"{archive.name}.begun")
        if begun.exists():
            raise Unavailable(f"{name} has no wheel, and its source needs itself or builds something else.")
        begun.touch()
        tools, out = (Path(tempfile.mkdtemp(dir=work)) for _ in range(2))
        options = ["--no-index", "--no-deps", "--use-pep517", "--find-links", tools.as_uri()]
        argv = [self.sandbox.python, str(self._pip / "pip"), "wheel", *_QUIET, *options, str(archive)]
        for _ in range(_MOST_LATE_NEEDS):
            if requirements := [requirement for need in needs if (requirement := python_requirement(need))]:
                self._gather(requirements, {}, work, tools)
            finished = self.offline(argv, out, [self._pip, tools, archive])
            # A build can ask for more than its files declare.
            if not (late := [need for need in _MISSING.findall(finished.stdout) if need not in needs]):
                break
            needs = [*needs, *late]
        # It may have left anything here, and only its own wheel is taken.
        pattern = re.compile(re.sub(r"[-_.]+", "[_.]+", name) + r"-[^/]+\.whl", re.IGNORECASE)
        wheels = [path for path in out.iterdir() if pattern.fullmatch(path.name) and not path.is_symlink()]
        if finished.exit_code != 0 or len(wheels) != 1 or not wheels[0].is_file():
            raise self.unavailable(
                f"{name} has no wheel for this machine, and did not build with no network.", finished
            )
        wheels[0].rename(work / "built" / wheels[0].name)

    def _lay_out(self, folder: Path) -> None:
        """A virtual environment, on the very path of the interpreter that the sandbox shows."""
        python = Path(self.sandbox.python)
        (folder / SITE).mkdir(parents=True)
        (folder / "bin").mkdir()
        (folder / "lib64").symlink_to("lib")
        (folder / "pyvenv.cfg").write_text(f"home = {python.parent}\ninclude-system-site-packages = false\n")
        for name in ("python", "python3", f"python{sysconfig.get_python_version()}"):
            (folder / "bin" / name).symlink_to(python)
        (folder / "bin/pytest").write_text(
            f'#!/bin/sh\nexec {shlex.quote(str(folder / "bin/python"))} -m pytest "$@"\n'
        )
        (folder / "bin/pytest").chmod(0o755)
        (folder / SITE / "_makegood_paths.py").write_text(_paths_module())
        (folder / SITE / "~makegood.pth").write_text("import _makegood_paths; _makegood_paths.extend()\n")

    @cached_property
    def _pip(self) -> Path:
        """A folder with pip alone in it, compiled: nothing inside the sandbox could write its bytecode."""
        source = _find_pip()

        def unpack(folder: Path) -> None:
            if source.is_dir():
                shutil.copytree(source, folder / "pip")
            else:
                with zipfile.ZipFile(source) as wheel:
                    wheel.extractall(folder)
            subprocess.run([self.sandbox.python, "-I", "-c", _WARM_UP, folder], env={}, capture_output=True)

        return self.cache.folder(f"tool-{digest(str(source), source.stat().st_mtime_ns, sys.version)}", unpack)


def _find_pip() -> Path:
    """An environment that uv made has none, but its interpreter carries one for making others."""
    if (spec := importlib.util.find_spec("pip")) and spec.origin:
        return Path(spec.origin).parent
    places = (Path(sysconfig.get_path("stdlib"), "ensurepip/_bundled"), *Path("/usr/share").glob("python*-wheels"))
    if wheel := next((wheel for place in places for wheel in sorted(place.glob("pip-*.whl"), reverse=True)), None):
        return wheel
    fix = shlex.join(["uv", "pip", "install", "--python", sys.executable, "pip"])
    raise Halt("sandbox_unavailable", "Packages are fetched with pip, and this Python has none.", fix)


def _fits(requirements: Sequence[Requirement], name: str, version: str) -> bool:
    return all(
        SpecifierSet(requirement.range).contains(version, prereleases=True)
        for requirement in requirements
        if requirement.name == name
    )


def _paths_module() -> str:
    return (INSIDE / "project_paths.py").read_text()
