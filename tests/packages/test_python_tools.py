import tomllib

import pytest
from packages.conftest import Checkout
from support.registry import PASSWORD

from makegood.core.errors import Halt
from makegood.ecosystems.declared import Unavailable
from makegood.ecosystems.python.interpreters import uv_program

PYPROJECT = """
[project]
name = "root"
dynamic = ["version"]
requires-python = ">=3.11"
dependencies = ["held", "member"]

[dependency-groups]
test = ["tester"]
docs = ["writer"]

[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[tool.uv]
workspace = {members = ["libs/*"]}
sources = {member = {workspace = true}}
"""
MEMBER = '[project]\nname = "member"\nversion = "1"\n[build-system]\nrequires = ["hatchling"]\nbuild-backend = "x"\n'
VERSIONS = "python3 -c 'import held, tester, member; print(held.VERSION, member.WORD)'; python3 -c 'import writer' 2>&1"


@pytest.fixture
def locked(checkout, registry):
    """A uv workspace, whose lock file names the operator's index."""
    for name in ("held", "tester", "writer", "fresh"):
        registry.wheel(name, "1.0")
    seed = f'version = 1\nrequires-python = ">=3.11"\n[options]\nindex = "http://127.0.0.1:{registry.port}/simple/"\n'
    files = {"pyproject.toml": PYPROJECT, "libs/m/pyproject.toml": MEMBER, "libs/m/src/member.py": "WORD = 'own'"}
    files["uv.lock"] = checkout(files | {"uv.lock": seed}, run="new").updated_locks["uv.lock"].decode()
    registry.wheel("held", "2.0")
    return files


def test_uv_says_what_is_installed_and_updates_its_lock_file(checkout, locked):
    project = checkout(locked, base=locked)
    printed = project.sh(VERSIONS)
    assert printed.startswith("1.0 own")
    assert "No module named 'writer'" in printed
    assert project.sh("uv run python -c 'import held; print(held.VERSION)'").endswith("1.0")

    assert project.add(["fresh"]) == "fresh>=1.0 is installed, and declared in pyproject.toml."
    packages = {each["name"]: each for each in tomllib.loads(project.read("uv.lock"))["package"]}
    assert (packages["fresh"]["version"], packages["held"]["version"]) == ("1.0", "1.0")
    assert "version" not in packages["root"]
    assert PASSWORD not in project.read("uv.lock")


def test_a_file_that_is_not_the_locked_one_is_refused(checkout, registry, locked, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    del registry.pages["/simple/held/"]
    registry.wheel("held", "1.0", {"held.py": "VERSION = 'swapped'"})
    assert "held does not have the hash that the project locked" in checkout(locked, base=locked).environment.problem


def test_a_lock_file_is_not_updated_from_a_host_that_the_project_names(checkout, registry, locked):
    files = locked | {"pyproject.toml": f'{PYPROJECT}\n[[tool.uv.index]]\nurl = "http://localhost:{registry.port}/far"'}
    with pytest.raises(Unavailable, match="none of your registries"):
        checkout(files, base=files).add(["fresh"])
    assert not [path for path in registry.requests if "far" in path]


def test_a_python_that_the_machine_lacks_is_a_stop_that_says_how_to_get_it(checkout):
    project = checkout({"pyproject.toml": '[project]\nname = "x"\nrequires-python = ">=3.39"\n'})
    with pytest.raises(Halt) as stop:
        project.sh("true")
    assert stop.value.next == f"{uv_program()} python install 3.39"


def test_constraints_and_a_new_projects_pins_are_obeyed(checkout, registry):
    for name, version in (("one", "1.0"), ("one", "2.0"), ("two", "1.0"), ("two", "2.0")):
        registry.wheel(name, version)
    files = {"requirements.txt": "-c pins.txt\none\ntwo\n", "pins.txt": "one==1.0\n", "requirements.lock": "two==1.0\n"}
    assert checkout(files).sh("python3 -c 'import one, two; print(one.VERSION, two.VERSION)'") == "1.0 1.0"


POETRY = """
[tool.poetry]
name = "root"
version = "1.0"

[tool.poetry.dependencies]
python = "^3.11"
six = "1.15.0"

[tool.poetry.group.checks.dependencies]
idna = "~3.6"
"""


@pytest.mark.slow
def test_poetry_locks_installs_its_groups_and_builds_nothing_with_the_network(sandbox_on, tmp_path):
    """Poetry has no setting for a mirror, so this uses the machine's own registry."""
    files = {"pyproject.toml": POETRY}
    files["poetry.lock"] = Checkout(sandbox_on(None), tmp_path / "new", files).updated_locks["poetry.lock"].decode()
    project = Checkout(sandbox_on(None), tmp_path / "old", files, base=files)
    assert (
        project.sh("poetry run python -c 'import six, idna; print(six.__version__, idna.__version__)'") == "1.15.0 3.6"
    )

    project.add(["iniconfig==2.0.0"], dev=True)
    assert tomllib.loads(project.read("pyproject.toml"))["tool"]["poetry"]["group"]["dev"]["dependencies"] == {
        "iniconfig": "2.0.0"
    }
    assert project.sh("poetry check --lock >/dev/null && python3 -c 'import iniconfig' && echo fresh").endswith("fresh")

    with pytest.raises(Unavailable, match="would have to run its code"):
        project.add(["docopt==0.6.2"])
