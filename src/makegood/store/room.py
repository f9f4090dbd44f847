"""Detects a full disk, so that it is not mistaken for a fault of makegood's or of an agent's."""

import errno
import os
import sqlite3
from pathlib import Path

# With less than this free, a failing check or command may have failed for lack of space.
_LEAST_BYTES = 1024 * 1024


def has_room(folder: Path) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return True
    free = disk.f_bfree if os.geteuid() == 0 else disk.f_bavail
    # A file system that does not count blocks or files reports a total of 0.
    return (not disk.f_blocks or free * disk.f_frsize >= _LEAST_BYTES) and (not disk.f_files or disk.f_ffree >= 100)


def require_room(folder: Path) -> None:
    if not has_room(folder):
        raise no_room(folder)


def no_room(path: Path) -> OSError:
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))


def is_disk_full(error: BaseException | None) -> bool:
    """Whether this error, or one that caused it, reports a full disk or quota."""
    if error is None:
        return False
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL or is_disk_full(error.__cause__)
