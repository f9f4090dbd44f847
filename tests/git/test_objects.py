"""Objects are written in this process, so git itself is the judge of them."""

import os
import random
import subprocess

import pytest

from makegood.ecosystems.registry import FILE_CONVENTIONS
from makegood.git import Repo, process
from makegood.git.trees import FILE, LINK, PROGRAM, SUBMODULE, TreeEntry

NAMES = ["a", "a.b", "a-", "a0", "b", "é", os.fsdecode(b"\xff"), "x y", "new\nline"]
GITS_OWN = [".git", ".GIT/x", "a/.git. /x", "GIT~1/x", "a\\.git", ".git:x", ".g\u200cit/x", ".gitx", "git~2", "x.git"]
MODULES = [".gitmodules", "a/.GitModules .", "gitmod~1", "gi7eba~9", "gi7~1234", ".gitmodules/x", "gitmod~5", "modules"]


def by_git(repo, *trees):
    lines = b"".join(os.fsencode(f"{mode} {blob}\t{path}\0") for tree in trees for path, (mode, blob) in tree.items())
    with repo.objects.scratch() as scratch:
        index = {"GIT_INDEX_FILE": str(scratch / "index")}
        strict = ("-c", "core.protectHFS=true")
        process.git(repo.path, *strict, "update-index", "-z", "--index-info", stdin=lines, env=index)
        return process.git(repo.path, "write-tree", env=index).stdout.decode().strip()


@pytest.fixture
def started(monkeypatch):
    """The git commands that are run from now on."""
    commands, run = [], process._run
    monkeypatch.setattr(process, "_run", lambda words, *rest: (commands.append(words), run(words, *rest))[1])
    return commands


def test_any_changes_give_the_tree_that_git_would_write(repo):
    rng, objects = random.Random(0), repo.objects
    submodules = {"b/a": TreeEntry(SUBMODULE, "1" * 40)}
    commit = objects.add_commit(by_git(repo, submodules), [], "Start")
    for _ in range(40):
        old = objects.entries(commit)
        changes = dict.fromkeys(rng.sample(list(old), len(old) // 4))
        for _ in range(rng.randint(1, 5)):
            path = "/".join(rng.choices(NAMES, k=rng.randint(1, 3)))
            changes.pop(path, None)
            changes[path] = TreeEntry(rng.choice([FILE, PROGRAM, LINK]), objects.add_bytes(rng.randbytes(3)))
        # A file that would displace the submodule is passed over, so the files beside that stay too.
        added = {path: entry for path, entry in changes.items() if entry and path != "b"}
        expected = by_git(repo, {path: old[path] for path in old.keys() - changes.keys()}, added, submodules)

        commit = objects.revise(commit, changes, "Change")

        assert repo.tree_of(commit) == expected
        assert repo.files(commit) == Repo.open(repo.path, FILE_CONVENTIONS).files(commit)
    process.git(repo.path, "fsck", "--strict", commit)


@pytest.mark.parametrize("mode", [FILE, LINK])
def test_the_names_that_git_keeps_out_of_a_tree_are_kept_out(repo, mode):
    for name in GITS_OWN + MODULES:
        tree = {name: TreeEntry(mode, repo.objects.add_bytes(b"x"))}
        assert repo.objects.add_tree(repo.empty_commit(), tree) == by_git(repo, tree), name


def test_packed_objects_and_large_files_are_left_to_git(repo, make, tmp_path, monkeypatch):
    commit = make({"deep/a": b"1", "deep/b": b"2"})
    pack = process.git(repo.path, "pack-objects", "--revs", "--stdout", stdin=f"{commit}\n".encode()).stdout
    other = Repo.open(tmp_path / "other", FILE_CONVENTIONS)
    process.git(other.path, "index-pack", "--stdin", stdin=pack)
    monkeypatch.setattr("makegood.git.objects._LARGE_BYTES", 2)

    with other.work_tree(commit, tmp_path / "w") as tree:
        (tree.path / "deep/c").write_bytes(b"large")
        changed = tree.snapshot()

    assert other.files(changed) == {"deep/a": 1, "deep/b": 1, "deep/c": 5}
    assert [other.read(changed, f"deep/{name}") for name in "ac"] == [b"1", b"large"]
    subprocess.run(["git", f"--git-dir={other.path}", "fsck", "--strict", changed], check=True, capture_output=True)


def test_a_snapshot_starts_no_process_and_writes_only_what_changed(repo, make, tmp_path, started):
    base = make({f"folder{number}/file": b"%d" % number for number in range(30)})
    with repo.work_tree(base, tmp_path / "w") as tree:
        (tree.path / "folder7/file").write_bytes(b"mine")
        before = set(repo.path.glob("objects/*/*"))
        started.clear()

        work = tree.snapshot()

        assert repo.changed(base, work) == ["folder7/file"]
        assert repo.read(work, "folder7/file") == b"mine"
        assert started == []
        assert len(set(repo.path.glob("objects/*/*")) - before) == 4  # the blob, its folder, a root and a commit


@pytest.mark.parametrize(
    ("ours", "listed"),
    [({"other": b"new"}, False), ({"f": b"one\n2\n3\n4\n5\n"}, True), ({"f": None, "moved": b"1\n2\n3\n4\n5\n"}, True)],
    ids=["another file", "the same file", "a rename"],
)
def test_git_lists_a_merged_tree_only_if_both_sides_changed_one_file(repo, make, started, ours, listed):
    base = make({"f": b"1\n2\n3\n4\n5\n", "old": b""})
    ours, theirs = make(ours, base), make({"f": b"1\n2\n3\n4\nfive\n", "old": None, "a/new": b"x"}, base)
    started.clear()

    merged = repo.squash(base, ours, theirs, "Merge").commit
    entries = repo.objects.entries(merged)

    assert any("ls-tree" in words for words in started) == listed
    assert [*entries.items()] == [*Repo.open(repo.path, FILE_CONVENTIONS).objects.entries(merged).items()]


def test_a_work_tree_that_nobody_looks_into_is_never_written(repo, make, tmp_path):
    first, second = make({"a": b"1"}), make({"a": b"2"})
    with repo.work_tree(first, tmp_path / "w") as tree:
        assert tree.snapshot() == first
        tree.restore(second)
        assert not (tmp_path / "w").exists()
        assert (tree.path / "a").read_bytes() == b"2"
