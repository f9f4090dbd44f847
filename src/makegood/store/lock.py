"""Which process, if any, is driving a project's run. The kernel frees the lock when its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from makegood.core.errors import UsageError


@contextmanager
def driving(path: Path) -> Iterator[None]:
    with path.open("a+") as file:
        # `is_driven` holds the lock for an instant, so one refusal proves nothing.
        for _ in range(10):
            if _take(file, fcntl.LOCK_EX):
                break
            time.sleep(0.03)
        else:
            file.seek(0)
            raise UsageError(
                f"Another makegood (process {file.read().strip() or 'unknown'}) is already running in this project. "
                "`makegood status` shows how it is going; nothing was changed."
            )
        file.truncate(0)
        with suppress(OSError):  # the process id is only for messages, and the run reports a full disk
            os.pwrite(file.fileno(), str(os.getpid()).encode(), 0)
        yield


def is_driven(path: Path) -> bool:
    try:
        with path.open() as file:
            return not _take(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _take(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
