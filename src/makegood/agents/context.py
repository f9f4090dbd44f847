"""What an agent has to hand during one job."""

import threading
from dataclasses import dataclass
from pathlib import Path

from makegood.agents.condensing import room_in
from makegood.checks import Checker
from makegood.core.bounds import Bounds
from makegood.core.charter import Charter
from makegood.core.checks import Contract
from makegood.core.jobs import Job
from makegood.core.state import State
from makegood.git import Repo, WorkTree
from makegood.models import Gateway
from makegood.sandbox import Sandbox
from makegood.store.journal import Journal
from makegood.store.transcript import Transcript


@dataclass(frozen=True)
class RunServices:
    """What all the jobs of a run share."""

    journal: Journal
    repo: Repo
    sandbox: Sandbox
    checker: Checker
    gateway: Gateway
    trees: Path  # the folder for work trees
    stop: threading.Event  # drop everything
    pause: threading.Event  # finish the call in flight, and make no other


@dataclass(frozen=True)
class JobContext:
    services: RunServices
    job: Job
    transcript: Transcript
    tree: WorkTree

    @property
    def state(self) -> State:
        return self.services.journal.state

    @property
    def bounds(self) -> Bounds:
        return self.state.bounds

    @property
    def charter(self) -> Charter:
        assert self.state.charter
        return self.state.charter

    @property
    def contract(self) -> Contract:
        assert self.state.contract
        return self.state.contract

    @property
    def base(self) -> str:
        assert self.job.base
        return self.job.base

    @property
    def model(self) -> str:
        return self.state.terms.settings.models.for_role(self.job.role, retrying=self.job.attempt > 1)

    @property
    def context_tokens(self) -> int:
        """The longest request, by our estimate, which runs a little under what servers count."""
        return min(self.bounds.context_tokens * 7 // 8, room_in(self.services.gateway.window(self.model)))

    def undo(self) -> None:
        """Put the work tree back as it was before the call in hand."""
        assert self.transcript.snapshot
        self.tree.restore(self.transcript.snapshot)

    @property
    def seconds_left(self) -> float:
        return self.bounds.seconds_for(self.job.role) - self.transcript.seconds
