"""Runs a makegood command as a separate process, which goes on when the server stops."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import IO, Any

from makegood.core.errors import UsageError
from makegood.core.text import clip
from makegood.runtime.project import Project

_PROGRESS = re.compile(r"(?m)^(?:Downloading |Downloaded |Converting |Another makegood is fetching ).*")
_PROGRESS_BYTES = 20_000  # a download is the first thing that is told


class Launch:
    def __init__(
        self, project: Project, words: Sequence[str], stdin: str = "", ended: Callable[[bool], None] = lambda _: None
    ) -> None:
        """`ended` is told whether the command was refused."""
        self.alive = True
        self.refusal: str | None = None  # why it ended, if the ledger cannot say
        self.printed: dict[str, Any] = {}  # its JSON, once it has ended
        self._lock = threading.Lock()
        # -P, since agents' code in the working directory could otherwise be imported as makegood.
        argv = [sys.executable, "-P", "-m", "makegood", *words, f"--dir={project.folder}", "--json"]
        try:
            with ExitStack() as opened:
                # Files, since writing to a pipe would end the process once the server has gone.
                given, out, self._err = (opened.enter_context(tempfile.TemporaryFile()) for _ in range(3))
                given.write(stdin.encode())
                given.seek(0)
                process = subprocess.Popen(argv, stdin=given, stdout=out, stderr=self._err, start_new_session=True)
                files = opened.pop_all()
        except ValueError:
            raise UsageError("The model or a setting holds a character that cannot be typed. Enter it again.") from None
        except OSError as error:
            raise UsageError(f"makegood could not be started: {error.strerror}.") from error

        def watch() -> None:
            code = process.wait()
            with self._lock, files:
                try:
                    self._read(code, out)
                    ended(bool(self.refusal))
                finally:
                    self.alive = False

        threading.Thread(target=watch, daemon=True).start()

    @property
    def progress(self) -> str | None:
        """How far the download of a local model is."""
        with self._lock:
            told = os.pread(self._err.fileno(), _PROGRESS_BYTES, 0) if self.alive else b""
        return next(reversed(_PROGRESS.findall(told.decode(errors="replace"))), None)

    def _read(self, code: int, out: IO[bytes]) -> None:
        out.seek(0)
        with suppress(ValueError):
            self.printed = json.load(out)
            self.refusal = self.printed.get("error")
            return
        self._err.seek(0)
        told = clip(self._err.read().decode(errors="replace"), 1500)
        self.refusal = f"The process ended with status {code}.\n{told}".strip()
        if code < 0:
            self.refusal = f"The process was ended by signal {-code}."
