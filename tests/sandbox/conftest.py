import functools
from pathlib import Path

import pytest

from makegood.core.settings import SandboxSettings
from makegood.ecosystems.registry import VOCABULARY
from makegood.sandbox import Command
from makegood.sandbox.backend import Unusable
from makegood.sandbox.backends import LINUX_BACKENDS, prove


@pytest.fixture(scope="session")
def proved(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("sandbox") / "été à deux"

    @functools.cache
    def proved(name, **settings):
        try:
            return prove(LINUX_BACKENDS[name](), SandboxSettings(**settings), scratch, VOCABULARY)
        except Unusable as reason:
            pytest.skip(f"{name}: {reason}")

    return proved


@pytest.fixture(params=LINUX_BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def sandbox(proved, backend):
    return proved(backend)


@pytest.fixture(params=[name for name in LINUX_BACKENDS if name != "unconfined"])
def confined(proved, request):
    return proved(request.param)


@pytest.fixture(params=["bubblewrap", "landlock"])
def namespaced(proved, request):
    return proved(request.param)


@pytest.fixture
def tree(tmp_path):
    tree = tmp_path / "my café" / ".makegood" / "work" / "x"
    tree.mkdir(parents=True)
    return tree


@pytest.fixture
def sh(tree):
    def sh(sandbox, script, *arguments, seconds=60, stop=None, **options):
        return sandbox.run(Command(["sh", "-c", script, "sh", *map(str, arguments)], tree, seconds, **options), stop)

    return sh


@pytest.fixture
def python(tree):
    def python(sandbox, code, *arguments, **options):
        return sandbox.run(Command([sandbox.python, "-c", code, *map(str, arguments)], tree, 60, **options))

    return python


@pytest.fixture
def survivors(tree):
    """The processes that work in the tree, by the host's view."""

    def survivors():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                found += [process.name] if (process / "cwd").samefile(tree) else []
            except OSError:
                continue
        return found

    return survivors
