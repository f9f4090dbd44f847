"""The packages that a project's manifests declare, and the faults found in reading them."""

import configparser
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import yaml

from makegood.core.text import one_line


class Unavailable(Exception):
    """The requested packages cannot be installed or declared. The message is shown to whoever requested them."""


@dataclass(frozen=True)
class Requirement:
    manager: str
    name: str
    range: str = ""
    extras: tuple[str, ...] = ()
    file: str = field(default="", compare=False)
    for_developers: bool = field(default=False, compare=False)  # a development tool, which the tests may not need
    hashes: tuple[str, ...] = field(default=(), compare=False)  # if there are any, its file must have one of them

    @property
    def label(self) -> str:
        return f"{self.name}[{','.join(self.extras)}]" if self.extras else self.name

    def covers(self, other: "Requirement") -> bool:
        return (self.manager, self.name) == (other.manager, other.name) and set(other.extras) <= set(self.extras)

    def __str__(self) -> str:
        return self.label + self.range


@dataclass
class Declared:
    """What one folder declares to one package manager. Paths start at that folder."""

    requirements: list[Requirement] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    # What decides the install, as the manager's tool is given it: with nothing that could run, or name another host.
    manifests: dict[str, bytes] = field(default_factory=dict)
    locks: dict[str, str] = field(default_factory=dict)  # the text of each lock file
    changed: bool = True  # the manifests are not those that the run found
    inherited: Sequence[Requirement] = ()  # the requirements that the run found
    extra: tuple[str, ...] = ()  # test tools that no manifest declares


def not_plain(text: str) -> Unavailable:
    shown = one_line(re.sub(r"(?<=://)\S+", "…", text), 80)
    return Unavailable(f"`{shown}` is not a plain name and version; no URL, path, repository, alias or option is used.")


# What reading a malformed manifest can raise.
_MISSHAPEN = (
    ValueError,
    TypeError,
    AttributeError,
    SyntaxError,
    LookupError,
    RecursionError,
    configparser.Error,
    yaml.YAMLError,
)


@contextmanager
def noting_faults(declared: Declared, file: str) -> Iterator[None]:
    """Catches an error in reading a file, or one requirement in it, and adds it to `declared.faults`."""
    try:
        yield
    except Unavailable as fault:
        declared.faults.append(f"{file}: {fault}")
    except _MISSHAPEN as error:
        declared.faults.append(f"{file} cannot be read: {one_line(str(error), 150)}.")
