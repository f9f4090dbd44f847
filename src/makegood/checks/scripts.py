"""Finds the project's files that a shell command runs."""

import posixpath
import re
import shlex
from collections.abc import Callable

from makegood.ecosystems import registry


def tidy(path: str) -> str:
    """Normalizes a path. A trailing slash is kept."""
    return posixpath.normpath(path.strip()) + "/" * path.strip().endswith("/")


def scripts_behind(command: str, read: Callable[[str], bytes | None]) -> list[str]:
    """The project files that a command runs: the first one named in each subcommand, following shell scripts."""
    found: list[str] = []
    commands = [command]
    while commands:
        for part in re.split(r"[;&|\n]+", commands.pop()):
            try:
                words = shlex.split(part, comments=True)
            except ValueError:
                words = part.split()
            for path in (tidy(registry.SCRIPT_FILES.get(word, word)) for word in words if word.strip()):
                if not path.startswith(("/", "..")) and (data := read(path)) is not None:
                    if path not in found:
                        found.append(path)
                        if path.endswith(".sh") or re.match(rb"#!.*\b(ba)?sh\b", data):
                            commands.append(data.decode(errors="replace"))
                    break
    return found
