"""Putting together what a run's jobs share, on the driver's machine or a worker's."""

import threading

from makegood.agents.desk import Workshop
from makegood.checks import Checker
from makegood.git.bundles import Courier
from makegood.models import Gateway
from makegood.runtime.project import Project
from makegood.runtime.supplies import supplies_of
from makegood.sandbox import Sandbox
from makegood.store.database import Schema
from makegood.store.journal import Journal


def open_workshop(
    project: Project,
    journal: Journal,
    sandbox: Sandbox,
    gateway: Gateway,
    stop: threading.Event,
    pause: threading.Event,
) -> Workshop:
    repo = project.repo(journal.ledger, journal.state, project.scratch / "spares")
    if isinstance(journal.ledger.place, Schema):
        journal.courier = Courier(repo.objects, journal.ledger).send
    supplies, seconds = supplies_of(project, journal, repo, sandbox, stop), journal.state.bounds.check_seconds
    checker = Checker(repo, supplies, project.scratch / "checks", journal.ledger.keep, seconds, stop)
    return Workshop(journal, repo, sandbox, checker, gateway, project.scratch, stop, pause)
