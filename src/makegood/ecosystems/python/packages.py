"""Python packages, in a `.venv`. uv or Poetry says what a project's lock file fixes, and uv installs it."""

import platform
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from makegood.core.text import one_line, some_of
from makegood.ecosystems.declared import Declared, Requirement, Unavailable
from makegood.ecosystems.files import Files
from makegood.ecosystems.package_manager import Added, PackageManager, Resolution, declared_in
from makegood.ecosystems.python.declaring import declaring, file_for
from makegood.ecosystems.python.index import python_index
from makegood.ecosystems.python.inside.project_paths import LIBRARIES, SOURCES
from makegood.ecosystems.python.interpreters import Interpreter, interpreter_for
from makegood.ecosystems.python.lock_tools import LOCK_TOOLS, LockTool
from makegood.ecosystems.python.manifests import PINS, PythonDeclared, install_folders, pins_in, read_manifests
from makegood.ecosystems.python.own_package import simulated_install, write_version_file
from makegood.ecosystems.python.requirements import python_requirement
from makegood.ecosystems.python.wheels import NoWheel, Wheels
from makegood.execution.cache import digest
from makegood.execution.environment import Additions

_VENV = ".venv"
_PATHS_MODULE = Path(__file__).resolve().with_name("inside") / "project_paths.py"
_PINS_HEADING = f"# Every package at the version that was tested. To install them: pip install -r {PINS}\n"
_Packages = list[dict[str, Any]]  # as a pylock.toml has them


