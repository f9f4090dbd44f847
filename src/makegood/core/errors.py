"""The three ways in which work ends early. Any other exception is a bug of ours."""

from typing import Literal

Mechanism = Literal[
    "needs_answer",
    "needs_approval",
    "provider_auth",
    "provider_quota",
    "provider_outage",
    "provider_refused",
    "sandbox_unavailable",
    "sandbox_lacks",
    "tests_cannot_run",
    "registry_unreachable",
    "no_usable_reply",
    "gave_up",
    "budget",
    "replan_cap",
    "too_large",
    "disk_full",
    "database_unreachable",
    "no_worker",
    "delivery_blocked",
    "work_lost",
    "left_recording",
    "interrupted",
    "bug",
]

RESUME = "makegood resume"


class UsageError(Exception):
    """Wrong input or settings. Nothing was started, and the message says how to put it right."""


class Halt(Exception):
    """Something outside the run must change before it can go on. It costs no unit an attempt."""

    def __init__(self, mechanism: Mechanism, sentence: str, next: str = RESUME) -> None:
        super().__init__(sentence)
        self.mechanism: Mechanism = mechanism
        self.sentence = sentence
        self.next = next


class Unreachable(Halt, UsageError):
    """The database does not answer. It stops a run, and is an error to any other command."""

    def __init__(self, sentence: str) -> None:
        super().__init__("database_unreachable", sentence)


class WorkLost(Halt, UsageError):
    """A commit that the ledger names is nowhere to be found. It stops a run, and is an error to any other command."""

    def __init__(self, what: str) -> None:
        sentence = (
            f".makegood/repo.git has lost {what}, and the project's .git has no copy. Put back a copy of that folder; "
            "or give the run up, and build again. The ledger still has every reply, so a new project can be built "
            "again at no cost: `makegood export FILE`, then `makegood replay FILE`."
        )
        super().__init__("work_lost", sentence, "makegood cancel")


class Interrupted(Exception):
    """The run is stopping. What the job has stored is kept, and it resumes from there later."""
