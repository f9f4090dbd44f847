"""For tests of rounds, recordings and the browser: the command in this process, and two variants of the story."""

import contextlib
import io
import json
import urllib.request

import pytest
from support import story

from makegood.cli.app import run as run_command
from makegood.core.errors import Halt
from makegood.core.settings import SandboxSettings
from makegood.ecosystems.registry import open_sandbox

IN_BROWSER = "it must pass a test in a real browser"

SERVER = """\
import http.server
import os
import pathlib


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_POST(self):
        pathlib.Path("saved.txt").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(204)
        self.end_headers()


http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
START = "PORT=$PORT python3 server.py"
PAGE = '<!doctype html><link rel="icon" href="data:,"><h1>{}</h1><script>{}</script>\n'
BROWSER_TEST = """\
def test_it_advises(page, base_url):
    page.goto(base_url)
    assert page.inner_text("h1") == "Take a coat"
"""


def command(*words, as_json=False):
    """The exit status, and standard output."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        code = run_command([*map(str, words), *["--json"] * as_json])
    return code, json.loads(output.getvalue()) if as_json else output.getvalue()


def fetch(url, data=None):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, data, timeout=30) as response:
        return response.read()


def experiment(folder):
    path = folder / "weather.toml"
    path.write_text(
        f'brief = "{story.BRIEF}"\n[sheet]\nusers = "Only me."\nplatform = "On a barge."\n'
        f'[arms.plain]\ndone = "{story.DONE}"\nsettings.sandbox.browser = "off"\n'
        f'[arms.seen]\ndone = "{IN_BROWSER}"\nneeds = ["browser"]\nsettings.sandbox.browser = "off"\n'
    )
    return path


def one_unit(run):
    run.cast["planner"] = [story.plan(story.unit("convert", ["C1", "C2"]))]
    run.cast["builder/convert"] = [story.work({"convert.py": story.CELSIUS, "wear.py": story.ADVICE})]


def as_web_app(run, criterion=None, check=None):
    """One criterion and one unit, which writes the page that a frozen server serves."""
    criterion = criterion or story.CRITERIA[0]
    files = {"server.py": SERVER, "index.html": PAGE.format("Soon", ""), "acceptance/test_page.py": BROWSER_TEST}
    run.cast["interviewer"] = [run.cast["interviewer"][0], story.charter([criterion])]
    run.cast["architect"] = [story.contract(files, [check or story.CHECKS[0]], start=START)]
    run.cast["planner"] = [story.plan(story.unit("convert", ["C1"]))]
    run.cast["builder/convert"] = [
        story.work({"convert.py": story.CELSIUS, "index.html": PAGE.format("Take a coat", "")})
    ]
    run.cast["evaluator"] = [story.verdicts("C1")]


def wanting_a_browser(run):
    criterion = {"id": "C1", "text": "The page advises a coat.", "needs": ["browser"]}
    as_web_app(run, criterion, {"criterion": "C1", "kind": "browser", "path": "acceptance/test_page.py"})


def require(need, scratch, kind="auto"):
    try:
        sandbox = open_sandbox(SandboxSettings(kind=kind), scratch / "probe")
    except Halt as halt:
        pytest.skip(halt.sentence)
    if sandbox.lacks([need]):
        pytest.skip(f"this machine's sandbox offers no {need}")
