"""The one place that gives a checkout its environment, and that adds packages to it."""

import errno
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet

from makegood.core.checks import is_under
from makegood.core.errors import Halt
from makegood.core.settings import ProjectSettings
from makegood.core.text_file import TextFile
from makegood.git.disk import put
from makegood.packages import go
from makegood.packages.cache import Cache
from makegood.packages.declared import (
    Declared,
    Files,
    Language,
    Requirement,
    Unavailable,
    npm_requirement,
    python_requirement,
)
from makegood.packages.declaring import declaring, file_for
from makegood.packages.environment import Environment
from makegood.packages.inside.project_paths import SOURCES
from makegood.packages.installed import Installed, InstalledPackages
from makegood.packages.itself import stand_in, write_version_file
from makegood.packages.manifests import read_declared
from makegood.packages.npm import MODULES, Npm, link_modules, locked_versions, relocked
from makegood.packages.pip import SITE, Pip
from makegood.packages.registry import npm_registry, pip_registry
from makegood.sandbox import Sandbox

_NOT_ALLOWED = "but the charter allows no new packages, so nothing was installed. Take that out, and do without."


class Dependencies:
    """One for a run. It may be used from many threads."""

    def __init__(
        self,
        sandbox: Sandbox,
        settings: ProjectSettings,
        base: Files,  # the project as the run found it
        allowed: Callable[[], bool],  # whether packages may be added to those
        records: Path,  # the folder that keeps the run's versions
        stop: threading.Event,
        history: Path | None = None,  # the objects behind each checkout's git repository
    ) -> None:
        self.sandbox = sandbox
        self._settings = settings
        self._inherited = read_declared(base)
        self._allowed = allowed
        self._records = records
        self._history = history
        self._stop = stop
        self._cache = Cache(stop)
        self._installed: dict[Language, InstalledPackages] = {
            "python": InstalledPackages(Pip(sandbox, self._cache, pip_registry(), stop), records / "python.json"),
            "npm": InstalledPackages(Npm(sandbox, self._cache, npm_registry(), stop), records / "npm.json"),
        }

    def environment(self, tree: Path) -> Environment:
        """Installs what the tree declares. Raises Halt if a registry cannot be reached."""
        declared, problem = read_declared(Files.of(tree)), ""
        with self._storing():
            try:
                installed = self._install(declared)
            except Unavailable as failure:
                problem, installed = str(failure), {}
                with suppress(Unavailable):
                    installed = self._install(self._inherited)
            return replace(self._around(tree.resolve(), declared, installed), problem=problem)

    def add(
        self, tree: Path, python: Sequence[str], npm: Sequence[str], *, dev: bool = False, frozen: tuple[str, ...] = ()
    ) -> str:
        """Installs and declares them, and says what was done. Raises Unavailable, and then no file has changed."""
        asked = [requirement for text in python if (requirement := python_requirement(text.strip()))]
        asked += [npm_requirement(*_split(spec.strip())) for spec in npm]
        files = Files.of(tree)
        declared = read_declared(files)
        if faults := self._faults(declared) + [fault for fault in declared.faults if "cannot be read" in fault]:
            raise Unavailable(f"{faults[0]} Mend that first.")
        new = [
            requirement
            for requirement in asked
            if requirement.range or not any(known.covers(requirement) for known in declared.requirements)
        ]
        places = {requirement: file_for(files, requirement, dev=dev) for requirement in new}
        if locked := [file for file in places.values() if is_under(file, frozen)]:
            raise Unavailable(f"{locked[0]} is frozen, so no package can be declared in it.")
        with self._storing():
            installed = self._install(read_declared(files.edited(_edits(files, new, dev))), afresh=True)
            exact = {requirement: _exact(requirement, installed, places.get(requirement, "")) for requirement in asked}
            edits = _edits(files, [exact[requirement] for requirement in new], dev)
            if "package.json" in edits and locked_versions(declared.npm_lock):
                lock = relocked(declared.npm_lock, edits["package.json"], installed["npm"].resolution)
                edits["package-lock.json"] = lock
            final = read_declared(files.edited(edits))
            for language, found in installed.items():
                self._installed[language].same_for(*self._order(final, language), found)
        for name, data in {name: _saved(files, name, text) for name, text in edits.items()}.items():
            put(tree / name, data)
        where = {each: f"declared in {places[each]}" if each in places else "was declared" for each in asked}
        return "\n".join(f"{exact[each]} is installed, and {where[each]}." for each in asked)

    def _install(self, declared: Declared, *, afresh: bool = False) -> dict[Language, Installed]:
        if faults := self._faults(declared):
            raise Unavailable(" ".join(faults[:3]))
        installed = {}
        for language, packages in self._installed.items():
            requirements, lock = self._order(declared, language)
            if not requirements and not (language == "python" and declared.itself):
                continue
            try:
                installed[language] = packages.get(requirements, lock, afresh=afresh)
            except Unavailable:
                # A tool for the project's own developers, which cannot be had here, need not stop its tests.
                needed = [
                    requirement
                    for requirement in requirements
                    if not (requirement.for_developers and requirement in self._inherited.requirements)
                ]
                if needed == requirements:
                    raise
                installed[language] = packages.get(needed, lock, afresh=afresh)
                packages.same_for(requirements, lock, installed[language])
        return installed

    def _order(self, declared: Declared, language: Language) -> tuple[list[Requirement], str]:
        requirements = [requirement for requirement in declared.requirements if requirement.language == language]
        if language == "npm":
            return requirements, declared.npm_lock
        return [] if all(map(_in_every_sandbox, requirements)) else requirements, ""

    def _faults(self, declared: Declared) -> list[str]:
        """What the project already had is nobody's fault: it is left out if it cannot be used."""
        faults = [fault for fault in declared.faults if fault not in self._inherited.faults]
        known = {(requirement.language, requirement.label) for requirement in self._inherited.requirements}
        new = [
            requirement
            for requirement in declared.requirements
            if (requirement.language, requirement.label) not in known
        ]
        if (new := [requirement for requirement in new if not _in_every_sandbox(requirement)]) and not self._allowed():
            faults.append(
                f"{new[0].file} declares {', '.join(requirement.label for requirement in new[:5])}, {_NOT_ALLOWED}"
            )
        return faults

    def _around(self, tree: Path, declared: Declared, installed: dict[Language, Installed]) -> Environment:
        python, npm = (installed[name].folder if name in installed else None for name in self._installed)
        link_modules(npm, tree)
        own = stand_in(self._cache, declared.itself) if python and declared.itself else None
        path = [
            self._settings.env.get("PATH"),
            python and python / "bin",
            self.sandbox.path,
            npm and npm / MODULES / ".bin",  # after the sandbox's own, so that no package stands in for a runner
            own and own / "bin",
        ]
        env = {**self._settings.env, "PATH": os.pathsep.join(str(part) for part in path if part)}
        if python:
            env["VIRTUAL_ENV"] = str(python)
        if own and declared.itself:
            write_version_file(self.sandbox, declared.itself, tree, self._stop)
            env[SOURCES] = f"{tree / declared.itself.source}\n{own / 'site'}"
        in_go = "go" in self.sandbox.offers and (tree / "go.mod").is_file()
        go_cache = go.shared_cache(self.sandbox, self._cache, tree, self._stop) if in_go else None
        readable = (*self._mounts(), *filter(None, (python, npm, own, go_cache, self._history)))
        libraries = (python / SITE,) if python else ()
        return Environment(self.sandbox, self._settings, env, readable, python, libraries, npm, go_cache)

    def _mounts(self) -> Iterator[Path]:
        private = {"your home folder": Path("~").expanduser(), "the project's records": self._records}
        for written in self._settings.mounts:
            path = Path(written).expanduser()
            held = [what for what, folder in private.items() if folder.resolve().is_relative_to(path.resolve())]
            if held or not path.exists():
                fault = f"holds {held[0]}" if held else "does not exist"
                raise Halt("sandbox_unavailable", f"{written}, of project.mounts, {fault}. Correct that setting.")
            yield path

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            failed, root = Path(str(error.filename)), self._cache.root
            if error.errno == errno.ENOSPC or not (failed.is_relative_to(root) or root.is_relative_to(failed)):
                raise
            sentence = f"Packages cannot be stored in {self._cache.root}: {error.strerror}."
            raise Halt("sandbox_unavailable", f"{sentence} XDG_CACHE_HOME sets another place.") from error


