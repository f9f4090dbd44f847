"""From what is declared to an installed folder, with the same versions for the whole of a run."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from makegood.git.disk import put
from makegood.packages.cache import digest
from makegood.packages.declared import Requirement, Unavailable
from makegood.packages.installer import Installer, Resolution
from makegood.packages.npm import locked_versions

_Resolutions = dict[str, Resolution]  # by what was declared, the oldest first


@dataclass(frozen=True)
class Installed:
    folder: Path
    resolution: Resolution


class InstalledPackages:
    def __init__(self, installer: Installer, record: Path) -> None:
        self._installer = installer
        self._cache = installer.cache
        self._record = record
        self._turn = threading.Lock()  # two resolutions at once could pick two versions of one package
        self._failures: dict[str, str] = {}

    def get(self, requirements: Sequence[Requirement], lock: str = "", *, afresh: bool = False) -> Installed:
        """Raises Unavailable, and does so again without asking the registry unless `afresh`."""
        key = _key(requirements, lock)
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

    def same_for(self, requirements: Sequence[Requirement], lock: str, installed: Installed) -> None:
        """These wants are known to resolve to what is installed."""
        with self._turn:
            self._note(_key(requirements, lock), installed.resolution)

    def _obtain(self, requirements: Sequence[Requirement], lock: str, key: str) -> Installed:
        installer, of_run = self._installer, _load(self._record)
        locked = locked_versions(lock)
        earlier = of_run.get(key) or (Resolution(lock=locked) if locked else _together(list(of_run.values())))
        name = installer.name_for(key)
        with self._cache.workplace(name) as work:
            shared = self._cache.root / f"{name}.json"
            known = of_run.get(key) or _load(shared).get(key)
            agrees = known and all(earlier.versions.get(n, v) == v for n, v in known.versions.items())
            if agrees and (installed := self._installed(known)):
                return installed
            resolution = installer.fetch(requirements, earlier, work)
            folder = self._cache.folder(self._name(resolution), lambda to: installer.install(resolution, work, to))
            _save(shared, {key: resolution})
            return Installed(folder, resolution)

    def _installed(self, resolution: Resolution | None) -> Installed | None:
        folder = resolution and self._cache.finished(self._name(resolution))
        return Installed(folder, resolution) if resolution and folder else None

    def _name(self, resolution: Resolution) -> str:
        return self._installer.name_for(resolution.model_dump())

    def _note(self, key: str, resolution: Resolution) -> None:
        _save(self._record, _load(self._record) | {key: resolution})


def _key(requirements: Sequence[Requirement], lock: str) -> str:
    return digest(sorted(set(map(str, requirements))), locked_versions(lock))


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
