"""What Mocha, Jest and Vitest share. Each runs as the project's `test` script runs it, with frozen settings."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import ClassVar

from makegood.core.checks import Check, Contract
from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.ecosystem import TESTS
from makegood.ecosystems.javascript.manifests import MANIFEST, as_json, declares
from makegood.ecosystems.javascript.marks import with_mark
from makegood.ecosystems.javascript.scripts import runner_call, scripts_of
from makegood.ecosystems.shadowing import without_shadowing_files
from makegood.ecosystems.test_runner import NotRun, TestRunner, Tests, source_of
from makegood.execution.report import ReportEntry, only
from makegood.execution.workspace import CheckResult, CheckWorkspace
from makegood.git import Repo

_CONFIG = re.compile(r""" (?:-c|--config)[ =]+['"]?([^\s'"]+)""")
_ANY_RUNNER = re.compile(r"\b(jest|vitest|mocha|ava|tape?|uvu|jasmine|karma|(bun|react-scripts) test)\b| --test\b")


class ScriptRunner(TestRunner):
    """It `takes` no file: only the tool knows which files its settings name, so a suite runs whole."""

    ecosystem = "node"
    needs = ("node",)
    program: ClassVar[str]  # a regular expression for the words that start it
    of_a_check: ClassVar[str]  # matches the script's arguments if a check can be run with them too
    fixtures: ClassVar[str] = ""  # matches files that are frozen for a check, and that the work may change in a suite

    def detect(self, project: Files) -> str | None:
        if call := runner_call(project, self.program):
            return call.command()
        # The script is missing, or runs a wrapper of the project's own.
        is_hidden = not any(_ANY_RUNNER.search(text) for name, text in scripts_of(project).items() if "test" in name)
        has_tests = any(re.search(TESTS, path) for path in project.names)
        return self.name if is_hidden and has_tests and declares(project, self.name) else None

    def marked(self, text: str, variable: str, name: str) -> str:
        return with_mark(text, variable, name)

    def guard(self, repo: Repo, checkout: str, check: Check, contract: Contract) -> str:
        if check.origin == "builder":
            return checkout
        checkout = super().guard(repo, without_shadowing_files(repo, checkout, check, contract), check, contract)
        source = source_of(check, contract)
        call = runner_call(Files.at(repo, source).within(check.folder), self.program)
        restored = [posixpath.join(check.folder, path) for path in _CONFIG.findall(call.arguments if call else "")]
        if self.fixtures and check.kind != "suite":
            restored += [
                path for path in {*repo.files(checkout), *repo.files(source)} if re.search(self.fixtures, path)
            ]
        checkout = repo.overlay(checkout, source, restored)
        return with_settings(repo, checkout, source, check.folder, self.name)

    def start(
        self, workspace: CheckWorkspace, tests: Tests, options: Sequence[str], env: Mapping[str, str]
    ) -> CheckResult:
        """Runs the tool with these options after the project's own."""
        check_run, command = tests.check_run, tests.command
        if not tests.is_suite:
            call = runner_call(Files.of(workspace.tree), self.program) if check_run.check.native else None
            if not (call or workspace.has_program(self.name)):
                reason = f"{self.name.title()} is not among the project's packages: add it."
                raise NotRun(CheckResult(tests.command, reason, broken=not check_run.proven))
            command = (
                call.command(with_arguments=bool(re.fullmatch(self.of_a_check, call.arguments))) if call else self.name
            )
        options = [option for option in options if option != "--run" or option not in command.split()]
        return workspace.result(tests.command, workspace.execute(["sh", "-c", f'{command} "$@"', "sh", *options], env))


def with_settings(repo: Repo, checkout: str, source: str, folder: str, tool: str) -> str:
    """package.json also lists the packages, so only what it says of the tests is taken from `source`."""
    path = posixpath.join(folder, MANIFEST)
    text, earlier = (Files.at(repo, commit).text(path) for commit in (checkout, source))
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        new, old = json.loads(text), json.loads(earlier)
        ours, theirs = new.get("scripts", {}), old.get("scripts", {})
        kept = {name: text for name, text in ours.items() if "test" not in name}
        scripts = kept | {name: text for name, text in theirs.items() if "test" in name}
        wanted = {key: value for key, value in new.items() if key != tool}
        wanted |= ({tool: old[tool]} if tool in old else {}) | ({"scripts": scripts} if scripts != ours else {})
        if wanted != new:
            return repo.with_files(checkout, {path: as_json(wanted, like=text).encode()})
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
