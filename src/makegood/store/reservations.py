"""The tokens and dollars that are reserved for model calls in progress, on every machine."""

from collections.abc import Collection

import sqlalchemy as sa

from makegood.store.database import Database

_HELD = sa.text("SELECT tokens, usd, lost FROM reservations")
_ADD = sa.text("INSERT INTO reservations (id, holder, tokens, usd) VALUES (:id, :holder, :tokens, :usd)")
_REMOVE = sa.text("DELETE FROM reservations WHERE id = :id")
_LOSE = sa.text("UPDATE reservations SET lost = true WHERE NOT lost AND holder <> ALL(:present)")
_CLEAR = sa.text("DELETE FROM reservations WHERE holder <> ALL(:present)")


class Reservations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def held(self) -> list[tuple[int, float, bool]]:
        """For each reservation: its tokens, its dollars, and whether its holder is lost."""
        rows = self._database.run(lambda connection: connection.execute(_HELD).all())
        return [(tokens, usd, lost) for tokens, usd, lost in rows]

    def add(self, id: str, holder: str, tokens: int, usd: float) -> None:
        self._do(_ADD, id=id, holder=holder, tokens=tokens, usd=usd)

    def remove(self, id: str) -> None:
        self._do(_REMOVE, id=id)

    def lose_all_but(self, present: Collection[str]) -> None:
        self._do(_LOSE, present=list(present))

    def clear_all_but(self, present: Collection[str]) -> None:
        self._do(_CLEAR, present=list(present))

    def _do(self, statement: sa.TextClause, **values: object) -> None:
        self._database.run(lambda connection: connection.execute(statement, values))
