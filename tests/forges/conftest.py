import io
import itertools
import json
import os
from contextlib import redirect_stderr, redirect_stdout

import pytest
from support import forges, story

from makegood.cli.app import run as run_app

_OF_FORGES = ("GH_", "GITHUB_", "GITLAB_", "GLAB_", "GL_", "CI_SERVER_", "GITEA_", "FORGEJO_", "GIT_", "SSH_")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home folder, no forge's variables, and clients that have no login."""
    for name in list(os.environ):
        if name.startswith(_OF_FORGES) or name.lower().endswith("_proxy") or name == "XDG_CONFIG_HOME":
            monkeypatch.delenv(name)
    folder = tmp_path / "home"
    (folder / "bin").mkdir(parents=True)
    for client in ("gh", "glab", "tea", "ssh"):
        (folder / "bin" / client).write_text("#!/bin/sh\nexit 1\n")
        (folder / "bin" / client).chmod(0o755)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
    return folder


@pytest.fixture
def export(monkeypatch):
    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.fixture
def github(tmp_path):
    with forges.GitHub(tmp_path / "github") as server:
        yield server


@pytest.fixture
def gitlab(tmp_path):
    with forges.GitLab(tmp_path / "gitlab") as server:
        yield server


@pytest.fixture(params=["github", "gitlab"])
def forge(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def typed(run):
    """Runs a command in this process. A new run is quick, and adds one file. Gives (exit status, JSON, screen)."""
    numbers = itertools.count(1)

    def type_(command, *words, first=()):
        if command in ("build", "change"):
            run.cast["builder"] = [*first, story.work({f"part{next(numbers)}.py": "KELVIN = 273\n"})]
            words = (*words, "--mode", "quick", *run.build_words()[2:])
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            code = run_app([command, *words, "--dir", str(run.folder), "--json"])
        return code, json.loads(out.getvalue()), err.getvalue()

    return type_
