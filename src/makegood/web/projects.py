"""The projects that a dashboard shows: its folder, and the folders directly inside."""

import hashlib
import os
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.core.text import one_line
from makegood.runtime.own_folder import NAME
from makegood.runtime.project import NoRun, Project
from makegood.web.run import Run


class NotFound(Exception):
    pass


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
        wanted = self._open(id, ids)
        # A change that was cancelled leaves the project as the completed run before it did.
        left = next((run for run in (self._open(each, ids) for each in reversed(ids)) if not run.cancelled), None)
        current = left or self.runs[ids[-1]]
        for run in self.runs.values():
            run.latest, run.current = run.id == ids[-1], current
            if run is not current:
                run.showing.stop()  # no page offers to stop it any more
        return wanted

    def _open(self, id: str, ids: list[str]) -> Run:
        if id not in self.runs:
            self.runs[id] = Run(id, self._project, self._ledger, id.partition("-")[2], ids.index(id) + 1)
        return self.runs[id]

    def close(self) -> None:
        for run in self.runs.values():
            run.showing.close()
        self._held.close()


class ServedProjects:
    """The projects that the dashboard serves. A run's id names its folder too, since a copy holds the same runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = Project(folder).folder
        self._opened: dict[str, _Opened] = {}
        self._lock = threading.RLock()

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

    def ids_in(self, folder: Path) -> list[str]:
        with self._lock:
            return opened.ids() if (opened := self._find(self._key(folder))) else []

    def repositories(self) -> list[str]:
        """The names of the folders in which a run can be started: `.` is the served one."""
        has_work = (f for f in self._folders() if any(os.path.exists(f / name) for name in (".git", NAME)))  # noqa: PTH110
        return [str(folder.relative_to(self.folder)) for folder in has_work]

    def repository(self, name: str) -> Project:
        if os.path.normpath(name) not in self.repositories():
            raise UsageError(
                f"“{one_line(name, 80)}” is not a git repository that is served here. "
                "Name `.`, or a folder directly inside it."
            )
        return Project(self.folder / os.path.normpath(name))

    def close(self) -> None:
        with self._lock:
            while self._opened:
                self._opened.popitem()[1].close()

    def _key(self, folder: Path) -> str:
        return hashlib.sha256(os.fsencode(folder.relative_to(self.folder))).hexdigest()[:8]

    def _folders(self) -> list[Path]:
        with suppress(OSError):
            return [self.folder, *sorted(path for path in self.folder.iterdir() if path.name != NAME)]
        return [self.folder]

    def _projects(self) -> dict[str, Project]:
        projects = map(Project, self._folders())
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
