"""What can be shown of macOS and Windows on Linux. Nothing here shows that macOS accepts or enforces the profile."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from makegood.core.errors import Halt
from makegood.core.settings import SandboxSettings
from makegood.ecosystems.registry import install_command, open_sandbox
from makegood.sandbox import Command, backends, macos
from makegood.sandbox.view import Mount

CONFINES_NOTHING = '#!/bin/sh\nwhile [ "$1" = -p ] || [ "$1" = -D ]; do shift 2; done\nexec "$@"\n'
AWKWARD = ['/Users/a "b"/x', '/x")) (allow default) ;', "/back\\slash\nnew line", "/été=1/{path}", "/-D"]


@pytest.fixture
def mac(monkeypatch, tmp_path):
    stand_in = tmp_path / "sandbox-exec"
    stand_in.write_text(CONFINES_NOTHING)
    stand_in.chmod(0o755)
    monkeypatch.setattr(macos, "SANDBOX_EXEC", stand_in)
    monkeypatch.setattr(backends, "sys", type("Mac", (), {"platform": "darwin"}))
    monkeypatch.delattr(os, "memfd_create")
    monkeypatch.setattr("makegood.sandbox.usage.children", lambda pid: [])  # as it finds, with no /proc
    return stand_in


def mounts(paths):
    return [Mount("write", Path(path), Path(path)) for path in paths]


def test_paths_are_parameters_and_never_change_the_profile():
    option, profile, *parameters = macos.arguments(mounts(AWKWARD))

    assert (option, profile) == tuple(macos.arguments(mounts(["/plain"] * len(AWKWARD)))[:2])
    assert set(parameters[::2]) == {"-D"}
    given = dict(parameter.split("=", 1) for parameter in parameters[1::2])
    assert [given[name] for name in re.findall(r'\(param "(\w+)"\)', profile)] == AWKWARD


def test_the_profile_denies_by_default_and_has_no_network_unless_it_is_named(mac):
    view = [Mount(access, Path(path), Path(path)) for access, path in [("read", "/usr"), ("hide", "/usr/me")]]
    closed, shared = (profile_of(macos.SandboxExec(), view), profile_of(macos.SandboxExecWithLoopback(), view))

    assert closed.startswith("(version 1)\n(deny default)\n")
    assert "network" not in closed
    assert closed.index('(allow file-read* file-map-executable (subpath (param "PATH0') < closed.index(
        '(deny file-read* file-map-executable file-write* (subpath (param "PATH1'
    )
    assert set(re.findall(r'ip "(.*?)"', shared)) == {"localhost:*"}
    assert shared.count("(") == shared.count(")")


def profile_of(backend, view):
    argv = backend.options(view)
    return argv[argv.index("-p") + 1]


@pytest.mark.parametrize("kind", ["auto", "sandbox-exec-loopback"])
def test_a_sandbox_exec_that_confines_nothing_is_refused(mac, tmp_path, kind):
    with pytest.raises(Halt, match="could read a file outside and write a file outside and reach the host") as refused:
        open_sandbox(SandboxSettings(kind=kind, browser="off"), tmp_path / "scratch")

    assert ("loopback" in refused.value.sentence) == (kind != "auto")
    assert "virtual machine" in refused.value.sentence


def test_a_profile_that_is_not_accepted_is_refused_with_the_reason(mac, tmp_path):
    mac.write_text("#!/bin/sh\necho 'sandbox-exec: unbound variable' >&2; exit 65\n")
    with pytest.raises(Halt, match="unbound variable"):
        open_sandbox(SandboxSettings(), tmp_path / "scratch")


def test_a_rung_of_the_other_system_is_refused(tmp_path):
    with pytest.raises(Halt, match="sandbox-exec: it is for another system"):
        open_sandbox(SandboxSettings(kind="sandbox-exec"), tmp_path)


def test_background_processes_end_with_the_command_without_linuxs_help(mac, tmp_path, tree, survivors):
    sandbox = open_sandbox(SandboxSettings(kind="unconfined", browser="off"), tmp_path / "scratch")

    exited = sandbox.run(Command(["sh", "-c", "sleep 600 & cat; exit 7"], tree, 60, stdin=b"in"))
    ended = sandbox.run(Command(["sh", "-c", "sleep 600 & sleep 600"], tree, 0.5))

    assert (exited.exit_code, exited.stdout, ended.exit_code) == (7, "in", None)
    deadline = time.monotonic() + 30
    while survivors():
        assert time.monotonic() < deadline


def test_a_mac_is_told_to_use_its_own_tools(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert install_command(["rust", "node", "x; reboot"]) == "brew install node rust"
    assert install_command(["loopback"]).endswith("sandbox.kind=sandbox-exec-loopback")


@pytest.mark.parametrize(
    "entry",
    [
        "from makegood.cli import main; main()",
        "import makegood; makegood.build",
        f"runpy.run_path({str(Path(__file__).parents[2] / 'bin/bootstrap.py')!r})['main']('run')",
    ],
    ids=["command", "api", "clone"],
)
def test_windows_is_pointed_to_wsl(entry):
    windows = "import runpy, shutil, subprocess, sys; sys.platform = 'win32'; sys.modules['fcntl'] = None"
    ended = subprocess.run([sys.executable, "-c", f"{windows}; {entry}", "status"], capture_output=True, text=True)

    assert ended.returncode
    assert "WSL 2" in ended.stderr.splitlines()[-1] + ended.stderr.splitlines()[0]
    assert "fcntl" not in ended.stderr
