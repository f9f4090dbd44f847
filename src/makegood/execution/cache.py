"""The user's folder of installed packages, which threads and processes share. It has a bound on its size."""

import fcntl
import hashlib
import json
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from makegood.core.errors import Interrupted
from makegood.core.settings import SandboxSettings
from makegood.git.disk import remove, walk

_POLL_SECONDS = 0.05
_MB = 1024 * 1024


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:20]


class Cache:
    """A folder counts as in use from when it is first asked for until this object is dropped."""

    def __init__(self, stop: threading.Event, most_mb: int = SandboxSettings().cache_mb) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser())
        self.root = (home / "makegood" / "packages").resolve()
        self.most_mb = most_mb
        self._stop = stop
        self._in_use: dict[str, IO[str]] = {}
        weakref.finalize(self, _close_all, self._in_use)

    def finished(self, name: str) -> Path | None:
        folder = self.root / name
        if self._mark(name).exists():
            self._use(name)
        return folder if self._mark(name).exists() and folder.is_dir() else None

    def folder(self, name: str, fill: Callable[[Path], None]) -> Path:
        """Fills the folder unless it is marked finished. It is filled in place: installers put its path in scripts."""
        folder = self.root / name
        if not self.finished(name):
            with self.locked(name):
                if not self.finished(name):
                    self._mark(name).unlink(missing_ok=True)
                    remove(folder)
                    folder.mkdir()
                    try:
                        fill(folder)
                    except BaseException:
                        remove(folder)
                        raise
                    self._use(name)
                    self._mark(name).write_text(str(_size_of(folder)))
            self._evict()
        return folder

    @contextmanager
    def work_folder(self, name: str) -> Iterator[Path]:
        """An empty working folder, for one caller at a time. Whatever a killed process left in it is cleared first."""
        folder = self.root / f"{name}.work"
        with self.locked(folder.name):
            remove(folder)
            folder.mkdir()
            try:
                yield folder
            finally:
                remove(folder)

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        self.root.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (self.root / f"{name}.lock").open("w") as file:
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if self._stop.wait(_POLL_SECONDS):
                        raise Interrupted from None
            yield

    def _mark(self, name: str) -> Path:
        return self.root / f"{name}.done"

    def _use(self, name: str) -> None:
        if name not in self._in_use:
            file = (self.root / f"{name}.use").open("w")
            fcntl.flock(file, fcntl.LOCK_SH)
            if self._in_use.setdefault(name, file) is not file:
                file.close()
            with suppress(FileNotFoundError):
                os.utime(self._mark(name))

    def _evict(self) -> None:
        """Removes the folders that were used longest ago, until the rest fit the bound or are all in use."""
        with self.locked("evicting"):
            marks = sorted(self.root.glob("*.done"), key=lambda mark: mark.stat().st_mtime_ns)
            sizes = {mark.stem: int(mark.read_text() or _size_of(self.root / mark.stem)) for mark in marks}
            excess = sum(sizes.values()) - self.most_mb * _MB
            for name, size in sizes.items():
                if excess <= 0:
                    return
                with (self.root / f"{name}.use").open("w") as file, suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    with (self.root / f"{name}.lock").open("w") as filling:
                        fcntl.flock(filling, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        self._mark(name).unlink()
                        remove(self.root / name)
                    excess -= size


def _size_of(folder: Path) -> int:
    return sum(status.st_blocks * 512 for _, status in walk(folder)) if folder.is_dir() else 0


def _close_all(files: dict[str, IO[str]]) -> None:
    for file in files.values():
        file.close()
