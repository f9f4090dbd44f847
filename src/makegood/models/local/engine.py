"""Starts and stops the server of one local model."""

import json
import os
import secrets
import select
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from makegood.core.errors import Halt, Interrupted
from makegood.core.text import one_line
from makegood.models.local import catalog
from makegood.models.local.prepare import weights_of

_POLL_SECONDS = 0.1
# OpenMP's threads spin while they wait for each other. On a busy machine that uses up the
# processor time that the awaited thread needs.
_NO_SPIN_WAIT = {"OMP_WAIT_POLICY": "passive"}


class Engine:
    def __init__(self, name: str, stopped: Callable[[], bool] = lambda: False) -> None:
        """Returns once the model is loaded. Raises Halt or Interrupted."""
        self._name = name
        if not (weights := weights_of(name)):
            raise Halt("provider_refused", f"{name} is not on this machine yet. `build` or `resume` downloads it.")
        self.key = secrets.token_urlsafe(32)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("serve.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            env=_NO_SPIN_WAIT | dict(os.environ),
            process_group=0,  # Ctrl-C reaches only the driver, which then ends this process
        )
        try:
            self.url = f"{self._load(weights, stopped)}/v1"
        except BaseException:
            self.close()
            raise

    def _load(self, weights: Path, stopped: Callable[[], bool]) -> str:
        assert self._process.stdin
        assert self._process.stdout
        listing = catalog.listing_of(catalog.target_of(self._name)) or catalog.Listing("", "")
        settings = {"path": str(weights), "key": self.key, "context_tokens": listing.context_tokens}
        with suppress(BrokenPipeError):  # then it has ended, and its log says why
            self._process.stdin.write(json.dumps(settings | {"threads": _threads()}).encode() + b"\n")
        while not select.select([self._process.stdout], [], [], _POLL_SECONDS)[0]:
            if stopped():
                raise Interrupted
        if not (address := self._process.stdout.readline().decode().strip()):
            raise Halt("provider_refused", f"The engine could not load {weights}: {self._exit_reason()}")
        return address

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise Halt("provider_outage", f"The engine of {self._name} has ended: {self._exit_reason()}")

    def close(self) -> None:
        with self._process, self._log:
            self._process.kill()

    def _exit_reason(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        if "libgomp" in log:
            return "it needs libgomp. On Debian and Ubuntu: sudo apt install libgomp1"
        if (status := self._process.returncode) == -9:
            return "it was killed, perhaps for lack of memory."
        lines = [line for line in log.splitlines() if "error" in line.lower()] or log.splitlines()[-1:]
        return one_line(lines[0], 300) if lines else f"its exit status was {status}."


def _threads() -> int:
    """Half the cores, but at least 4 if there are 4. The rest tend to be hyperthreads or slow, and delay the others."""
    cores = catalog.cores()
    return min(cores, max(4, cores // 2))
