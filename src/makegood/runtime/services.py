"""Putting together what a run's jobs share, on the driver's machine or a worker's."""

import threading

from makegood.agents.context import RunServices
from makegood.checks import Checker
from makegood.git.bundles import BundleSync
from makegood.models import Gateway
from makegood.runtime.dependencies import dependencies_of
from makegood.runtime.project import Project
from makegood.sandbox import Sandbox
from makegood.store.database import Schema
from makegood.store.journal import Journal


def open_services(
    project: Project,
    journal: Journal,
    sandbox: Sandbox,
    gateway: Gateway,
    stop: threading.Event,
    pause: threading.Event,
) -> RunServices:
    repo = project.repo(journal.ledger, journal.state, project.scratch / "spares")
    if isinstance(journal.ledger.place, Schema):
        journal.sync = BundleSync(repo.objects, journal.ledger).send
    dependencies, seconds = dependencies_of(project, journal, repo, sandbox, stop), journal.state.bounds.check_seconds
    checker = Checker(repo, dependencies, project.scratch / "checks", journal.ledger.keep, seconds, stop)
    return RunServices(journal, repo, sandbox, checker, gateway, project.scratch, stop, pause)
