"""What pip and npm have in common: a step with the network that runs no package code, then steps with none."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from makegood.core.errors import Halt
from makegood.core.text import clip, printable
from makegood.core.value import Value
from makegood.packages.cache import Cache, digest
from makegood.packages.declared import Requirement, Unavailable
from makegood.packages.registry import Registry
from makegood.sandbox import Command, Finished, Sandbox

INSIDE = Path(__file__).resolve().with_name("inside")
_STEP_SECONDS = 900
_SHOWN_CHARACTERS = 2_500


class Resolution(Value):
    versions: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    lock: dict[str, Any] = {}  # noqa: RUF012 (npm's: each package by its folder)


class Installer(ABC):
    program: ClassVar[str]

    def __init__(self, sandbox: Sandbox, cache: Cache, registry: Registry, stop: threading.Event) -> None:
        self.sandbox = sandbox
        self.cache = cache
        self._registry = registry
        self._stop = stop

    @abstractmethod
    def platform(self) -> object:
        """All else that an install depends on."""

    @abstractmethod
    def fetch(self, requirements: Sequence[Requirement], earlier: Resolution, work: Path) -> Resolution:
        """Into `work`, with the earlier versions wherever they still fit."""

    @abstractmethod
    def install(self, resolution: Resolution, work: Path, folder: Path) -> None: ...

    def name_for(self, *parts: object) -> str:
        return f"{self.program}-{digest(self.platform(), self._registry.identity, *parts)}"

    def online(self, arguments: Sequence[str], work: Path, readable: Sequence[Path] = ()) -> Finished:
        command = Command(
            argv=[self.sandbox.python, "-I", "-S", str(INSIDE / "fetch.py"), self.program, *arguments],
            tree=work,
            seconds=_STEP_SECONDS,
            stdin=self._registry.given,
            readable=(INSIDE, *self._registry.files, *readable),
            merge_output=True,
            network=True,
        )
        return self.sandbox.run(command, self._stop)

    def offline(self, argv: Sequence[str], folder: Path, readable: Sequence[Path] = ()) -> Finished:
        command = Command(argv, folder, _STEP_SECONDS, readable=readable, merge_output=True)
        return self.sandbox.run(command, self._stop)

    def unavailable(self, sentence: str, finished: Finished, printed: str | None = None) -> Unavailable:
        text = (finished.stdout if printed is None else printed).replace(str(self.cache.root), "…")
        detail = clip(printable(self._registry.scrub(text)).strip(), _SHOWN_CHARACTERS)
        return Unavailable("\n".join(filter(None, (sentence, finished.ended, detail))))

    def unreachable(self, why: str) -> Halt:
        return Halt(
            "registry_unreachable",
            f"Packages cannot be fetched: {self.program}'s registry did not answer properly ({why}). Check the network,"
            f" and the registry, login, proxy and certificates that `{self.program} config list` shows.",
        )
