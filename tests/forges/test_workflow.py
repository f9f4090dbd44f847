"""The manual's workflow for GitHub Actions."""

import re
import shlex
import subprocess

import yaml
from support.docs import ROOT
from support.forges import TOKEN

WORKFLOW = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/forges.md").read_text(), re.DOTALL)[1]
STEPS = yaml.safe_load(WORKFLOW)["jobs"]["build"]["steps"]


def test_actionlint_finds_no_fault(needs):
    needs("actionlint")
    linted = subprocess.run(["actionlint", "-"], input=WORKFLOW, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


def test_no_expression_reaches_a_shell_and_no_token_is_left_on_disk():
    assert [step for step in STEPS if "${{" in step.get("run", "")] == []
    assert STEPS[0]["with"]["persist-credentials"] is False


def test_its_command_opens_a_pull_request_with_a_workflows_variables(github, run, typed, export):
    [step] = [step for step in STEPS if step.get("name") == "Build"]
    assert "GITHUB_TOKEN" in step["env"]
    github.host(run.folder)
    export({"GITHUB_TOKEN": TOKEN, "GITHUB_SERVER_URL": github.url})

    code, _, screen = typed(*shlex.split(step["run"].replace("$ISSUE_URL", github.issue_url))[1:])

    assert (code, len(github.pulls), run.state.bounds.usd) == (0, 1, 5), screen
