"""What is known of a language's projects, apart from their package managers and test runners."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from makegood.ecosystems.files import Files
from makegood.execution.cache import Cache
from makegood.execution.environment import Additions
from makegood.git.conventions import Settle
from makegood.sandbox import Sandbox
from makegood.sandbox.needs import Language


@dataclass(frozen=True)
class Ecosystem:
    """Each pattern is a regular expression that is searched for in a path."""

    language: Language
    tests: str = ""  # test files
    test_plugins: str = ""  # files that change how other tests run
    manifests: str = ""  # where packages are declared
    described_by: str = ""  # the file that says what the project is, which every role is shown
    formatted_by: str = ""  # and its formatter's settings
    never_stored: tuple[str, ...] = ()  # what commands leave behind: a name in lower case, or *.suffix
    stale: str = ""  # committed files that a check must not see
    script_files: Mapping[str, str] = field(default_factory=dict)  # by a program: the file whose scripts it runs
    prompt: str = ""  # for an architect whose checks follow the project's conventions
    settle: Settle | None = None  # mends a merge's conflict
    # The command for the project's tests, if none of its runners detects them.
    test_command: Callable[[Files], str | None] = lambda project: None
    # For commands on a checkout that follows the project's conventions.
    variables: Callable[[Path], Mapping[str, str]] = lambda tree: {}
    # For every command on a checkout.
    additions: Callable[[Sandbox, Cache, Path, threading.Event], Additions] = lambda *_: Additions()
