"""The limits on one command, and what its agent is told about each."""

import itertools
import re
import time
from collections.abc import Sequence
from pathlib import Path

from makegood.core.settings import SandboxSettings
from makegood.sandbox import usage

MB = 1024 * 1024
OUTPUT_MB = 64
TICK = 0.05

_FILE_TOO_LARGE = 128 + 25  # SIGXFSZ
_FILES_AT_EXIT = 2000
_MOST_UNCOUNTED_SECONDS = 2  # the free space does not show a file that is rewritten, and some disks report it late
_NO_MEMORY = re.compile(r"^MemoryError|Cannot allocate memory|memory exhausted|bad_alloc|memory allocation of \d+")
_NO_PROCESSES = re.compile(r"[Cc]annot fork|fork: (retry: )?Resource temporarily|can't start new thread")


def ulimits(settings: SandboxSettings, *, own_user_namespace: bool) -> str:
    """Shell commands that set kernel limits above those that `Watch` polls, to catch what happens between polls."""
    stacks_mb = 8 * settings.processes
    lines = ["ulimit -c 0", f"ulimit -f {(settings.disk_mb + 1) * 2048}"]
    lines.append(f"ulimit -d {(2 * settings.memory_mb + stacks_mb) * 1024}")
    if own_user_namespace:  # elsewhere it would count all the operator's processes
        most = 2 * settings.processes
        lines.append(f"ulimit -u {most} || ulimit -p {most}")  # bash, then dash
    return "; ".join(lines)


class Watch:
    def __init__(self, settings: SandboxSettings, seconds: float, folders: Sequence[Path], since_ns: int) -> None:
        self._settings = settings
        self._seconds = seconds
        self._folders = folders
        self._since_ns = since_ns
        self.started = time.monotonic()
        self._processes_due = self._disk_due = self.started + TICK
        self._counted_at = self.started
        self._free = usage.free_bytes(folders)
        self._moved = 0  # bytes by which the free space has gone up or down since the last count
        self._count_is_owed = False
        self._pids: list[int] = []
        self.wrote_too_much = False

    def pause(self) -> float:
        return max(0, min(TICK, self.started + self._seconds - time.monotonic()))

    def while_running(self, pid: int, printed: int) -> str | None:
        now = time.monotonic()
        if printed > OUTPUT_MB * MB:
            return f"The command printed more than {OUTPUT_MB} MB. Print less, and look for a loop that never ends."
        if now >= self.started + self._seconds:
            return (
                f"The command was ended after {self._seconds:g} s. Look for a loop or a wait that never ends, or run"
                " less at once. Start a server in the background, in the same command as its client."
            )
        if now >= self._processes_due:
            began = time.thread_time()
            if sentence := self._look_at_processes(pid):
                return sentence
            self._processes_due = _next_look(began)
        if now >= self._disk_due:
            began = time.thread_time()
            if sentence := self._look_at_disk(now):
                return sentence
            self._disk_due = _next_look(began)
        return None

    def after_exit(self, exit_code: int, output: str) -> str | None:
        """Says which limit was hit, if any: a command can reach ours or the kernel's, and exit before the next poll."""
        most = None if exit_code or self._count_is_owed else _FILES_AT_EXIT
        files = itertools.islice(usage.files_in(self._folders), most)
        if exit_code == _FILE_TOO_LARGE or usage.written_over(self._settings.disk_mb * MB, files, self._since_ns):
            return self._disk()
        last_line = output.rstrip().rpartition("\n")[2] if exit_code else ""
        if _NO_MEMORY.search(last_line):
            return self._memory()
        return self._processes() if _NO_PROCESSES.search(last_line) else None

    def _look_at_disk(self, now: float) -> str | None:
        """A count looks at every file of the project, so it is put off while the free space stays much the same."""
        limit, free = self._settings.disk_mb * MB, usage.free_bytes(self._folders)
        self._moved, self._free = self._moved + abs(free - self._free), free
        self._count_is_owed = self._moved < limit / 16 and now < self._counted_at + _MOST_UNCOUNTED_SECONDS
        if self._count_is_owed:
            return None
        self._counted_at, self._moved = now, 0
        files = itertools.chain(usage.deleted_files(self._pids), usage.files_in(self._folders))
        return self._disk() if usage.written_over(limit, files, self._since_ns) else None

    def _look_at_processes(self, pid: int) -> str | None:
        most = self._settings.processes + 1  # the shell that starts the command is ours
        self._pids = usage.descendants(pid, most)
        if len(self._pids) > most:
            return self._processes()
        used = list(map(usage.threads_and_memory, self._pids))
        if sum(threads for threads, _ in used) > most:
            return self._processes()
        limit = self._settings.memory_mb * MB
        if sum(memory for _, memory in used) > limit and sum(map(usage.memory_share, self._pids)) > limit:
            return self._memory()
        return None

    def _processes(self) -> str:
        return (
            f"The command started more than {self._settings.processes:,} processes and threads."
            " Use a small pool, and wait for each to end."
        )

    def _memory(self) -> str:
        return (
            f"The command wanted more than {self._settings.memory_mb:,} MB of memory."
            " Work on smaller pieces, and look for something that grows without end."
        )

    def _disk(self) -> str:
        self.wrote_too_much = True
        return f"The command wrote more than {self._settings.disk_mb:,} MB to disk. Use smaller data."


def _next_look(began: float) -> float:
    """The time of the next poll, chosen so that polling takes at most a twentieth of a core."""
    return time.monotonic() + max(TICK, 20 * (time.thread_time() - began))