class PythonPackages(PackageManager):
    name = "python"
    label = "Python"
    program = "pip"
    shows_settings = "`pip config list`"
    files = "requirements*.txt, pyproject.toml"
    argument = 'Requirements, such as "flask" or "django>=5,<6".'
    prompt = "Write any pyproject.toml first; it writes requirements.txt itself."

    folders = staticmethod(install_folders)
    read = staticmethod(read_manifests)
    find_index = staticmethod(python_index)
    parse = staticmethod(python_requirement)

    def is_built_in(self, requirement: Requirement) -> bool:
        return requirement.label == "pytest" and metadata.version("pytest") in SpecifierSet(requirement.range)

    def has_any(self, declared: Declared) -> bool:
        needed = not all(map(self.is_built_in, declared.requirements))
        return needed or bool(_python(declared).own_packages or (declared.extra and declared.manifests))

    def platform(self, declared: Declared) -> object:
        return _interpreter(declared), platform.machine(), platform.libc_ver(), _PATHS_MODULE.read_text()

    def fetch(self, declared: Declared, earlier: Resolution, work: Path) -> Resolution:
        declared, notes, locks = _python(declared), list[str](), {}
        wheels = Wheels(self, _interpreter(declared), work)
        if tool := self._tool(declared):
            locks[tool.lock], exported = tool.locked(
                declared.locks.get(tool.lock) or earlier.locks.get(tool.lock, ""), work
            )
            packages = self._locked(wheels, exported, declared, notes)
        else:
            preferred = earlier.versions | pins_in(declared.locks.get(PINS, "")) | declared.pins
            packages = self._declared(wheels, declared, preferred, notes)
            pins = [f"{package['name']}=={package['version']}\n" for package in packages]
            locks |= {PINS: "".join([_PINS_HEADING, *pins])} if pins else {}
        versions = {package["name"]: package["version"] for package in packages}
        if extra := [str(each) for text in declared.extra if (each := python_requirement(text))]:
            packages += [each for each in wheels.resolve(extra, versions) if each["name"] not in versions]
            versions = {package["name"]: package["version"] for package in packages}
        wheels.list_for_install(packages)
        return Resolution(versions=versions, locks=locks, of=digest(wheels.hashes), notes=tuple(notes))

    def install(self, declared: Declared, resolution: Resolution, work: Path, folder: Path) -> list[str]:
        python = _interpreter(declared)
        _lay_out(venv := folder / _VENV, python)
        if resolution.versions:
            Wheels(self, python, work).unpack(venv)
            self.offline([str(python.path), "-I", "-S", "-m", "compileall", "-qq", "-j0", "lib"], venv, python.folders)
        return []

    def attach(self, declared: Declared, folder: Path, tree: Path, inside: Path) -> Additions:
        declared, python, venv = _python(declared), _interpreter(declared), tree / _VENV
        own = [simulated_install(self.cache, package) for package in declared.own_packages]
        for package in declared.own_packages:
            write_version_file(self.sandbox, package, tree / package.folder, self.stop)
        sources = [*(tree / each.folder / each.source for each in declared.own_packages), *(e / "site" for e in own)]
        env = {
            "VIRTUAL_ENV": str(venv),
            LIBRARIES: str(self.sandbox.libraries[0]),
            SOURCES: "\n".join(map(str, sources)),
        }
        bins, readable = [each / "bin" for each in own], [folder, *own, *python.folders]
        if tool := self._tool(declared):
            program, shown = tool.program()
            bins, readable, env = [*bins, program.parent], readable + shown, env | tool.env
        return Additions(
            path_before=(venv / "bin",),
            path_after=tuple(bins),
            env=env,
            readable=tuple(readable),
            interpreter=str(venv / "bin/python"),
            libraries=(venv / python.site,),
            shown_as={folder: "."},
            copies={_VENV: folder / _VENV},
        )

    def add(
        self,
        files: Files,
        member: str,
        requirements: Sequence[Requirement],
        dev: bool,
        work: Path,
        resolve: Callable[[Mapping[str, str]], Resolution],
    ) -> Added:
        own, prefix = files.within(member), f"{member}/" * bool(member)
        known = read_manifests(own).requirements
        new = [each for each in requirements if each.range or not any(other.covers(each) for other in known)]

        def edits_for(requirements: Sequence[Requirement]) -> dict[str, str]:
            edits: dict[str, str] = {}
            for requirement in requirements:
                edits |= declaring(own.edited(edits), requirement, dev=dev)
            return {prefix + name: text for name, text in edits.items()}

        versions, exact = resolve(edits_for(new)).versions, {}
        for each in new:
            file, version = file_for(own, each, dev=dev), versions.get(each.name)
            # Others install a package beside their own, so pyproject.toml gets `>=` unless a range was asked for.
            floor = file == "pyproject.toml" and not each.range and "+" not in (version or "")
            exact[replace(each, range=f"{'>=' if floor else '=='}{version}") if version else each] = prefix + file
        told = [f"{each} was declared already." for each in requirements if each not in new]
        return Added(edits=edits_for(list(exact)), told=(*told, *(declared_in(*pair) for pair in exact.items())))

    def _tool(self, declared: PythonDeclared) -> LockTool | None:
        return LOCK_TOOLS[declared.tool](self, declared, _interpreter(declared)) if declared.tool else None

    def _declared(
        self, wheels: Wheels, declared: PythonDeclared, preferred: Mapping[str, str], notes: list[str]
    ) -> _Packages:
        if all(map(self.is_built_in, declared.requirements)):
            return []
        wheels.hashes = {each.name: each.hashes for each in declared.requirements if each.hashes}
        try:
            return wheels.resolve(list(map(str, declared.requirements)), preferred)
        except Unavailable as failure:
            # A tool for the project's own developers, if it cannot be installed, need not stop its tests.
            optional = [each for each in declared.requirements if each.for_developers and each in declared.inherited]
            named = [each for each in optional if isinstance(failure, NoWheel) and each.name == failure.name]
            if not (dropped := named or optional):
                raise
            notes.append(f"Not installed: {some_of([each.name for each in dropped])}. {_first_line(failure)}")
            rest = [each for each in declared.requirements if each not in dropped]
            return self._declared(wheels, replace(declared, requirements=rest), preferred, notes)

    def _locked(self, wheels: Wheels, exported: str, declared: PythonDeclared, notes: list[str]) -> _Packages:
        """Each locked package is installed by itself, so one that cannot be had need not stop the rest."""
        wanted, outside = {}, []
        for line in re.sub(r"\\\n|(?m:^\s*#.*)", " ", exported).splitlines():
            if (text := re.sub(r"\s+--hash=\S+", "", line).strip()) and not text.startswith(("-", ".")):
                try:
                    if requirement := python_requirement(text, _interpreter(declared).version):
                        wanted[requirement.name] = f"{requirement.name}{requirement.range}"
                        wheels.hashes[requirement.name] = tuple(re.findall(r"--hash=sha256:(\w+)", line))
                except Unavailable:
                    outside.append(text.split()[0])
        notes += [f"These come from outside the registry, so they are not installed: {some_of(outside)}."] * bool(
            outside
        )
        new = {each.name for each in declared.requirements if each not in declared.inherited}
        while wanted:
            try:
                return wheels.resolve(list(wanted.values()), {}, "--no-deps")
            except NoWheel as failure:
                if failure.name in new or not wanted.pop(failure.name, None):
                    raise
                notes.append(f"Not installed: {failure.name}. {_first_line(failure)}")
        return []


def _python(declared: Declared) -> PythonDeclared:
    assert isinstance(declared, PythonDeclared)
    return declared


def _interpreter(declared: Declared) -> Interpreter:
    return interpreter_for(_python(declared).python, _python(declared).preferred_python)


def _first_line(failure: Exception) -> str:
    return one_line(str(failure).partition("\n")[0], 200)


def _lay_out(venv: Path, python: Interpreter) -> None:
    """Creates a virtual environment that works wherever it is copied, and links to the interpreter's exact path."""
    (venv / python.site).mkdir(parents=True)
    (venv / "bin").mkdir()
    (venv / "lib64").symlink_to("lib")
    (venv / ".gitignore").write_text("*\n")
    settings = {"home": python.path.parent, "include-system-site-packages": "false", "relocatable": "true"}
    (venv / "pyvenv.cfg").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
    for name in ("python", "python3", f"python{python.minor}"):
        (venv / "bin" / name).symlink_to(python.path)
    (venv / "bin/pytest").write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -m pytest "$@"\n')
    (venv / "bin/pytest").chmod(0o755)
    (venv / python.site / "_makegood_paths.py").write_text(_PATHS_MODULE.read_text())
    (venv / python.site / "~makegood.pth").write_text("import _makegood_paths; _makegood_paths.extend()\n")


PACKAGE_MANAGER = PythonPackages
