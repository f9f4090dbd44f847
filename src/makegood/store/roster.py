"""Which drivers and workers are alive, from the heartbeats that they write to PostgreSQL."""

import os
import re
import socket
import threading
import time
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import sqlalchemy as sa

from makegood.core.errors import UsageError
from makegood.store.database import Schema
from makegood.store.postgres import Postgres, create

BEAT_SECONDS = 2
LEASE_SECONDS = 12  # after this long without a heartbeat, a member is lost

_TABLE = "CREATE TABLE IF NOT EXISTS roster (id text PRIMARY KEY, card text NOT NULL, beat timestamptz NOT NULL)"
_LAPSED = f"beat < now() - interval '{LEASE_SECONDS} s'"
_JOIN = "INSERT INTO roster VALUES (:id, :card, now())"
_BEAT = "UPDATE roster SET beat = now() WHERE id = :id RETURNING id"
_LEAVE = "DELETE FROM roster WHERE id = :id"
_PRESENT = f"SELECT id FROM roster WHERE NOT {_LAPSED}"
_PROFILES = "SELECT id, card FROM roster WHERE id = ANY(:ids)"
_FORGET = "DELETE FROM roster WHERE beat < now() - interval '1 day' RETURNING id"
# A member that stalled in the middle of a write would otherwise keep every other writer out.
_CUT_OFF = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN roster ON application_name = id
    WHERE {_LAPSED} AND xact_start IS NOT NULL AND datname = current_database() AND usename = current_user
"""


def new_member() -> str:
    """An id that says where the process is, and that PostgreSQL lists unchanged as its `application_name`."""
    host = re.sub(r"[^A-Za-z0-9]+", "-", socket.gethostname().partition(".")[0])[:40]
    return f"{host}-{os.getpid()}-{uuid.uuid4().hex[:4]}"


class Roster:
    """One member's access to the roster. Its id is the schema's `client`, and its profile says what it can do."""

    def __init__(self, schema: Schema, profile: str = "") -> None:
        self.id = schema.client
        self._profile = profile
        self._schema = replace(schema, name="makegood")
        self._database = Postgres(self._schema)  # its own connection, so that no long write delays a heartbeat
        self._left = threading.Event()
        self._beating = threading.Thread(target=self._keep_beating, daemon=True)
        self._steady_since = self._beat_at = time.monotonic()

    def __enter__(self) -> Self:
        create(self._schema, _TABLE)
        self._beat()
        self._beating.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        self._beating.join()
        with suppress(UsageError):
            self._ask(_LEAVE)
        self._database.close()

    @property
    def steady(self) -> bool:
        """Whether this member's recent heartbeats were all stored. If not, others may only seem to be lost."""
        now = time.monotonic()
        return now - self._beat_at < 3 * BEAT_SECONDS and now - self._steady_since > 3 * BEAT_SECONDS

    def present(self) -> set[str]:
        return {id for (id,) in self._ask(_PRESENT)}

    def profiles(self, ids: Collection[str]) -> dict[str, str]:
        return {row.id: row.card for row in self._ask(_PROFILES, ids=list(ids))}

    def remove_expired(self) -> list[str]:
        return [id for (id,) in self._ask(_FORGET)]

    def _keep_beating(self) -> None:
        while not self._left.wait(BEAT_SECONDS):
            with suppress(UsageError):  # the database's other users report an outage
                self._beat()
                if self.steady and not self._profile:
                    self._ask(_CUT_OFF)

    def _beat(self) -> None:
        if not self._ask(_BEAT):
            self._ask(f"{_JOIN} ON CONFLICT DO NOTHING", card=self._profile)
        now = time.monotonic()
        if now - self._beat_at > 3 * BEAT_SECONDS:
            self._steady_since = now
        self._beat_at = now

    def _ask(self, statement: str, **values: object) -> Sequence[sa.Row[Any]]:
        def ask(connection: sa.Connection) -> Sequence[sa.Row[Any]]:
            result = connection.execute(sa.text(statement), {"id": self.id, **values})
            return result.all() if result.returns_rows else ()

        return self._database.run(ask)
