"""What the runners share that go through `npm test`: the script's shape, its frozen settings, and its end."""

import json
from contextlib import suppress

from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.ecosystem import test_script
from makegood.ecosystems.javascript.manifests import as_json
from makegood.execution.report import ReportEntry, only
from makegood.execution.workspace import CheckResult
from makegood.git import Repo

# No shell syntax but quotes and globs, so that options added at a script's end reach its program.
WORD = r"""(?:[^\s'"\\;&|<>()$`#]|'[^']*'|"[^"\\$`]*")+"""
VARIABLES = rf"(cross-env +)?(\w+={WORD} +)*"


def last_script(project: Files) -> str:
    """The `test` script, if `npm test` ends with it. A `posttest` might read what the project's own reporter wrote."""
    return "" if '"posttest"' in project.text("package.json") else test_script(project) or ""


def with_settings(repo: Repo, checkout: str, source: str, tool: str) -> str:
    """package.json also lists the packages, so only what it says of the tests is taken from `source`."""
    text, earlier = (Files.at(repo, commit).text("package.json") for commit in (checkout, source))
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        new, old = json.loads(text), json.loads(earlier)
        scripts = new.setdefault("scripts", {}), old.get("scripts", {})
        for key, ours, theirs in [(tool, new, old), *((key, *scripts) for key in ("pretest", "test", "posttest"))]:
            if key in theirs:
                ours[key] = theirs[key]
            else:
                ours.pop(key, None)
        if new != json.loads(text):
            return repo.with_files(checkout, {"package.json": as_json(new, like=text).encode()})
    return checkout


def as_ended(result: CheckResult, entries: list[ReportEntry]) -> list[ReportEntry]:
    """In a suite, an early or bad exit is one failure, and the tests before it still count."""
    if result.cut_short or not entries:
        return entries
    settled = {entry.name for entry in entries if entry.event != "found"}
    left = [] if only(entries, "end") else [entry.name for entry in entries if entry.name not in settled]
    if left or (result.exit_code and not only(entries, "failed")):
        name = left[0] if left else result.command
        entries = [*entries, ReportEntry(event="failed", name=name, summary=f"it exited with {result.exit_code}")]
    return [*entries, ReportEntry(event="end")]
