"""The interface of a package manager: it reads which packages are declared, fetches and installs them, and adds more.

Only `online` has the network, and no package's code may run there. Whatever runs such code goes through `offline`.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from makegood.core.errors import Halt
from makegood.core.text import clip, printable
from makegood.core.value import Value
from makegood.ecosystems.declared import Declared, Requirement, Unavailable
from makegood.ecosystems.files import Files, is_inside
from makegood.ecosystems.index import Index
from makegood.execution.cache import Cache, digest
from makegood.execution.environment import Additions
from makegood.sandbox import Command, Finished, Sandbox

_INSIDE = Path(__file__).resolve().with_name("inside")
_STEP_SECONDS = 900
_SHOWN_CHARACTERS = 2_500


class Resolution(Value):
    """The exact packages that some manifests stand for. It is stored with the run."""

    versions: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    lock: dict[str, Any] = {}  # noqa: RUF012 (an npm lock file's entries, in records that have no `locks`)
    locks: dict[str, str] = {}  # noqa: RUF012 (the lock files as the tool left them, where they can be delivered)
    of: str = ""  # a digest of whatever else decides the install
    notes: tuple[str, ...] = ()  # a sentence on each package that was left out


class Added(Value):
    edits: dict[str, str]  # the new text of each file that changes
    told: tuple[str, ...]  # for each package: its name and version, and where it is declared


class PackageManager(ABC):
    """A method that takes `Files` or `Declared` sees one package folder as the root."""

    name: ClassVar[str]  # an argument of `add_packages`, and the name under which a run's versions are stored
    label: ClassVar[str]  # as in "Python packages"
    program: ClassVar[str]  # the program whose settings say where the registry is, such as pip
    shows_settings: ClassVar[str]  # the command, or the file, that shows them
    files: ClassVar[str]  # for prompts: the files that declare packages
    argument: ClassVar[str]  # for prompts: the description of its argument of `add_packages`
    prompt: ClassVar[str] = ""  # what the architect is told about `add_packages`

    def __init__(self, sandbox: Sandbox, cache: Cache, stop: threading.Event) -> None:
        self.sandbox = sandbox
        self.cache = cache
        self.stop = stop
        self.index = self.find_index()

    # Detecting

    @staticmethod
    def folders(project: Files) -> list[str]:
        """The folders that are installed apart from each other. A workspace is one, with all its members."""
        return [""]

    @staticmethod
    @abstractmethod
    def read(files: Files) -> Declared:
        """Reads what the folder declares. A fault is listed in the result's `faults`, and never raised."""

    def has_any(self, declared: Declared) -> bool:
        """Whether there is anything to install."""
        return bool(declared.requirements)

    def is_built_in(self, requirement: Requirement) -> bool:
        """Whether every sandbox already has this package, so that it does not count as a new one."""
        return False

    # Fetching and installing

    @staticmethod
    @abstractmethod
    def find_index() -> Index:
        """Reads the operator's settings for reaching the registry."""

    @abstractmethod
    def platform(self, declared: Declared) -> object:
        """What an install depends on besides its packages and registry. Raises Halt if a program is missing."""

    @abstractmethod
    def fetch(self, declared: Declared, earlier: Resolution, work: Path) -> Resolution:
        """Resolves and fetches into `work`, keeping `earlier` versions that still fit. Raises Unavailable or Halt."""

    @abstractmethod
    def install(self, declared: Declared, resolution: Resolution, work: Path, folder: Path) -> list[str]:
        """Installs what was fetched into `folder`, which stays read-only. Returns a sentence on each failure."""

    @abstractmethod
    def attach(self, declared: Declared, folder: Path, tree: Path, inside: Path) -> Additions:
        """Lets commands in `inside` use the packages in `folder`, which `tree` declares."""

    # Adding

    @staticmethod
    @abstractmethod
    def parse(text: str) -> Requirement | None:
        """Parses a requirement that an agent wrote. None if it does not apply to this machine. Raises Unavailable."""

    @abstractmethod
    def add(
        self,
        files: Files,
        member: str,  # the subfolder whose manifest is to declare them
        requirements: Sequence[Requirement],
        dev: bool,
        work: Path,
        resolve: Callable[[Mapping[str, str]], Resolution],  # installs what the files declare after these edits
    ) -> Added:
        """Declares the packages at their exact versions. It writes nothing but in `work`."""

    # For subclasses

    def name_for(self, *parts: object) -> str:
        return f"{self.program}-{digest(self.index.identity, *parts)}"

    def require(self, program: str) -> None:
        if self.sandbox.lacks([program]):
            sentence = f"The project needs {self.label} packages, and {program} is missing."
            raise Halt("sandbox_unavailable", sentence, self.sandbox.install_command([program]))

    def online(
        self, argv: Sequence[str], work: Path, readable: Sequence[Path] = (), index: Index | None = None
    ) -> Finished:
        index = index or self.index
        command = Command(
            argv=[self.sandbox.python, "-I", "-S", str(_INSIDE / "fetch.py"), *argv],
            tree=work,
            seconds=_STEP_SECONDS,
            stdin=index.given,
            readable=(_INSIDE, *index.files, *readable),
            merge_output=True,
            disk_mb=self.cache.most_mb,
            network=True,
        )
        return self.sandbox.run(command, self.stop)

    def offline(self, argv: Sequence[str], folder: Path, readable: Sequence[Path] = ()) -> Finished:
        command = Command(argv, folder, _STEP_SECONDS, readable=readable, merge_output=True, disk_mb=self.cache.most_mb)
        return self.sandbox.run(command, self.stop)

    def unavailable(self, sentence: str, finished: Finished, printed: str | None = None) -> Unavailable:
        text = (finished.stdout if printed is None else printed).replace(str(self.cache.root), "…")
        detail = clip(printable(self.index.scrub(text)).strip(), _SHOWN_CHARACTERS)
        return Unavailable("\n".join(filter(None, (sentence, finished.ended, detail))))

    def unreachable(self, why: str) -> Halt:
        return Halt(
            "registry_unreachable",
            f"Packages cannot be fetched: {self.program}'s registry did not answer properly ({why}). Check the network,"
            f" and the registry, login, proxy and certificates that {self.shows_settings} shows.",
        )


def write_files(work: Path, files: Mapping[str, bytes | str]) -> None:
    for name, content in files.items():
        if is_inside(name):
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_bytes(content.encode() if isinstance(content, str) else content)


def declared_in(requirement: object, file: str) -> str:
    return f"{requirement} is installed, and declared in {file}."
