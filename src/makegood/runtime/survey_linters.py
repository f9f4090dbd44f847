"""Runs an existing project's linters before any work, to learn which can be used and what they find already."""

import re

from makegood.agents.context import RunServices
from makegood.core.checks import Check, Contract, Record
from makegood.core.existing import ProjectLinter
from makegood.core.text import one_line
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files
from makegood.ecosystems.linter import Linter

_MOST_EXCUSED = 200  # past this the project does not follow the tool, and its output may have been cut
_NOT_FOUND = 127
_SETTINGS = re.compile(r"(^|/)\.[^/]+$|config[^/]*$|\.(toml|cfg|ini)$")


def survey_linters(services: RunServices, project: Files, base: Contract) -> tuple[list[ProjectLinter], list[str]]:
    """Those that can be used, and a sentence on each of the others."""
    usable, gaps = [], []
    for linter, folder in registry.detect_linters(project):
        check = Check(kind="lint", origin="project", command=linter.command, native=True, folder=folder)
        record = services.checker.run(check, base.commit, base, retry=False)
        if why := _why_unusable(linter, record, services.ledger.text(record.output)):
            gaps.append(f"`{check.typed}` is not run: {why}.")
        else:
            excusing = check.but(excused=record.failing)
            usable.append(
                ProjectLinter(
                    check=excusing, seconds=record.seconds, checks_types=linter.checks_types, leftovers=record.leftovers
                )
            )
    return usable, gaps


def _why_unusable(linter: Linter, record: Record, output: str) -> str:
    if record.passed:
        return ""
    if record.exit_code == _NOT_FOUND:
        return "it is not among the project's installed packages, or in the sandbox"
    # A tool that cannot start often names its settings file.
    code = [path for path in record.failing if not (registry.is_manifest(path) or _SETTINGS.search(path))]
    crashed = not record.failing or (not code and re.search("(?i)error|traceback|invalid|fail", output))
    if crashed or record.exit_code not in linter.found_fault:
        return f"it does not work here ({one_line(output or record.reason, 160).rstrip('.')})"
    return f"it finds fault with {len(record.failing):,} files already" if len(record.failing) > _MOST_EXCUSED else ""
