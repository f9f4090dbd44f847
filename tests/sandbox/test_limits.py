"""Each command here stops by itself a little way past the limit, so a broken guard cannot hurt the machine."""

import time
import tracemalloc

import pytest

from makegood.core.settings import SandboxSettings
from makegood.sandbox import usage
from makegood.sandbox.limits import Watch


@pytest.fixture
def tight(proved, backend):
    return proved(backend, memory_mb=64, disk_mb=4, processes=24)


def test_endless_output_is_ended_in_fixed_memory(tight, sh):
    tracemalloc.start()
    try:
        finished = sh(tight, "echo first; yes | head -c 1000000000")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert finished.exit_code is None
    assert "printed more than 64 MB" in finished.ended
    assert finished.stdout.startswith("first\ny\n")
    assert peak < 5_000_000


def test_long_output_keeps_its_start_and_end(tight, sh):
    finished = sh(tight, "seq 200000")
    assert (finished.exit_code, finished.ended) == (0, None)
    assert finished.stdout.startswith("1\n2\n")
    assert finished.stdout.endswith("\n200000\n")
    assert "bytes left out" in finished.stdout
    assert len(finished.stdout) < 270_000


def test_too_many_processes(tight, python, survivors):
    code = "import os, time\nfor _ in range(7): os.fork() or os.setsid()\ntime.sleep(20)"
    assert "24 processes" in python(tight, code).ended
    assert survivors() == []


def test_too_many_threads(tight, python):
    code = "import threading, time\nfor _ in range(40): threading.Thread(target=time.sleep, args=[20]).start()"
    assert "24 processes" in python(tight, code).ended


@pytest.mark.parametrize(
    "code",
    [
        "import os, time; os.fork(); os.fork(); held = b'x' * 24_000_000; time.sleep(20)",
        "held = b'x' * 500_000_000",
    ],
    ids=["among processes", "at once"],
)
def test_too_much_memory(tight, python, code):
    assert "64 MB of memory" in python(tight, code).ended


def test_memory_that_forks_share_counts_once(tight, python):
    finished = python(tight, "import os, time; held = b'x' * 24_000_000; os.fork(); os.fork(); time.sleep(0.2)")
    assert (finished.exit_code, finished.ended) == (0, None)


@pytest.mark.parametrize(
    "script",
    [
        "head -c 50000000 /dev/zero > big",
        'head -c 50000000 /dev/zero > "$TMPDIR/big"',
        "for i in 1 2 3; do head -c 2000000 /dev/zero > $i; done",
        'for i in 1 2 3; do head -c 2000000 /dev/zero > "$TMPDIR/$i"; done; sleep 20',
        "seq 1500 | xargs touch; sleep 20",
        "exec 3>a 4>b; rm a b; head -c 3000000 /dev/zero >&3; head -c 3000000 /dev/zero >&4; sleep 20",
    ],
    ids=["one file", "one temporary file", "several", "several temporary", "empty files", "deleted files"],
)
def test_too_much_disk(tight, sh, tree, script):
    assert "4 MB to disk" in sh(tight, script).ended
    assert sum(file.stat().st_size for file in tree.iterdir()) <= 6_000_000


def test_a_rewritten_file_counts_though_it_takes_no_more_room(tight, sh, tree):
    (tree / "data").write_bytes(bytes(4_500_000))
    finished = sh(tight, "printf x | dd of=data conv=notrunc; sleep 20")
    assert finished.exit_code is None and "4 MB to disk" in finished.ended


@pytest.fixture
def poll(tree, monkeypatch):
    """Looks at a command that has written too much, at a given time and with a given change to the free space."""
    (tree / "deep").mkdir()
    (tree / "deep/data").write_bytes(bytes(5_000_000))
    monkeypatch.setattr(usage, "free_bytes", lambda folders: 0)
    watch = Watch(SandboxSettings(disk_mb=4), 60, [tree], since_ns=0)

    def poll(seconds, free):
        with monkeypatch.context() as patch:
            patch.setattr(usage, "free_bytes", lambda folders: free)
            patch.setattr(time, "monotonic", lambda: watch.started + seconds)
            return watch.while_running(pid=2**30, printed=0)

    poll.watch = watch
    return poll


@pytest.mark.parametrize(("seconds", "free"), [(2.5, 0), (1.5, -300_000), (1.5, 300_000)])
def test_writes_are_counted_once_the_free_space_moves_or_time_passes(poll, seconds, free):
    assert poll(0.1, 0) is None
    assert "4 MB to disk" in poll(seconds, free)


def test_a_count_that_was_put_off_is_made_in_full_at_the_end(poll, monkeypatch):
    monkeypatch.setattr("makegood.sandbox.limits._FILES_AT_EXIT", 1)
    assert poll(0.1, 0) is None
    assert "4 MB to disk" in poll.watch.after_exit(0, "")


def test_what_was_already_in_the_tree_is_not_counted(tight, sh, tree):
    (tree / "data").write_bytes(bytes(8_000_000))
    finished = sh(tight, "cat data > /dev/null; sleep 0.1")
    assert (finished.exit_code, finished.ended) == (0, None)
