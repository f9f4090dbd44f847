import os
import subprocess

import pytest

from makegood.ecosystems.registry import FILE_CONVENTIONS
from makegood.git import Repo


@pytest.fixture
def tree(repo, make, tmp_path):
    with repo.work_tree(make({"kept.log": b"1"}), tmp_path / "work trée") as tree:
        yield tree


def write(tree, files):
    for name, content in files.items():
        (tree.path / name).parent.mkdir(parents=True, exist_ok=True)
        (tree.path / name).write_bytes(content)


def test_nothing_changed_gives_the_same_commit(repo, make, tmp_path):
    for commit in (repo.empty_commit(), make({"a": b"1", "node_modules/vendored.js": b""})):
        with repo.work_tree(commit, tmp_path / "w") as tree:
            assert not (tree.path / ".git").exists()
            assert tree.snapshot() == tree.snapshot() == commit


def test_each_quick_edit_of_the_same_size_is_seen(repo, tree):
    for number in range(5):
        write(tree, {"kept.log": b"%d" % number})
        os.utime(tree.path / "kept.log", (0, 0))
        assert repo.read(tree.snapshot(), "kept.log") == b"%d" % number
    (tree.path / "kept.log").unlink()
    assert repo.files(tree.snapshot()) == {}


def test_what_is_left_out(repo, tree):
    odd = ["-n", ":!x", "*", "new\nline", "é ü", '"q\\']
    junk = ["a.log", "out/x", "sub/secret", "__pycache__/m", "m.pyc", "a/node_modules/x", ".venv/x", ".git/config"]
    write(tree, dict.fromkeys([*odd, *junk, "secret", "sub/wanted.log", ".makegood/ledger"], b""))
    tree.snapshot()
    write(tree, {".gitignore": b"*.log\nout/\n", "sub/.gitignore": b"secret\n!wanted.log\n", "piped/x": b""})
    os.mkfifo(tree.path / "piped" / ".gitignore")
    kept = {".gitignore", "kept.log", "secret", "sub/.gitignore", "sub/wanted.log", "piped/x"}
    assert set(repo.files(tree.snapshot())) == {*odd, *kept}


def test_a_nested_repository_is_plain_files_and_runs_nothing(repo, tree, tmp_path):
    attributes = b"* filter=x text eol=crlf ident working-tree-encoding=UTF-16 -diff\n"
    write(tree, {"lib/a": b"$Id$\n\r\n", "lib/.gitattributes": attributes})
    subprocess.run(["git", "init", "-q", tree.path / "lib"], check=True)
    with (tree.path / "lib/.git/config").open("a") as config:
        config.write(f'[filter "x"]\nclean = touch {tmp_path}/ran\n')
    commit = tree.snapshot()
    tree.restore(commit)
    assert repo.read(commit, "lib/a") == b"$Id$\n\r\n"  # git cannot read it as UTF-16, so it is kept as it is
    assert "+$Id$" in repo.diff(repo.empty_commit(), commit)
    assert not (tmp_path / "ran").exists()


def test_links_are_stored_and_removed_as_links(repo, tree, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "private").write_text("x")
    (tree.path / "link").symlink_to("../outside/")
    commit = tree.snapshot()
    tree.restore(commit)
    assert set(repo.files(commit)) == {"kept.log", "link"}
    assert (tree.path / "link").is_symlink() and (tmp_path / "outside" / "private").exists()


def test_leftovers_and_locked_folders_are_removed(repo, tmp_path):
    folder = tmp_path / "w"
    (folder / "crashed").mkdir(parents=True)
    with repo.work_tree(repo.empty_commit(), folder) as tree:
        assert list(tree.path.iterdir()) == []
        write(tree, {"locked/file": b"1"})
        (folder / "locked/file").chmod(0)
        (folder / "locked").chmod(0)
        assert repo.read(tree.snapshot(), "locked/file") == b"1"
        (folder / "locked").chmod(0)
    assert not folder.exists()


def test_a_tree_is_used_again_with_no_trace_of_its_last_use(tmp_path):
    repo = Repo.open(tmp_path / "repo", FILE_CONVENTIONS, tmp_path / "spares")
    files = dict.fromkeys(["same", "a/edited", "a/locked", "b/replaced", "old", "newer"], b"first")
    first = repo.with_files(repo.empty_commit(), files)
    second = repo.with_files(first, {"old": None, "newer": b"second"})
    with repo.work_tree(first, tmp_path / "one") as tree:
        untouched = (tree.path / "same").stat()
        (tree.path / "a/edited").write_bytes(b"planted")
        (tree.path / "a/locked").chmod(0o400)
        (tree.path / "a/__pycache__").mkdir()
        (tree.path / "b").rename(tmp_path / "outside")
        (tree.path / "b").symlink_to(tmp_path / "outside")
        tree.snapshot()

    with repo.work_tree(second, tmp_path / "two") as tree:
        found = {str(path.relative_to(tree.path)): path.is_dir() or path.read_bytes() for path in tree.path.rglob("*")}
        del files["old"]
        assert found == files | {"a": True, "b": True, "newer": b"second"}
        assert not (tree.path / "b").is_symlink()
        assert (tree.path / "a/locked").stat().st_mode & 0o200
        assert (tree.path / "same").stat().st_ctime_ns == untouched.st_ctime_ns
        assert tree.snapshot() == second
    assert (tmp_path / "outside/replaced").exists()


def test_an_agent_cannot_write_the_settings_of_a_later_run(repo, make, tmp_path):
    unconfined = b'[sandbox]\nkind = "unconfined"\n'
    for files in ({}, {"makegood.toml": b"# mine\n"}):
        with repo.work_tree(make({"a": b"1", **files}), tmp_path / "w") as tree:
            write(tree, {"makegood.toml": unconfined, "Makegood.TOML": unconfined, "a": b"2"})
            commit = tree.snapshot()
        assert {path: repo.read(commit, path) for path in repo.files(commit)} == {"a": b"2", **files}


def test_an_edit_too_quick_for_the_disks_clock_does_not_reach_the_next_user(tmp_path, monkeypatch):
    monkeypatch.setattr("makegood.git.checkouts.stamp_of", lambda status: (status.st_ino, status.st_mode, 0, 0, 2**62))
    repo = Repo.open(tmp_path / "repo", FILE_CONVENTIONS, tmp_path / "spares")
    commit = repo.with_files(repo.empty_commit(), {"edited": b"first", "same": b"first"})
    with repo.work_tree(commit, tmp_path / "one") as tree:
        (tree.path / "edited").write_bytes(b"other")
        untouched = (tree.path / "same").stat()

    with repo.work_tree(commit, tmp_path / "two") as tree:
        assert (tree.path / "edited").read_bytes() == b"first"
        assert (tree.path / "same").stat().st_ctime_ns == untouched.st_ctime_ns


@pytest.mark.parametrize("linked", [False, True])
def test_a_tree_that_was_taken_away_is_not_used_again(tmp_path, linked):
    repo = Repo.open(tmp_path / "repo", FILE_CONVENTIONS, tmp_path / "spares")
    with repo.work_tree(repo.with_files(repo.empty_commit(), {"a": b"1"}), tmp_path / "one") as tree:
        moved = tree.path.rename(tmp_path / "moved")
        if linked:
            tree.path.symlink_to(moved)

    with repo.work_tree(repo.empty_commit(), tmp_path / "two") as tree:
        assert list(tree.path.iterdir()) == []
    assert (moved / "a").exists()
