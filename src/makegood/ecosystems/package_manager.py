"""What a package manager must do: detect what is declared, fetch it, install it, and add to it.

Only `online` has the network, and no package's code may run there. Whatever runs such code goes through `offline`.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from makegood.core.errors import Halt
from makegood.core.text import clip, printable
from makegood.core.value import Value
from makegood.ecosystems.declared import Declared, Requirement, Unavailable
from makegood.ecosystems.files import Files
from makegood.ecosystems.index import Index
from makegood.execution.cache import Cache, digest
from makegood.execution.environment import Additions
from makegood.sandbox import Command, Finished, Sandbox

_INSIDE = Path(__file__).resolve().with_name("inside")
_STEP_SECONDS = 900
_SHOWN_CHARACTERS = 2_500


class Resolution(Value):
    versions: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    lock: dict[str, Any] = {}  # noqa: RUF012 (a lock file's entries, where it has one)


class PackageManager(ABC):
    name: ClassVar[str]  # an argument of `add_packages`, and the name under which a run's versions are stored
    label: ClassVar[str]  # as in "Python packages"
    program: ClassVar[str]  # whose settings say where the registry is
    files: ClassVar[str]  # for prompts: where packages are declared
    argument: ClassVar[str]  # for prompts: how one is asked for
    prompt: ClassVar[str]  # for the architect, about `add_packages`

    def __init__(self, sandbox: Sandbox, cache: Cache, stop: threading.Event) -> None:
        self.sandbox = sandbox
        self.cache = cache
        self.stop = stop
        self.index = self.find_index()

    # Detecting

    @staticmethod
    @abstractmethod
    def read(files: Files) -> Declared:
        """A fault is listed, and never raised."""

    @staticmethod
    def locked(lock: str) -> Resolution | None:
        """The versions that the text of a lock file fixes."""
        return None

    def to_install(self, declared: Declared) -> list[Requirement] | None:
        """None if the checkout needs nothing of this manager."""
        return declared.requirements or None

    def is_built_in(self, requirement: Requirement) -> bool:
        """Whether every sandbox has it, so that it is no new package."""
        return False

    # Fetching and installing

    @staticmethod
    @abstractmethod
    def find_index() -> Index: ...

    @abstractmethod
    def platform(self) -> object:
        """All else that an install depends on."""

    @abstractmethod
    def fetch(self, requirements: Sequence[Requirement], earlier: Resolution, work: Path) -> Resolution:
        """Into `work`, with the earlier versions wherever they still fit. Raises Unavailable or Halt."""

    @abstractmethod
    def install(self, resolution: Resolution, work: Path, folder: Path) -> None:
        """Into `folder`, which is then shared by every checkout that declares the same, read-only."""

    @abstractmethod
    def attach(self, folder: Path | None, declared: Declared, tree: Path) -> Additions:
        """Lets commands on the tree use that folder. With none, it undoes what it did there before."""

    # Adding

    @staticmethod
    @abstractmethod
    def parse(text: str) -> Requirement | None:
        """As an agent asks for it. None if it is not for this machine. Raises Unavailable."""

    @staticmethod
    @abstractmethod
    def file_for(files: Files, requirement: Requirement, *, dev: bool) -> str: ...

    @staticmethod
    @abstractmethod
    def declare(files: Files, requirement: Requirement, *, dev: bool) -> dict[str, str]:
        """The files that change, with their new text."""

    @staticmethod
    @abstractmethod
    def pinned(requirement: Requirement, version: str, file: str) -> Requirement:
        """As it is to be declared in that file, now that this version is installed."""

    @staticmethod
    def relock(files: Files, resolution: Resolution) -> dict[str, str]:
        """The lock file, if the project has one, brought into line with its edited files."""
        return {}

    # For subclasses

    def name_for(self, *parts: object) -> str:
        return f"{self.program}-{digest(self.platform(), self.index.identity, *parts)}"

    def online(self, argv: Sequence[str], work: Path, readable: Sequence[Path] = ()) -> Finished:
        command = Command(
            argv=[self.sandbox.python, "-I", "-S", str(_INSIDE / "fetch.py"), *argv],
            tree=work,
            seconds=_STEP_SECONDS,
            stdin=self.index.given,
            readable=(_INSIDE, *self.index.files, *readable),
            merge_output=True,
            network=True,
        )
        return self.sandbox.run(command, self.stop)

    def offline(self, argv: Sequence[str], folder: Path, readable: Sequence[Path] = ()) -> Finished:
        command = Command(argv, folder, _STEP_SECONDS, readable=readable, merge_output=True)
        return self.sandbox.run(command, self.stop)

    def unavailable(self, sentence: str, finished: Finished, printed: str | None = None) -> Unavailable:
        text = (finished.stdout if printed is None else printed).replace(str(self.cache.root), "…")
        detail = clip(printable(self.index.scrub(text)).strip(), _SHOWN_CHARACTERS)
        return Unavailable("\n".join(filter(None, (sentence, finished.ended, detail))))

    def unreachable(self, why: str) -> Halt:
        return Halt(
            "registry_unreachable",
            f"Packages cannot be fetched: {self.program}'s registry did not answer properly ({why}). Check the network,"
            f" and the registry, login, proxy and certificates that `{self.program} config list` shows.",
        )
