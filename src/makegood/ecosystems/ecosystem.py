"""Describes a language's projects, apart from their package managers and test runners."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from makegood.ecosystems.deployment import Deployment
from makegood.ecosystems.files import Files
from makegood.ecosystems.linter import Linter
from makegood.ecosystems.readme_commands import ReadmeCommands
from makegood.execution.cache import Cache
from makegood.execution.environment import Additions, Environment
from makegood.git.conventions import ResolveConflict
from makegood.sandbox.needs import Language


@dataclass(frozen=True)
class Ecosystem:
    """One language's conventions. Each pattern is a regular expression that is searched for in a path, unless noted."""

    language: Language
    tests: str = ""  # pattern: test files
    test_plugins: str = ""  # pattern: files that change how other tests run
    manifests: str = ""  # pattern: files that declare packages, and their lock files
    locks: str = ""  # pattern: lock files. Tools write them, so they are kept out of prompts
    described_by: str = ""  # whole-path pattern: the file that describes the project, which every role is shown
    formatted_by: str = ""  # whole-path pattern: the formatter's settings, which are shown too
    never_stored: tuple[str, ...] = ()  # left by commands and never committed: a lower-case name, or *.suffix
    stale: str = ""  # pattern: committed files that a check must not see
    load_error: str = ""  # searched for in a failure's text: the code could not be built or imported
    readme: ReadmeCommands = field(default_factory=ReadmeCommands)
    script_files: Mapping[str, str] = field(default_factory=dict)  # maps a program to the file whose scripts it runs
    prompt: str = ""  # told to the architect when checks follow the project's conventions
    resolve_conflict: ResolveConflict | None = None  # for a merge conflict in a file that it knows
    # Returns the folders in which to look for a suite.
    test_folders: Callable[[Files], Iterable[str]] = lambda project: ("",)
    # Returns commands for the root, each of which might be what the failing suite of a folder needs first.
    preparations: Callable[[Files, str], Iterable[str]] = lambda project, folder: ()
    # Returns the command for the project's tests. It is used if none of this ecosystem's runners detects them.
    test_command: Callable[[Files], str | None] = lambda project: None
    # Returns the linters, formatter checks and type checkers that the project uses.
    linters: Callable[[Files], Iterable[Linter]] = lambda project: ()
    # Returns how a project that makegood started is deployed, if it has code in this language.
    deployment: Callable[[Files], Deployment | None] = lambda project: None
    # Returns environment variables for commands on a checkout that follows the project's conventions.
    variables: Callable[[Path], Mapping[str, str]] = lambda tree: {}
    # Returns what this ecosystem adds to the environment of every command on a checkout.
    additions: Callable[[Environment, Cache, Path, threading.Event], Additions] = lambda *_: Additions()
