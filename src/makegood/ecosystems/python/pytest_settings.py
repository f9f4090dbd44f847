"""Keeps an existing project's pytest settings and conftest.py files as they were before the work."""

import posixpath
import re

from makegood.ecosystems.files import Files
from makegood.ecosystems.python.ecosystem import CONFTEST
from makegood.git import Repo

# In the order in which pytest looks, each with the heading that makes it pytest's.
_SETTINGS = {
    "pytest.toml": b"",
    ".pytest.toml": b"",
    "pytest.ini": b"",
    ".pytest.ini": b"",
    "pyproject.toml": rb"(?m)^\[tool\.pytest",
    "tox.ini": rb"(?m)^\[pytest\]",
    "setup.cfg": rb"(?m)^\[tool:pytest\]",
}
_ENTRY_POINTS = re.compile(r"(?i)\.(dist|egg)-info/entry_points\.txt$")
_COPY = ".makegood-pytest"


def settings_file(project: Files) -> str | None:
    texts = ((name, project.read(name)) for name in _SETTINGS)
    return next((name for name, text in texts if text is not None and re.search(_SETTINGS[name], text)), None)


def with_settings(repo: Repo, checkout: str, source: str, folder: str) -> str:
    """pytest is given a copy of the settings in `source`, since their file may also list the packages."""
    before = Files.at(repo, source).within(folder)
    name, present = settings_file(before), Files.at(repo, checkout).within(folder).names
    files: dict[str, bytes | None] = {
        path: None for path in present if path.startswith(_COPY) or path in ("pytest.toml", ".pytest.toml")
    }
    # pytest loads whatever plugin such a file names, from any folder on the import path.
    for path in filter(_ENTRY_POINTS.search, present):
        files[path] = before.read(path)
    if name and name.endswith("pytest.toml"):  # it is read by its name
        files["pytest.toml"] = before.read(name)
    else:
        files[f"{_COPY}.{(name or 'ini').rpartition('.')[2]}"] = before.read(name) if name else b"[pytest]\n"
    return repo.with_files(checkout, {posixpath.join(folder, path): data for path, data in files.items()})


def with_conftests(repo: Repo, checkout: str, source: str) -> str:
    """Returns `checkout` with exactly the conftest.py files of `source`."""
    conftests = [path for path in {*repo.files(checkout), *repo.files(source)} if re.search(CONFTEST, path)]
    return repo.overlay(checkout, source, conftests) if conftests else checkout
