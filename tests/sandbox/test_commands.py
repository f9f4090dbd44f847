import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from makegood.core.errors import Halt, Interrupted
from makegood.sandbox import Command, usage
from makegood.sandbox.private import sweep

FAMILY = "sleep 100 & setsid sleep 100 & (setsid sleep 100 &); echo so far; touch ready; "


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_streams_and_exit_code_come_back(sandbox, sh):
    finished = sh(sandbox, r"printf '+out\377'; echo err > /dev/stderr; exit 3")
    assert (finished.exit_code, finished.stdout, finished.stderr, finished.ended) == (3, "+out\ufffd", "err\n", None)
    merged = sh(sandbox, "echo 1; echo 2 >&2; yes 3 | head -1; pwd", merge_output=True)
    assert (merged.stdout, merged.stderr) == ("1\n2\n3\n.\n", "")
    assert sh(sandbox, "kill -TERM $$").exit_code == 143


def test_stdin_is_given_and_closed(sandbox, sh):
    assert sh(sandbox, "cat; test -t 0 || echo no terminal").stdout == "no terminal\n"
    assert sh(sandbox, "tee /dev/stderr | wc -c", stdin=b"x" * 1_000_000).stdout == "1000000\n"
    assert sh(sandbox, "true", stdin=b"x" * 1_000_000).exit_code == 0


@pytest.mark.parametrize(
    ("argv", "code", "said"),
    [
        (["no-such-program"], 127, "not found"),
        (["echo", "a\0b"], 126, "NUL"),
        (["echo", "\ud800"], 126, "Unicode"),
        (["echo", "x" * 3_000_000], 126, "too long"),
        ([], 126, "empty"),
    ],
)
def test_a_command_that_cannot_start_does_not_halt_the_run(sandbox, tree, argv, code, said):
    finished = sandbox.run(Command(argv, tree, 60))
    assert finished.exit_code == code
    assert said in finished.stderr


def test_a_rung_that_cannot_start_halts_the_run(sandbox, sh, tree):
    shutil.rmtree(tree)
    with pytest.raises(Halt) as raised:
        sh(sandbox, "true")
    assert raised.value.mechanism == "sandbox_unavailable"


def test_background_processes_end_with_the_command(sandbox, sh, survivors):
    finished = sh(sandbox, FAMILY)
    assert (finished.exit_code, finished.ended, survivors()) == (0, None, [])


def test_the_deadline_ends_everything_and_keeps_the_output(sandbox, sh, survivors):
    for seconds in (0.2, 1, 5):  # a busy machine may not get as far as the output in the first
        finished = sh(sandbox, f"trap '' TERM; {FAMILY} wait", seconds=seconds)
        assert (finished.exit_code, survivors()) == (None, [])
        assert f"after {seconds} s" in finished.ended
        if finished.stdout:
            break
    assert finished.stdout == "so far\n"


def test_a_command_that_starts_just_as_it_is_being_ended_leaves_nothing(sandbox, sh, survivors, monkeypatch):
    children = usage.children

    def outdated(pid):
        found = children(pid)
        time.sleep(0.5)
        return found

    monkeypatch.setattr(usage, "children", outdated)
    assert sh(sandbox, "sleep 100", seconds=0).exit_code is None
    wait_until(lambda: not survivors())


def test_a_deadline_during_the_start_leaves_nothing(sandbox, sh, survivors):
    for milliseconds in range(0, 24, 3):
        assert sh(sandbox, "sleep 100", seconds=milliseconds / 1000).exit_code is None
    wait_until(lambda: not survivors())


def test_stop_interrupts(sandbox, sh, tree, survivors):
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sh, sandbox, FAMILY + "wait", stop=stop)
        wait_until((tree / "ready").exists)
        stop.set()
        with pytest.raises(Interrupted):
            running.result()
    assert survivors() == []


def test_nothing_outlives_a_killed_makegood(sandbox, tree, tmp_path, survivors):
    code = """
import pathlib, sys
from makegood.sandbox import Command
from makegood.sandbox import backends
name, scratch, tree, script = sys.argv[1:]
backend, words = backends.LINUX_BACKENDS[name](), backends.Vocabulary()
sandbox = backends.prove(backend, backends.SandboxSettings(), pathlib.Path(scratch), words)
sandbox.run(Command(["sh", "-c", script], pathlib.Path(tree), 100))
"""
    argv = [sys.executable, "-c", code, sandbox.name, tmp_path, tree, FAMILY + "wait"]
    with subprocess.Popen(argv, env={**os.environ, "TMPDIR": str(tmp_path)}) as parent:
        try:
            wait_until((tree / "ready").exists)
            assert len(survivors()) >= 4
        finally:
            parent.kill()
    wait_until(lambda: not survivors())
    assert list(tmp_path.glob("command-*"))
    sweep(tmp_path)
    assert not list(tmp_path.glob("command-*"))


def test_many_threads_run_at_once(sandbox, sh):
    with ThreadPoolExecutor(8) as pool:
        outputs = pool.map(lambda number: sh(sandbox, "cat", stdin=b"%d" % number).stdout, range(8))
    assert list(outputs) == list("01234567")
