"""Writes the input of a command that a back end started, reads its output, and ends it.

Every back end starts an outer process with one child, which exits only when all below it have gone.
"""

import os
import selectors
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from makegood.core.errors import Interrupted
from makegood.sandbox import usage
from makegood.sandbox.limits import Watch
from makegood.sandbox.output import Output

_CHUNK = 65536
_GRACE = 5


class Process:
    def __init__(self, argv: Sequence[str], pass_fds: Sequence[int]) -> None:
        self.stdout = Output()
        self.stderr = Output()
        # The outer process gets no environment, because /proc would show it.
        pipe = subprocess.PIPE
        self._outer = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, env={}, cwd="/", pass_fds=pass_fds, start_new_session=True
        )
        with suppress(OSError):  # if the machine runs out of memory, this is what the kernel should end
            Path(f"/proc/{self._outer.pid}/oom_score_adj").write_text("1000")

    @property
    def exit_code(self) -> int:
        return self._outer.returncode

    def follow(self, stdin: bytes, watch: Watch, stop: threading.Event | None) -> str | None:
        """Waits until all of the command's processes have gone. If a limit ended it, returns a sentence on why."""
        outer = self._outer
        assert outer.stdin and outer.stdout and outer.stderr
        with outer, selectors.PollSelector() as selector:
            selector.register(outer.stdout, selectors.EVENT_READ, self.stdout)
            selector.register(outer.stderr, selectors.EVENT_READ, self.stderr)
            selector.register(outer.stdin, selectors.EVENT_WRITE)
            os.set_blocking(outer.stdin.fileno(), False)
            self._unsent = memoryview(stdin)
            try:
                while selector.get_map():
                    if stop and stop.is_set():
                        raise Interrupted
                    if sentence := watch.while_running(outer.pid, self.stdout.size + self.stderr.size):
                        return sentence
                    if not self._pump(selector, watch.pause()) and outer.poll() is not None:
                        break
                outer.wait()
                return None
            finally:
                self._end()
                for _ in range(32):  # what the pipes still hold
                    if not self._pump(selector, 0):
                        break

    def _pump(self, selector: selectors.BaseSelector, timeout: float) -> bool:
        ready = selector.select(timeout)
        for key, _ in ready:
            if key.data is None:
                self._feed(selector)
            elif chunk := os.read(key.fd, _CHUNK):
                key.data.add(chunk)
            else:
                selector.unregister(key.fileobj)
        return bool(ready)

    def _feed(self, selector: selectors.BaseSelector) -> None:
        pipe = self._outer.stdin
        assert pipe
        try:
            self._unsent = self._unsent[os.write(pipe.fileno(), self._unsent[:_CHUNK]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            selector.unregister(pipe)
            pipe.close()

    def _end(self) -> None:
        outer = self._outer
        if outer.poll() is not None:
            return
        if not (children := usage.children(outer.pid)):
            # It is still starting, and must not get a child between our looking and its end.
            os.kill(outer.pid, signal.SIGSTOP)
            if children := usage.children(outer.pid):
                os.kill(outer.pid, signal.SIGCONT)
        if children:
            for child in children:
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                outer.wait(_GRACE)
                return
        os.killpg(outer.pid, signal.SIGKILL)
        outer.wait()
