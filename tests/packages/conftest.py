import functools
import threading
from textwrap import dedent

import pytest
from support.registry import Registry

from makegood.core.settings import ProjectSettings, SandboxSettings
from makegood.ecosystems.dependencies import Dependencies
from makegood.ecosystems.files import Files
from makegood.ecosystems.registry import VOCABULARY, open_sandbox
from makegood.sandbox import Command
from makegood.sandbox.backend import Unusable
from makegood.sandbox.backends import LINUX_BACKENDS, prove


class Checkout:
    """A work tree of one run."""

    def __init__(self, sandbox, folder, files, *, base=None, allowed=True, **settings):
        self.tree = folder / "my café"
        self.tree.mkdir(parents=True, exist_ok=True)
        self.write(files)
        base = Files((), lambda name: None).edited(base or {})
        records, stop = folder / "run", threading.Event()
        self.dependencies = Dependencies(sandbox, ProjectSettings(**settings), base, lambda: allowed, records, stop)

    def write(self, files):
        for name, text in files.items():
            (self.tree / name).parent.mkdir(parents=True, exist_ok=True)
            (self.tree / name).write_text(dedent(text))

    def read(self, name):
        return (self.tree / name).read_text()

    def add(self, python=(), npm=(), go=(), cargo=(), **options):
        return self.dependencies.add(self.tree, {"python": python, "npm": npm, "go": go, "cargo": cargo}, **options)

    @property
    def files(self):
        """All that would be committed."""
        return {name: self.read(name) for name in Files.of(self.tree).names}

    @property
    def updated_locks(self):
        return self.dependencies.updated_locks(Files.of(self.tree))

    @property
    def environment(self):
        return self.dependencies.environment(self.tree)

    def sh(self, script, folder=""):
        environment = self.dependencies.environment(self.tree, folder=folder)
        assert environment.problem == ""
        return environment.run(Command(["sh", "-c", script], self.tree, 60, merge_output=True)).stdout.strip()


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache") / "à moi"


@pytest.fixture
def registry(monkeypatch, cache):
    with Registry() as registry:
        registry.configure(monkeypatch, cache)
        yield registry


@pytest.fixture(scope="session")
def sandbox_on(tmp_path_factory):
    settings, scratch = SandboxSettings(browser="off"), tmp_path_factory.mktemp("sandbox")

    @functools.cache
    def sandbox_on(backend):
        try:
            return (
                prove(LINUX_BACKENDS[backend](), settings, scratch, VOCABULARY)
                if backend
                else open_sandbox(settings, scratch)
            )
        except Unusable as reason:
            pytest.skip(f"{backend}: {reason}")

    return sandbox_on


@pytest.fixture
def checkout(sandbox_on, registry, tmp_path):
    def checkout(files=None, *, backend=None, run="run", **options):
        return Checkout(sandbox_on(backend), tmp_path / run, files or {}, **options)

    return checkout
