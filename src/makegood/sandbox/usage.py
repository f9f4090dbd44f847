"""What a running command uses, read from /proc and its folders."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_STATUS = re.compile(rb"^(Threads|RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_SHARES = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)
_SMALLEST_FILE = 4096  # so that a flood of empty files counts too


def children(pid: int) -> list[int]:
    if not _kernel_lists_children():
        parent = f"\nPPid:\t{pid}\n".encode()
        return [int(name) for name in _names("/proc") if name.isdigit() and parent in _read(f"/proc/{name}/status")]
    tasks = f"/proc/{pid}/task"
    return [int(child) for task in _names(tasks) for child in _read(f"{tasks}/{task}/children").split()]


def descendants(pid: int, most: int) -> list[int]:
    found = children(pid)
    for process in found:
        if len(found) > most:
            break
        found += children(process)
    return found


def threads_and_memory(pid: int) -> tuple[int, int]:
    fields = {name: int(number) for name, number in _STATUS.findall(_read(f"/proc/{pid}/status"))}
    threads = fields.pop(b"Threads", 0)
    return threads, sum(fields.values()) * 1024


def memory_share(pid: int) -> int:
    """A process's memory. Slower than `threads_and_memory`, but a page that forked processes share counts once."""
    shares = _SHARES.findall(_read(f"/proc/{pid}/smaps_rollup"))
    return sum(map(int, shares)) * 1024 if shares else threads_and_memory(pid)[1]


def files_in(folders: Iterable[Path]) -> Iterator[os.stat_result]:
    waiting = list(map(str, folders))
    while waiting:
        with suppress(OSError):
            for name, status in _entries(folder := waiting.pop()):
                yield status
                if stat.S_ISDIR(status.st_mode):
                    waiting.append(f"{folder}/{name}")


def _entries(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    # With a descriptor, the kernel does not look up the folder's path again for each file.
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as entries:
            for entry in entries:
                try:
                    yield entry.name, entry.stat(follow_symlinks=False)
                except OSError:
                    continue
    finally:
        os.close(descriptor)


def free_bytes(folders: Iterable[Path]) -> int:
    """Of the folders' disks together. A free inode counts for as much as an empty file does."""
    disks = {}
    for folder in folders:
        with suppress(OSError):
            disk = os.statvfs(folder)
            disks[disk.f_fsid] = disk.f_bfree * disk.f_frsize + disk.f_ffree * _SMALLEST_FILE
    return sum(disks.values())


def deleted_files(pids: Iterable[int]) -> Iterator[os.stat_result]:
    """Deleted files that these processes still have open, and that therefore still take disk space."""
    for pid in pids:
        for name in _names(f"/proc/{pid}/fd"):
            with suppress(OSError):
                file = Path(f"/proc/{pid}/fd/{name}").stat()
                if stat.S_ISREG(file.st_mode) and not file.st_nlink:
                    yield file


def written_over(limit: int, files: Iterable[os.stat_result], since_ns: int) -> bool:
    """Whether the files changed since then exceed `limit`. Using change times saves a walk before each command."""
    seen = set()
    total = 0
    for file in files:
        if file.st_ctime_ns > since_ns and (file.st_dev, file.st_ino) not in seen:
            seen.add((file.st_dev, file.st_ino))
            total += max(file.st_blocks * 512, _SMALLEST_FILE)
            if total > limit:
                return True
    return False


@cache
def _kernel_lists_children() -> bool:
    return Path("/proc/thread-self/children").exists()


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:  # the process has gone
        return b""
