"""What a project's files ask for, and the only forms in which a package may be asked for."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement as ParsedRequirement
from packaging.utils import canonicalize_name

from makegood.core.text import one_line
from makegood.core.text_file import readable_text

Language = Literal["python", "npm"]

NPM_NAME = r"(?:@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*"
# Leaves out every spelling of a URL, a path, a repository and an alias.
_NPM_RANGE = re.compile(r"(?!\s*\.)(?!.*\.(tgz|tar|tar\.gz)\s*$)[\w.^~<>=|*+ -]*", re.ASCII | re.IGNORECASE)
_PYTHON_RANGE = re.compile(r"[\w.<>=!~*+,-]*", re.ASCII)
_LARGEST_FILE = 10_000_000


class Unavailable(Exception):
    """Packages cannot be had as they were asked for. The message is for whoever asked."""


@dataclass(frozen=True)
class Requirement:
    language: Language
    name: str
    range: str = ""
    extras: tuple[str, ...] = ()
    file: str = field(default="", compare=False)
    for_developers: bool = field(default=False, compare=False)  # the tests may well run without it

    @property
    def label(self) -> str:
        return f"{self.name}[{','.join(self.extras)}]" if self.extras else self.name

    def covers(self, other: "Requirement") -> bool:
        return (self.language, self.name) == (other.language, other.name) and set(other.extras) <= set(self.extras)

    def __str__(self) -> str:
        return f"{self.name}@{self.range or '*'}" if self.language == "npm" else self.label + self.range


@dataclass(frozen=True)
class Itself:
    """The project, as a Python package."""

    name: str
    version: str
    scripts: tuple[tuple[str, str], ...]
    source: str  # the folder from which it is imported
    version_file: str = ""  # a module that its build would write


@dataclass
class Declared:
    requirements: list[Requirement] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    itself: Itself | None = None
    npm_lock: str = ""


@dataclass(frozen=True)
class Files:
    """The root of a commit or of a work tree."""

    names: Collection[str]  # at least those in the root, in requirements/ and in src/
    read: Callable[[str], bytes | None]

    @classmethod
    def of(cls, tree: Path) -> "Files":
        root = tree.resolve()

        def read(name: str) -> bytes | None:
            """An agent may have left a pipe there, or a link to a file of the operator's."""
            try:
                path = (root / name).resolve(strict=True)
                inside = path.is_relative_to(root) and path.is_file() and path.stat().st_size < _LARGEST_FILE
                return path.read_bytes() if inside else None
            except (OSError, ValueError, RuntimeError):
                return None

        found = (path for pattern in ("*", "requirements/*", "src/*") for path in root.glob(pattern))
        return cls([str(path.relative_to(root)) for path in found], read)

    def text(self, name: str) -> str:
        return readable_text(self.read(name))

    def edited(self, edits: Mapping[str, str]) -> "Files":
        return Files({*self.names, *edits}, lambda name: edits[name].encode() if name in edits else self.read(name))


def python_requirement(text: str) -> Requirement | None:
    """None if its marker leaves this machine out."""
    try:
        parsed = ParsedRequirement(text)
        applies = not parsed.marker or parsed.marker.evaluate({"extra": ""})
    except (ValueError, UndefinedComparison, UndefinedEnvironmentName):
        raise _not_plain(text) from None
    is_file = parsed.name.endswith((".whl", ".tar.gz", ".zip"))
    if parsed.url or is_file or not _PYTHON_RANGE.fullmatch(str(parsed.specifier)):
        raise _not_plain(text)
    extras = tuple(sorted(map(canonicalize_name, parsed.extras)))
    return Requirement("python", canonicalize_name(parsed.name), str(parsed.specifier), extras) if applies else None


def npm_requirement(name: str, range: object) -> Requirement:
    if not (re.fullmatch(NPM_NAME, name, re.ASCII) and is_npm_range(range)):
        raise _not_plain(f"{name}@{range}" if range else name)
    return Requirement("npm", name, str(range).strip())


def is_npm_range(range: object) -> bool:
    return isinstance(range, str) and bool(_NPM_RANGE.fullmatch(range))


def _not_plain(text: str) -> Unavailable:
    shown = one_line(re.sub(r"(?<=://)\S+", "…", text), 80)
    return Unavailable(f"`{shown}` is not a plain name and version; no URL, path, repository, alias or option is used.")
