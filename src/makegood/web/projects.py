"""The projects that a dashboard shows: its folder, and the folders directly inside."""

import hashlib
import os
import secrets
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from makegood.core.errors import UsageError
from makegood.core.settings import Settings
from makegood.runtime.config import load_settings
from makegood.runtime.consent import SETTINGS_FILE
from makegood.runtime.folders import folder_name, inherit_settings, new_folder
from makegood.runtime.inputs import clean_brief
from makegood.runtime.project import NoRun, Project
from makegood.web.launch import Flags, Launch
from makegood.web.run import Run


class NotFound(Exception):
    pass


class _Start(NamedTuple):
    launch: Launch
    project: str  # its key
    earlier_runs: int


class _Opened:
    def __init__(self, key: str, project: Project) -> None:
        self._key, self._project = key, project
        self.runs: dict[str, Run] = {}
        with ExitStack() as held:
            # Held open, so that a folder made anew in its place cannot be given the same inode.
            self._home = os.open(project.home, os.O_RDONLY)
            held.callback(os.close, self._home)
            self._ledger = held.enter_context(project.ledger())
            self._held = held.pop_all()

    def is_in_place(self) -> bool:
        try:
            is_same_folder = os.path.samestat(os.fstat(self._home), self._project.home.stat())
            return is_same_folder and self._ledger.place == self._project.place
        except OSError:
            return False

    def ids(self) -> list[str]:
        return [f"{self._key}-{name}" for name in self._ledger.runs()]

    def run(self, id: str) -> Run | None:
        if id not in (ids := self.ids()):
            return None
        if id not in self.runs:
            self.runs[id] = Run(id, self._project, self._ledger, id.partition("-")[2], ids.index(id) + 1)
        for run in self.runs.values():
            run.latest = run.id == ids[-1]
            if not run.latest:
                run.showing.stop()  # no page offers to stop it any more
        return self.runs[id]

    def close(self) -> None:
        for run in self.runs.values():
            run.showing.close()
        self._held.close()


class ServedProjects:
    """The projects that the dashboard serves. A run's id names its folder too, since a copy holds the same runs."""

    def __init__(self, folder: Path, defaults: Flags) -> None:
        self.folder = Project(folder).folder
        self._defaults = defaults
        self._opened: dict[str, _Opened] = {}
        self._starts: dict[str, _Start] = {}
        self._lock = threading.RLock()

    def settings(self) -> Settings:
        """The settings that a new project starts with."""
        given = self._defaults
        return load_settings(self.folder, model=given.model, base_url=given.base_url, overrides=given.overrides)

    def runs(self) -> tuple[list[Run], dict[Path, str]]:
        """Every run, and the error of each project that cannot be read."""
        runs: list[Run] = []
        faults = {}
        with self._lock:
            for key, project in self._projects().items():
                try:
                    if opened := self._open(key, project):
                        own = list(filter(None, map(opened.run, opened.ids())))
                        own[-1].journal.refresh()  # here, so that one project's fault does not hide the others
                        runs += own
                except (UsageError, OSError) as error:
                    faults[project.folder] = str(error)
        return runs, faults

    def run(self, id: str) -> Run:
        with self._lock:
            opened = self._find(id.partition("-")[0])
            if not (run := opened and opened.run(id)):
                raise NotFound("There is no such run here. Its folder may have been moved or renamed.")
            return run

    def start(self, brief: str, flags: Flags, more: Sequence[str] = ()) -> str:
        """Starts a build in a new folder. Returns the key that `started` takes."""
        brief, models = clean_brief(brief), self.settings().models
        # The model is given once and last, so that no default overrides what the form says.
        standing = [
            s for s in self._defaults.overrides if not s.strip().startswith(("models.default", "models.base_u"))
        ]
        chosen = {
            "model": models.default if flags.model is None else flags.model,
            "base_url": models.base_url if flags.base_url is None else flags.base_url,
        }
        words = [*Flags(overrides=tuple(standing)).words(), *flags.model_copy(update=chosen).words(), *more]
        folder = new_folder(self.folder, folder_name(brief))
        try:
            inherit_settings(folder)
            launch = Launch(Project(folder), ["build", "-", *words], brief, lambda: _take_back(folder))
        except UsageError:
            _take_back(folder)
            raise
        return self._note(_Start(launch, self._key(folder), 0))

    def change(self, run: Run, text: str) -> str:
        """Starts a change to the run's project. Returns the key that `started` takes."""
        if not run.latest:
            raise UsageError("This project has a later run. A change starts from that one.")
        launch = Launch(run.project, ["change", "-"], clean_brief(text))
        return self._note(_Start(launch, self._key(run.project.folder), run.number))

    def _note(self, start: _Start) -> str:
        key = secrets.token_hex(6)
        self._starts[key] = start
        return key

    def started(self, key: str) -> tuple[str | None, str | None]:
        """The new run's id, or why there is none. Both are None until that is known."""
        if key not in self._starts:
            raise NotFound("This server made no such start. If a run began, it is in the list of runs.")
        launch, project, earlier_runs = self._starts[key]
        alive = launch.alive
        with self._lock:
            if (opened := self._find(project)) and (new := opened.ids()[earlier_runs:]):
                return new[0], None
        return None, None if alive else launch.refusal or "It ended before a run began."

    def close(self) -> None:
        with self._lock:
            while self._opened:
                self._opened.popitem()[1].close()

    def _key(self, folder: Path) -> str:
        return hashlib.sha256(os.fsencode(folder.relative_to(self.folder))).hexdigest()[:8]

    def _projects(self) -> dict[str, Project]:
        folders = [self.folder]
        with suppress(OSError):
            folders += sorted(self.folder.iterdir())
        projects = map(Project, folders)
        return {self._key(p.folder): p for p in projects if os.path.isdir(p.home)}  # noqa: PTH112 (Path raises if denied)

    def _find(self, key: str) -> _Opened | None:
        if (opened := self._opened.get(key)) and opened.is_in_place():
            return opened
        return self._open(key, project) if (project := self._projects().get(key)) else None

    def _open(self, key: str, project: Project) -> _Opened | None:
        if key in self._opened and not self._opened[key].is_in_place():
            self._opened.pop(key).close()
        if key not in self._opened:
            try:
                self._opened[key] = _Opened(key, project)
            except NoRun:
                return None
        return self._opened[key]


def _take_back(folder: Path) -> None:
    """A refused start leaves no folder behind, unless something was put in it."""
    with suppress(OSError):
        if all(path.name == SETTINGS_FILE for path in folder.iterdir()):
            (folder / SETTINGS_FILE).unlink(missing_ok=True)
            folder.rmdir()
