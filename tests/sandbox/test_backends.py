import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from makegood.core.errors import Halt
from makegood.core.settings import SandboxSettings
from makegood.ecosystems.registry import install_command, open_sandbox
from makegood.sandbox import Command, backends, host, linux, usage
from makegood.sandbox.output import relative_to
from makegood.sandbox.view import View


@pytest.fixture
def broken_bwrap(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no permission' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


def test_without_bubblewrap_landlock_is_used(proved, tmp_path, monkeypatch, sh):
    proved("landlock without namespaces")
    monkeypatch.setenv("PATH", str(tmp_path))
    sandbox = open_sandbox(SandboxSettings(browser="off"), tmp_path / "a:b")
    assert sandbox.name.startswith("landlock")
    assert (sandbox.browser, sandbox.lacks(["Chromium"])) == (None, {"Chromium"})
    assert sh(sandbox, "python -c 'import pluggy; print(1); import playwright; print(2)'").stdout == "1\n"


class ClaimsToConfine(linux.Unconfined):
    confines = True


def test_a_back_end_that_does_not_confine_is_never_chosen(tmp_path, monkeypatch, broken_bwrap):
    for name in ("landlock", "landlock without namespaces"):
        monkeypatch.setitem(backends.LINUX_BACKENDS, name, ClaimsToConfine)
    with pytest.raises(Halt) as raised:
        open_sandbox(SandboxSettings(), tmp_path)
    assert raised.value.mechanism == "sandbox_unavailable"
    assert "bwrap: no permission" in raised.value.sentence
    assert "read a file outside and write a file outside and reach the host's network" in raised.value.sentence
    assert raised.value.next.endswith(" bubblewrap")


def test_a_named_kind_is_the_only_one_tried(tmp_path, broken_bwrap):
    with pytest.raises(Halt, match=r"sandbox\.kind"):
        open_sandbox(SandboxSettings(kind="bubblewrap"), tmp_path)
    assert open_sandbox(SandboxSettings(kind="unconfined"), tmp_path).name == "unconfined"


@pytest.mark.parametrize(("system", "said"), [("win32", "WSL"), ("freebsd14", "virtual machine")])
def test_other_systems_are_refused(tmp_path, system, said):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Halt, match=said):
        patch.setattr(sys, "platform", system)
        open_sandbox(SandboxSettings(), tmp_path)


def test_importing_needs_nothing_that_only_linux_has():
    code = (
        "import makegood.core.settings, os, selectors, signal, sys;"
        "del os.memfd_create, os.geteuid, os.killpg, signal.SIGKILL, selectors.PollSelector;"
        "sys.modules.update(fcntl=None, resource=None, ctypes=None); import makegood.sandbox"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_needs_are_understood_as_a_model_writes_them(sandbox):
    met = ["Python3", "python 3.11+", " PyTest ", "SQLite", "sqlite3", "shell", "sed", ""]
    unmet = ["No-Such-Tool", "/bin/sh", "a\0b", "internet access"]
    assert sandbox.lacks(met + unmet) == set(unmet)
    for offer, words in {"node": ["Node.js", "node 20"], "cargo": ["Rust"], "browser": ["Playwright"]}.items():
        assert sandbox.lacks(words) == (set() if offer in sandbox.offers else set(words))


@pytest.mark.parametrize(
    ("manager", "user", "expected"),
    [
        ("apt-get", 0, "apt-get update && apt-get install -y bubblewrap cargo golang-go jq nodejs"),
        ("pacman", 1000, "sudo pacman -S --needed --noconfirm bubblewrap go jq nodejs rust"),
    ],
)
def test_one_command_installs_all_that_is_lacking(monkeypatch, manager, user, expected):
    monkeypatch.setattr(shutil, "which", lambda name: name == manager)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    lacking = ["Rust", "go", "Node.js", "jq", "loopback", "x; echo y", "--purge", "$(id)", "sed-"]
    assert install_command(lacking) == expected


def test_a_toolchain_never_brings_the_home_or_a_project_with_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "project/.git").mkdir(parents=True)
    for prefix in (tmp_path, tmp_path / ".local", tmp_path / "project"):
        assert host.prefix_of(prefix / "bin/node") == [prefix / "bin/node"]
    assert tmp_path / ".nvm/v20/lib" in host.prefix_of(tmp_path / ".nvm/v20/bin/node")


def test_a_project_inside_a_system_folder_is_hidden(tmp_path, tree):
    view = View().plus("read", [tmp_path]).of(Command(["true"], tree, 1))
    assert [view.shows(path) for path in (tmp_path, tree.parents[2], tree.parent, tree)] == [True, False, False, True]


def test_children_are_found_on_a_kernel_that_does_not_list_them(monkeypatch):
    monkeypatch.setattr(usage, "_kernel_lists_children", lambda: False)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert child.pid in usage.children(os.getpid())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('File "/w x/t/a.py"', 'File "./a.py"'),
        ("in /w x/t.", "in .."),
        ("file:///w%20x/t/a.js:3", "./a.js:3"),
        ("\x1b[1m/w x/t/a", "\x1b[1m./a"),
        ("/w x/t2/a /w x/t.old /other/w x/t", "/w x/t2/a /w x/t.old /other/w x/t"),
    ],
)
def test_only_the_trees_own_path_is_rewritten(text, expected):
    assert relative_to(Path("/w x/t"), text) == expected
