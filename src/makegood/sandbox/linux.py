"""The ways to confine a command. Each turns a view into the start of a command line."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from makegood.sandbox import seccomp
from makegood.sandbox.host import base_python
from makegood.sandbox.view import Mount


class Unusable(Exception):
    """Why a rung cannot be used on this machine."""


@dataclass(frozen=True)
class Backend:
    name: str
    # From the entries, the working directory and a file descriptor that holds the filter.
    argv: Callable[[Sequence[Mount], Path, int], list[str]]
    filter: bytes = b""
    namespaces: bool = False
    confines: bool = True
    online: "Backend | None" = None  # the same, but on the host's network


def bubblewrap() -> Backend:
    bwrap = shutil.which("bwrap")
    if not bwrap:
        raise Unusable("it is not installed")
    program = seccomp.program(namespaces=True) or b""

    def argv(mounts: Sequence[Mount], tree: Path, filter_fd: int) -> list[str]:
        words = [os.path.realpath(bwrap), "--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1"]
        words += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
        words += ["--seccomp", str(filter_fd)] if program else []
        for access, source, target in mounts:
            option = {"read": "--ro-bind", "write": "--bind", "link": "--symlink"}.get(access)
            words += [option, str(source), str(target)] if option else ["--tmpfs", str(target)]
        # Root needs no capability to write the kernel's settings in /proc, and the others are memory without limit.
        for folder in ("/proc", "/dev", "/", *(mount.target for mount in mounts if mount.access == "hide")):
            words += ["--remount-ro", str(folder)]
        return [*words, "--chdir", str(tree), "--"]

    def online(mounts: Sequence[Mount], tree: Path, filter_fd: int) -> list[str]:
        return [*argv(mounts, tree, filter_fd)[:-1], "--share-net", "--"]

    backend = Backend("bubblewrap", argv, program, namespaces=True)
    return replace(backend, online=replace(backend, argv=online))


def landlock() -> Backend:
    _landlock_version()
    backend = Backend("landlock", _entering("namespaces"), _required_filter(namespaces=True), namespaces=True)
    return replace(backend, online=replace(backend, argv=_entering("online")))


def landlock_without_namespaces() -> Backend:
    old = _landlock_version() < 3
    closed, online = (_required_filter(namespaces=False, deny_truncate=old, internet=on) for on in (False, True))
    backend = Backend("landlock without namespaces", _entering("landlock"), closed)
    return replace(backend, online=replace(backend, filter=online))


def unconfined() -> Backend:
    return Backend("unconfined", _entering("unconfined"), confines=False)


def _entering(mode: str) -> Callable[[Sequence[Mount], Path, int], list[str]]:
    # Imported rather than run by its path, so that its bytecode is kept.
    start = "import sys; sys.path.append(sys.argv[1]); import enter; enter.main(*sys.argv[2:])"
    prefix = [str(base_python()), "-I", "-S", "-c", start, str(Path(__file__).parent), mode]

    def argv(mounts: Sequence[Mount], tree: Path, filter_fd: int) -> list[str]:
        words = [str(word) for mount in mounts for word in mount]
        return [*prefix, str(os.getpid()), str(tree), str(filter_fd), *words, "--"]

    return argv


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
