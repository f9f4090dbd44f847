"""Runs a round, and makes sure that each of its stops gets a row, however its process ends."""

import fcntl
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from makegood.core.errors import UsageError
from makegood.core.value import Value
from makegood.git.disk import put
from makegood.rounds.comparison import history_of
from makegood.rounds.experiment import Arm, Experiment
from makegood.rounds.log import LOG_NAME, Log
from makegood.rounds.operator import AutomaticOperator
from makegood.rounds.row import row_of
from makegood.runtime import runs
from makegood.runtime.consent import SETTINGS_FILE
from makegood.runtime.driver import Observer
from makegood.runtime.project import Project

# A git-ignored folder beside a log, with a file for each round that has no row yet, locked while its process lives.
_OWED = ".rounds-running"
_TICKET = "round.json"


class RoundSpec(Value):
    """A round's parameters. They are kept in its folder, so that whoever resumes the run resumes the round."""

    experiment: Experiment
    arm: Arm
    log: Path
    testing: str = ""
    rerun: str | None = None


def options_for(spec: RoundSpec, options: runs.Options, settings_folder: Path) -> runs.Options:
    """The round's options. Whatever can be refused is refused here, before any folder is made."""
    options = replace(options, overrides=[*spec.arm.settings, *options.overrides])
    runs.terms_for(Project(settings_folder), options)
    log = Log(spec.log)
    if spec.rerun and (arm := history_of(log.read()).row(spec.rerun).arm) != spec.arm.name:
        raise UsageError(f"Round {spec.rerun} was of the arm {arm}, and a re-run keeps its arm.")
    log.admit(spec.experiment.brief)
    catch_up(log)
    return options


def is_fresh(folder: Path) -> bool:
    return not os.path.lexists(folder) or (
        folder.is_dir() and {path.name for path in folder.iterdir()} <= {SETTINGS_FILE}
    )


def start(project: Project, spec: RoundSpec, options: runs.Options, watcher: Observer | None = None) -> str:
    """Runs a new round, and returns the number of its row."""
    project.create()
    _keep(project, spec)
    operator = _operator(spec, watcher)
    return _logged(project, spec, lambda: runs.build(project, spec.experiment.brief, options, observer=operator))


def resume(project: Project, options: runs.Options, watcher: Observer | None = None, testing: str | None = None) -> str:
    if not (spec := spec_of(project)):
        raise UsageError(f"There is no round in {project.folder}. Name its folder with --dir.")
    if options.yes or options.answers:
        raise UsageError("This run is a round, which has its own operator. Leave out --yes and --answers.")
    Log(spec.log).admit(spec.experiment.brief)
    catch_up(Log(spec.log))
    if testing is not None and not project.driven:
        _keep(project, spec := spec.model_copy(update={"testing": testing}))
    operator = _operator(spec, watcher)
    return _logged(project, spec, lambda: runs.resume(project, options, operator))


def spec_of(project: Project) -> RoundSpec | None:
    """None unless the project's latest run is a round. Only its first can be."""
    try:
        spec = RoundSpec.model_validate_json((project.home / _TICKET).read_bytes())
        with project.journal() as journal:
            return spec if len(journal.ledger.runs()) == 1 else None
    except (OSError, ValidationError, UsageError):
        return None


def find_log(folder: Path) -> Log:
    """The log that the round in this folder wrote to, or the one that lies here, or that of the rounds under it."""
    if spec := spec_of(project := Project(folder)):
        return Log(spec.log)
    folder = project.folder
    if not (folder / LOG_NAME).exists():
        tickets = [spec_of(Project(path.parents[1])) for path in folder.glob(f"*/.makegood/{_TICKET}")]
        logs = sorted({spec.log for spec in tickets if spec})
        if len(logs) > 1:
            raise UsageError(
                f"The rounds under {folder} have several logs. Name one with --log: {', '.join(map(str, logs))}"
            )
        if logs:
            return Log(logs[0])
    return Log(folder / LOG_NAME)


def catch_up(log: Log) -> None:
    """Write the rows of rounds whose process was killed."""
    for path in sorted((log.path.parent / _OWED).glob("*.round")):
        with suppress(BlockingIOError, FileNotFoundError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not (folder := os.fsdecode(file.read())):
                continue  # its process is only now starting
            project = Project(folder)
            spec = spec_of(project)
            if spec and project.driven:
                continue
            if spec:
                _write_row(project, spec)
            path.unlink()


def _logged(project: Project, spec: RoundSpec, drive: Callable[[], object]) -> str:
    """Drives the run and writes its row. If this process dies first, `catch_up` writes the row later."""
    owed = spec.log.parent / _OWED
    owed.mkdir(parents=True, exist_ok=True)
    (owed / ".gitignore").write_text("*\n")
    folder = os.fsencode(project.folder)
    path = owed / f"{hashlib.sha256(folder).hexdigest()[:12]}-{os.getpid()}.round"
    with path.open("wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(folder)
        file.flush()
        try:
            drive()
        except UsageError:  # nothing was started
            path.unlink()
            raise
        number = _write_row(project, spec)
        path.unlink()
    return number


def _keep(project: Project, spec: RoundSpec) -> None:
    put(project.home / _TICKET, spec.model_dump_json(indent=2).encode())


def _operator(spec: RoundSpec, watcher: Observer | None) -> AutomaticOperator:
    return AutomaticOperator(spec.experiment.sheet, spec.arm, watcher)


def _write_row(project: Project, spec: RoundSpec) -> str:
    with project.journal() as journal:
        row = row_of(journal, project.folder, spec.arm, spec.testing)
    return Log(spec.log).add(spec.experiment.brief, row, spec.rerun)
