"""The operator's own repository. Its files, index and branches are only read; it gains objects and a new branch."""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.core.existing import GitRules
from makegood.core.text import one_line
from makegood.git.process import GitError, copy_objects, git
from makegood.git.repo import Repo
from makegood.git.tracking import git_folder_of, shared_folder_of

_SETTINGS = r"^core\.(autocrlf|eol|ignorecase)$"
_OWN_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_FILTER_OFF = ("clean=", "smudge=", "process=", "required=false")


class OperatorRepo:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.path = git_folder_of(self.folder)

    @classmethod
    def at(cls, folder: Path) -> "OperatorRepo | None":
        """The folder's repository, or None unless the folder is the top of one that has a commit."""
        if not (folder / ".git").exists():
            return None
        try:
            clone = cls(folder)
            head, any_commit = clone.head, clone.ask("rev-list", "--all", "--max-count=1")
        except (GitError, OSError) as error:
            raise UsageError(f"git cannot read the repository in {folder}: {one_line(str(error))}") from error
        if any_commit and not head:
            raise UsageError(f"The current branch of {folder} has no commit. Switch to one that has.")
        return clone if head else None

    @property
    def head(self) -> str:
        return self.commit_of("HEAD")

    @property
    def branch(self) -> str | None:
        return self.ask("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/") or None

    def holds(self, commit: str, tip: str = "HEAD") -> bool:
        """Whether `tip` is `commit` or descends from it."""
        return bool(self.commit_of(commit)) and self.ask("merge-base", commit, tip) == commit

    def uncommitted(self) -> int:
        """How many tracked files differ from HEAD."""
        return len(self._uncommitted("no"))

    def edited_since(self, commit: str) -> list[str]:
        """The folder's files that differ from the commit. Those that git ignores are left out."""
        committed = git(self.path, "diff-tree", "-r", "-z", "--name-only", commit, "HEAD").stdout
        return sorted({*_names(committed), *self._uncommitted("all")})

    def files(self) -> list[str]:
        """The paths that git tracks, and those that it would add."""
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return _names(git(self.path, *listing, cwd=self.folder).stdout)

    def _uncommitted(self, untracked: str) -> list[str]:
        keys = self.ask("config", "--name-only", "--get-regexp", r"^filter\.").splitlines()
        filters = {key.rpartition(".")[0] for key in keys}
        off = [word for name in filters for setting in _FILTER_OFF for word in ("-c", f"{name}.{setting}")]
        status = (
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            f"--untracked-files={untracked}",
            "--ignore-submodules=all",
        )
        return [line[3:] for line in _names(git(self.path, *off, *status, cwd=self.folder).stdout)]

    def rules(self) -> GitRules:
        """Only here are the operator's own and the system's git settings read, and nothing that they name is run."""
        env = {name: os.environ.get(name) for name in _OWN_VARIABLES}

        def setting(*words: str) -> str:
            return os.fsdecode(git(self.path, "config", *words, cwd=self.folder, env=env, ok=(0, 1)).stdout).strip()

        def named_by(key: str, usual: str) -> str:
            home = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))  # noqa: PTH111
            return _text_of(self.folder / (setting("--type=path", "--get", key) or home / "git" / usual))

        info = shared_folder_of(self.path) / "info"
        try:
            pairs = (line.partition(" ") for line in setting("--get-regexp", _SETTINGS).splitlines())
            config = {key.removeprefix("core."): value or "true" for key, _, value in pairs}
            return GitRules(
                exclude=named_by("core.excludesFile", "ignore") + _text_of(info / "exclude"),
                attributes=_text_of(info / "attributes"),
                user_attributes=named_by("core.attributesFile", "attributes"),
                config={key: value for key, value in config.items() if value != "false"},
            )
        except GitError as error:
            raise UsageError(f"git cannot read its settings for {self.folder}: {one_line(str(error))}") from error

    def add_branch(self, repo: Repo, base: str, commit: str, slug: str) -> str:
        """Adds a branch at `commit` and returns its name. Running it again finds the same branch. Raises GitError."""
        # If the operator rewrote history and git dropped the base, our copy of it is sent too.
        history = git(repo.path, "rev-list", base, "--").stdout
        found = git(self.path, "cat-file", "--batch-check", stdin=history).stdout.splitlines()
        known = b"".join(b"^%b\n" % line[:40] for line in found if not line.endswith(b"missing"))
        copy_objects(repo.path, self.path, f"{commit}\n".encode() + known, "--revs")
        git(self.path, "rev-list", "--quiet", "--objects", "--missing=allow-promisor", commit, "--not", "--all")
        # git cannot have both a branch and a folder of branches under one name.
        stem = f"makegood-{slug}" if self.commit_of("refs/heads/makegood") else f"makegood/{slug}"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if self._tips(name) in ([], [commit]))
        if not self._tips(name):
            git(self.path, "update-ref", "-m", "makegood", f"refs/heads/{name}", commit, "")
        return name

    def untracked_among(self, paths: Iterable[str]) -> list[str]:
        """The paths that exist in the folder as files that git does not track."""
        if not (there := [path for path in paths if os.path.lexists(self.folder / path)]):
            return []
        known = set(_names(git(self.path, "ls-files", "-z", cwd=self.folder).stdout))
        return [path for path in there if path not in known and not (self.folder / path).is_dir()]

    def _tips(self, branch: str) -> list[str]:
        return self.ask("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}").split()

    def commit_of(self, name: str) -> str:
        return self.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def ask(self, *arguments: str) -> str:
        return git(self.path, *arguments, ok=(0, 1)).stdout.decode(errors="replace").strip()


def _names(listing: bytes) -> list[str]:
    return list(map(os.fsdecode, listing.split(b"\0")[:-1]))


def _text_of(file: Path) -> str:
    try:
        text = file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    except OSError:  # git also ignores a file that it cannot read
        return ""
    return f"{text}\n" if text else ""
