"""A command to run in the sandbox, and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    tree: Path  # the working directory, writable
    seconds: float
    stdin: bytes = b""  # then closed; never a terminal
    env: Mapping[str, str] = field(default_factory=dict)  # over the sandbox's own small environment
    readable: Sequence[Path] = ()  # further host paths, at the same path inside
    writable: Sequence[Path] = ()
    frozen: Sequence[str] = ()  # paths in the tree, read-only if the back end can do it; missing ones are ignored
    merge_output: bool = False  # stderr into stdout, in order
    descriptors: Sequence[int] = ()  # open files that it inherits, under the same numbers
    disk_mb: int | None = None  # in place of sandbox.disk_mb
    network: bool = False  # the host's network: only to fetch packages, never for what a model or a package wrote


@dataclass(frozen=True)
class Finished:
    exit_code: int | None  # None when we ended it; 128 + N after signal N
    stdout: str
    stderr: str
    ended: str | None  # for the agent: which limit was hit, and what to do instead
    seconds: float
    wrote_too_much: bool = False
