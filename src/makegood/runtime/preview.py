"""Serves the built app on a loopback port of the host, while the app stays in a sandbox that has no network.

Only unix sockets are passed into the sandbox. The app could disconnect a host's TCP socket and connect it elsewhere.
"""

import math
import socket
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from makegood.core.errors import Halt, UsageError
from makegood.core.state import State
from makegood.core.text import clip, printable
from makegood.ecosystems.registry import install_command, open_sandbox
from makegood.execution.environment import Environment
from makegood.execution.inside.run_preview import HOST_SOCKET
from makegood.execution.inside.splice import splice
from makegood.execution.inside.task import Task
from makegood.execution.workspace import INSIDE, LISTEN_SECONDS
from makegood.git import Repo
from makegood.git.disk import remove
from makegood.runtime.dependencies import dependencies_of
from makegood.runtime.project import Project
from makegood.sandbox import Command, Finished

_GRACE_SECONDS = 5


class AppEnded(Exception):
    """The app did not start, or it exited. The message holds what it printed."""


@dataclass(frozen=True)
class Preview:
    url: str
    commit: str
    delivered: bool
    sandbox: str
    folder: Path  # the copy that it runs in, with whatever it has saved
    _running: Future[Finished]

    def wait(self) -> None:
        """Blocks until the app ends, and then raises AppEnded."""
        raise _ended(self._running.result())


@contextmanager
def preview(project: Project, port: int | None = None, run: str | None = None) -> Iterator[Preview]:
    """Serves the delivered commit, or else trunk. Raises UsageError, Halt or AppEnded if it cannot be served."""
    with project.journal(run) as journal:
        state = journal.state
        repo = project.repo(journal.ledger, journal)
        for commit in filter(
            None, (state.base, state.trunk, state.base_project.included if state.base_project else None)
        ):
            repo.objects.fetch(commit)
    start, home = _start_command(state), project.home / "preview"
    home.mkdir(exist_ok=True)
    with ExitStack() as opened:
        listener = opened.enter_context(_listen(port, home / "port"))
        scratch = Path(tempfile.mkdtemp(prefix="work-", dir=home)).resolve()
        opened.callback(remove, scratch)
        sandbox = open_sandbox(state.terms.settings.sandbox.model_copy(update={"browser": "off"}), scratch / "sandbox")
        if "loopback" not in sandbox.offers:
            sentence = f"This machine's sandbox ({sandbox.name}) cannot run a server."
            raise Halt("sandbox_lacks", sentence, install_command(["loopback"]))
        copy = _copy(repo, state.trunk, home, scratch)
        dependencies = dependencies_of(project, journal, repo, sandbox, threading.Event(), scratch)
        environment = dependencies.environment(copy / "app", state.setup)
        seconds = state.bounds.check_seconds
        if problem := environment.problem or environment.set_up(copy / "app", seconds, None, fresh=False):
            raise AppEnded(printable(problem))
        channel, running = opened.enter_context(_run(environment, start, copy, scratch))
        if not channel.recv(1):
            raise _ended(running.result())
        threading.Thread(target=_admit, args=(listener, channel), daemon=True).start()
        opened.callback(listener.shutdown, socket.SHUT_RDWR)  # closing alone would not wake `accept`
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        yield Preview(url, state.trunk, state.delivered == state.trunk, sandbox.name, copy / "app", running)


def _start_command(state: State) -> str:
    if not state.contract:
        raise UsageError("Nothing has been built yet. `makegood status` says where the run stands.")
    if not (state.contract.web and state.contract.start):
        how = f"It starts with: {state.contract.start}" if state.contract.start else "Its README says how to use it."
        raise UsageError(printable(f"This software is no web app, so there is nothing to open in a browser. {how}"))
    return state.contract.start


def _listen(port: int | None, remembered: Path) -> socket.socket:
    """Listens on `port`, or else on the last one used if it is free, since a browser keeps a page's data by port."""
    listener = None
    if port is None:
        with suppress(OSError, ValueError, OverflowError):
            listener = socket.create_server(("127.0.0.1", int(remembered.read_text())))
    try:
        listener = listener or socket.create_server(("127.0.0.1", port or 0))
    except (OSError, OverflowError):
        raise UsageError(f"Port {port} is taken, or not allowed. Give another --port, or leave it out.") from None
    remembered.write_text(str(listener.getsockname()[1]))
    return listener


def _copy(repo: Repo, commit: str, home: Path, scratch: Path) -> Path:
    copy = (home / commit[:12]).resolve()
    if not copy.exists():
        for name in ("app", "home"):
            (scratch / "copy" / name).mkdir(parents=True)
        repo.layout.check_out(commit, scratch / "copy" / "app")
        try:
            (scratch / "copy").rename(copy)
        except OSError:
            if not copy.exists():  # if it exists, another preview has just made it
                raise
    return copy


@contextmanager
def _run(
    environment: Environment, start: str, copy: Path, scratch: Path
) -> Iterator[tuple[socket.socket, Future[Finished]]]:
    task = scratch / "task"
    task.mkdir()
    Task(folder=str(task), libraries=[], start=start, wait_seconds=LISTEN_SECONDS).write()
    channel, inner = socket.socketpair()
    stop = threading.Event()
    command = Command(
        argv=[
            environment.sandbox.python,
            "-I",
            "-B",
            "-X",
            "utf8",
            str(INSIDE / "boot.py"),
            "execution.inside.run_preview",
            str(task),
        ],
        tree=copy / "app",
        seconds=math.inf,
        env={HOST_SOCKET: str(inner.fileno()), "HOME": str(copy / "home")},
        readable=(INSIDE,),
        writable=(task, copy / "home"),
        merge_output=True,
        descriptors=(inner.fileno(),),
    )

    def run() -> Finished:
        with inner:
            return environment.run(command, stop)

    with channel, ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        try:
            yield channel, running
        finally:
            try:
                with suppress(OSError):  # this asks the app to end, so that it can save first
                    channel.shutdown(socket.SHUT_RDWR)
                with suppress(TimeoutError):
                    running.exception(_GRACE_SECONDS)
            finally:
                stop.set()


def _admit(listener: socket.socket, channel: socket.socket) -> None:
    with suppress(OSError):
        while True:
            threading.Thread(target=_forward, args=(listener.accept()[0], channel), daemon=True).start()


def _forward(client: socket.socket, channel: socket.socket) -> None:
    near, far = socket.socketpair()
    with client, near, suppress(OSError):
        with far:
            socket.send_fds(channel, [b"+"], [far.fileno()])
        splice(client, near)


def _ended(finished: Finished) -> AppEnded:
    printed = clip(printable(finished.stdout).strip(), 2000)
    return AppEnded("\n".join(filter(None, (printed, finished.ended))) or "The app ended, and printed nothing.")
