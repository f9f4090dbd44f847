"""Finds the Python linters that a project configures, or that its automation runs."""

import re
from collections.abc import Iterator

from makegood.ecosystems.files import Files
from makegood.ecosystems.linter import Linter, automation_of, has_file


def python_linters(project: Files) -> Iterator[Linter]:
    settings = "\n".join(map(project.text, ("pyproject.toml", "setup.cfg", "tox.ini")))
    automation = automation_of(project)

    def uses(tool: str, file: str = "") -> bool:
        section = re.search(rf"(?m)^\[(tool[.:])?{tool}[.\]]", settings)
        return bool(section or has_file(project, file) or re.search(rf"(?<![\w./-]){tool}(?![\w/-])", automation))

    if uses("ruff", r"\.?ruff\.toml"):
        yield Linter("ruff check --no-fix --no-cache .")
    if re.search(r"ruff[ -]format", automation) or "[tool.ruff.format]" in settings:
        yield Linter("ruff format --check --no-cache .")
    if uses("black"):
        yield Linter("black --check .")
    if uses("isort"):
        yield Linter("isort --check-only .")
    if uses("flake8", r"\.flake8"):
        has_its_own = "extend-exclude" in settings + project.text(".flake8")  # which the option would replace
        yield Linter("flake8" if has_its_own else "flake8 --extend-exclude=.venv")
    if uses("mypy", r"\.?mypy\.ini"):
        yield Linter(_mypy(settings + project.text("mypy.ini") + project.text(".mypy.ini"), automation), (1,), True)


def _mypy(settings: str, automation: str) -> str:
    """mypy must be told what to check: by its settings, or else as the project's automation tells it."""
    if re.search(r"(?m)^\[(tool\.)?mypy\]\s*\n((?!\[).*\n)*?(files|packages|modules) *=", settings):
        return "mypy"
    commands = re.findall(r"(?m)^(?!.*\binstall\b).*?(?<![\w./-])(mypy(?: +[\w./=-]+)+) *$", automation)
    return str(commands[0]) if commands else "mypy ."
