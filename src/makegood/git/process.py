"""Runs git in isolation, so that no setting of the user, the machine or an agent changes what it does."""

import errno
import os
import re
import signal
import subprocess
from collections.abc import Container, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

from makegood.core.errors import Interrupted

_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_AUTHOR_NAME": "makegood",
    "GIT_AUTHOR_EMAIL": "makegood@localhost",
    "GIT_COMMITTER_NAME": "makegood",
    "GIT_COMMITTER_EMAIL": "makegood@localhost",
}
_INHERITED = ("PATH", "LD_LIBRARY_PATH", "DEVELOPER_DIR", "TZ")
_OPTIONS = (
    *(f"core.hooksPath={os.devnull}", "core.fsmonitor=", "core.quotePath=false", "gc.auto=0"),
    "core.preloadIndex=false",  # jobs already run side by side, so its threads would only add work
    "core.fsync=objects,derived-metadata",
    # A large file is streamed, and never held in memory whole.
    *("core.bigFileThreshold=8m", "core.packedGitWindowSize=16m", "core.packedGitLimit=64m", "pack.threads=1"),
)
# A partial clone would otherwise contact its remote, and `status` would rewrite the index.
_READING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0"}
OLDEST_VERSION = (2, 38)  # the first with `merge-tree --write-tree`
_DISK_FULL = re.compile(r"(No space left on device|Disk quota exceeded|Quota exceeded|Out of diskspace)$", re.MULTILINE)


class GitError(Exception):
    pass


def git(
    directory: Path,
    *arguments: str | Path,
    stdin: bytes | IO[bytes] = b"",
    stdout: IO[bytes] | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    ok: Container[int] = (0,),
) -> subprocess.CompletedProcess[bytes]:
    """Run in the repository `directory`, with `cwd` as its work tree when one is given. None unsets a variable."""
    options = [word for option in _OPTIONS for word in ("-c", option)]
    place = [f"--git-dir={directory}", *([f"--work-tree={cwd}"] if cwd else [])]
    done = _run([*place, *options, *arguments], stdin, stdout, cwd or directory, env or {})
    if done.returncode in ok:
        return done
    if done.returncode == -signal.SIGINT:  # Ctrl-C, in the instant before git had a session of its own
        raise Interrupted
    complaint = done.stderr.decode(errors="replace").strip()
    if _DISK_FULL.search(complaint):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(cwd or directory))
    raise GitError(f"git {arguments[0]} ended with {done.returncode}: {complaint}")


def copy_objects(source: Path, target: Path, names: bytes, *options: str) -> None:
    """Streams objects from one repository to another. `names` and the options are for `git pack-objects`."""
    reading, writing = os.pipe()

    def pack() -> None:
        with os.fdopen(writing, "wb") as pipe:
            command = ("pack-objects", "--stdout", "--quiet", "--window=0", *options)
            git(source, *command, stdin=names, stdout=pipe, ok=(0, -signal.SIGPIPE))

    with ThreadPoolExecutor(1) as thread:
        packing = thread.submit(pack)
        try:
            with os.fdopen(reading, "rb") as pipe:
                git(target, "index-pack", "--stdin", stdin=pipe)
        finally:
            packing.result()  # if packing failed, that is why indexing failed


def git_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(rb"\d+", _run(["version"], b"", None, None, {}).stdout)[:2]))


def _run(
    arguments: list[str | Path],
    stdin: bytes | IO[bytes],
    stdout: IO[bytes] | None,
    cwd: Path | None,
    env: Mapping[str, str | None],
) -> subprocess.CompletedProcess[bytes]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return subprocess.run(
        ["git", *arguments],
        input=stdin if isinstance(stdin, bytes) else None,
        stdin=None if isinstance(stdin, bytes) else stdin,
        stdout=stdout or subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=cwd,
        env={
            name: value for name, value in {**inherited, **_ENVIRONMENT, **_READING, **env}.items() if value is not None
        },
        start_new_session=True,  # out of reach of the terminal's Ctrl-C
    )
