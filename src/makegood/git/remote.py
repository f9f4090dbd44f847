"""A remote of the operator's repository. It is reached with their git settings, but none of their hooks runs."""

import base64
import os
from collections.abc import Iterable

from makegood.core.errors import UsageError
from makegood.core.text import one_line, printable
from makegood.git.existing import OperatorRepo
from makegood.git.process import git

# Other variables of git's could name another repository, or print the token in a trace.
_KEPT = ("GIT_SSH", "GIT_SSL_", "GIT_PROXY_SSL_", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_OWN_EMAIL = "makegood@localhost"


def push_remote(clone: OperatorRepo, branch: str | None) -> tuple[str, str] | None:
    """The name and URL of the remote that `git push` would use on that branch. The URL may hold a password."""
    names = _ask(clone, "remote").split()
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    wanted = [*(_ask(clone, "config", "--get", key) for key in keys), "origin", *(names if len(names) == 1 else ())]
    name = next((name for name in wanted if name in names), None)
    return (name, _ask(clone, "remote", "get-url", "--push", "--", name)) if name else None


class Remote:
    """Each call that reaches it raises UsageError with what git said."""

    def __init__(self, clone: OperatorRepo, name: str, url: str, user: str = "", token: str = "") -> None:
        self.name = name
        self._clone = clone
        self._url = url
        basic = base64.b64encode(f"{user}:{token}".encode()).decode()
        self._secrets = [basic, token] if token else []
        self._settings = [("push.pushOption", "")]  # on GitLab, one can open a merge request or merge it
        if token:
            self._settings += [
                ("credential.helper", ""),
                (f"http.{url}.extraHeader", ""),  # drops a header that a CI checkout left
                (f"http.{url}.extraHeader", f"Authorization: Basic {basic}"),
                (f"http.{url}.followRedirects", "false"),
                (f"http.{url}.lowSpeedLimit", "1"),
                (f"http.{url}.lowSpeedTime", "120"),
            ]

    def branches(self) -> dict[str, str]:
        """Each branch's commit, by its name."""
        lines = (line.partition("\trefs/heads/") for line in self._run("ls-remote", "--heads").splitlines())
        return {name: commit for commit, _, name in lines}

    def push(self, commit: str, branch: str, *, dry_run: bool = False) -> None:
        """Adds the branch, or moves it forward. It never forces."""
        self._run(*_PUSH, *["--dry-run"] * dry_run, refspec=f"{commit}:refs/heads/{branch}")

    def unpushed(self, commit: str, tips: Iterable[str]) -> list[str]:
        """The operator's commits that pushing `commit` would publish, each as its short id and first line."""
        known = "".join(f"^{tip}\n" for tip in tips).encode()
        words = ("--no-commit-header", "--format=%ce %h %s", "--ignore-missing", "--stdin", commit)
        found = git(self._clone.path, "rev-list", *words, "--not", f"--remotes={self.name}", stdin=known).stdout
        lines = (line.partition(" ") for line in found.decode(errors="replace").split("\n") if line)
        return [one_line(rest, 80) for email, _, rest in lines if email != _OWN_EMAIL]

    def _run(self, *words: str, refspec: str | None = None) -> str:
        # The settings go in the environment, since anyone on this machine can read an argument list.
        env = _environment() | {"GIT_CONFIG_COUNT": str(len(self._settings))}
        for number, (key, value) in enumerate(self._settings):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        places = (self._url, refspec) if refspec else (self._url,)
        done = git(self._clone.path, *words, "--", *places, env=env, ok=range(256))
        printed = done.stdout.decode(errors="replace")
        if not done.returncode:
            return printed
        refused = [line.rpartition("\t")[2] for line in printed.splitlines() if line.startswith("!")]
        said = " ".join([*refused, done.stderr.decode(errors="replace")])
        for secret in self._secrets:
            said = said.replace(secret, "[token]")
        if "could not read Username" in said:  # git's words for a 401, when it may not prompt
            said = "the server refused the token"
        raise UsageError(f"git {words[0]} to {self.name} failed: {printable(one_line(said, 600)).rstrip('.')}.")


def _ask(clone: OperatorRepo, *words: str) -> str:
    return git(clone.path, *words, env=_environment(), ok=range(256)).stdout.decode(errors="replace").strip()


def _environment() -> dict[str, str | None]:
    own = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name.startswith(_KEPT)}
    fixed = {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": "http:https:ssh", "GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": ""}
    return {"GIT_CONFIG_GLOBAL": None, "GIT_CONFIG_NOSYSTEM": None, **own, **fixed}
