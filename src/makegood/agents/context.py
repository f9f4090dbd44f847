"""What jobs are given: the services of their run, and for a model's job, its own context."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from makegood.agents.condensing import room_in
from makegood.checks import Checker
from makegood.core.bounds import Bounds
from makegood.core.charter import Charter
from makegood.core.checks import Contract
from makegood.core.jobs import Job
from makegood.core.messages import Result
from makegood.core.state import State
from makegood.git import Repo, WorkTree
from makegood.models import Gateway
from makegood.sandbox import Sandbox
from makegood.store.ledger import Ledger
from makegood.store.transcript import Transcript


@dataclass(frozen=True)
class RunServices:
    """What all the jobs of a run share."""

    ledger: Ledger  # for its blobs; the run's state reaches a job only as a snapshot
    transcript_of: Callable[[str], Transcript]  # by a job's id
    steers: Callable[[], tuple[str, ...]]  # the operator's steers so far, which reach a job while it runs
    repo: Repo
    sandbox: Sandbox
    checker: Checker
    gateway: Gateway
    folder: Path  # the operator's project folder, where the work is delivered
    trees: Path  # the folder for work trees
    stop: threading.Event  # stop at once
    pause: threading.Event  # finish the call in flight, and make no other


@dataclass(frozen=True)
class JobContext:
    services: RunServices
    state: State  # as it was when this delivery of the job began
    job: Job
    transcript: Transcript
    tree: WorkTree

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
    def frozen(self) -> tuple[str, ...]:
        """What this job may not write."""
        return self.contract.frozen if self.state.contract and not self.job.kind.writes_checks else ()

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

    def refusals(self, tool: str) -> int:
        """How many of this job's calls to the tool were refused."""
        results = (message for message in self.transcript.messages if isinstance(message, Result))
        return sum(result.was_refused and result.name == tool for result in results)

    def undo(self) -> None:
        """Put the work tree back as it was before the current tool call."""
        assert self.transcript.snapshot
        self.tree.restore(self.transcript.snapshot)

    @property
    def seconds_left(self) -> float:
        return self.bounds.seconds_for(self.job.role) - self.transcript.seconds
