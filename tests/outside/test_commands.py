"""A command that cannot be an agent is found out before any paid call."""

import threading

import pytest
from support.outside import TINY

import makegood
from makegood.agents.outside import probe_agent, process
from makegood.agents.outside.program import find_program
from makegood.core.errors import Halt
from makegood.core.settings import ModelSettings, SandboxSettings, Settings
from makegood.ecosystems.registry import open_sandbox
from makegood.runtime.doctor import examine
from makegood.runtime.project import Project
from makegood.runtime.runs import Options
from makegood.sandbox import Command


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    return open_sandbox(SandboxSettings(browser="off"), tmp_path_factory.mktemp("sandbox"))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"models.builder": "acp:no-such-agent --acp"}, "`no-such-agent` was not found"),
        ({"models.builder": "ACP: "}, "needs a command"),
        ({"models.integrator": "acp:sh 'half"}, "not a whole command"),
        ({"models.reviewer": TINY}, "models.reviewer must name a model"),
        ({"models.stronger": TINY}, "models.stronger must name a model"),
    ],
)
def test_a_wrong_setting_starts_nothing(run, settings, said):
    with pytest.raises(makegood.UsageError, match=said):
        run.build(settings=settings)
    assert not run.seen()
    assert not run.folder.exists()


@pytest.mark.slow
def test_a_command_that_is_no_agent_stops_the_run_unpaid_and_doctor_says_the_same(run):
    ended = run.command(*run.build_words("--yes", "--set", "models.builder=acp:sh -c 'echo usage: >&2; exit 2'"))

    run.assert_waits(run.status, "provider_refused")
    assert "exited with 2, having printed: usage:" in run.status.stop.sentence
    assert "Traceback" not in ended.stdout + ended.stderr
    assert not run.seen()
    (failed,) = (finding for finding in examine(Project(run.folder), Options(), print) if not finding.ok)
    assert failed.sentence == run.status.stop.sentence
    assert failed.fix == "makegood doctor --set 'models.builder=acp:COMMAND'"


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        (f"{TINY} future", "version 99"),
        (f"{TINY} login", "Authentication required"),
        (f"{TINY} wrong-key", "OTHER_KEY is not set"),
        ("acp:cat", "Method not found"),
        ("acp:sleep 600", "opened no session"),
    ],
    ids=["future", "login", "wrong-key", "echo", "silent"],
)
def test_an_agent_must_open_a_session(sandbox, tmp_path, monkeypatch, agent, said):
    monkeypatch.setattr(process, "_LAST_WORDS_SECONDS", 0)
    if "sleep" in agent:
        monkeypatch.setattr(process, "START_SECONDS", 0.2)
    settings = Settings(models=ModelSettings(builder=agent))
    with pytest.raises(Halt, match=said):
        probe_agent(*settings.models.agents(), sandbox, settings, tmp_path, threading.Event())


@pytest.mark.parametrize("place", ["agent", ".local/bin/agent", "lib/node_modules/agent/bin/agent"])
def test_a_program_in_the_home_folder_is_shown_read_only_and_alone(sandbox, tmp_path, monkeypatch, place):
    home, tree = tmp_path / "my home", tmp_path / "tree"
    agent = home / place
    for folder in (agent.parent, home / ".local/share", tree):
        folder.mkdir(parents=True, exist_ok=True)
    for private in ("diary", ".local/share/diary"):
        (home / private).write_text("private")
    agent.write_text('#!/bin/sh\necho ran; cat "$1/diary" "$1/.local/share/diary"; echo >> "$0" && echo wrote\n')
    agent.chmod(0o755)
    monkeypatch.setenv("HOME", str(home))

    program = find_program(f"'~/{place}' ~")

    assert sandbox.run(Command(program.argv, tree, 60, readable=program.readable)).stdout == "ran\n"
