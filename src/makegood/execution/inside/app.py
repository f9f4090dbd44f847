"""Starts and stops the project's start command. Its output goes to this process's stdout and stderr."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import time

from .task import Task

SHELL = ("sh", "-c")
_POLL_SECONDS = 0.02
_GRACE_SECONDS = 3


class AppFailure(Exception):
    """The message is a sentence on what is wrong with the app."""


class App:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._ports = task.ports or [_free_port()]
        self._where = f"port {' or '.join(map(str, task.ports))}" if task.ports else "$PORT"
        self.url = ""  # known once it listens
        self._process = self._spawn()

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def listens_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            # It may have begun to listen between two tries, so the first address gets one more.
            if address := self._address():
                self.url = f"http://{(self._task.first_address and self._address()) or address}"
                return True
            if not self._alive() or time.monotonic() > deadline:
                return False
            time.sleep(_POLL_SECONDS)

    def _address(self) -> str | None:
        for host, port in itertools.product(filter(None, (self._task.first_address, "127.0.0.1", "::1")), self._ports):
            with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=1):
                return f"{f'[{host}]' if ':' in host else host}:{port}"
        return None

    def wait_until_up(self) -> None:
        if self.listens_within(self._task.wait_seconds):
            return
        if self._alive():
            raise AppFailure(f"The app did not listen on {self._where} within {self._task.wait_seconds:g} s.")
        raise AppFailure(f"The start command exited with {self.exit_code} before it listened on {self._where}.")

    def restart(self) -> None:
        self.stop()
        self._process = self._spawn()
        self.wait_until_up()

    def stop(self) -> None:
        self._signal(signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._alive() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        self._signal(signal.SIGKILL)
        self._process.wait()

    def _spawn(self) -> subprocess.Popen[bytes]:
        port = {} if self._task.ports else {"PORT": str(self._ports[0])}
        return subprocess.Popen(
            [*SHELL, self._task.start],
            cwd=self._task.root,
            env=os.environ | port | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            process_group=0,
        )

    def _alive(self) -> bool:
        """Whether any process of the command's group still runs: it may have left a server in the background."""
        return self.exit_code is None or self._signal(0)

    def _signal(self, number: int) -> bool:
        try:
            os.killpg(self._process.pid, number)
        except OSError:
            return False
        return True


def _free_port() -> int:
    try:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return int(listener.getsockname()[1])
    except OSError:  # this sandbox has no loopback, so nothing can listen anyway
        return 8000
