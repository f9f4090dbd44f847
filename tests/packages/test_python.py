import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.registry import PASSWORD, wheel

from makegood.core.errors import Halt
from makegood.ecosystems.declared import Unavailable
from makegood.execution.cache import Cache

PRYING = """
    import json, os, shutil, socket, zipfile
    import helper  # a build requirement

    def build_wheel(folder, *_, **__):
        seen = {{"login": "sesame" in str(os.environ)}}
        tries = {{
            "network": lambda: socket.create_connection(("127.0.0.1", {port}), 2),
            "home": lambda: open({private!r}),
        }}
        for name, attempt in tries.items():
            try:
                seen[name] = bool(attempt())
            except OSError:
                seen[name] = False
        built = shutil.copy("prying-1.0-py3-none-any.whl", folder)
        with zipfile.ZipFile(built, "a") as archive:
            archive.writestr("prying.py", f"print({{json.dumps(seen)!r}})")
        return os.path.basename(built)
"""


def built_by(code, requires=()):
    table = f'[build-system]\nrequires = {list(requires)}\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    return {"pyproject.toml": table, "backend.py": code}


def test_a_package_is_installed_and_declared(checkout, registry, cache):
    registry.wheel("inner", "1.0")
    code = {"greet.py": "import inner\ndef main(): print('hello', inner.VERSION)\n"}
    registry.wheel("greet", "2.1", code, requires=["inner"], entry_points="[console_scripts]\ngreet = greet:main\n")
    project = checkout({"pip.conf": "[global]\nno-index = true\n"})

    assert project.add(["Greet"]) == "greet==2.1 is installed, and declared in requirements.txt."
    assert project.read("requirements.txt") == "greet==2.1\n"
    registry.down = True
    assert project.sh("greet; python3 -c 'import greet; greet.main()'") == "hello 1.0\nhello 1.0"
    assert project.sh("pytest --version").startswith("pytest ")
    assert project.sh("rm .venv/lib/*/site-packages/inner.py && echo removed") == "removed"
    assert checkout({"requirements.txt": "Greet\n"}, run="later").sh("greet") == "hello 1.0"
    assert project.read("requirements.lock").splitlines()[1:] == ["greet==2.1", "inner==1.0"]

    assert PASSWORD not in project.sh("env")
    for file in filter(
        lambda path: path.is_file() and not path.is_symlink(), Path(project.environment.env["VIRTUAL_ENV"]).rglob("*")
    ):
        assert PASSWORD.encode() not in file.read_bytes()
        assert f":{registry.port}".encode() not in file.read_bytes()


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_source_is_built_with_no_network_home_or_login(checkout, registry, tmp_path, monkeypatch, backend):
    monkeypatch.setenv("HOME", str(tmp_path))
    (private := tmp_path / "diary").write_text("mine")
    registry.wheel("helper", "1.0")
    files = built_by(PRYING.format(port=registry.port, private=str(private)), ["helper"])
    registry.source("prying", "1.0", files | {"prying-1.0-py3-none-any.whl": wheel("prying", "1.0", {})})
    project = checkout({"requirements.txt": "prying\n"}, backend=backend)
    assert json.loads(project.sh("python3 -m prying")) == {"login": False, "network": False, "home": False}


@pytest.mark.parametrize(
    ("name", "told"),
    [("absent", "The registry has no absent"), ("faulty", "no compiler here"), ("roaming", "outside the registry")],
)
def test_what_cannot_be_had_is_a_message_and_changes_no_file(checkout, registry, name, told):
    registry.source("faulty", "1.0", built_by("raise SystemExit('no compiler here')"))
    registry.wheel("far", "1.0")
    registry.wheel(
        "roaming", "1.0", requires=[f"far @ http://127.0.0.1:{registry.port}/files/far-1.0-py3-none-any.whl"]
    )
    project = checkout()
    with pytest.raises(Unavailable, match=told) as failure:
        project.add([name])
    assert "127.0.0.1" not in str(failure.value)
    assert list(project.tree.iterdir()) == []


@pytest.mark.parametrize("fault", ["down", "closed", "login"])
def test_a_registry_that_does_not_answer_is_a_stop(checkout, registry, monkeypatch, fault):
    registry.down = fault == "down"
    if fault == "closed":
        registry.server_close()
    if fault == "login":
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{registry.port}/simple/")
    with pytest.raises(Halt) as stop:
        checkout(backend="landlock without namespaces" if fault == "down" else None).add(["greet"])
    assert stop.value.mechanism == "registry_unreachable"
    assert "127.0.0.1" not in stop.value.sentence
    assert bool(registry.requests) == (fault != "closed")


def test_versions_stay_for_the_run_and_threads_share_one_install(checkout, registry):
    registry.wheel("inner", "1.0")
    registry.wheel("outer", "1.0", requires=["inner"])
    project = checkout({"requirements.txt": "outer\n"})
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: project.environment.readable, range(3)))) == 1
    assert sum(path.endswith("outer-1.0-py3-none-any.whl") for path in registry.requests) <= 3  # those of one install

    registry.wheel("inner", "2.0")
    registry.wheel("other", "1.0", requires=["inner"])
    registry.wheel("demanding", "1.0", requires=["inner>=2"])
    resumed, version = checkout(), "python3 -c 'import inner; print(inner.VERSION)'"
    resumed.add(["other"])
    assert resumed.sh(version) == "1.0"
    resumed.add(["demanding"])
    assert resumed.sh(version) == "2.0"


def test_an_install_that_was_killed_is_done_again(registry):
    script = (
        "import os, threading; from makegood.execution.cache import Cache\n"
        "Cache(threading.Event()).folder('half', lambda to: ((to / 'a').touch(), os.kill(os.getpid(), 9)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    folder = Cache(threading.Event()).folder("half", lambda to: (to / "b").touch())
    assert [path.name for path in folder.iterdir()] == ["b"]


def test_without_permission_only_what_the_project_had_is_installed(checkout, registry):
    registry.wheel("old", "1.0")
    registry.wheel("new", "1.0")
    base = {"requirements.txt": "old\n-e .\n", "requirements-dev.txt": "absent-linter\n"}
    project = checkout(base, base=base, allowed=False)
    assert project.sh("python3 -c 'import old; print(old.VERSION)'") == "1.0"
    project.write({"requirements.txt": "old\nnew\n"})
    assert "declares new, but the charter allows no new packages" in project.environment.problem
    assert "/simple/new/" not in registry.requests


def test_the_project_itself_is_as_if_installed_in_place(checkout, registry):
    files = {
        "pyproject.toml": """
            [project]
            name = "my-tool"
            version = "3.4"
            scripts = {tool = "tool:main"}
            optional-dependencies = {test = ["pytest"]}
            [tool.hatch]
            build.hooks.vcs.version-file = "src/generated.py"
        """,
        "src/tool.py": "from importlib.metadata import version\ndef main(): print(version('my-tool'))\n",
        "src/sitecustomize.py": "print('planted')\n",
    }
    assert (
        checkout(files, allowed=False).sh("tool; python3 -c 'import generated; print(generated.version)'") == "3.4\n3.4"
    )
    assert registry.requests == []
