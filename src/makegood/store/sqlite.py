"""Opens a ledger's SQLite file, reserves disk space for it, and explains its errors."""

import os
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from makegood.core.errors import UsageError
from makegood.store.database import T, Work
from makegood.store.room import has_room, no_room

_RESERVE_BYTES = 4 * 1024 * 1024
_CHECKPOINT_PAGES = 250  # so that the log normally uses a quarter of the reserve


class Sqlite:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._writing = False
        self._engine = sa.create_engine(
            "sqlite://", creator=lambda: _connect(path), poolclass=sa.StaticPool, isolation_level="AUTOCOMMIT"
        )
        sa.event.listen(self._engine, "handle_error", self._explain)
        self._connection = self._engine.connect()

    def run(self, work: Work[T]) -> T:
        with self._lock:
            return work(self._connection)

    def transact(self, work: Work[T]) -> T:
        with self._lock:
            if self._writing:
                return work(self._connection)
            self._connection.exec_driver_sql("BEGIN IMMEDIATE")
            self._writing = True
            try:
                result = work(self._connection)
                self._connection.exec_driver_sql("COMMIT")
            except BaseException:
                self._connection.connection.rollback()
                raise
            finally:
                self._writing = False
            return result

    def now(self) -> float:
        return time.time()

    def claim(self) -> bool:
        return True  # only one folder can hold this ledger, and that folder has driver.lock

    def prepare(self) -> None:
        self._pragma("journal_mode=WAL")  # readers never wait for the run

    def verify(self) -> None:
        if (verdict := self._pragma("quick_check(1)")) != "ok":
            raise self.damaged(verdict.splitlines()[-1])

    def reserve(self) -> None:
        """Every write goes to SQLite's log first, so space allocated there stays usable when the disk fills."""

        def allocate(_: sa.Connection) -> None:
            with Path(f"{self._path}-wal").open("r+b") as log:
                os.posix_fallocate(log.fileno(), 0, _RESERVE_BYTES)  # SQLite reads the zeros as the end of the log

        self.prepare()
        if hasattr(os, "posix_fallocate"):  # macOS lacks it
            self.transact(allocate)

    def damaged(self, detail: str) -> UsageError:
        path = self._path
        return UsageError(
            f"The ledger {path} is damaged ({detail}). Put back a copy of {path.parent}, or build in another folder."
        )

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            self._engine.dispose()

    def _pragma(self, text: str) -> str:
        return str(self.run(lambda connection: connection.exec_driver_sql(f"PRAGMA {text}").scalar()))

    def _explain(self, context: sa.engine.ExceptionContext) -> None:
        error, path = context.original_exception, self._path
        code = _code_of(error)
        if code == sqlite3.SQLITE_FULL or _is_out_of_space(error, path):
            raise no_room(path) from error
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "no such " in str(error):
            raise self.damaged(str(error)) from error
        if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR):
            raise UsageError(f"The ledger {path} cannot be used: {error}. Check its disk and permissions.") from error


def copy_database(source: Path, target: Path) -> None:
    """Make a consistent copy, even while another process is writing."""
    with closing(sqlite3.connect(f"{source.as_uri()}?mode=rw", timeout=60, uri=True)) as connection:
        connection.execute("VACUUM INTO ?", [str(target)])


def _connect(path: Path, locking: str = "NORMAL") -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60, check_same_thread=False, isolation_level=None)
    try:
        connection.execute(f"PRAGMA locking_mode={locking}")
        connection.execute("PRAGMA synchronous=FULL")  # a paid reply survives a power cut
        connection.execute(f"PRAGMA wal_autocheckpoint={_CHECKPOINT_PAGES}")
    except sqlite3.Error as error:
        connection.close()
        if locking == "NORMAL" and _is_out_of_space(error, path):
            return _connect(path, "EXCLUSIVE")  # shared access needs an extra file, and exclusive access does not
        raise
    return connection


def _is_out_of_space(error: BaseException, path: Path) -> bool:
    return _code_of(error) in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN) and not has_room(path.parent)


def _code_of(error: BaseException) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
