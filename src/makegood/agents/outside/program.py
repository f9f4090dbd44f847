"""Works out how the sandbox runs the operator's agent command: its argv and readable paths."""

import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.sandbox.host import prefix_of, real_program

_PACKAGES = {
    "opencode": "opencode-ai",
    "codex-acp": "@agentclientprotocol/codex-acp",
    "gemini": "@google/gemini-cli",
    "claude-agent-acp": "@agentclientprotocol/claude-agent-acp",
}
_ACP_MODE = {"opencode": "acp", "gemini": "--acp"}  # without it, these open their terminal interface


@dataclass(frozen=True)
class Program:
    command: str  # as the operator wrote it
    argv: tuple[str, ...]
    readable: tuple[Path, ...]


def find_program(command: str) -> Program:
    try:
        words = [os.path.expanduser(word) for word in shlex.split(command)]  # noqa: PTH111 (most are no paths)
    except ValueError as error:
        raise UsageError(f"acp:{command} is not a whole command: {error}.") from error
    if not words or "\0" in command:
        raise UsageError('acp: needs a command, as in --set "models.builder=acp:opencode acp".')
    found = shutil.which(words[0])
    if not found:
        package = _PACKAGES.get(words[0])
        fix = f"npm install -g {package}" if package else "put it on the PATH, or give its full path"
        raise UsageError(f"The agent `{words[0]}` was not found. Install it: {fix}.")
    path = Path(found).absolute()
    if path.parent.name == "shims":  # a version manager's shim, which works only in the home folder
        path = real_program(words[0]) or path
    if Path(found).name in _ACP_MODE and not words[1:]:
        words.append(_ACP_MODE[Path(found).name])
    named = [Path(word) for word in words[1:] if word.startswith("/") and os.path.isfile(word)]  # noqa: PTH113
    readable = [part for file in (path, *named) for part in _installation(file)]
    # A virtual environment's python finds its packages by the name that it was called under.
    start = path if _environment_of(path) else path.resolve()
    return Program(command, (str(start), *words[1:]), tuple(dict.fromkeys([*readable, *named])))


def _installation(file: Path, *, interpreted: bool = True) -> Iterator[Path]:
    """The file and what it was installed with. Never the folder around it, which may be the home folder."""
    real = file.resolve()
    yield real
    yield from prefix_of(real)
    yield from [folder for folder in real.parents if folder.name == "node_modules"][-1:]
    if environment := _environment_of(file) or _environment_of(real):
        yield from (environment / part for part in ("pyvenv.cfg", "bin", "lib", "lib64"))
        yield from prefix_of((environment / "bin" / "python").resolve())
    elif interpreted and (interpreter := _interpreter(real)):
        yield interpreter
        yield from _installation(interpreter, interpreted=False)


def _environment_of(file: Path) -> Path | None:
    return file.parent.parent if (file.parent.parent / "pyvenv.cfg").is_file() else None


def _interpreter(script: Path) -> Path | None:
    try:
        with script.open("rb") as file:
            line = file.readline(256)
    except OSError:
        return None
    words = line[2:].split() if line.startswith(b"#!") and b"\0" not in line else []
    return Path(os.fsdecode(words[0])) if words and words[0].startswith(b"/") else None
