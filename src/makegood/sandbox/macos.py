"""The back ends of macOS, on sandbox-exec. They are untested on a Mac; the self-test decides whether they work."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from makegood.sandbox.backend import Unusable, mounts_as_on_the_host, paths_as_on_the_host
from makegood.sandbox.command import Command
from makegood.sandbox.host import base_python
from makegood.sandbox.process import Process
from makegood.sandbox.view import Mount, View

SANDBOX_EXEC = Path("/usr/bin/sandbox-exec")

# Of two rules that match, the later wins.
_BASE = """\
(version 1)
(deny default)
(allow process-fork process-exec)
(deny process-info*)
(allow process-info* signal (target same-sandbox))
; Not all of kern., where the environment of other processes can be read.
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfilesperproc" "kern.usrstack64" "kern.version" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow ipc-posix-sem)
; Not all of /System, which holds the volume with the home folders.
(allow file-read* file-map-executable (literal "/")
  (subpath "/System/Library") (subpath "/System/Cryptexes") (subpath "/System/Volumes/Preboot/Cryptexes")
  (subpath "/Library/Apple") (subpath "/Library/Developer/CommandLineTools") (subpath "/Applications/Xcode.app")
  (subpath "/Library/Frameworks/Python.framework")
  (subpath "/opt/homebrew/Cellar") (subpath "/opt/homebrew/opt") (subpath "/opt/homebrew/lib")
  (subpath "/opt/homebrew/etc/openssl@3") (literal "/private/etc/apache2/mime.types")
  (subpath "/private/var/db/dyld") (subpath "/private/var/db/timezone") (subpath "/private/var/select"))
(allow file-read* (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"""
_RULES = {
    "read": "(allow file-read* file-map-executable {path})\n(deny file-write* {path})\n",
    "write": "(allow file-read* file-map-executable file-write* {path})\n",
    "hide": "(deny file-read* file-map-executable file-write* {path})\n",
}
# A path cannot be followed without looking at each folder on the way.
_METADATA = "(allow file-read-metadata)\n"
_LOOPBACK = """\
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
_ONLINE = """\
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))
"""

# macOS has no signal for a parent's death. So the command joins the process group of a guard, which ends
# that group when its pipe closes: when this process goes, however it does.
_OUTER = """
import os, subprocess, sys
parent, tree, *argv = sys.argv[1:]
guard = subprocess.Popen(
    ["/bin/sh", "-c", "read line; kill -KILL 0"],
    stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, process_group=0,
)
command = subprocess.Popen(argv, cwd=tree, env={}, close_fds=False, process_group=guard.pid)
while command.poll() is None and os.getppid() == int(parent):
    try:
        command.wait(0.2)
    except subprocess.TimeoutExpired:
        pass
guard.communicate()
code = command.wait()
sys.exit(code if code >= 0 else 128 - code)
"""


class SandboxExec:
    name = "sandbox-exec"
    confines = True
    shares_loopback = has_browser = counts_processes = False

    def __init__(self) -> None:
        if not os.access(SANDBOX_EXEC, os.X_OK):
            raise Unusable(f"{SANDBOX_EXEC} is missing")

    def private_paths(self, private: Path) -> Mapping[str, str]:
        return paths_as_on_the_host(private)

    def options(self, mounts: Sequence[Mount], *, online: bool = False) -> list[str]:
        return arguments(mounts, _ONLINE if online else _LOOPBACK if self.shares_loopback else "")

    def start(self, command: Command, view: View, private: Path, argv: Sequence[str]) -> Process:
        options = self.options(mounts_as_on_the_host(view, private), online=command.network)
        return Process([*_outer(command.tree.resolve()), str(SANDBOX_EXEC), *options, *argv], command.descriptors)


class SandboxExecWithLoopback(SandboxExec):
    """macOS has one loopback for all, so this opens the machine's own."""

    name = "sandbox-exec-loopback"
    shares_loopback = True


class Unconfined:
    name = "unconfined"
    has_browser = True
    confines = shares_loopback = counts_processes = False

    def private_paths(self, private: Path) -> Mapping[str, str]:
        return paths_as_on_the_host(private)

    def start(self, command: Command, view: View, private: Path, argv: Sequence[str]) -> Process:
        return Process([*_outer(command.tree.resolve()), *argv], command.descriptors)


def arguments(mounts: Sequence[Mount], network: str = "") -> list[str]:
    """The arguments for sandbox-exec. Each mount's path is a parameter, and never part of the profile's text."""
    paths = [mount for mount in mounts if mount.access != "link"]  # the links are there already
    rules = [_RULES[mount.access].format(path=f'(subpath (param "PATH{n}"))') for n, mount in enumerate(paths)]
    parameters = [word for n, mount in enumerate(paths) for word in ("-D", f"PATH{n}={mount.source}")]
    return ["-p", "".join([_BASE, *rules, _METADATA, network]), *parameters]


def _outer(tree: Path) -> list[str]:
    return [str(base_python()), "-I", "-S", "-c", _OUTER, str(os.getpid()), str(tree)]
