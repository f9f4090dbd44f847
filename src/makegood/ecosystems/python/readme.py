"""Python's commands in a README, and whether its install commands give all that the project needs."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from makegood.core.text import some_of
from makegood.ecosystems.files import Files
from makegood.ecosystems.python import app_fixtures
from makegood.ecosystems.python.manifests import PINS, read_manifests
from makegood.ecosystems.readme_commands import ReadmeCommands

_RUN = r"(?:(?:uv|poetry|pipenv) run (?:--\S+ )*)?"
_MODULE = r"(?:python[\d.]* (?:-[A-Za-z] )*-m )"
_TOOLS = {"pip", "uv", "poetry", "wheel", "setuptools", "pytest", "playwright", "pytest-playwright"}
_INCLUDE = re.compile(r"(?:^|\s)(?:-r|--requirement)[ =]*([\w./-]+)")
_WHOLE = re.compile(r"""(uv sync|poetry install)\b|.*\s["']?\.(\[.*\])?["']?(\s|$)""")


def _missing(project: Files, installs: Sequence[str], tests: Sequence[str]) -> Iterator[str]:
    declared = read_manifests(project).requirements
    files = [posixpath.normpath(name) for command in installs for name in _INCLUDE.findall(command)]
    for name in files:  # it grows by the files that each includes
        if name not in project.names:
            yield f"It installs from {name}, and there is no such file."
        included = (posixpath.join(posixpath.dirname(name), each) for each in _INCLUDE.findall(project.text(name)))
        files += sorted(set(map(posixpath.normpath, included)) - set(files))
    words = (word.strip("\"'") for each in installs for word in _INCLUDE.sub("", each).partition("install")[2].split())
    named = {canonicalize_name(found[0]) for word in words if (found := re.match(r"\w[\w.-]*", word))}
    if unknown := sorted(named - _TOOLS - {each.name for each in declared}):
        yield f"It installs {some_of(unknown)}, which the project does not declare."
    if any(map(_WHOLE.match, installs)) or any(each.startswith(("uv run", "poetry run")) for each in tests):
        files += ["pyproject.toml", "setup.cfg", "setup.py"]
    given = named | {each.name for each in declared if each.file in files or PINS in files}
    needed = {each.name for each in declared if tests or not each.for_developers}
    if any("pytest" in command for command in tests):
        in_a_browser = any(posixpath.basename(name) == app_fixtures.FILE for name in project.names)
        needed.add("pytest-playwright" if in_a_browser else "pytest")
    if absent := sorted(needed - given - ({"pytest"} if "pytest-playwright" in given else set())):
        yield f"It does not install {some_of(absent)}."


README_COMMANDS = ReadmeCommands(
    test=rf"{_RUN}({_MODULE}?pytest|{_MODULE}unittest|python[\d.]* manage\.py test)\b",
    install=rf"({_MODULE}|uv )?pip3? install |uv sync\b|poetry install\b",
    prepare=rf"{_MODULE}venv |uv venv\b|virtualenv |(source|\.) \S*activate|deactivate"
    rf"|{_RUN}{_MODULE}?playwright install",
    missing=_missing,
)
