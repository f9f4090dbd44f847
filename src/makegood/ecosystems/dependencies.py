"""Builds a checkout's environment, and adds packages to it. No other module does either."""

import errno
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from makegood.core.checks import is_under
from makegood.core.errors import Halt
from makegood.core.settings import ProjectSettings
from makegood.core.text_file import TextFile
from makegood.ecosystems.declared import Declared, Requirement, Unavailable
from makegood.ecosystems.files import Files
from makegood.ecosystems.installed import Installed, InstalledPackages
from makegood.ecosystems.registry import ECOSYSTEMS, PACKAGE_MANAGERS
from makegood.execution.cache import Cache
from makegood.execution.environment import Additions, Environment
from makegood.git.disk import put
from makegood.sandbox import Sandbox

_NOT_ALLOWED = "but the charter allows no new packages, so nothing was installed. Take that out, and do without."


def read_declared(files: Files) -> dict[str, Declared]:
    """What the files declare, by the name of each package manager."""
    return {name: manager.read(files) for name, manager in PACKAGE_MANAGERS.items()}


class Dependencies:
    """Installs and adds a run's packages. A run has one instance, which many threads may use."""

    def __init__(
        self,
        sandbox: Sandbox,
        settings: ProjectSettings,
        base: Files,  # the project as the run found it
        allowed: Callable[[], bool],  # whether packages may be added to those that `base` declares
        records: Path,  # the folder that keeps the run's versions
        stop: threading.Event,
        history: Path | None = None,  # the objects behind each checkout's git repository
    ) -> None:
        self.sandbox = sandbox
        self._settings = settings
        self._allowed = allowed
        self._records = records
        self._history = history
        self._stop = stop
        self._cache = Cache(stop)
        self._managers = {name: manager(sandbox, self._cache, stop) for name, manager in PACKAGE_MANAGERS.items()}
        self._installed = {name: InstalledPackages(m, records / f"{name}.json") for name, m in self._managers.items()}
        self._inherited = read_declared(base)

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
            tree, folders = tree.resolve(), {name: each.folder for name, each in installed.items()}
            parts = [Additions(readable=(*self._mounts(), *filter(None, [self._history])))]
            parts += [
                manager.attach(folders.get(name), declared[name], tree) for name, manager in self._managers.items()
            ]
            parts += [ecosystem.additions(self.sandbox, self._cache, tree, self._stop) for ecosystem in ECOSYSTEMS]
            return replace(Environment.of(self.sandbox, self._settings, parts), problem=problem)

    def add(
        self, tree: Path, texts: Mapping[str, Sequence[str]], *, dev: bool = False, frozen: tuple[str, ...] = ()
    ) -> str:
        """Installs and declares the packages, and says what was done. If it raises Unavailable, no file has changed."""
        managers, files = self._managers, Files.of(tree)
        asked = [each for name in texts for text in texts[name] if (each := managers[name].parse(text.strip()))]
        declared = read_declared(files)
        unreadable = [fault for each in declared.values() for fault in each.faults if "cannot be read" in fault]
        if faults := self._faults(declared) + unreadable:
            raise Unavailable(f"{faults[0]} Mend that first.")
        new = [r for r in asked if r.range or not any(known.covers(r) for known in declared[r.manager].requirements)]
        places = {each: managers[each.manager].file_for(files, each, dev=dev) for each in new}
        if locked := [file for file in places.values() if is_under(file, frozen)]:
            raise Unavailable(f"{locked[0]} is frozen, so no package can be declared in it.")
        with self._storing():
            installed = self._install(read_declared(files.edited(self._edits(files, new, dev))), afresh=True)
            exact = {each: self._pinned(each, installed, places.get(each, "")) for each in asked}
            edits = self._edits(files, [exact[each] for each in new], dev)
            for name in {each.manager for each in new} & installed.keys():
                edits |= managers[name].relock(files.edited(edits), installed[name].resolution)
            for name, final in read_declared(files.edited(edits)).items():
                if name in installed:
                    self._installed[name].record_resolution(
                        managers[name].to_install(final) or [], final.lock, installed[name]
                    )
        for name, data in {name: _saved(files, name, text) for name, text in edits.items()}.items():
            put(tree / name, data)
        where = {each: f"declared in {places[each]}" if each in places else "was declared" for each in asked}
        return "\n".join(f"{exact[each]} is installed, and {where[each]}." for each in asked)

    def _edits(self, files: Files, requirements: Sequence[Requirement], dev: bool) -> dict[str, str]:
        edits: dict[str, str] = {}
        for requirement in requirements:
            edits |= self._managers[requirement.manager].declare(files.edited(edits), requirement, dev=dev)
        return edits

    def _pinned(self, requirement: Requirement, installed: Mapping[str, Installed], file: str) -> Requirement:
        found = installed.get(requirement.manager)
        version = found.resolution.versions.get(requirement.name) if found else None
        return self._managers[requirement.manager].pinned(requirement, version, file) if version else requirement

    def _install(self, declared: Mapping[str, Declared], *, afresh: bool = False) -> dict[str, Installed]:
        if faults := self._faults(declared):
            raise Unavailable(" ".join(faults[:3]))
        installed = {}
        for name, packages in self._installed.items():
            if (requirements := self._managers[name].to_install(declared[name])) is None:
                continue
            lock, inherited = declared[name].lock, self._inherited[name].requirements
            try:
                installed[name] = packages.get(requirements, lock, afresh=afresh)
            except Unavailable:
                # A tool for the project's own developers, if it cannot be installed, need not stop its tests.
                needed = [each for each in requirements if not (each.for_developers and each in inherited)]
                if needed == requirements:
                    raise
                installed[name] = packages.get(needed, lock, afresh=afresh)
                packages.record_resolution(requirements, lock, installed[name])
        return installed

    def _faults(self, declared: Mapping[str, Declared]) -> list[str]:
        """The faults that this run added. A faulty requirement that the project already had is just left out."""
        faults, new = [], []
        for name, manager in self._managers.items():
            now, before = declared[name], self._inherited[name]
            faults += [fault for fault in now.faults if fault not in before.faults]
            known = {each.label for each in before.requirements}
            new += [each for each in now.requirements if each.label not in known and not manager.is_built_in(each)]
        if new and not self._allowed():
            faults.append(f"{new[0].file} declares {', '.join(each.label for each in new[:5])}, {_NOT_ALLOWED}")
        return faults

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


def _saved(files: Files, name: str, text: str) -> bytes:
    if not (file := TextFile.of(files.read(name) or b"")):
        raise Unavailable(f"{name} is not text in one encoding, so nothing can be declared in it.")
    return file.with_text(text)
