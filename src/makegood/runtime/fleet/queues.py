"""The DBOS queues in PostgreSQL. They carry tickets and nothing more: the ledger says who holds a job.

Workers that are alike share a pool's queue. Each has one of its own too, for when some of them prove unfit.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from makegood.store.database import Schema
from makegood.store.postgres import connect

if TYPE_CHECKING:
    from dbos import DBOSClient, DBOSConfig, EnqueueOptions

_SCHEMA = "makegood_dbos"
_PROTOCOL = "1"  # DBOS would otherwise hash our source, and strand the jobs of any other version
_WORKFLOW = "ticket"
_POLL_SECONDS = 0.2


class Ticket(NamedTuple):
    schema: str
    run: str
    driver: str
    job: str
    delivery: int


class Queues:
    def __init__(self, schema: Schema) -> None:
        self._engine = sa.create_engine(
            "postgresql+psycopg://", creator=partial(connect, schema), pool_size=2, max_overflow=4, pool_pre_ping=True
        )
        self._id = schema.client
        self._sendings = 0

    @cached_property
    def _client(self) -> "DBOSClient":
        """The first worker creates the tables, so a driver uses this only once it has seen a worker."""
        from dbos import DBOSClient

        return DBOSClient(
            system_database_engine=self._engine,
            dbos_system_schema=_SCHEMA,
            serializer=_dbos_config()["serializer"],  # type: ignore[arg-type]
            application_name="makegood",
            retry_connection_errors=False,
        )

    def send(self, ticket: Ticket, queue: str, priority: int) -> str:
        """Queues the ticket and returns its id. A ticket may be lost, or come twice."""
        self._sendings += 1
        id = f"{self._id}:{self._sendings}"
        options: EnqueueOptions = {"queue_name": queue, "workflow_name": _WORKFLOW, "workflow_id": id}
        with suppress(SQLAlchemyError):
            self._client.enqueue({**options, "app_version": _PROTOCOL, "priority": priority}, *ticket)
        return id

    def holds(self, id: str) -> bool:
        """Whether that ticket still waits in its queue."""
        with suppress(SQLAlchemyError):
            return bool(self._client.list_workflows(workflow_ids=[id], status="ENQUEUED", load_input=False))
        return False

    def close(self) -> None:
        if self._sendings:
            self.forget([self._id])
        self._engine.dispose()

    def forget(self, members: Sequence[str]) -> None:
        """Deletes the tickets that these members sent, and their own queues."""
        with suppress(Exception):  # they are only clutter
            for id in members:
                sent = self._client.list_workflows(workflow_id_prefix=f"{id}:", load_input=False, load_output=False)
                self._client.delete_workflows([workflow.workflow_id for workflow in sent])
                self._client.delete_queue(id)

    @contextmanager
    def listening(self, pool: str, slots: int, take: Callable[[Ticket], None]) -> Iterator[None]:
        from dbos import DBOS

        config = _dbos_config()
        config["system_database_engine"], config["dbos_system_schema"] = self._engine, _SCHEMA
        config["executor_id"], config["use_listen_notify"] = self._id, False
        DBOS(config=config)

        @DBOS.workflow(name=_WORKFLOW)
        def workflow(schema: str, run: str, driver: str, job: str, delivery: int) -> None:
            take(Ticket(schema, run, driver, job, delivery))

        DBOS.listen_queues([pool, self._id])
        try:
            DBOS.launch()
            for name in (pool, self._id):
                self._client.register_queue(name, worker_concurrency=slots, polling_interval_sec=_POLL_SECONDS)
            yield
        finally:
            DBOS.destroy(destroy_registry=True)
            self.forget([self._id])
            self._engine.dispose()


def _dbos_config() -> "DBOSConfig":
    from dbos import DBOSPortableJSONSerializer

    # Its own handler would keep the standard error of the first run, which may since have been closed.
    logging.getLogger("dbos").handlers[:] = [logging.NullHandler()]
    serializer = DBOSPortableJSONSerializer()
    return {"name": "makegood", "application_version": _PROTOCOL, "serializer": serializer, "log_level": "CRITICAL"}
