"""The tutorial's commands, typed at a terminal in their order."""

import re
import shlex
import sys

import pytest
from support import existing, story
from support.docs import ROOT
from support.run import Run
from support.server import Server
from support.terminal import Terminal

COMMANDS = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)).splitlines()
ENTER_AT = {
    "build": ("Enter takes the suggestion", "Enter approves the charter", "Enter approves the plan"),
    "change": ("Enter approves the charter", "Enter approves the plan"),
}
KELVIN = {"scale.py": "def kelvin(celsius):\n    return celsius + 273\n"}


def typed(command):
    program, *words = shlex.split(command)
    argv = [sys.executable, "-m", program] if program == "makegood" else ["/usr/bin/env", "PAGER=cat", program]
    with Terminal([*argv, *words], columns=160) as terminal:
        for prompt in ENTER_AT.get(words[0], ()):
            terminal.reply(prompt, "\n")
        assert terminal.end() == 0, terminal.text
    return terminal.text


@pytest.mark.slow
def test_every_command_does_what_the_page_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = {}
    with Server(story.cast()) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.anthropic_url)
        for command in COMMANDS:
            if command.startswith("makegood change"):
                check = story.acceptance("scale", ("kelvin(0)", 273))
                server.cast.clear()
                server.cast.update(existing.cast("C3", "acceptance/test_scale.py", check, "unittest", KELVIN))
            shown[command.partition(" --dir")[0].partition(' "')[0]] = typed(command)
        run = Run(tmp_path / "weather", server)
        run.assert_completed(run.status)

    assert "Completed" in shown["makegood build"]
    assert all(f"Add {unit}" in shown["git -C weather log --oneline"] for unit in ("convert", "wear"))
    assert "acceptance/test_convert.py" in shown["makegood evidence C1"]
    assert all(id in shown["makegood evidence"] for id in ("C1", "C2", "C3"))
