"""The interface of a package manager: it reads which packages are declared, fetches and installs them, and adds more.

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
    program: ClassVar[str]  # the program whose settings say where the registry is, such as pip
    files: ClassVar[str]  # for prompts: the files that declare packages
    argument: ClassVar[str]  # for prompts: the description of its argument of `add_packages`
    prompt: ClassVar[str]  # what the architect is told about `add_packages`

    def __init__(self, sandbox: Sandbox, cache: Cache, stop: threading.Event) -> None:
        self.sandbox = sandbox
        self.cache = cache
        self.stop = stop
        self.index = self.find_index()

    # Detecting

    @staticmethod
    @abstractmethod
    def read(files: Files) -> Declared:
        """Reads what the project declares. A fault is listed in the result's `faults`, and never raised."""

    @staticmethod
    def locked(lock: str) -> Resolution | None:
        """The versions that the text of a lock file fixes."""
        return None

    def to_install(self, declared: Declared) -> list[Requirement] | None:
        """The requirements to install, or None if the checkout needs nothing from this manager."""
        return declared.requirements or None

    def is_built_in(self, requirement: Requirement) -> bool:
        """Whether every sandbox already has this package, so that it does not count as a new one."""
        return False

    # Fetching and installing

    @staticmethod
    @abstractmethod
    def find_index() -> Index:
        """Reads the operator's settings for reaching the registry."""

    @abstractmethod
    def platform(self) -> object:
        """What an install depends on besides its packages and registry. It goes into cache keys, as JSON."""

    @abstractmethod
    def fetch(self, requirements: Sequence[Requirement], earlier: Resolution, work: Path) -> Resolution:
        """Resolves and fetches into `work`, keeping `earlier` versions that still fit. Raises Unavailable or Halt."""

    @abstractmethod
    def install(self, resolution: Resolution, work: Path, folder: Path) -> None:
        """Installs what `fetch` resolved into `folder`, which checkouts with the same packages share, read-only."""

    @abstractmethod
    def attach(self, folder: Path | None, declared: Declared, tree: Path) -> Additions:
        """Lets commands on `tree` use the packages in `folder`. With no folder, it undoes its changes to `tree`."""

    # Adding

    @staticmethod
    @abstractmethod
    def parse(text: str) -> Requirement | None:
        """Parses a requirement that an agent wrote. None if it does not apply to this machine. Raises Unavailable."""

    @staticmethod
    @abstractmethod
    def file_for(files: Files, requirement: Requirement, *, dev: bool) -> str:
        """The path of the file in which the requirement is to be declared."""

    @staticmethod
    @abstractmethod
    def declare(files: Files, requirement: Requirement, *, dev: bool) -> dict[str, str]:
        """Returns the new text of each file that must change to declare the requirement. It writes nothing."""

    @staticmethod
    @abstractmethod
    def pinned(requirement: Requirement, version: str, file: str) -> Requirement:
        """The requirement as it should be written in `file`, now that `version` is installed."""

    @staticmethod
    def relock(files: Files, resolution: Resolution) -> dict[str, str]:
        """Returns the lock file's new text by its path, updated for the edited files. Empty if there is none."""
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
