"""Installs declared packages into a cached folder, and keeps their versions the same for the whole run."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from makegood.ecosystems.declared import Requirement, Unavailable
from makegood.ecosystems.package_manager import PackageManager, Resolution
from makegood.execution.cache import digest
from makegood.git.disk import put

_Resolutions = dict[str, Resolution]  # keyed by a digest of what was declared, the oldest first


@dataclass(frozen=True)
class Installed:
    folder: Path
    resolution: Resolution


class InstalledPackages:
    def __init__(self, manager: PackageManager, record: Path) -> None:
        self._manager = manager
        self._cache = manager.cache
        self._record = record
        self._turn = threading.Lock()  # two resolutions at once could pick two versions of one package
        self._failures: dict[str, str] = {}

    def get(self, requirements: Sequence[Requirement], lock: str = "", *, afresh: bool = False) -> Installed:
        """Installs them if need be, or raises Unavailable. A failure is remembered, and retried only if `afresh`."""
        key = self._key(requirements, lock)
        if installed := self._installed(_load(self._record).get(key)):
            return installed
        with self._turn:
            if key in self._failures and not afresh:
                raise Unavailable(self._failures[key])
            try:
                installed = self._obtain(requirements, lock, key)
            except Unavailable as failure:
                self._failures[key] = str(failure)
                raise
            self._note(key, installed.resolution)
            return installed

    def record_resolution(self, requirements: Sequence[Requirement], lock: str, installed: Installed) -> None:
        """Records that these requirements resolve to `installed`, so that they are not resolved again."""
        with self._turn:
            self._note(self._key(requirements, lock), installed.resolution)

    def _obtain(self, requirements: Sequence[Requirement], lock: str, key: str) -> Installed:
        manager, of_run = self._manager, _load(self._record)
        earlier = of_run.get(key) or manager.locked(lock) or _together(list(of_run.values()))
        name = manager.name_for(key)
        with self._cache.work_folder(name) as work:
            shared = self._cache.root / f"{name}.json"
            known = of_run.get(key) or _load(shared).get(key)
            agrees = known and all(earlier.versions.get(n, v) == v for n, v in known.versions.items())
            if agrees and (installed := self._installed(known)):
                return installed
            resolution = manager.fetch(requirements, earlier, work)
            folder = self._cache.folder(self._name(resolution), lambda to: manager.install(resolution, work, to))
            _save(shared, {key: resolution})
            return Installed(folder, resolution)

    def _installed(self, resolution: Resolution | None) -> Installed | None:
        folder = resolution and self._cache.finished(self._name(resolution))
        return Installed(folder, resolution) if resolution and folder else None

    def _name(self, resolution: Resolution) -> str:
        return self._manager.name_for(resolution.model_dump())

    def _note(self, key: str, resolution: Resolution) -> None:
        _save(self._record, _load(self._record) | {key: resolution})

    def _key(self, requirements: Sequence[Requirement], lock: str) -> str:
        return digest(sorted(set(map(str, requirements))), (self._manager.locked(lock) or Resolution()).lock)


def _together(resolutions: list[Resolution]) -> Resolution:
    return Resolution(
        versions={name: version for one in resolutions for name, version in one.versions.items()},
        lock={folder: entry for one in resolutions for folder, entry in one.lock.items()},
    )


def _load(path: Path) -> _Resolutions:
    with suppress(FileNotFoundError, ValidationError):
        return TypeAdapter(_Resolutions).validate_json(path.read_bytes())
    return {}


def _save(path: Path, resolutions: _Resolutions) -> None:
    put(path, TypeAdapter(_Resolutions).dump_json(resolutions))
