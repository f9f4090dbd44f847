"""A GitHub Actions workflow that runs a project's checks. Gitea and Forgejo run it too."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from makegood.checks.readme_text import Instructions
from makegood.checks.stored_data import DATA_DIR, STEP
from makegood.core.checks import Check
from makegood.ecosystems import registry
from makegood.ecosystems.deployment import Deployment

WORKFLOW = ".github/workflows/checks.yml"
_CHROME = "/usr/bin/google-chrome"  # GitHub's Ubuntu runners have it
_OPENING = "name: Checks\non: [push, pull_request]\npermissions:\n  contents: read\n"


def workflow_of(deployments: Sequence[Deployment], readme: Instructions, checks: Sequence[Check]) -> str:
    """Empty if there is nothing to run. The README's test command is known to run every check that is a file."""
    lasting = [command for command in readme.set_up if command.startswith(("cd ", "export "))]
    tests = ["\n".join([*lasting, *readme.test])] if readme.test else []
    tests += (script for check in checks if not (readme.test and check.path) and (script := _script_of(check)))
    if not tests:
        return ""
    install = [command for each in deployments for command in each.install_for_tests]
    install += [f'echo "$PWD/{each.programs}" >> "$GITHUB_PATH"' for each in deployments if each.programs]
    steps: list[dict[str, Any]] = [{"uses": "actions/checkout@v5", "with": {"persist-credentials": False}}]
    steps += ({"uses": each.action, "with": dict(each.action_inputs)} for each in deployments if each.action)
    steps += (
        {"run": _literal(script)} for script in dict.fromkeys([*install, "\n".join(readme.set_up), *tests]) if script
    )
    browser = {"env": {"CHROMIUM_PATH": _CHROME}} if any("browser" in registry.needs_of(c) for c in checks) else {}
    job = {"runs-on": "ubuntu-latest", "timeout-minutes": 30, **browser, "steps": steps}
    return _OPENING + yaml.dump(
        {"jobs": {"checks": job}}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000
    )


def _script_of(check: Check) -> str:
    if check.kind == "example":
        return "\n".join(_example(check))
    if check.kind == "data":
        steps = (f"{STEP}={step} sh -c {shlex.quote(check.command or '')}" for step in ("write", "read"))
        return "\n".join([f'{DATA_DIR}="$(mktemp -d)"', f"export {DATA_DIR}", *steps])
    if check.path and (runner := registry.runner_of(check)):
        return runner.command(check.path)
    return (check.command or "").replace("$MAKEGOOD_REPORT", "report.xml")


def _example(check: Check) -> Iterator[str]:
    given, command = shlex.quote(check.stdin or ""), shlex.quote(check.command or "")
    yield "status=0"
    yield f"printed=$(printf %s {given} | sh -c {command}) || status=$?"
    yield f'test "$status" = {check.exit_code}'
    yield f"diff -Z <(printf '%s\\n' {shlex.quote((check.stdout or '').rstrip())}) <(printf '%s\\n' \"$printed\")"


def _literal(script: str) -> str:
    """GitHub evaluates `${{ … }}` wherever it stands in a step, so the shell is made to put that together."""
    return script if "${{" not in script else "bash -ec " + shlex.quote(script).replace("${{", "$''{{")


class _Dumper(yaml.SafeDumper):
    """Writes a script as a block."""


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)
