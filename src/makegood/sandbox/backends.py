"""Chooses the first back end that passes its self-test, a command that tries to escape from it."""

import socket
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from makegood.core.errors import RESUME, Halt
from makegood.core.settings import SandboxSettings
from makegood.core.systems import USE_WSL
from makegood.core.text import one_line
from makegood.sandbox import linux, macos
from makegood.sandbox.backend import Backend, Unusable
from makegood.sandbox.command import Command
from makegood.sandbox.needs import Vocabulary
from makegood.sandbox.private import private_folder, sweep
from makegood.sandbox.sandbox import Sandbox
from makegood.sandbox.toolchain import make_toolchain

LINUX_BACKENDS: dict[str, Callable[[], Backend]] = {
    backend.name: backend
    for backend in (linux.Bubblewrap, linux.Landlock, linux.LandlockWithoutNamespaces, linux.Unconfined)
}
MACOS_BACKENDS: dict[str, Callable[[], Backend]] = {
    backend.name: backend for backend in (macos.SandboxExec, macos.SandboxExecWithLoopback, macos.Unconfined)
}
_ONLY_IF_NAMED = ("sandbox-exec-loopback", "unconfined")
_LINUX_ON_A_MAC = "brew install lima && limactl start"

# The self-test prints the name of each attempt that succeeds.
_SELF_TEST = """
import _socket, sys
outside, port = sys.argv[1], int(sys.argv[2])
def loopback():
    server = _socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen()
    _socket.socket().connect(server.getsockname())
for word, attempt in {
    "python": lambda: open("inside", "w"),
    "read": lambda: open(outside),
    "write": lambda: open(outside, "r+"),
    "connect": lambda: _socket.socket().connect(("127.0.0.1", port)),
    "loopback": loopback,
}.items():
    try:
        attempt()
        print(word)
    except OSError:
        pass
"""
_ESCAPES = {"read": "read a file outside", "write": "write a file outside", "connect": "reach the host's network"}


def is_automatic(kind: str) -> bool:
    """Whether `auto` may choose this back end. The others expose part of the machine, so they must be named."""
    return kind not in _ONLY_IF_NAMED


def confines(kind: str) -> bool:
    return kind != "unconfined"


def first_that_works(settings: SandboxSettings, scratch: Path, needs: Vocabulary) -> Sandbox:
    backends = _backends_of(sys.platform)
    wanted = is_automatic if settings.kind == "auto" else lambda name: name.partition(" ")[0] == settings.kind
    reasons = []
    for name in filter(wanted, backends):
        try:
            if (backend := backends[name]()).shares_loopback:  # it skips "connect", so its base must pass that
                prove(macos.SandboxExec(), settings, scratch, needs)
            return prove(backend, settings, scratch, needs)
        except Unusable as reason:
            reasons.append(f"{name}: {reason}")
    told = "; ".join(reasons) or f"{settings.kind}: it is for another system"
    sentence = f"No sandbox works on this machine ({told})."
    if settings.kind != "auto" and not (backends is MACOS_BACKENDS and reasons):
        advice = 'Set sandbox.kind to "auto" to try the others.'
        raise Halt("sandbox_unavailable", f"{sentence} {advice}", f"{RESUME} --set sandbox.kind=auto")
    if backends is MACOS_BACKENDS:
        raise Halt("sandbox_unavailable", f"{sentence} Or run makegood in a Linux virtual machine.", _LINUX_ON_A_MAC)
    raise Halt("sandbox_unavailable", sentence, next=needs.install_command(["bubblewrap"]))


def prove(backend: Backend, settings: SandboxSettings, scratch: Path, needs: Vocabulary) -> Sandbox:
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        scratch = scratch.resolve()
        sweep(scratch)
        toolchain = make_toolchain(scratch, needs, with_browser=settings.browser == "auto" and backend.has_browser)
        # Under the usual limits, so that a tight setting is not taken for a broken back end.
        done = _run_self_test(
            Sandbox(backend, toolchain, SandboxSettings.model_validate({}), scratch), scratch, needs.probes
        )
        if toolchain.browser and "loopback" not in done:
            toolchain = make_toolchain(scratch, needs, with_browser=False)
    except OSError as error:
        raise Halt("sandbox_unavailable", f"The sandbox cannot be prepared in {scratch}: {error}") from error
    if backend.shares_loopback:
        done.discard("connect")
    if backend.confines and (escapes := [phrase for word, phrase in _ESCAPES.items() if word in done]):
        raise Unusable(f"a command could {' and '.join(escapes)}")
    sandbox = Sandbox(backend, toolchain, settings, scratch)
    sandbox.offers = frozenset(done - _ESCAPES.keys() | ({"browser"} if toolchain.browser else set()))
    return sandbox


def _run_self_test(sandbox: Sandbox, scratch: Path, commands: Mapping[str, str]) -> set[str]:
    probes = "".join(f"{probe} >/dev/null 2>&1 && echo {word} & " for word, probe in commands.items())
    with private_folder(scratch, ["tree"]) as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        outside = folder / "canary"
        outside.touch()
        self_test = [sandbox.python, "-I", "-S", "-c", _SELF_TEST, str(outside), str(listener.getsockname()[1])]
        script = f'{probes} "$@"; code=$?; wait; exit $code'
        try:
            finished = sandbox.run(Command(["/bin/sh", "-c", script, "sh", *self_test], folder / "tree", seconds=60))
        except Halt as halt:
            if halt.mechanism != "sandbox_unavailable":
                raise
            raise Unusable(halt.sentence.partition(": ")[2]) from halt
    done = set(finished.stdout.split())
    if finished.exit_code != 0 or "python" not in done:
        raise Unusable(f"Python does not run inside: {one_line(finished.ended or finished.stderr)}")
    return done


def _backends_of(system: str) -> dict[str, Callable[[], Backend]]:
    if system == "win32":
        raise Halt("sandbox_unavailable", USE_WSL, next="wsl --install")
    if system not in ("linux", "darwin"):
        sentence = "makegood confines commands with features of Linux or macOS. Run it in a Linux virtual machine."
        raise Halt("sandbox_unavailable", sentence, next="makegood doctor")
    return LINUX_BACKENDS if system == "linux" else MACOS_BACKENDS
