"""Builds a checkout's environment, adds packages to it, and updates its lock files. No other module does."""

import errno
import posixpath
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from makegood.core.checks import Setup, is_under
from makegood.core.errors import Halt
from makegood.core.settings import ProjectSettings
from makegood.core.text import one_line
from makegood.core.text_file import TextFile
from makegood.ecosystems.declared import Declared, Requirement, Unavailable
from makegood.ecosystems.files import Files, is_inside
from makegood.ecosystems.installed import Installed, InstalledPackages
from makegood.ecosystems.package_manager import Added, Resolution
from makegood.ecosystems.registry import ECOSYSTEMS, PACKAGE_MANAGERS
from makegood.execution.cache import Cache
from makegood.execution.copies import Copies
from makegood.execution.environment import Additions, Environment
from makegood.git.disk import put
from makegood.sandbox import Sandbox

_NOT_ALLOWED = "but the charter allows no new packages, so nothing was installed. Take that out, and do without."
_NO_SETUP = Setup()


class Place(NamedTuple):
    """A folder whose packages one manager installs together."""

    manager: str
    folder: str


def read_declared(files: Files) -> dict[Place, Declared]:
    return {
        Place(name, folder): manager.read(files.within(folder))
        for name, manager in PACKAGE_MANAGERS.items()
        for folder in manager.folders(files)
    }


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
        scratch: Path | None = None,  # for copies of packages between one checkout and the next
    ) -> None:
        self.sandbox = sandbox
        self._settings = settings
        self._allowed = allowed
        self._records = records
        self._history = history
        self._stop = stop
        self._cache = Cache(stop, sandbox.cache_mb)
        self._copies = Copies((scratch or records).resolve() / "copies")
        self._managers = {name: manager(sandbox, self._cache, stop) for name, manager in PACKAGE_MANAGERS.items()}
        self._installed = {name: InstalledPackages(m, records / f"{name}.json") for name, m in self._managers.items()}
        self._inherited = {
            place: replace(each, changed=False, inherited=each.requirements)
            for place, each in read_declared(base).items()
        }

    def environment(self, tree: Path, setup: Setup = _NO_SETUP, folder: str = "") -> Environment:
        """Installs what the tree declares, for commands in its `folder`. Raises Halt if a registry is down."""
        tree = tree.resolve()
        declared, problem, notes = self._declared(Files.of(tree)), "", list[str]()
        with self._storing():
            try:
                self._refuse_faults(declared)
                installed = self._install(declared, setup, folder, notes)
            except Unavailable as failure:
                problem, declared, installed = str(failure), self._inherited, {}
                with suppress(Unavailable):
                    installed = self._install(declared, setup, folder, [])
            parts = [Additions(readable=(*self._mounts(), *filter(None, [self._history])))]
            copies: dict[str, Path] = {}
            for place, each in installed.items():
                inside = tree / (folder if _is_above(place.folder, folder) else place.folder)
                part = self._managers[place.manager].attach(declared[place], each.folder, tree / place.folder, inside)
                copies |= {posixpath.join(place.folder, name): source for name, source in part.copies.items()}
                parts.append(part)
            self._copies.place(tree, copies)
            settings = _with_setup(self._settings, setup, folder)
            so_far = Environment.of(self.sandbox, settings, parts)
            parts += [ecosystem.additions(so_far, self._cache, tree / folder, self._stop) for ecosystem in ECOSYSTEMS]
            return replace(Environment.of(self.sandbox, settings, parts), problem=problem, notes=tuple(notes))

    def release(self, tree: Path) -> None:
        """Takes back the tree's copies of packages, for another checkout to use."""
        self._copies.take_back(tree.resolve())

    def add(
        self,
        tree: Path,
        texts: Mapping[str, Sequence[str]],
        *,
        dev: bool = False,
        frozen: tuple[str, ...] = (),
        folder: str = "",
    ) -> str:
        """Installs and declares the packages, and says what was done. If it raises Unavailable, no file has changed."""
        files, folder = Files.of(tree), posixpath.normpath(folder or ".").removesuffix(".")
        if not is_inside(folder) or (tree.resolve() / folder).resolve() != tree.resolve() / folder:
            raise Unavailable(f"{folder} is not a folder of the project.")
        asked = {
            name: [each for text in texts[name] if (each := self._managers[name].parse(text.strip()))] for name in texts
        }
        declared = self._declared(files)
        unreadable = [fault for each in declared.values() for fault in each.faults if "cannot be read" in fault]
        if faults := self._faults(declared) + unreadable:
            raise Unavailable(f"{faults[0]} Mend that first.")
        edits, told = dict[str, str](), list[str]()
        with self._storing():
            for name in filter(asked.get, asked):
                added = self._add(name, files, folder, asked[name], dev)
                edits, told = edits | added.edits, [*told, *added.told]
            if locked := [file for file in edits if is_under(file, frozen)]:
                raise Unavailable(f"{locked[0]} is frozen, so no package can be declared in it.")
            after = files.edited(edits)
            changed = {p: each for p, each in self._declared(after).items() if each != declared.get(p)}
            installed = self._install(changed, _NO_SETUP, "", [], afresh=True)
            edits |= {name: text for name, text in self._lock_edits(after, installed).items() if text is not None}
        for name, data in {name: _saved(files, name, text) for name, text in edits.items()}.items():
            put(tree / name, data)
        return "\n".join([*told, *(note for each in installed.values() for note in each.notes)])

    def updated_locks(self, files: Files) -> dict[str, bytes | None]:
        """The lock files that must change to agree with the manifests. None stands for one that is to go."""
        declared, installed = self._declared(files), {}
        with self._storing(), suppress(Unavailable):  # the checks will fail, and say why
            self._refuse_faults(declared)
            installed = self._install({p: each for p, each in declared.items() if each.changed}, _NO_SETUP, "", [])
        edits = self._lock_edits(files, installed)
        return {name: None if text is None else _saved(files, name, text) for name, text in edits.items()}

    def _add(self, name: str, files: Files, folder: str, requirements: list[Requirement], dev: bool) -> Added:
        manager = self._managers[name]
        root = max((each for each in manager.folders(files) if not each or is_under(folder, (each,))), key=len)

        def at_the_root(edits: Mapping[str, str]) -> dict[str, str]:
            return {posixpath.join(root, path): text for path, text in edits.items()}

        def resolve(edits: Mapping[str, str]) -> Resolution:
            declared = self._declared(files.edited(at_the_root(edits)))[Place(name, root)]
            return self._installed[name].get(root, declared, afresh=True).resolution

        with self._cache.work_folder(f"adding-{threading.get_native_id()}") as work:
            added = manager.add(
                files.within(root), folder.removeprefix(root).strip("/"), requirements, dev, work, resolve
            )
        return Added(edits=at_the_root(added.edits), told=added.told)

    def _declared(self, files: Files) -> dict[Place, Declared]:
        """A lock file that was changed while its manifests were not was changed by hand, so it is not used."""
        declared = read_declared(files)
        for place, now in declared.items():
            if before := self._inherited.get(place):
                now.changed, now.inherited = now.manifests != before.manifests, before.requirements
                now.locks = now.locks if now.changed and self._allowed() else before.locks
        return declared

    def _install(
        self, declared: Mapping[Place, Declared], setup: Setup, folder: str, notes: list[str], *, afresh: bool = False
    ) -> dict[Place, Installed]:
        """Installs those above `folder`, the nearest first; or for the root, all."""
        installed = {}
        for place in sorted(declared, key=lambda place: -len(place.folder) if folder else 0):
            each, is_above = replace(declared[place], extra=setup.packages), _is_above(place.folder, folder)
            if not self._managers[place.manager].has_any(each) or (folder and not is_above):
                continue
            where = f"{place.folder}/: " * bool(place.folder)
            try:
                installed[place] = self._installed[place.manager].get(place.folder, each, afresh=afresh)
                notes += [where + note for note in installed[place].notes]
            except (Unavailable, Halt) as failure:
                # The packages of a subfolder that the work has not touched need not stop commands elsewhere.
                if is_above or each.changed or getattr(failure, "mechanism", "") == "registry_unreachable":
                    raise
                notes.append(f"{where}its packages are not installed. {one_line(str(failure), 240)}")
        return installed

    def _lock_edits(self, files: Files, installed: Mapping[Place, Installed]) -> dict[str, str | None]:
        """A project that has manifests and does without a lock file is not given one."""
        edits: dict[str, str | None] = {}
        for place, now in read_declared(files).items():
            before = self._inherited.get(place, Declared())
            wanted = now.locks if now.manifests != before.manifests else before.locks
            if place in installed:
                made = installed[place].resolution.locks
                wanted = wanted | {name: made[name] for name in made if name in wanted or not before.manifests}
                self._installed[place.manager].stand_for(place.folder, replace(now, locks=wanted), installed[place])
            for name in now.locks.keys() | wanted.keys():
                if wanted.get(name) != now.locks.get(name):
                    edits[posixpath.join(place.folder, name)] = wanted.get(name) or None
        return edits

    def _refuse_faults(self, declared: Mapping[Place, Declared]) -> None:
        if faults := self._faults(declared):
            raise Unavailable(" ".join(faults[:3]))

    def _faults(self, declared: Mapping[Place, Declared]) -> list[str]:
        """The faults that this run added. A faulty requirement that the project already had is just left out."""
        faults, new = [], []
        known = {(each.manager, each.label) for before in self._inherited.values() for each in before.requirements}
        for place, now in declared.items():
            before, where = self._inherited.get(place, Declared()), f"{place.folder}/" * bool(place.folder)
            faults += [where + fault for fault in now.faults if fault not in before.faults]
            unknown = (each for each in now.requirements if (each.manager, each.label) not in known)
            new += [(where, each) for each in unknown if not self._managers[place.manager].is_built_in(each)]
        if new and not self._allowed():
            names = ", ".join(each.label for _, each in new[:5])
            faults.append(f"{new[0][0]}{new[0][1].file} declares {names}, {_NOT_ALLOWED}")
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


def _is_above(folder: str, other: str) -> bool:
    return not folder or is_under(other, (folder,))


def _with_setup(settings: ProjectSettings, setup: Setup, folder: str) -> ProjectSettings:
    found = {
        "setup": settings.setup or setup.command_for(folder),
        "env": dict(setup.env) | settings.env,
        "services": settings.services or setup.services,
    }
    return settings.model_copy(update=found)


def _saved(files: Files, name: str, text: str) -> bytes:
    if not (file := TextFile.of(files.read(name) or b"")):
        raise Unavailable(f"{name} is not text in one encoding, so nothing can be declared in it.")
    return file.with_text(text)
