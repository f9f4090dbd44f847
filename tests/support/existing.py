"""A small repository that somebody else made, and a cast that adds Kelvin to it."""

import subprocess

from support import story
from support.server import call, calls, write

CODE = "def celsius(fahrenheit):\n    return (fahrenheit - 32) * 5 / 9\n"
KELVIN = "\n\ndef kelvin(celsius):\n    return celsius + 273\n"
TESTS = """import pytest

from weather import convert


def test_boiling(boiling):
    assert convert.celsius(boiling) == 100


@pytest.mark.cold
def test_freezing():
    assert convert.celsius(32) == 0


def test_never_worked():
    assert convert.celsius(0) == 0


@pytest.mark.skip
def test_left_out():
    pass
"""
FILES = {
    "README.rst": "Weather\n=======\n",
    "AGENTS.md": "Write docstrings in the imperative.\n",
    "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-x --strict-markers"\nmarkers = ["cold"]\n',
    "src/weather/__init__.py": "",
    "src/weather/convert.py": CODE,
    "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef boiling():\n    return 212\n",
    "tests/test_convert.py": TESTS,
}
CHECK = """import pytest

from weather import convert


@pytest.mark.cold
def test_kelvin(boiling):
    assert convert.kelvin(convert.celsius(boiling)) == 373
"""
BRIEF = "Add Kelvin."


def git(folder, *words):
    user = ["-c", "user.name=Pat", "-c", "user.email=pat@example.org"]
    return subprocess.run(["git", *user, *words], cwd=folder, capture_output=True, text=True, check=True).stdout


def put(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def commit(folder, files):
    put(folder, files)
    if not (folder / ".git").exists():
        git(folder, "init", "-q", "-b", "trunk")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Their work")


def cast(id="C1", path="tests/test_kelvin.py", check=CHECK, kind="pytest", work=None):
    work = work or {"src/weather/convert.py": CODE + KELVIN}
    checks = [{"criterion": id, "kind": kind, "path": path}]
    criteria = [{"id": id, "text": "Celsius becomes Kelvin."}]
    return {
        "interviewer": [call("submit_charter", title="Add Kelvin", summary="Converts to Kelvin.", criteria=criteria)],
        "architect": [calls(write({path: check}), call("submit_contract", checks=checks, notes="Call it kelvin()."))],
        "planner": [story.plan(story.unit("kelvin", [id], files=[]))],
        "builder": [story.work(work)],
        "reviewer": [story.APPROVE],
        "tester": [story.NO_FINDINGS],
        "seeder": [story.NO_BUGS],
        "evaluator": [story.verdicts(id)],
    }
