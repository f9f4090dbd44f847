"""Makes a folder for a new project, for when the current folder is in use."""

import itertools
import re
import shutil
import unicodedata
from contextlib import suppress
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.runtime.config import filed
from makegood.runtime.consent import SETTINGS_FILE, require_consent

_FILLER = re.compile(
    "a|an|and|as|be|build|can|could|create|d|for|from|give|i|in|is|it|like|make|me|my|need|of|on|our|please|"
    "s|so|some|that|the|to|us|want|we|where|which|with|would|write|you"
)


def folder_name(brief: str) -> str:
    """The brief's first significant words: "I want a tetris game I can play" gives tetris-game."""
    opening = unicodedata.normalize("NFKC", brief[:500]).lower()
    runs = itertools.groupby(opening, lambda character: unicodedata.category(character)[0] in "LMN")
    words: list[str] = []
    for word in ("".join(letters) for is_word, letters in runs if is_word):
        if not _FILLER.fullmatch(word):
            words.append(word)
        elif len(words) > 1:
            break
    while len(words) > 4 or (len(words) > 1 and len("-".join(words)) > 40):
        words.pop()
    return "-".join(words)[:40] or "project"


def new_folder(parent: Path, name: str, *, numbered: bool = False) -> Path:
    """Creates NAME (or NAME-1), else NAME-2 and so on. Two calls at the same time get different folders."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            with suppress(FileExistsError):
                (folder := parent / (f"{name}-{number}" if numbered or number > 1 else name)).mkdir()
                break
    except UnicodeEncodeError:
        raise UsageError("This locale cannot name a folder after the brief. Use a UTF-8 locale.") from None
    except OSError as error:
        raise UsageError(f"{parent.absolute()} cannot hold a project: {error.strerror}. Give another --dir.") from None
    return folder


def inherit_settings(folder: Path) -> None:
    """Copies the parent folder's settings file. git does not track the copy, so consent is required here."""
    settings, in_file = folder.parent / SETTINGS_FILE, filed(folder.parent)
    require_consent(folder.parent, in_file, in_file)
    try:
        if settings.is_file():
            shutil.copy(settings, folder)
    except OSError as error:
        raise UsageError(f"{settings} cannot be copied to {folder}: {error.strerror}.") from None
