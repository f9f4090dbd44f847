"""The interface of a back end, one way to confine commands. Its constructor raises Unusable if it cannot work here."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from makegood.sandbox.command import Command
from makegood.sandbox.process import Process
from makegood.sandbox.view import Mount, View

PRIVATE_PARTS = ("tmp", "home", "shm")  # the subfolders of a command's private folder


class Unusable(Exception):
    """A back end cannot be used on this machine. The message says why."""


class Backend(Protocol):
    """Confines commands. Each path of a view must be the same inside as on the host, so commands need no rewriting."""

    name: str
    confines: bool  # if true, it is refused when its self-test reaches the host's files or network
    shares_loopback: bool  # it confines, but a command's loopback is the machine's own
    has_browser: bool  # Chromium can run in it
    counts_processes: bool  # the kernel's limit on processes counts only the command's own

    def private_paths(self, private: Path) -> Mapping[str, str]:
        """Maps each of PRIVATE_PARTS to the path at which a command sees it. On the host they lie in `private`."""

    def start(self, command: Command, view: View, private: Path, argv: Sequence[str]) -> Process:
        """Starts `argv` in the command's tree, with access to the view and the private folder, and nothing else."""


def paths_as_on_the_host(private: Path) -> Mapping[str, str]:
    return {name: str(private / name) for name in PRIVATE_PARTS}


def mounts_as_on_the_host(view: View, private: Path) -> list[Mount]:
    return [*view.mounts, Mount("write", private, private)]
