"""Moves a project's ledger to where `database.url` says."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing

from makegood.core.errors import UsageError
from makegood.runtime import config
from makegood.runtime.consent import require_consent
from makegood.runtime.project import Pointer, Project
from makegood.store.database import Schema
from makegood.store.ledger import Ledger


def apply_database_url(project: Project, overrides: Sequence[str]) -> None:
    """Applies `database.url`. As with any setting, only a flag or an edit of makegood.toml changes it."""
    pointer = project.pointer()
    in_file = config.filed(project.folder)
    filed, flag_settings = _url_in(in_file), _url_in(config.flag_settings(overrides))
    edited = filed if not pointer or filed != pointer.filed else []
    if not (asked := flag_settings or edited):
        return
    if not flag_settings:
        require_consent(project.folder, in_file, [config.DATABASE_URL])
    if not (url := asked[-1]):
        if pointer:
            raise UsageError("This project's ledger is in PostgreSQL, and cannot be moved back. Leave database.url be.")
    elif pointer:
        Ledger(Schema(url, pointer.name)).close()  # it refuses a database that does not hold this ledger
        project.point(Pointer(url=url, name=pointer.name, filed=filed))
    else:
        _move(project, Pointer(url=url, name=f"makegood_{uuid.uuid4().hex[:12]}", filed=filed))


def _url_in(settings: Mapping[str, object]) -> list[str | None]:
    """A list of the URL that the settings name, which is empty if they name none. None stands for "none"."""
    return [None if url is None else str(url) for name, url in settings.items() if name == config.DATABASE_URL]


def _move(project: Project, pointer: Pointer) -> None:
    """Copies the ledger to PostgreSQL. The old one is in use until the pointer is written, and is left unchanged."""
    from makegood.store.postgres import create

    schema = Schema(pointer.url, pointer.name)
    create(schema)
    with closing(Ledger(schema)) as new:
        if not project.has_ledger:
            project.point(pointer)
            return
        with closing(Ledger(project.ledger_path)) as ledger:
            ledger.verify()

            def move(_: object) -> None:
                ledger.copy_to(new)
                project.point(pointer)

            ledger.database.transact(move)
