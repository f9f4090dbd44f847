"""The back ends of Linux: bubblewrap; Landlock, with or without namespaces; and no confinement at all."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from makegood.sandbox import seccomp
from makegood.sandbox.backend import Unusable, mounts_as_on_the_host, paths_as_on_the_host
from makegood.sandbox.command import Command
from makegood.sandbox.host import base_python
from makegood.sandbox.process import Process
from makegood.sandbox.view import Mount, View, frozen_mounts

_MOUNTED_AT = {"tmp": "/tmp", "home": "/run/home", "shm": "/dev/shm"}


class Bubblewrap:
    name = "bubblewrap"
    confines = has_browser = counts_processes = True
    shares_loopback = False

    def __init__(self) -> None:
        if not (program := shutil.which("bwrap")):
            raise Unusable("it is not installed")
        self._program = os.path.realpath(program)
        self._filter = seccomp.program(namespaces=True) or b""

    def private_paths(self, private: Path) -> Mapping[str, str]:
        return _MOUNTED_AT

    def start(self, command: Command, view: View, private: Path, argv: Sequence[str]) -> Process:
        mounts = _mounts_in_a_namespace(command, view, private)
        with _file_of(self._filter) as descriptor:
            words = [self._program, "--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1"]
            words += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
            words += ["--seccomp", str(descriptor)] if self._filter else []
            for access, source, target in mounts:
                option = {"read": "--ro-bind", "write": "--bind", "link": "--symlink"}.get(access)
                words += [option, str(source), str(target)] if option else ["--tmpfs", str(target)]
            # Root needs no capability to write the kernel's settings in /proc, and the rest is memory without limit.
            for folder in ("/proc", "/dev", "/", *(mount.target for mount in mounts if mount.access == "hide")):
                words += ["--remount-ro", str(folder)]
            words += ["--chdir", str(command.tree.resolve()), *["--share-net"] * command.network]
            return Process([*words, "--", *argv], [descriptor, *command.descriptors])


class Landlock:
    name = "landlock"
    confines = has_browser = counts_processes = True
    shares_loopback = False

    def __init__(self) -> None:
        _landlock_version()
        self._filter = _required_filter(namespaces=True)

    def private_paths(self, private: Path) -> Mapping[str, str]:
        return _MOUNTED_AT

    def start(self, command: Command, view: View, private: Path, argv: Sequence[str]) -> Process:
        mode = "online" if command.network else "namespaces"
        return _enter(mode, command, _mounts_in_a_namespace(command, view, private), self._filter, argv)


class LandlockWithoutNamespaces:
    name = "landlock without namespaces"
    confines = True
    shares_loopback = has_browser = counts_processes = False

    def __init__(self) -> None:
        old = _landlock_version() < 3
        self._filters = {on: _required_filter(namespaces=False, deny_truncate=old, internet=on) for on in (False, True)}

    def private_paths(self, private: Path) -> Mapping[str, str]:
        return paths_as_on_the_host(private)

    def start(self, command: Command, view: View, private: Path, argv: Sequence[str]) -> Process:
        return _enter("landlock", command, mounts_as_on_the_host(view, private), self._filters[command.network], argv)


class Unconfined:
    name = "unconfined"
    has_browser = True
    confines = shares_loopback = counts_processes = False

    def private_paths(self, private: Path) -> Mapping[str, str]:
        return paths_as_on_the_host(private)

    def start(self, command: Command, view: View, private: Path, argv: Sequence[str]) -> Process:
        return _enter("unconfined", command, [], b"", argv)


def _mounts_in_a_namespace(command: Command, view: View, private: Path) -> list[Mount]:
    own = [Mount("write", private / name, Path(target)) for name, target in _MOUNTED_AT.items()]
    return [*own, *view.mounts, *frozen_mounts(command)]


def _enter(mode: str, command: Command, mounts: Sequence[Mount], filter: bytes, argv: Sequence[str]) -> Process:
    # Imported rather than run by its path, so that its bytecode is kept.
    start = "import sys; sys.path.append(sys.argv[1]); import enter; enter.main(*sys.argv[2:])"
    with _file_of(filter) as descriptor:
        words = [str(base_python()), "-I", "-S", "-c", start, str(Path(__file__).parent), mode, str(os.getpid())]
        words += [str(command.tree.resolve()), str(descriptor), *(str(word) for mount in mounts for word in mount)]
        return Process([*words, "--", *argv], [descriptor, *command.descriptors])


@contextmanager
def _file_of(content: bytes) -> Iterator[int]:
    """The descriptor of a file in memory, which needs no room on a disk."""
    with os.fdopen(os.memfd_create("filter"), "w+b", buffering=0) as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()


def _landlock_version() -> int:
    from makegood.sandbox import enter  # it needs Linux

    try:
        return enter.landlock_version()
    except OSError as error:
        raise Unusable(f"this kernel does not offer Landlock ({error.strerror})") from error


def _required_filter(*, namespaces: bool, deny_truncate: bool = False, internet: bool = False) -> bytes:
    program = seccomp.program(namespaces=namespaces, deny_truncate=deny_truncate, internet=internet)
    if not program:
        raise Unusable("it needs an x86-64 or ARM64 processor")
    return program