def _in_every_sandbox(requirement: Requirement) -> bool:
    return (requirement.language, requirement.label) == ("python", "pytest") and metadata.version(
        "pytest"
    ) in SpecifierSet(requirement.range)


def _split(spec: str) -> tuple[str, str]:
    name, _, range = spec[1:].partition("@")
    return spec[:1] + name, range


def _edits(files: Files, requirements: Sequence[Requirement], dev: bool) -> dict[str, str]:
    edits: dict[str, str] = {}
    for requirement in requirements:
        edits |= declaring(files.edited(edits), requirement, dev=dev)
    return edits


def _saved(files: Files, name: str, text: str) -> bytes:
    if not (file := TextFile.of(files.read(name) or b"")):
        raise Unavailable(f"{name} is not text in one encoding, so nothing can be declared in it.")
    return file.with_text(text)


def _exact(requirement: Requirement, installed: dict[Language, Installed], file: str) -> Requirement:
    found = installed.get(requirement.language)
    version = found.resolution.versions.get(requirement.name) if found else None
    if not version:
        return requirement
    if requirement.language == "npm":
        return replace(requirement, range=version)
    # Others install a package beside their own, so pyproject.toml gets a floor unless a range was asked for.
    floor = file == "pyproject.toml" and not requirement.range and "+" not in version
    return replace(requirement, range=f"{'>=' if floor else '=='}{version}")
