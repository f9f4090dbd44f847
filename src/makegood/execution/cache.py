"""The user's folder of installed packages, which threads and processes share."""

import fcntl
import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from makegood.core.errors import Interrupted
from makegood.git.disk import remove

_POLL_SECONDS = 0.05


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


class Cache:
    def __init__(self, stop: threading.Event) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser())
        self.root = (home / "makegood" / "packages").resolve()
        self._stop = stop

    def finished(self, name: str) -> Path | None:
        folder = self.root / name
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
                    self._mark(name).touch()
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
