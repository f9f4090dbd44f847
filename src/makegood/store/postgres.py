"""One schema of a PostgreSQL database, over one connection that is reopened whenever it is lost."""

import threading
import time
from contextlib import closing, suppress
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

import psycopg
import sqlalchemy as sa
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict

from makegood.core.errors import Unreachable, UsageError
from makegood.core.text import one_line
from makegood.store.database import Schema, T, Work

PATIENCE_SECONDS = 30  # enough for a server's restart
# Either end notices within 15 s that the other has gone. The URL may say otherwise.
_CONNECTING = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_SESSION = """
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET idle_in_transaction_session_timeout = '10s';  -- or a stalled process would shut out all other writers
    SET default_transaction_isolation = 'read committed';  -- so that what is read after the lock is the newest
    SET search_path = {}
"""
_LOCK = sa.text(
    "SELECT txid_current(), extract(epoch FROM clock_timestamp())"
    " FROM (SELECT pg_advisory_xact_lock(hashtext(:name), 1) OFFSET 0) AS locked"
)
_CLAIM = sa.text("SELECT pg_try_advisory_lock(hashtext(:name), 2)")
_TRANSIENT = (psycopg.OperationalError, errors.IdleInTransactionSessionTimeout, errors.ReadOnlySqlTransaction)


def connect(schema: Schema) -> psycopg.Connection[Any]:
    options: dict[str, Any] = {**_CONNECTING, **conninfo_to_dict(schema.url)}
    options.update(application_name=schema.client, client_encoding="utf8")
    return psycopg.connect(**options)


def create(schema: Schema, *statements: str) -> None:
    """Create the schema, and run the statements in it. Any number of processes may try at once."""

    def create(connection: sa.Connection) -> None:
        if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) not in ("UTF8", "SQL_ASCII"):
            raise UsageError(f"{schema.server} is encoded in {encoding}. Make one that is not: createdb -E UTF8 NAME")
        # Not current_schema(), whose cached answer may be from before the wait for the lock.
        if not sa.inspect(connection).has_schema(schema.name):
            connection.execute(sa.schema.CreateSchema(schema.name))
        for statement in statements:
            connection.exec_driver_sql(statement)

    with closing(Postgres(schema)) as database:
        database.transact(create)


class Postgres:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._lock = threading.RLock()
        self._engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=partial(connect, schema),
            poolclass=sa.NullPool,
            isolation_level="AUTOCOMMIT",
            use_native_hstore=False,
        )
        self._connection: sa.Connection | None = None
        self._working = self._writing = self._claimed = self._answered = False
        self._lost_at: float | None = None
        self._now = 0.0

    def run(self, work: Work[T]) -> T:
        with self._lock:
            if self._working and self._connection:
                return work(self._connection)  # nested call: the outermost one does any retrying
            self._working = True
            try:
                return self._run_with_retries(work)
            finally:
                self._working = False

    def transact(self, work: Work[T]) -> T:
        committing: list[tuple[int, T]] = []

        def attempt(connection: sa.Connection) -> T:
            connection.exec_driver_sql("BEGIN")
            self._writing = True
            try:
                id, now = connection.execute(_LOCK, {"name": self._schema.name}).one()
                self._now = float(now)
                # A COMMIT whose answer was lost may have taken effect, and then must not be made twice.
                if not (committing and connection.scalar(sa.func.txid_status(committing[0][0])) == "committed"):
                    committing[:] = [(id, work(connection))]
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                with suppress(sa.exc.SQLAlchemyError):
                    connection.exec_driver_sql("ROLLBACK")
                raise
            finally:
                self._writing = False
            return committing[0][1]

        with self._lock:
            return self.run(work if self._writing else attempt)

    def claim(self) -> bool:
        """Take the driver's lock. After a reconnection it must be taken again before any work is done."""
        for _ in range(10):  # the server may be about to notice that the last driver was killed
            if self.run(self._take_claim):
                self._claimed = True
                return True
            time.sleep(0.1)
        return False

    def now(self) -> float:
        return self._now

    def prepare(self) -> None:
        if not self.run(lambda connection: connection.scalar(sa.select(sa.func.current_schema()))):
            raise UsageError(
                f"{self._schema.server} has no schema {self._schema.name}, which held this project's ledger. "
                "If the database has moved, say where: makegood resume --set database.url=URL"
            )

    def verify(self) -> None:
        """The server checks its own pages."""

    def reserve(self) -> None:
        """The server's disk is not one that agents can fill."""

    def damaged(self, detail: str) -> UsageError:
        place = f"schema {self._schema.name} of {self._schema.server}"
        return UsageError(f"The ledger in {place} is damaged ({detail}). Restore it, or build in another folder.")

    def close(self) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
            if connection:
                connection.invalidate()  # closes it without the usual rollback

    def _run_with_retries(self, work: Work[T]) -> T:
        if self._connection and self._connection.invalidated:  # by Ctrl-C
            self.close()
        while True:
            try:
                result = work(self._connection or self._connect())
            except sa.exc.DBAPIError as error:
                if not (error.connection_invalidated or isinstance(error.orig, _TRANSIENT)):
                    raise self._explained(error) from None
                self.close()
                self._wait(self._message_of(error))
            else:
                self._answered, self._lost_at = True, None
                return result

    def _wait(self, reason: str) -> None:
        """Pause to retry. Threads share one deadline, so waits do not add up. A first connection is not retried."""
        self._lost_at = self._lost_at or time.monotonic()
        if not self._answered or time.monotonic() > self._lost_at + PATIENCE_SECONDS:
            raise Unreachable(f"The database {self._schema.server} cannot be used: {reason}.")
        time.sleep(0.2)

    def _connect(self) -> sa.Connection:
        self._connection = connection = self._engine.connect()
        connection.exec_driver_sql(sql.SQL(_SESSION).format(sql.Identifier(self._schema.name)).as_string())
        if self._claimed and not self._take_claim(connection):
            raise sa.exc.OperationalError(None, None, psycopg.OperationalError("another makegood drives this run now"))
        return connection

    def _take_claim(self, connection: sa.Connection) -> bool:
        return bool(connection.scalar(_CLAIM, {"name": self._schema.name}))

    def _explained(self, error: sa.exc.DBAPIError) -> Exception:
        if isinstance(error.orig, errors.UndefinedTable | errors.UndefinedColumn | errors.DataCorrupted):
            return self.damaged(self._message_of(error))
        return UsageError(f"The database {self._schema.server} refused: {self._message_of(error)}.")

    def _message_of(self, error: sa.exc.DBAPIError) -> str:
        text = str(error.orig).strip().partition("\n")[0].rstrip(".")
        if password := urlsplit(self._schema.url).password:
            text = text.replace(password, "…").replace(unquote(password), "…")
        return one_line(text.rpartition("failed: ")[2].removeprefix("FATAL:"), 300)
