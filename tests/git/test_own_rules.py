"""A checkout of the operator's repository behaves as theirs does."""

import hashlib
import subprocess
from contextlib import contextmanager

import pytest
from support.existing import commit, git, put

from makegood.ecosystems.registry import FILE_CONVENTIONS
from makegood.git import Repo
from makegood.git.existing import OperatorRepo
from makegood.runtime.beginning import import_head


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    commit(tmp_path / "home", {"README": "one\n"})
    return tmp_path / "home"


@pytest.fixture
def checkout(home, tmp_path):
    @contextmanager
    def checkout(folder=home):
        base, base_project = import_head(OperatorRepo(folder), Repo.open(tmp_path / "repo", FILE_CONVENTIONS))
        repo = Repo.open(tmp_path / "repo", FILE_CONVENTIONS, tmp_path / "spares", base, base_project)
        with repo.work_tree(base, tmp_path / "tree", head=base) as tree:
            yield repo, base, tree

    return checkout


@pytest.mark.parametrize("place", ["home/.git/info/exclude", ".config/git/ignore", "named", "linked"])
def test_every_ignore_rule_counts(home, checkout, tmp_path, place):
    put(tmp_path, {"home/.git/info/exclude" if place == "linked" else place: "*.db"})
    if place == "named":
        put(tmp_path, {".gitconfig": "[core]\nexcludesFile = ~/named\n"})
    git(home, "worktree", "add", "-q", tmp_path / "linked")

    with checkout(tmp_path / "linked" if place == "linked" else home) as (repo, base, tree):
        put(tree.path, {"scores.db": "trial", "code.py": ""})

        assert repo.changed(base, tree.snapshot()) == ["code.py"]
        assert git(tree.path, "status", "--porcelain") == "?? code.py\n"


@pytest.mark.parametrize(
    ("rule", "on_disk"),
    [
        ({"home/.gitattributes": "*.txt text eol=crlf"}, lambda text: text.replace("\n", "\r\n").encode()),
        ({"home/.git/info/attributes": "*.txt eol=crlf"}, lambda text: text.replace("\n", "\r\n").encode()),
        ({".config/git/attributes": "*.txt eol=crlf"}, lambda text: text.replace("\n", "\r\n").encode()),
        ({".gitconfig": "[core]\nautocrlf = true\n"}, lambda text: text.replace("\n", "\r\n").encode()),
        ({"home/.gitattributes": "*.txt working-tree-encoding=UTF-16LE"}, lambda text: text.encode("utf-16-le")),
    ],
)
def test_files_are_checked_out_and_stored_as_git_would(home, checkout, tmp_path, rule, on_disk):
    put(tmp_path, rule)
    (home / "a.txt").write_bytes(on_disk("é\n"))
    commit(home, {})

    with checkout() as (repo, base, tree):
        assert (tree.path / "a.txt").read_bytes() == on_disk("é\n")
        assert tree.snapshot() == base
        for name in ("a.txt", "new.txt"):
            (tree.path / name).write_bytes(on_disk("é\nmore\n"))
        work = tree.snapshot()

    assert repo.changed(base, work) == ["a.txt", "new.txt"]
    assert repo.read(work, "a.txt") == repo.read(work, "new.txt") == "é\nmore\n".encode()


def test_a_file_that_was_committed_against_its_attributes_changes_only_if_it_is_changed(home, checkout):
    for name in ("mixed.bat", "auto.txt"):
        (home / name).write_bytes(b"a\r\nb\n")
    commit(home, {})
    put(home, {".gitattributes": "* text=auto\n*.bat text eol=crlf\n"})
    git(home, "add", ".gitattributes")
    git(home, "commit", "-qm", "Add attributes")

    with checkout() as (repo, base, tree):
        (tree.path / "mixed.bat").touch()
        (tree.path / "auto.txt").write_bytes(b"a\r\nb\nc\n")
        work = tree.snapshot()

    assert repo.changed(base, work) == ["auto.txt"]
    assert repo.read(work, "auto.txt") == b"a\r\nb\nc\n"


def test_a_filter_is_known_even_if_the_work_removes_its_attribute(home, checkout):
    commit(home, {".gitattributes": "private/** filter=vault\n", "private/old": "", "private/gone": ""})
    with checkout() as (repo, base, _):
        work = repo.with_files(base, {".gitattributes": None, "private/new": b"x", "private/gone": None, "open": b""})

    assert repo.filtered(base, work) == {"private/new": "vault"}


def test_a_checkout_has_the_history_the_tags_and_the_branch(home, checkout):
    git(home, "tag", "-am", "First", "v1.0")
    commit(home, {"README": "two\n"})
    git(home, "tag", "light")

    with checkout() as (repo, base, tree):
        for words in (["describe"], ["describe", "--tags"], ["log"], ["ls-files"], ["status"], ["branch"]):
            assert git(tree.path, *words) == git(home, *words)
        assert subprocess.run(["git", "diff-index", "--quiet", "HEAD"], cwd=tree.path, check=False).returncode == 0
        put(tree.path, {"README": "three\n"})
        assert "-two\n+three\n" in git(tree.path, "diff")
        git(tree.path, "commit", "-qam", "Only in the throwaway")

        assert repo.read(tree.snapshot(), "README") == b"three\n"
        tree.restore(base)
        assert git(tree.path, "log") == git(home, "log")


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_clone_that_lacks_history_is_taken_as_it_is(home, checkout, tmp_path, option):
    commit(home, {"README": "two\n"})
    git(home, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", option, home.as_uri(), "thin")

    with checkout(tmp_path / "thin") as (_, base, tree):
        assert git(tree.path, "log", "--format=%H") == f"{base}\n"


def test_submodules_are_there_and_never_part_of_the_work(home, checkout, tmp_path):
    commit(tmp_path / "inner", {"data.txt": "deep"})
    commit(tmp_path / "outer", {"lib.py": "shared"})
    allow = ("-c", "protocol.file.allow=always", "submodule")
    for parent, child in ((tmp_path / "outer", "inner"), (home, "outer")):
        git(parent, *allow, "add", "-q", tmp_path / child, f"vendor/{child}")
        git(parent, *allow, "update", "-q", "--init", "--recursive")
        commit(parent, {})

    with checkout() as (repo, base, tree):
        assert (tree.path / "vendor/outer/vendor/inner/data.txt").read_text() == "deep"
        assert git(tree.path, "status", "--porcelain") == ""
        put(tree.path, {"vendor/outer/lib.py": "edited", "own.py": ""})
        work = tree.snapshot()
        tree.restore(work)

        assert repo.changed(base, work) == ["own.py"]
        assert repo.objects.submodules(work) == repo.objects.submodules(base)
        assert (tree.path / "vendor/outer/lib.py").read_text() == "shared"


def test_a_large_file_has_its_content_and_keeps_its_pointer(home, checkout):
    id = hashlib.sha256(b"pixels").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize 6\n"
    commit(home, {".gitattributes": "*.png filter=lfs -text\n", "a.png": pointer})
    put(home, {f".git/lfs/objects/{id[:2]}/{id[2:4]}/{id}": "pixels"})

    with checkout() as (repo, base, tree):
        assert (tree.path / "a.png").read_text() == "pixels"
        assert git(tree.path, "status", "--porcelain") == ""
        (tree.path / "a.png").touch()
        put(tree.path, {"own.py": ""})

        assert repo.changed(base, tree.snapshot()) == ["own.py"]
