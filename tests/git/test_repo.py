import errno
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from makegood.ecosystems.registry import FILE_CONVENTIONS
from makegood.git import Repo, process

ODD = ["a b.txt", "é/ü.txt", "line\nbreak", "-rf", "*.py", "[x]", ":(top)x", 'q"\\uote', "tab\there"]


def test_the_empty_commit_is_the_same_whatever_the_users_git_says(repo, tmp_path, monkeypatch):
    (tmp_path / ".gitconfig").write_text("this is not a config file")
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_AUTHOR_NAME", "GIT_CONFIG_COUNT"):
        monkeypatch.setenv(name, "/nowhere")
    assert Repo.open(tmp_path / "other", FILE_CONVENTIONS).empty_commit() == repo.empty_commit()


def test_a_half_made_repository_is_finished(tmp_path):
    (tmp_path / "objects").mkdir()
    repo = Repo.open(tmp_path, FILE_CONVENTIONS)
    assert repo.files(repo.empty_commit()) == {}


def test_any_name_is_only_a_name(repo, make):
    commit = make({name: name.encode() for name in ODD} | {"real.py": b"hidden\n"})
    assert all(repo.read(commit, name) == name.encode() for name in ODD)
    assert repo.read(commit, "é") is None
    assert repo.changed(repo.empty_commit(), commit) == sorted([*ODD, "real.py"])
    diff = repo.diff(repo.empty_commit(), commit, ["*.py"])
    assert "+*.py" in diff and "hidden" not in diff


@pytest.mark.parametrize("path", ["../x", "/x", ".git/config", "a/.GIT/x", "", "a\0b"])
def test_a_path_outside_the_project_is_refused(make, path):
    with pytest.raises(ValueError, match="inside the project"):
        make({path: b""})


def test_commit_squashes_under_any_message(repo, make):
    work = make({"b": b"2"}, make({"a": b"1"}))
    commit = repo.commit(work, repo.empty_commit(), "--amend\0 \x1b[2J \ud800")
    assert repo.tree_of(commit) == repo.tree_of(work)
    assert repo.contains(commit, repo.empty_commit()) and not repo.contains(commit, work)


def test_overlay_makes_paths_exactly_as_in_the_source(repo, make):
    source = make({"checks/a": b"1", "deep/file": b"1"})
    work = make({"checks/a": b"2", "checks/new": b"", "checks2": b"", "deep": b"now a file", "gone": b""})
    result = repo.overlay(work, source, ["checks/", "./deep/file", "gone"])
    assert repo.files(result) == {"checks/a": 1, "checks2": 0, "deep/file": 1}
    assert repo.read(result, "checks/a") == b"1"
    assert repo.overlay(result, source, ["checks"]) == result


def test_edits_to_different_lines_merge(repo, make):
    base = make({"f": b"1\n2\n3\n4\n5\n", "old": b""})
    ours, theirs = make({"f": b"one\n2\n3\n4\n5\n"}, base), make({"f": b"1\n2\n3\n4\nfive\n", "old": None}, base)
    merge = repo.merge(base, ours, theirs)
    assert merge.conflicts == () and list(repo.files(merge.commit)) == ["f"]
    assert repo.read(merge.commit, "f") == b"one\n2\n3\n4\nfive\n"
    assert repo.contains(merge.commit, ours) and repo.contains(merge.commit, theirs)
    assert repo.merge(base, base, theirs).commit == theirs


def test_every_kind_of_conflict_is_named_and_keeps_the_work(repo, make):
    base = make({"removed": b"0\n", "binary": b"\0"})
    ours = make({"added": b"a\n", "removed": None, "binary": b"\0a", "clash": b"file"}, base)
    theirs = make({"added": b"b\n", "removed": b"1\n", "binary": b"\0b", "clash/inner": b"x"}, base)
    merge = repo.merge(base, ours, theirs)
    assert merge.conflicts == ("added", "binary", "clash~trunk", "removed")
    assert {path: repo.read(merge.commit, path) for path in repo.files(merge.commit)} == {
        "added": b"<<<<<<< trunk\na\n=======\nb\n>>>>>>> yours\n",
        "binary": b"\0b",
        "clash/inner": b"x",
        "clash~trunk": b"file",
        "removed": b"1\n",
    }


def test_a_new_mode_merges_with_new_content(repo, make, tmp_path):
    base = make({"run": b"1"})
    with repo.work_tree(base, tmp_path / "w") as tree:
        (tree.path / "run").chmod(0o755)
        merge = repo.merge(base, tree.snapshot(), make({"run": b"2"}, base))
        tree.restore(merge.commit)
        assert merge.conflicts == ()
        assert (tree.path / "run").read_bytes() == b"2" and os.access(tree.path / "run", os.X_OK)


def test_many_threads_share_a_repository(repo):
    def work(number):
        own = Repo.open(repo.path, FILE_CONVENTIONS)
        return repo.read(own.with_files(own.empty_commit(), {"same": b"x", "n": b"%d" % number}), "n")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [b"%d" % number for number in range(8)]


def test_git_gc_drops_no_commit(repo, make):
    commit = make({"a": b"paid"})
    subprocess.run(["git", f"--git-dir={repo.path}", "gc", "--prune=now"], capture_output=True)
    assert Repo.open(repo.path, FILE_CONVENTIONS).read(commit, "a") == b"paid"


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_is_an_os_error(repo, make):
    with pytest.raises(OSError) as raised:
        process.git(repo.path, "archive", "--output=/dev/full", make({"a": b"1"}))
    assert raised.value.errno == errno.ENOSPC


def test_a_commits_body_is_wrapped_and_its_subject_is_not(repo):
    subject, body = "Add " + "a long title " * 7 + "here", "Some words of a summary. " * 9
    commit = repo.commit(repo.empty_commit(), None, f"{subject}\n\n{body}")
    first, _, *rest = process.git(repo.path, "log", "-1", "--format=%B", commit).stdout.decode().splitlines()
    assert (first, " ".join(rest).split()) == (subject, body.split())
    assert max(map(len, rest)) <= 72


def test_a_merge_follows_a_rename(repo, make):
    text = b"".join(b"line %d\n" % number for number in range(20))
    base = make({"old.py": text})
    ours, theirs = make({"old.py": None, "lib/new.py": text}, base), make({"old.py": text + b"more\n"}, base)

    merge = repo.merge(base, ours, theirs)

    assert (merge.conflicts, list(repo.files(merge.commit))) == ((), ["lib/new.py"])
    assert repo.read(merge.commit, "lib/new.py") == text + b"more\n"


def test_a_merge_obeys_the_attributes(repo, make):
    lines = b"1\n2\n3\n4\n5\n"
    base = make({".gitattributes": b"NEWS merge=union\n*.lock -merge\n", "NEWS": b"old\n", "a.lock": lines})
    ours = make({"NEWS": b"ours\nold\n", "a.lock": b"0\n" + lines}, base)
    theirs = make({"NEWS": b"theirs\nold\n", "a.lock": lines + b"6\n"}, base)

    merge = repo.merge(base, ours, theirs)

    assert repo.read(merge.commit, "NEWS") == b"ours\ntheirs\nold\n"
    assert merge.conflicts == ("a.lock",)
