"""Runs one command through a back end, within the limits."""

import errno
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from makegood.core.errors import Halt, Interrupted
from makegood.core.settings import SandboxSettings
from makegood.core.text import one_line
from makegood.sandbox.backend import PRIVATE_PARTS, Backend
from makegood.sandbox.command import Command, Finished
from makegood.sandbox.limits import Watch, ulimits
from makegood.sandbox.output import relative_to
from makegood.sandbox.private import private_folder
from makegood.sandbox.toolchain import Toolchain

# Printed from inside before the command starts: without it, a failure is the back end's and not the command's.
_ENTERED = "+"
_CANNOT_START = 126


class Sandbox:
    def __init__(self, backend: Backend, toolchain: Toolchain, settings: SandboxSettings, scratch: Path) -> None:
        self.name = backend.name
        self.confines, self.shares_loopback = backend.confines, backend.shares_loopback
        self.offers: frozenset[str] = frozenset()  # filled in when the back end passes its self-test
        self.python = str(toolchain.python)
        self.path = toolchain.env["PATH"]
        self.cache_mb = settings.cache_mb
        self.browser = toolchain.browser
        self.mounts = toolchain.mounts if backend.confines else ()
        self.libraries: tuple[Path, ...] = (toolchain.libraries,)
        self._backend = backend
        self._toolchain = toolchain
        self._settings = settings
        # Unconfined, TMPDIR is seen by its real path, which must be short enough for Chromium's socket.
        self._scratch = scratch if backend.confines else Path(tempfile.gettempdir())

    def run(self, command: Command, stop: threading.Event | None = None) -> Finished:
        if stop and stop.is_set():
            raise Interrupted
        if not command.argv or any("\0" in str(word) for word in (*command.argv, *command.env, *command.env.values())):
            return _refused(command, "A command cannot be empty or hold a NUL character.")
        if any(not name or "=" in name for name in command.env):
            return _refused(command, 'The name of an environment variable cannot be empty or hold "=".')
        try:
            with private_folder(self._scratch, PRIVATE_PARTS) as private:
                return self._run(command, private, stop)
        except UnicodeEncodeError:
            return _refused(command, "A command must be valid Unicode.")
        except OSError as error:
            if error.errno == errno.E2BIG:
                return _refused(command, "The command is too long. Put it in a file, and run the file.")
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Halt("disk_full", f"The disk that holds {self._scratch} is full.") from error
            raise self._broken(str(error)) from error

    def lacks(self, needs: Iterable[str]) -> frozenset[str]:
        """The needs that this sandbox cannot meet, spelled as they were given."""
        return frozenset(need for need in needs if not all(map(self._has, self._toolchain.needs.meaning(need))))

    def install_command(self, needs: Iterable[str]) -> str:
        return self._toolchain.needs.install_command(needs)

    def _has(self, word: str) -> bool:
        if word in self._toolchain.needs.proved:
            return word in self.offers
        program = "/" not in word and "\0" not in word and shutil.which(word, path=self._toolchain.env["PATH"])
        return bool(program and (not self._backend.confines or self._toolchain.view.shows(Path(program))))

    def _run(self, command: Command, private: Path, stop: threading.Event | None) -> Finished:
        folders = [private, command.tree, *command.writable]
        watch = Watch(self._limits(command), command.seconds, folders, since_ns=private.stat().st_ctime_ns)
        view = self._toolchain.view.of(command)
        process = self._backend.start(command, view, private, self._inside(command, private))
        ended = process.follow(command.stdin, watch, stop)
        seconds = time.monotonic() - watch.started

        stdout, stderr = process.stdout.text(), process.stderr.text()
        if not ended and not stdout.startswith(_ENTERED):
            if process.exit_code == -signal.SIGINT:  # Ctrl-C, in the instant before it had a session of its own
                raise Interrupted
            raise self._broken(stderr or f"exit code {process.exit_code}")
        stdout, stderr = (relative_to(command.tree, text) for text in (stdout.removeprefix(_ENTERED), stderr))
        if ended:
            return Finished(None, stdout, stderr, ended, seconds, watch.wrote_too_much)
        code = process.exit_code if process.exit_code >= 0 else 128 - process.exit_code
        ended = watch.after_exit(code, stderr or stdout)
        return Finished(code, stdout, stderr, ended, seconds, watch.wrote_too_much)

    def _inside(self, command: Command, private: Path) -> list[str]:
        """The command line to run inside. Only it sets the environment, so that LD_PRELOAD cannot affect the host."""
        own = self._backend.private_paths(private)
        env = {**self._toolchain.env, "HOME": own["home"], "TMPDIR": own["tmp"], **command.env}
        limits = ulimits(self._limits(command), own_user_namespace=self._backend.counts_processes)
        merge = "exec 2>&1; " if command.merge_output else ""
        # The shell stays as the first process, to reap orphans and to let the command take signals as usual.
        script = f'{{ {limits}; }} 2>/dev/null; printf {_ENTERED} || exit; {merge}(exec "$@"); exit $?'
        variables = [f"{name}={value}" for name, value in env.items()]
        return ["/usr/bin/env", "-i", *variables, "/bin/sh", "-c", script, "sh", *map(str, command.argv)]

    def _limits(self, command: Command) -> SandboxSettings:
        return self._settings.model_copy(update={"disk_mb": command.disk_mb}) if command.disk_mb else self._settings

    def _broken(self, detail: str) -> Halt:
        return Halt("sandbox_unavailable", f"The {self.name} sandbox could not start a command: {one_line(detail)}")


def _refused(command: Command, sentence: str) -> Finished:
    stdout, stderr = (f"{sentence}\n", "") if command.merge_output else ("", f"{sentence}\n")
    return Finished(_CANNOT_START, stdout, stderr, sentence, 0)
