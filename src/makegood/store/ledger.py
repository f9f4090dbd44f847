"""Events and blobs in a database. Rows are added, and never changed or removed."""

import hashlib
import uuid
import zlib
from collections.abc import Sequence
from operator import methodcaller
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from makegood.core import events as ev
from makegood.core.events import Entry
from makegood.store import migrations
from makegood.store.database import Database, Schema
from makegood.store.encoding import to_json
from makegood.store.sqlite import Sqlite

_runs = sa.table("runs", sa.column("number"), sa.column("id"))
_events = sa.table("events", *map(sa.column, ("run", "seq", "time", "type", "version", "actor", "job", "body")))
_blobs = sa.table("blobs", sa.column("hash"), sa.column("data", sa.LargeBinary))

_TRANSCRIPT = [kind.__name__ for kind in ev.TRANSCRIPT]
_SIGNS_OF_NEWER = ("extra_forbidden", "literal_error", "union_tag_invalid")
_SINCE = (
    sa.select(_events)
    .where(_events.c.run == sa.bindparam("run"), _events.c.seq > sa.bindparam("after"))
    .order_by(_events.c.seq)
)
_CONTROL_SINCE = _SINCE.where(_events.c.type.not_in([sa.literal_column(f"'{name}'") for name in _TRANSCRIPT]))
_OF_JOB = _SINCE.where(_events.c.job == sa.bindparam("job"))
_LAST_SEQ = sa.select(sa.func.max(_events.c.seq)).where(_events.c.run == sa.bindparam("run"))
_KINDS = sa.select(_events.c.type, _events.c.version).distinct()
_GAPS = sa.select(_events.c.run).group_by(_events.c.run).having(sa.func.count() != sa.func.max(_events.c.seq))
_RUNS = sa.select(_runs.c.id).order_by(_runs.c.number)
_BLOB = sa.select(_blobs.c.data).where(_blobs.c.hash == sa.bindparam("hash"))
_ADD_RUN = sa.insert(_runs)
_ADD_EVENT = sa.insert(_events)
_ADD_BLOB = sa.text("INSERT INTO blobs (hash, data) VALUES (:hash, :data) ON CONFLICT DO NOTHING")


class Ledger:
    """Safe to share between threads, and between processes."""

    def __init__(self, place: Path | Schema) -> None:
        self.place = place
        self.database = _open(place)
        try:
            # The format is read first, so that a ledger which is refused is not touched.
            if self.database.run(migrations.format_of) < migrations.FORMAT:
                self.database.prepare()
                self.database.transact(migrations.migrate)
        except BaseException:
            self.close()
            raise

    def verify(self) -> None:
        """Raise now if the ledger is damaged or too new, rather than halfway through a run."""
        self.database.verify()
        for row in self._rows(_KINDS):
            _kind(row.type, row.version)
        if self._rows(_GAPS):
            raise self.database.damaged("events are missing")

    def close(self) -> None:
        self.database.close()

    def runs(self) -> list[str]:
        """The ids of the runs, oldest first."""
        return [id for (id,) in self._rows(_RUNS)]

    def start(self, started: ev.Started) -> str:
        run = uuid.uuid4().hex[:12]

        def start(connection: sa.Connection) -> None:
            connection.execute(_ADD_RUN, {"id": run})
            self.append(run, [started], "operator")

        self.database.transact(start)
        return run

    def append(self, run: str, events: Sequence[ev.Event], actor: str, job: str | None = None) -> list[Entry]:
        def append(connection: sa.Connection) -> list[Entry]:
            last, now = connection.scalar(_LAST_SEQ, {"run": run}) or 0, self.database.now()
            entries = [Entry(seq, now, actor, job, event) for seq, event in enumerate(events, last + 1)]
            connection.execute(_ADD_EVENT, [_to_row(run, entry) for entry in entries])
            return entries

        return self.database.transact(append) if events else []

    def entries(self, run: str, after: int = 0, *, job: str | None = None, transcripts: bool = False) -> list[Entry]:
        """A run's control events, or all its events, or all of one job's."""
        query = _OF_JOB if job else _SINCE if transcripts else _CONTROL_SINCE
        return [self._entry(row) for row in self._rows(query, run=run, after=after, job=job)]

    def copy_to(self, other: "Ledger") -> None:
        """Copy every row as it is stored. `other` must be empty, and not yet in use by anything else."""

        def copy(connection: sa.Connection) -> None:
            for query, add in ((_RUNS, _ADD_RUN), (sa.select(_events), _ADD_EVENT), (sa.select(_blobs), _ADD_BLOB)):
                for rows in connection.execute(query).mappings().partitions(100):
                    other.database.transact(methodcaller("execute", add, [dict(row) for row in rows]))

        self.database.run(copy)

    def _rows(self, query: sa.Select[Any], **values: object) -> Sequence[sa.Row[Any]]:
        return self.database.run(lambda connection: connection.execute(query, values).all())

    def _entry(self, row: Sequence[Any]) -> Entry:
        _, seq, at, name, version, actor, job, body = row
        try:
            return Entry(seq, at, actor, job, _kind(name, version).model_validate_json(body))
        except ValidationError as error:
            if all(fault["type"] in _SIGNS_OF_NEWER for fault in error.errors()):
                raise migrations.too_new(f"holds more in event {seq} ({name}) than this one knows") from error
            raise self.database.damaged(f"event {seq} cannot be read") from error

    def keep(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        row = {"hash": digest, "data": zlib.compress(data, 1)}
        self.database.run(lambda connection: connection.execute(_ADD_BLOB, row))
        return digest

    def blob(self, digest: str) -> bytes:
        data = self.database.run(lambda connection: connection.scalar(_BLOB, {"hash": digest}))
        try:
            return zlib.decompress(data or b"")
        except zlib.error as error:
            raise self.database.damaged(f"blob {digest[:12]} cannot be read") from error

    def text(self, digest: str | None) -> str:
        return self.blob(digest).decode(errors="replace") if digest else ""


def _open(place: Path | Schema) -> Database:
    if isinstance(place, Path):
        return Sqlite(place)
    from makegood.store.postgres import Postgres  # its driver is slow to import

    return Postgres(place)


def _to_row(run: str, entry: Entry) -> dict[str, Any]:
    event = entry.event
    return {
        "run": run,
        "seq": entry.seq,
        "time": entry.time,
        "type": type(event).__name__,
        "version": event.version,
        "actor": entry.actor,
        "job": entry.job,
        "body": to_json(event),
    }


def _kind(name: str, version: int) -> type[ev.Event]:
    kind = ev.TYPES.get(name)
    if not kind or version > kind.version:
        raise migrations.too_new(f"holds an event that this one does not know ({name}, version {version})")
    return kind
