"""Chooses where `build` works when it is given no folder."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from makegood.cli.keyboard import Keyboard
from makegood.cli.screen import Screen
from makegood.core.errors import UsageError
from makegood.git.existing import OperatorRepo
from makegood.runtime import runs
from makegood.runtime.beginning import operator_checks
from makegood.runtime.config import filed
from makegood.runtime.consent import SETTINGS_FILE, require_consent
from makegood.runtime.folders import folder_name, new_folder
from makegood.runtime.project import Project


def place_for(brief: str, options: runs.Options, commands: Sequence[str], screen: Screen) -> runs.Options:
    """Leaves `screen.folder` as the current folder; or sets it to a new subfolder, and gathers the brief's files."""
    here = Project(Path())
    if _is_unfinished(here):
        return options
    clone = OperatorRepo.at(here.folder)
    if not clone and all(path.name in (here.home.name, ".git") for path in here.folder.iterdir()):
        return options
    if clone and _is_meant(screen):
        return options
    # Whatever would be refused is refused before a folder is made.
    runs.terms_for(here, options)
    in_file = filed(here.folder)
    require_consent(here.folder, in_file, in_file)  # git will not track the copy
    named = [path for check in operator_checks(here.folder, commands) for path in check.frozen]
    options = replace(options, gathered=runs.files_for(here, brief, options))
    screen.folder = folder = new_folder(Path(), folder_name(brief))
    copied = [path for path in dict.fromkeys([SETTINGS_FILE, *named]) if Path(path).exists()]
    for path in copied:
        _copy(Path(path), folder / path)
    copies = f", with a copy of {', '.join(copied)}" if copied else ""
    screen.say("This folder is not empty, so the new project goes in ", (f"{folder}/", "bold"), f"{copies}.")
    screen.gap()
    return options


def _is_meant(screen: Screen) -> bool:
    """Whether the brief is about the repository in the current folder. `--yes` does not decide that."""
    if not Keyboard.is_available():
        raise UsageError(
            "This folder is a git repository. To change this project, add `--dir .`; to start a new one, `--dir NAME`."
        )
    screen.say(("This folder is a git repository. Change this project, or start a new one?", "bold"))
    keyboard = Keyboard()
    while True:
        try:
            line = keyboard.ask(screen, "change or new")
        except EOFError:
            raise UsageError("No answer came. Add `--dir .` for this project, or `--dir NAME` for a new one.") from None
        if (word := line.casefold().partition(" ")[0]) in ("c", "change", "this", "n", "new", "start"):
            return word in ("c", "change", "this")


def _is_unfinished(project: Project) -> bool:
    return project.has_ledger and project.status().state in ("running", "waiting")


def _copy(source: Path, copy: Path) -> None:
    try:
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, dirs_exist_ok=True)
        else:
            shutil.copy(source, copy)
    except OSError as error:
        raise UsageError(f"{source} cannot be copied to {copy}: {error.strerror or error}.") from error
