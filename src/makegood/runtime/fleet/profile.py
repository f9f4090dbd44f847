"""What a worker says that it can do."""

import hashlib
import os
from collections.abc import Collection, Iterable
from contextlib import suppress

from makegood.core.settings import Settings
from makegood.core.value import Value
from makegood.ecosystems.registry import VOCABULARY
from makegood.models.providers import PROVIDERS
from makegood.runtime.fleet.needs import Needs
from makegood.runtime.version import own_version
from makegood.sandbox import Sandbox
from makegood.sandbox.backends import is_automatic

# What a worker may turn out to lack, apart from a model or an agent. Every job needs it.
READINESS = "readiness"


class WorkerProfile(Value):
    makegood: str
    slots: int
    name: str  # of its sandbox
    offers: frozenset[str]
    programs: frozenset[str]  # the other programs that its sandbox can run
    providers: frozenset[str]  # the providers that it has a key for
    mounts: tuple[str, ...] = ()

    @classmethod
    def of(cls, sandbox: Sandbox, slots: int) -> "WorkerProfile":
        found: set[str] = set()
        for folder in sandbox.path.split(os.pathsep):
            with suppress(OSError):
                found.update(name for name in os.listdir(folder) if name.isprintable())  # noqa: PTH208
        return cls(
            makegood=own_version(),
            slots=slots,
            name=sandbox.name,
            offers=sandbox.offers,
            mounts=sandbox.mounts,
            programs=frozenset(found - VOCABULARY.proved - sandbox.lacks(found)),
            providers=frozenset(
                name
                for name, provider in PROVIDERS.items()
                if any(os.environ.get(variable, "").strip() for variable in provider.key_variables)
            ),
        )

    @property
    def pool(self) -> str:
        """The name of the queue that it shares with all identical workers."""
        facts = [sorted(value) if isinstance(value, frozenset) else value for name, value in self if name != "mounts"]
        return f"pool-{hashlib.sha256(repr(facts).encode()).hexdigest()[:12]}"

    def under(self, settings: Settings) -> "WorkerProfile":
        """The profile as it applies to a run with these settings."""
        hidden = {"browser"} if settings.sandbox.browser == "off" else set()
        return self.model_copy(update={"offers": self.offers - hidden})

    def objection(self, settings: Settings) -> str | None:
        """Why it may do no job of a run with these settings, or None if it may."""
        if self.makegood != own_version():
            return f"runs makegood {self.makegood}, not {own_version()}"
        if not is_automatic(self.name) and self.name != settings.sandbox.kind:
            return f"has the sandbox {self.name}, which this run did not ask for"
        return None

    def lacks(self, needs: Iterable[str]) -> frozenset[str]:
        return frozenset(
            need
            for need in needs
            if not all(word in self.offers or word in self.programs for word in VOCABULARY.meaning(need))
        )

    def shortfall(self, needs: Needs, unfit: Collection[str]) -> list[str]:
        """What it lacks for a job, according to its profile or as found when it tried (`unfit`)."""
        keys = [each.key_variables[0] for each in needs.providers if each.name not in self.providers]
        found = [need for need in (READINESS, *needs.models, needs.agent) if need and need in unfit]
        return [*sorted(self.lacks(needs.sandbox)), *keys, *found]
