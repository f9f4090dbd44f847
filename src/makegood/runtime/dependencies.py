"""Provides a run's packages to whatever runs its commands: the driver, a preview or a verification."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from makegood.core.state import State
from makegood.ecosystems.dependencies import Dependencies
from makegood.ecosystems.files import Files
from makegood.ecosystems.registry import PACKAGE_MANAGERS
from makegood.git import Repo
from makegood.git.disk import put
from makegood.runtime.project import Project
from makegood.sandbox import Sandbox
from makegood.store.database import Schema
from makegood.store.journal import Journal
from makegood.store.shared import SharedStore


def dependencies_of(
    project: Project, journal: Journal, repo: Repo, sandbox: Sandbox, stop: threading.Event, scratch: Path
) -> Dependencies:
    state = journal.state
    base = Files.at(repo, state.base)
    records, history = _records(project, journal), repo.path / "objects"
    return Dependencies(
        sandbox, state.terms.settings.project, base, lambda: _allowed(journal.state), records, stop, history, scratch
    )


@contextmanager
def agreed_versions(project: Project, journal: Journal) -> Iterator[None]:
    """Wraps a job, so that every machine installs the versions that the first one resolved."""
    _exchange(project, journal)
    yield
    _exchange(project, journal)


def _exchange(project: Project, journal: Journal) -> None:
    for manager in PACKAGE_MANAGERS if isinstance(journal.ledger.place, Schema) else ():
        record = _records(project, journal) / f"{manager}.json"
        store = SharedStore(journal.ledger.database, f"versions/{journal.run}/{manager}")
        own, agreed = json.loads(record.read_bytes()) if record.exists() else {}, store.all()
        if new := [key for key in own if key not in agreed]:
            for key in new:
                store.put(key, json.dumps(own[key]))
            agreed = store.all()
        if (merged := {key: json.loads(body) for key, body in agreed.items()}) != own:
            put(record, json.dumps(merged).encode())


def _records(project: Project, journal: Journal) -> Path:
    return project.home / "packages" / journal.run


def _allowed(state: State) -> bool:
    return bool(state.charter and state.charter.packages)
