import gc
import os
import threading

import pytest

from makegood.execution.cache import Cache
from makegood.execution.copies import Copies
from makegood.git.disk import walk


def contents(folder):
    def of(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and (path.read_bytes(), path.stat().st_mode)  # noqa: PTH115

    return {name: of(folder / name) for name, _ in walk(folder) if not name.startswith(".makegood")}


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "source/a/deep").mkdir(parents=True)
    for name in ("one", "two", "deep/three"):
        (folder.parent / name).write_text(name)
    (tmp_path / "source/link").symlink_to("a/one")
    return tmp_path / "source"


@pytest.fixture
def trees(tmp_path):
    for name in ("first", "second", "outside"):
        (tmp_path / name).mkdir()
    return tmp_path / "first", tmp_path / "second"


def in_disguise(file):
    """An edit that keeps the file's size and time."""
    before = file.stat()
    file.write_text("ONE")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda at: in_disguise(at / "a/one"),
        lambda at: (at / "a/planted").touch(),
        lambda at: (at / "a/two").unlink(),
        lambda at: (at / "a/two").chmod(0o777),
        lambda at: ((at / "a/deep").rename(at / "moved"), (at / "a/deep").symlink_to(at.parents[1] / "outside")),
        lambda at: (at.rename(at.with_name("moved")), at.symlink_to(at.parents[1] / "outside")),
    ],
)
def test_what_one_checkout_writes_reaches_no_other(tmp_path, source, trees, change):
    copies, original = Copies(tmp_path / "copies"), contents(source)
    copies.place(trees[0], {"packages": source})
    change(trees[0] / "packages")
    copies.take_back(trees[0])
    copies.place(trees[1], {"packages": source})
    assert contents(trees[1] / "packages") == contents(source) == original
    assert contents(tmp_path / "outside") == {}


def test_a_checkout_keeps_its_own_writes_and_its_copy_is_used_again(tmp_path, source, trees):
    copies = Copies(tmp_path / "copies")
    copies.place(trees[0], {"packages": source})
    (trees[0] / "packages/generated").touch()
    copies.place(trees[0], {"packages": source})
    assert (trees[0] / "packages/generated").exists()
    inode = (trees[0] / "packages/a").stat().st_ino
    copies.take_back(trees[0])
    copies.place(trees[1], {"packages": source})
    assert (trees[1] / "packages/a").stat().st_ino == inode


def test_nothing_is_put_through_a_link(tmp_path, source, trees):
    (trees[0] / "web").symlink_to(tmp_path / "outside")
    Copies(tmp_path / "copies").place(trees[0], {"web/packages": source})
    assert contents(tmp_path / "outside") == {}


def test_the_cache_drops_what_was_used_longest_ago_and_never_what_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def use(name):
        cache = Cache(threading.Event(), most_mb=3)
        cache.folder(name, lambda to: (to / "data").write_bytes(b"x" * 2**20))
        return cache

    in_use = use("held")
    for age, name in enumerate(("old", "newer"), 1):
        use(name)
        os.utime(in_use.root / f"{name}.done", (age, age))
    os.utime(in_use.root / "held.done", (0, 0))
    gc.collect()
    use("new")
    assert {path.name for path in in_use.root.iterdir() if path.is_dir()} == {"held", "newer", "new"}
