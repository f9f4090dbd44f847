"""Starts runs: a new project, work on a repository, a change, or the demo."""

import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from makegood.core import events as ev
from makegood.core.errors import UsageError
from makegood.core.settings import Settings
from makegood.core.text import printable
from makegood.core.value import Value
from makegood.git.disk import remove
from makegood.runtime import runs
from makegood.runtime.config import filed, load_settings
from makegood.runtime.consent import SETTINGS_FILE, NeedsConsent, require_consent
from makegood.runtime.folders import folder_name, inherit_settings, new_folder
from makegood.runtime.inputs import clean_brief
from makegood.runtime.project import Project
from makegood.web import uploads
from makegood.web.bodies import Change, Flags, NewRun, Task
from makegood.web.consents import require_agreement, trusting
from makegood.web.launch import Launch
from makegood.web.projects import NotFound, ServedProjects
from makegood.web.run import Run
from makegood.web.wording import for_a_page


class Start(Value):
    poll: str
    run: str | None = None
    url: str | None = None
    error: str | None = None
    progress: str | None = None  # of a model's download


class _Started(NamedTuple):
    launch: Launch
    folder: Path
    earlier_runs: int


class Starts:
    def __init__(self, projects: ServedProjects, defaults: Flags) -> None:
        self._projects = projects
        self._defaults = defaults
        self._started: dict[str, _Started] = {}

    def settings(self, project: Project, last: ev.Terms | None = None) -> Settings:
        """What a form shows. `last` is given for a change. A repository's settings count once they are allowed."""
        options, stored = self._defaults.options(), runs.handed_on(last) if last else None
        try:
            return runs.settings_for(project, options, stored)
        except NeedsConsent:
            return load_settings(
                project.folder,
                stored=stored.settings if stored else Settings(),
                stored_file=filed(project.folder),  # so none of it is new
                model=options.model,
                base_url=options.base_url,
                overrides=options.overrides,
            )

    def build(self, new: NewRun) -> Start:
        brief, flags, served = clean_brief(new.brief), new.over(self._defaults), self._projects.folder
        if new.project:
            project = self._projects.repository(new.project)
            require_agreement(project, flags, None)
            return self._launch(project, "build", brief, new)
        if flags.agreed is not None:
            trusting(flags.agreed, lambda: require_consent(served, filed(served), filed(served)))
        require_agreement(Project(served), flags, None)
        folder = new_folder(served, folder_name(brief))
        try:
            inherit_settings(folder)
        except UsageError:
            _take_back(folder)
            raise
        return self._launch(Project(folder), "build", brief, new, lambda: _take_back(folder))

    def change(self, run: Run, change: Change) -> Start:
        if not (run.latest or run.current is run):
            raise UsageError("This project has a later run. A change starts from that one.")
        brief = clean_brief(change.text)
        require_agreement(run.project, change.over(self._defaults), runs.handed_on(run.last_terms()))
        return self._launch(run.project, "change", brief, change)

    def demo(self) -> Start:
        folder = new_folder(self._projects.folder, "tetris-demo")
        words = ["demo", *(word for word in self._defaults.words() if word.startswith("--set=sandbox."))]
        launch = Launch(Project(folder), words, ended=lambda refused: _take_back(folder) if refused else None)
        return self._note(_Started(launch, folder, 0))

    def outcome(self, key: str) -> Start:
        """It has neither a run nor an error until one is known."""
        if key not in self._started:
            raise NotFound("This server made no such start. If a run began, it is in the list of runs.")
        (launch, folder, earlier_runs), poll = self._started[key], f"/api/starts/{key}"
        alive = launch.alive
        if new := self._projects.ids_in(folder)[earlier_runs:]:
            return Start(poll=poll, run=new[0], url=f"/runs/{new[0]}")
        if alive:
            return Start(poll=poll, progress=launch.progress)
        return Start(poll=poll, error=printable(for_a_page(launch.refusal or "It ended before a run began.")))

    def _launch(
        self, project: Project, command: str, brief: str, task: Task, if_refused: Callable[[], None] = lambda: None
    ) -> Start:
        earlier_runs = len(self._projects.ids_in(project.folder))
        scratch = Path(tempfile.mkdtemp(prefix="makegood-uploads-"))

        def ended(refused: bool) -> None:
            remove(scratch)
            if refused:
                if_refused()

        try:
            attach = [f"--attach={path}" for path in uploads.keep(task.attachments, scratch)]
            words = [command, "-", *task.over(self._defaults).words(), *task.own_words(), *attach]
            launch = Launch(project, words, brief, ended)
        except (UsageError, OSError):
            ended(True)
            raise
        return self._note(_Started(launch, project.folder, earlier_runs))

    def _note(self, started: _Started) -> Start:
        self._started[key := secrets.token_hex(6)] = started
        return Start(poll=f"/api/starts/{key}")


def _take_back(folder: Path) -> None:
    """A refused start leaves no folder behind, unless something was put in it."""
    with suppress(OSError):
        if all(path.name == SETTINGS_FILE for path in folder.iterdir()):
            (folder / SETTINGS_FILE).unlink(missing_ok=True)
            folder.rmdir()
