"""The README is run, and the checks need nothing of makegood's."""

import os
import re
import subprocess
import sys

import pytest
from support import story
from support.server import call, calls, write

from makegood.checks.readme_text import instructions_in
from makegood.sandbox import host

SERVER = """import http.server, os
http.server.test(http.server.SimpleHTTPRequestHandler, port=int(os.environ.get("PORT", 8123)), bind="127.0.0.1")
"""
PAGE = """from playwright.sync_api import expect


def test_each_user_sees_the_title(page, new_context, restart_app):
    restart_app()
    for each in (page, new_context().new_page()):
        each.goto("/")
        expect(each.locator("h1")).to_have_text("Weather", timeout=500)
"""
INSTALL = "pip install pytest pytest-playwright\nplaywright install chromium"


def readme(**sections):
    return "# Weather\n" + "".join(f"\n## {name}\n\n```sh\n{text}\n```\n" for name, text in sections.items())


@pytest.mark.parametrize(
    ("sections", "fault"),
    [
        ({"Test": "python3 -m unittest discover -s acceptance"}, ""),
        ({"Test": "python3 -m unittest discover -s acceptance -k nothing"}, "acceptance/test_convert.py|exited with 5"),
        ({"Test": "true"}, "does not run acceptance/test_convert.py"),
        ({"Test": "python3 run_tests.py"}, "test command, `python3 run_tests.py`, fails"),
        ({"Start": "python3 weather.py"}, "start command, `python3 weather.py`, fails"),
        ({"Install": "pip install -r requirements.txt"}, "there is no such file"),
    ],
)
@pytest.mark.usefixtures("one_criterion")
def test_a_command_that_does_not_work_is_mended_before_the_run_completes(run, sections, fault):
    run.cast["architect"] = [
        story.contract({"README.md": readme(**sections), "acceptance/test_wear.py": ""}, story.CHECKS[:1])
    ]
    run.cast["integrator"] = [story.work({"README.md": readme(Test="python3 -m unittest discover acceptance")})]

    run.assert_completed(run.build())

    told = "".join(request.text for request in run.seen("integrator"))
    assert any(part in told for part in fault.split("|")) if fault else not told
    assert not any("README" in line for line in run.evidence.not_verified)


@pytest.mark.usefixtures("one_criterion")
def test_a_readme_with_no_test_command_is_told(run):
    run.assert_completed(run.build())
    assert "The README gives no command that runs the checks." in run.evidence.not_verified


@pytest.mark.parametrize(
    ("text", "install", "start", "test"),
    [
        ("Run the tests with `npm test`, after `npm ci`.", ["npm ci"], [], ["npm test"]),
        ("# A\n## Run\n\n    $ node app.js\n    Listening\n", [], ["node app.js"], []),
        (
            readme(Setup="git clone <url>\ncd app\npython3 -m venv .venv\n.venv/bin/pip install ."),
            ["pip install ."],
            [],
            [],
        ),
        (readme(Tests="npm test  # all\nnpm run test:watch"), [], [], ["npm test"]),
        (readme(**{"Run in production": "gunicorn app"}), [], [], []),
        ("# A\n## Test\n```python\nimport a\n```\n", [], [], []),
    ],
)
def test_commands_are_found_as_people_write_them(text, install, start, test):
    found = instructions_in(text, set(), None)
    assert (found.install, found.set_up, found.start, found.test) == (install, [], start, test)


@pytest.mark.skipif(not host.chromium(), reason="it needs Chromium")
@pytest.mark.usefixtures("one_criterion")
def test_browser_checks_run_by_the_readmes_command_with_pytest_playwright_alone(run):
    text = readme(Install=INSTALL, Start="python3 serve.py", Test="python3 -m pytest acceptance")
    files = {"README.md": f"{text}\nOpen http://localhost:8123.\n", "serve.py": "", "acceptance/test_page.py": PAGE}
    checks = [{"criterion": "C1", "kind": "browser", "path": "acceptance/test_page.py"}]
    run.cast["architect"] = [calls(write(files), call("submit_contract", checks=checks, start="python3 serve.py"))]
    run.cast["builder/convert"] = [story.work({"serve.py": SERVER, "index.html": "<h1>Weather</h1>", "convert.py": ""})]
    run.cast["seeder"] = [call("submit_bugs", bugs=[story.bug("C1", "index.html", "Weather", "Whether")])]

    run.assert_completed(run.build(settings={"sandbox.browser": "auto"}))

    assert not run.seen("integrator")
    assert [item for item in run.evidence.not_verified if not re.search("Dockerfile|on GitHub", item)] == []
    assert run.evidence.criteria[0].records[0].screenshot
    assert "For each of C1, make one of them a plain failure" in run.seen("seeder")[0].text
    env = {"PATH": os.environ["PATH"], "CHROMIUM_PATH": str(host.chromium()), "HOME": str(run.folder.parent)}
    command = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", "acceptance"]
    at_home = subprocess.run(command, cwd=run.folder, env=env, capture_output=True, text=True, check=False)
    assert "1 passed" in at_home.stdout, at_home.stdout
    assert run.git("status", "--porcelain") == ""
