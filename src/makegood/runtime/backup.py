"""A copy of a project's state in its `.git`, which outlives any `git clean`. Objects are hard links."""

import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import suppress
from pathlib import Path

from makegood.git.disk import put
from makegood.git.tracking import git_folder_of
from makegood.store.sqlite import copy_database

_WHOLE_FILES = ("database.json", "repo.git/shallow")
_LEDGER = "ledger.db"
_PASSWORD = re.compile(rb'(?<!postgresql):[^:@/"]*(?=@)|(?<=password=)[^&"]*')  # the backup omits the password


class Backup:
    def __init__(self, home: Path) -> None:
        self._home = home

    @property
    def path(self) -> Path:
        return git_folder_of(self._home.parent) / "makegood"

    @property
    def exists(self) -> bool:
        return any(os.path.isfile(self.path / name) for name in (_LEDGER, "database.json"))  # noqa: PTH113

    def update(self) -> None:
        """The ledger is copied first and put in place last, so that the backup has every commit that it names."""
        # The state itself is intact, so a failed backup is no reason to stop.
        with suppress(OSError, sqlite3.Error):
            self.path.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path) as drafts:
                draft = Path(drafts, _LEDGER)
                if not (self._home / "database.json").exists():
                    copy_database(self._home / _LEDGER, draft)
                _copy_files(self._home, self.path)
                if draft.exists():
                    draft.replace(self.path / _LEDGER)

    def restore(self) -> None:
        """Copies back from the backup whatever is missing."""
        if not self.exists:
            return
        self._home.mkdir(exist_ok=True)
        put(self._home / ".gitignore", b"*\n")
        _copy_files(self.path, self._home, replace=False)
        if (self.path / _LEDGER).exists() and not (self._home / _LEDGER).exists():
            with tempfile.TemporaryDirectory(dir=self._home) as drafts:
                for stale in self._home.glob(f"{_LEDGER}-*"):  # SQLite's side files, left from the lost ledger
                    stale.unlink()
                Path(shutil.copy(self.path / _LEDGER, drafts)).replace(self._home / _LEDGER)


def _copy_files(source: Path, target: Path, *, replace: bool = True) -> None:
    if (objects := source / "repo.git/objects").is_dir():
        unfinished = shutil.ignore_patterns("tmp_*")
        shutil.copytree(objects, target / "repo.git/objects", False, unfinished, _link, dirs_exist_ok=True)
    for name in (*_WHOLE_FILES, *(str(path.relative_to(source)) for path in source.glob("packages/*/*.json"))):
        if (source / name).is_file() and (replace or not (target / name).exists()):
            data = (source / name).read_bytes()
            put(target / name, _PASSWORD.sub(b"", data) if name == "database.json" else data, private=True)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except FileExistsError:
        pass  # an object never changes
    except OSError:  # another file system
        if not Path(target).exists():
            Path(shutil.copy(source, f"{target}.lock")).replace(target)
