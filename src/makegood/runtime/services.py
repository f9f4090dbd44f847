"""Opens the services that a run's jobs share, on the driver's machine or a worker's."""

import threading
from functools import partial

from makegood.agents.context import RunServices
from makegood.checks import Checker
from makegood.models import Gateway
from makegood.runtime.dependencies import dependencies_of
from makegood.runtime.project import Project
from makegood.sandbox import Sandbox
from makegood.store.journal import Journal
from makegood.store.transcript import Transcript


def open_services(
    project: Project,
    journal: Journal,
    sandbox: Sandbox,
    gateway: Gateway,
    stop: threading.Event,
    pause: threading.Event,
) -> RunServices:
    repo = project.repo(journal.ledger, journal, project.scratch / "spares")
    dependencies = dependencies_of(project, journal, repo, sandbox, stop, project.scratch)
    seconds = journal.state.bounds.check_seconds
    checker = Checker(repo, dependencies, project.scratch / "checks", journal.ledger.keep, seconds, stop)
    return RunServices(
        ledger=journal.ledger,
        transcript_of=partial(Transcript, journal),
        steers=lambda: journal.state.steers,
        repo=repo,
        sandbox=sandbox,
        checker=checker,
        gateway=gateway,
        folder=project.folder,
        trees=project.scratch,
        stop=stop,
        pause=pause,
    )
