"""Works out how the sandbox runs the operator's agent command: its argv, readable paths and environment."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from makegood.agents.outside.inside.start import URL
from makegood.core.errors import UsageError
from makegood.sandbox import Sandbox
from makegood.sandbox.host import prefix_of, real_program

_NO_KEY = "makegood-holds-the-key"
_MODEL = "makegood"
_OPENCODE_WITHOUT = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "PROJECT_CONFIG")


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
        fix = "npm install -g opencode-ai" if words[0] == "opencode" else "put it on the PATH, or give its full path"
        raise UsageError(f"The agent `{words[0]}` was not found. Install it: {fix}.")
    path = Path(found).absolute()
    if path.parent.name == "shims":  # a version manager's shim, which works only in the home folder
        path = real_program(words[0]) or path
    if Path(found).name == "opencode" and not words[1:]:
        words.append("acp")  # or it would open its terminal interface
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


def variables(sandbox: Sandbox, context_tokens: int, output_tokens: int) -> dict[str, str]:
    """The environment variables. Every agent gets the same, since a wrapper script hides which one it starts."""
    # These tools could only fail, wasting a paid turn each. `grep` and `glob` would try to download ripgrep.
    useless = ["question", "webfetch", "websearch", *(["grep", "glob"] if sandbox.lacks(["rg"]) else [])]
    opencode = {
        "model": f"{_MODEL}/{_MODEL}",
        "enabled_providers": [_MODEL],
        "provider": {
            _MODEL: {
                "npm": "@ai-sdk/openai-compatible",
                # The gateway may be waiting out an outage, or a person at the relay.
                "options": {"baseURL": f"{URL}/v1", "apiKey": _NO_KEY, "timeout": False, "headerTimeout": False},
                "models": {_MODEL: {"limit": {"context": context_tokens + output_tokens, "output": output_tokens}}},
            }
        },
        "agent": {"title": {"disable": True}},  # a paid call that nobody would read
        "permission": {"*": "allow"} | dict.fromkeys(useless, "deny"),
        "share": "disabled",
        "snapshot": False,
    }
    return {
        "OPENAI_BASE_URL": f"{URL}/v1",
        "OPENAI_API_BASE": f"{URL}/v1",
        "OPENAI_API_KEY": _NO_KEY,
        "OPENAI_MODEL": _MODEL,
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": _NO_KEY,
        "OPENCODE_CONFIG_CONTENT": json.dumps(opencode),
        **{f"OPENCODE_DISABLE_{name}": "1" for name in _OPENCODE_WITHOUT},
    }
