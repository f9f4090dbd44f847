"""What a way of confining commands must do. Making one raises Unusable if this machine cannot have it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from makegood.sandbox.command import Command
from makegood.sandbox.process import Process
from makegood.sandbox.view import Mount, View

PRIVATE_PARTS = ("tmp", "home", "shm")  # the folders in a command's private one


class Unusable(Exception):
    """Why a back end cannot be used on this machine."""


class Backend(Protocol):
    """It shows each path of a view under the path that it has on the host, so commands need no translating."""

    name: str
    confines: bool  # if so, it is refused unless a command fails to reach the host's files and network
    shares_loopback: bool  # it confines, but a command's loopback is the machine's own
    has_browser: bool  # Chromium can run in it
    counts_processes: bool  # the kernel's limit on processes counts only the command's own

    def private_paths(self, private: Path) -> Mapping[str, str]:
        """Where a command sees each of PRIVATE_PARTS, which lie in that folder of the host."""

    def start(self, command: Command, view: View, private: Path, argv: Sequence[str]) -> Process:
        """Runs `argv` in the command's tree. It may see the view and its private folder, and nothing else."""


def paths_as_on_the_host(private: Path) -> Mapping[str, str]:
    return {name: str(private / name) for name in PRIVATE_PARTS}


def mounts_as_on_the_host(view: View, private: Path) -> list[Mount]:
    return [*view.mounts, Mount("write", private, private)]
