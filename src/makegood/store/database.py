"""The interface that a ledger needs of SQLite or PostgreSQL, and the address of a PostgreSQL schema."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import sqlalchemy as sa

from makegood.core.errors import UsageError

T = TypeVar("T")
Work = Callable[[sa.Connection], T]


@dataclass(frozen=True)
class Schema:
    """A place in a PostgreSQL database. Each project has one."""

    url: str = field(repr=False)
    name: str
    client: str = "makegood"  # who is connecting, as the server lists it

    @property
    def server(self) -> str:
        """The URL with no user, password or options, so that it is fit to show."""
        return re.sub(r"(?<=//).*@|\?.*", "", self.url)


class Database(Protocol):
    """Safe to share between threads. Work is done again if a connection is lost, so it must have no other effect."""

    def run(self, work: Work[T]) -> T:
        """Do the work without starting a transaction: for reading, or for a write that is safe to repeat."""

    def transact(self, work: Work[T]) -> T:
        """Do the work in one transaction, with every other writer shut out, so that what is read inside stays true."""

    def now(self) -> float:
        """Inside a transaction: the time, by a clock that all writers share."""

    def claim(self) -> bool:
        """Become the ledger's one driver, until it is closed. False if there is another."""

    def prepare(self) -> None:
        """Get the database ready for a migration, before any table is made."""

    def verify(self) -> None: ...

    def reserve(self) -> None:
        """Reserve disk space, so that a paid reply and the stop can still be stored when the disk is full."""

    def damaged(self, detail: str) -> UsageError: ...

    def close(self) -> None: ...
