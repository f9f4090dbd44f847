"""Runs `makegood build`, `change` or `resume` as a separate process, which goes on when the server stops."""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import IO

from pydantic import ConfigDict, Field

from makegood.core.errors import UsageError
from makegood.core.text import clip
from makegood.core.value import Value
from makegood.runtime.project import Project


class Body(Value):
    """What a request holds. FastAPI needs its schema as the route is made."""

    model_config = ConfigDict(defer_build=False)


class Flags(Body):
    """What `build` and `resume` both take. A blank is left out."""

    model: str | None = None
    base_url: str | None = None
    settings: dict[str, str | int | float] = Field(default_factory=dict, examples=[{"bounds.usd": 5}])
    overrides: tuple[str, ...] = Field(default=(), description="Further settings, each as for `--set`.")

    def words(self) -> list[str]:
        """The command-line arguments. Each value is joined to its option, so that none can be read as an option."""
        named = [f"{name}={value}" for name, value in self.settings.items() if str(value).strip()]
        pairs = [("model", self.model), ("base-url", self.base_url), *(("set", s) for s in (*named, *self.overrides))]
        return [f"--{option}={value.strip()}" for option, value in pairs if value and value.strip()]


class Launch:
    def __init__(
        self, project: Project, words: Sequence[str], stdin: str = "", refused: Callable[[], None] = lambda: None
    ) -> None:
        self.alive = True
        self.refusal: str | None = None  # why it ended, if the ledger cannot say
        # -P, since agents' code in the working directory could otherwise be imported as makegood.
        argv = [sys.executable, "-P", "-m", "makegood", *words, f"--dir={project.folder}", "--json"]
        try:
            with ExitStack() as opened:
                # Files, since writing to a pipe would end the process once the server has gone.
                given, out, err = (opened.enter_context(tempfile.TemporaryFile()) for _ in range(3))
                given.write(stdin.encode())
                given.seek(0)
                process = subprocess.Popen(argv, stdin=given, stdout=out, stderr=err, start_new_session=True)
                files = opened.pop_all()
        except ValueError:
            raise UsageError("The model or a setting holds a character that cannot be typed. Enter it again.") from None
        except OSError as error:
            raise UsageError(f"makegood could not be started: {error.strerror}.") from error

        def watch() -> None:
            with files:
                try:
                    self.refusal = _refusal(process.wait(), out, err)
                    if self.refusal:
                        refused()
                finally:
                    self.alive = False

        threading.Thread(target=watch, daemon=True).start()


def _refusal(code: int, out: IO[bytes], err: IO[bytes]) -> str | None:
    out.seek(0)
    with suppress(ValueError):
        error: str | None = json.load(out).get("error")
        return error
    err.seek(0)
    if code < 0:
        return f"The process was ended by signal {-code}."
    return f"The process ended with status {code}.\n{clip(err.read().decode(errors='replace'), 1500)}".strip()
