"""Runs an agent's process once. Its threads only post to a queue; the job's thread alone uses the ledger and tree."""

import math
import queue
import socket
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from makegood.agents.outside.program import Program
from makegood.core.errors import Interrupted
from makegood.core.text import one_line, printable
from makegood.execution.environment import Environment
from makegood.execution.workspace import INSIDE as SHARED_INSIDE
from makegood.models.proxy import Asked, Rejected, serve
from makegood.sandbox import Command, Finished

START_SECONDS = 90
_INSIDE = Path(__file__).with_name("inside")
_TICK_SECONDS = 0.05
_LAST_WORDS_SECONDS = 1  # after an error, how long to wait for the process to exit and give its output
_CONNECTIONS = 32


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class AgentRequest:
    """A request from the agent, which waits until `answer` is given a result or a `Rejected`."""

    what: Asked | ToolCall
    answer: Future[Any] = field(default_factory=Future)


@dataclass(frozen=True)
class Ended:
    trouble: str = ""  # empty if it ended its turn normally
    wrote_too_much: bool = False


class AgentProcess:
    def __init__(
        self,
        surroundings: Environment,
        program: Program,
        tree: Path,
        env: Mapping[str, str],
        prompt: str | None,
        frozen: Sequence[str] = (),
    ) -> None:
        self._inbox: queue.SimpleQueue[AgentRequest] = queue.SimpleQueue()
        self._over, self._ready = threading.Event(), threading.Event()
        self._control, control = socket.socketpair()
        self._talk, talk = socket.socketpair()
        start = [
            surroundings.sandbox.python,
            "-I",
            "-S",
            str(_INSIDE / "start.py"),
            str(control.fileno()),
            str(talk.fileno()),
        ]
        command = Command(
            argv=[*start, str(SHARED_INSIDE), *program.argv],
            tree=tree,
            seconds=math.inf,  # the job's clock stops while a model is down, and the sandbox's would not
            env=env,
            readable=(_INSIDE, SHARED_INSIDE, *program.readable),
            frozen=frozen,
            merge_output=True,
            descriptors=(control.fileno(), talk.fileno()),
        )

        def run() -> Finished:
            with control, talk:
                return surroundings.run(command, self._over)

        from makegood.agents.outside import client

        self._began = time.monotonic()
        self._threads = ThreadPoolExecutor(3)
        self._running = self._threads.submit(run)
        self._talking = self._threads.submit(
            client.talk, self._talk.dup(), str(tree.resolve()), prompt, self._ready.set
        )
        self._threads.submit(self._admit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Ends all of the agent's processes, so that its files stop changing."""
        self._over.set()
        wait([self._running])
        for end in (self._control, self._talk):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self._threads.shutdown()
        self._control.close()
        self._talk.close()

    def next(self, stop: threading.Event) -> AgentRequest | Ended | None:
        """The agent's next request, or how it ended. None if nothing happened during a short wait."""
        if stop.is_set():
            raise Interrupted
        with suppress(queue.Empty):
            return self._inbox.get(timeout=_TICK_SECONDS)
        if self._talking.done():
            error = self._talking.exception()
            return self._failed(error) if error else Ended()
        if not self._ready.is_set() and time.monotonic() - self._began > START_SECONDS:
            return Ended(f"it opened no session in {START_SECONDS} s")
        return None

    def _failed(self, error: BaseException) -> Ended:
        if not wait([self._running], _LAST_WORDS_SECONDS).done:
            return Ended(printable(one_line(f"it answered with an error: {error}", 400)))
        finished = self._running.result()
        printed = one_line(finished.stdout.strip()[-300:], 400)
        exited = f"it exited with {finished.exit_code}" + (f", having printed: {printed}" if printed else "")
        return Ended(printable(finished.ended or exited).rstrip("."), finished.wrote_too_much)

    def _admit(self) -> None:
        # The agent's threads are counted by the sandbox, and those that it makes us start are counted here.
        room = threading.Semaphore(_CONNECTIONS)

        def attend(connection: socket.socket) -> None:
            try:
                serve(connection, self._post, lambda name, arguments: self._post(ToolCall(name, arguments)))
            finally:
                room.release()

        with suppress(OSError):
            while self._control.recv(1):
                while not room.acquire(timeout=_TICK_SECONDS):
                    if self._over.is_set():
                        return
                near, far = socket.socketpair()
                with far:
                    threading.Thread(target=attend, args=(near,), daemon=True).start()
                    socket.send_fds(self._control, [b"+"], [far.fileno()])

    def _post(self, what: Asked | ToolCall) -> Any:
        request = AgentRequest(what)
        self._inbox.put(request)
        while not self._over.is_set():
            with suppress(TimeoutError):
                return request.answer.result(_TICK_SECONDS * 4)
        raise Rejected("job_ended", "This job has ended.")
