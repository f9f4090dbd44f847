"""A key-value store in PostgreSQL, for machines that share no disk. The first value put under a name is kept."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from makegood.store.database import Database

_PUT = sa.text("INSERT INTO depot (shelf, name, body) VALUES (:shelf, :name, :body) ON CONFLICT DO NOTHING")
_GET = sa.text("SELECT name, body FROM depot WHERE shelf = :shelf AND name = ANY(:names)")
_ALL = sa.text("SELECT name, body FROM depot WHERE shelf = :shelf ORDER BY number")


class SharedStore:
    def __init__(self, database: Database, group: str) -> None:
        self._database = database
        self._group = group

    def put(self, name: str, body: str) -> None:
        row = {"shelf": self._group, "name": name, "body": body}
        self._database.run(lambda connection: connection.execute(_PUT, row))

    def get(self, names: Sequence[str]) -> dict[str, str]:
        return self._read(_GET, names=list(names))

    def all(self) -> dict[str, str]:
        """Every name and value in the group, oldest first."""
        return self._read(_ALL)

    def _read(self, query: sa.TextClause, **values: Any) -> dict[str, str]:
        rows = self._database.run(lambda connection: connection.execute(query, {"shelf": self._group, **values}).all())
        return {row.name: row.body for row in rows}
