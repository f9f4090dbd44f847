"""The ledger's format, as numbered steps. A released step is never edited: add the next one."""

from collections.abc import Callable

import sqlalchemy as sa

from makegood.core.errors import UsageError


def _1_runs_events_and_blobs(connection: sa.Connection) -> None:
    metadata = sa.MetaData()
    sa.Table("makegood_format", metadata, sa.Column("version", sa.Integer, primary_key=True, autoincrement=False))
    sa.Table(
        "runs",
        metadata,
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
    )
    sa.Table(
        "events",
        metadata,
        sa.Column("run", sa.Text, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("job", sa.Text),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("events_of_job", "run", "job", "seq"),
    )
    sa.Table(
        "blobs",
        metadata,
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    if connection.dialect.name == "postgresql":  # only there can other machines join in
        sa.Table(
            "depot",
            metadata,
            sa.Column("number", sa.BigInteger, primary_key=True),
            sa.Column("shelf", sa.Text, nullable=False),
            sa.Column("name", sa.Text, nullable=False),
            sa.Column("body", sa.Text, nullable=False),
            sa.UniqueConstraint("shelf", "name"),
        )
        sa.Table(
            "reservations",
            metadata,
            sa.Column("id", sa.Text, primary_key=True),
            sa.Column("holder", sa.Text, nullable=False),
            sa.Column("tokens", sa.BigInteger, nullable=False),
            sa.Column("usd", sa.Double, nullable=False),
            sa.Column("lost", sa.Boolean, nullable=False, server_default=sa.false()),
        )
    metadata.create_all(connection)


STEPS: list[Callable[[sa.Connection], None]] = [_1_runs_events_and_blobs]
FORMAT = len(STEPS)

_format = sa.table("makegood_format", sa.column("version"))


def format_of(connection: sa.Connection) -> int:
    if not sa.inspect(connection).has_table(_format.name):
        return 0
    found = connection.scalar(sa.select(sa.func.max(_format.c.version))) or 0
    if found > FORMAT:
        raise too_new(f"has format {found}, and this one reads up to {FORMAT}")
    return int(found)


def migrate(connection: sa.Connection) -> None:
    """Apply the missing steps within the caller's transaction, so that a crash leaves the old format intact."""
    for version in range(format_of(connection) + 1, FORMAT + 1):
        STEPS[version - 1](connection)
        connection.execute(sa.insert(_format).values(version=version))


def too_new(detail: str) -> UsageError:
    return UsageError(f"A newer makegood wrote this ledger: it {detail}. Upgrade makegood; nothing was changed.")
