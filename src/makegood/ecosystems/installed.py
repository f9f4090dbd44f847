"""Installs declared packages into a cached folder, and keeps their versions the same for the whole run."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from makegood.ecosystems.declared import Declared, Unavailable
from makegood.ecosystems.package_manager import PackageManager, Resolution
from makegood.execution.cache import digest
from makegood.execution.progress import tell
from makegood.git.disk import put

_Resolutions = dict[str, Resolution]  # keyed by the folder and a digest of what it declared, the oldest first
_RESOLUTIONS = TypeAdapter(_Resolutions)
_NOTES = "makegood-notes.json"


@dataclass(frozen=True)
class Installed:
    folder: Path
    resolution: Resolution
    notes: tuple[str, ...]


class InstalledPackages:
    def __init__(self, manager: PackageManager, record: Path) -> None:
        self._manager = manager
        self._cache = manager.cache
        self._record = record
        self._turn = threading.Lock()  # two resolutions at once could pick two versions of one package
        self._known: dict[str, Installed] = {}
        self._failures: dict[str, str] = {}

    def get(self, folder: str, declared: Declared, *, afresh: bool = False) -> Installed:
        """Installs them if need be, or raises Unavailable. A failure is remembered, and retried only if `afresh`."""
        key = _key(folder, declared)
        if (known := self._known.get(key)) and known.folder.is_dir():
            return known
        with self._turn:
            if key in self._failures and not afresh:
                raise Unavailable(self._failures[key])
            try:
                installed = self._installed(declared, _load(self._record).get(key)) or self._obtain(folder, declared)
            except Unavailable as failure:
                self._failures[key] = str(failure)
                raise
            self._note(key, installed)
            return installed

    def stand_for(self, folder: str, declared: Declared, installed: Installed) -> None:
        """Records that these declarations resolve to `installed`, so that they are not resolved again."""
        with self._turn:
            self._note(_key(folder, declared), installed)

    def _obtain(self, folder: str, declared: Declared) -> Installed:
        manager, of_run, key = self._manager, _load(self._record), _key(folder, declared)
        earlier = of_run.get(key) or _together([of_run[k] for k in of_run if k.rpartition(":")[0] == folder])
        name = manager.name_for(manager.platform(declared), key)
        with self._cache.work_folder(name) as work:
            shared = self._cache.root / f"{name}.json"
            known = of_run.get(key) or _load(shared).get(key)
            agrees = known and all(earlier.versions.get(n, v) == v for n, v in known.versions.items())
            if agrees and (installed := self._installed(declared, known)):
                return installed
            packages = f"{manager.label} packages{f' of {folder}/' * bool(folder)}"

            def fill(to: Path) -> None:
                tell(f"installing the {packages}")
                notes = manager.install(declared, resolution, work, to)
                put(to / _NOTES, json.dumps(notes).encode())

            try:
                tell(f"fetching the {packages} ({len(declared.requirements):,} declared)")
                resolution = manager.fetch(declared, earlier, work)
                self._cache.folder(self._name(declared, resolution), fill)
            finally:
                tell("")
            put(shared, _RESOLUTIONS.dump_json({key: resolution}))
            installed = self._installed(declared, resolution)
            assert installed
            return installed

    def _installed(self, declared: Declared, resolution: Resolution | None) -> Installed | None:
        if not (resolution and (folder := self._cache.finished(self._name(declared, resolution)))):
            return None
        return Installed(folder, resolution, (*resolution.notes, *json.loads((folder / _NOTES).read_bytes())))

    def _name(self, declared: Declared, resolution: Resolution) -> str:
        return self._manager.name_for(self._manager.platform(declared), resolution.versions, resolution.of)

    def _note(self, key: str, installed: Installed) -> None:
        put(self._record, _RESOLUTIONS.dump_json(_load(self._record) | {key: installed.resolution}))
        self._known[key] = installed


def _key(folder: str, declared: Declared) -> str:
    return f"{folder}:{digest(declared.manifests, declared.locks, declared.extra, declared.changed)}"


def _together(resolutions: list[Resolution]) -> Resolution:
    return Resolution(
        versions={name: version for one in resolutions for name, version in one.versions.items()},
        lock={folder: entry for one in resolutions for folder, entry in one.lock.items()},
        locks={name: text for one in resolutions for name, text in one.locks.items()},
    )


def _load(path: Path) -> _Resolutions:
    with suppress(FileNotFoundError, ValidationError):
        return _RESOLUTIONS.validate_json(path.read_bytes())
    return {}
