"""A project's own linters, formatter checks and type checkers, and where a project says that it uses them."""

import re
from dataclasses import dataclass

from makegood.ecosystems.files import Files

AUTOMATION = re.compile(
    r"\.github/workflows/[^/]+\.ya?ml|\.(pre-commit-config|gitlab-ci)\.ya?ml|Makefile|[Jj]ustfile|tox\.ini|noxfile\.py"
)


@dataclass(frozen=True)
class Linter:
    """It changes no file, and prints the path of each one that it finds fault with."""

    command: str
    found_fault: tuple[int, ...] = (1,)  # its exit statuses when it does. Any other but 0 means that it could not run
    checks_types: bool = False  # so it would refuse a check of code that is not written yet


def automation_of(project: Files) -> str:
    """The text of the project's CI workflows, hooks and task files, without comment lines."""
    text = "\n".join(project.text(name) for name in project.names if AUTOMATION.fullmatch(name))
    return re.sub(r"(?m)^\s*#.*", "", text)


def has_file(project: Files, pattern: str) -> bool:
    return any(re.fullmatch(pattern, name) for name in project.names)
