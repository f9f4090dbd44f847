"""An existing project's own way of running pytest, held as it was before the work."""

import re
from pathlib import Path

from makegood.core.test_files import is_conftest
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


def import_path(tree: Path) -> dict[str, str]:
    """The project is not installed, so code under src/ is found by the environment."""
    return {"PYTHONPATH": str(tree.resolve() / "src")} if (tree / "src").is_dir() else {}


def settings_file(repo: Repo, commit: str) -> str | None:
    texts = ((name, repo.read(commit, name)) for name in _SETTINGS)
    return next((name for name, text in texts if text is not None and re.search(_SETTINGS[name], text)), None)


def with_settings(repo: Repo, checkout: str, source: str) -> str:
    """pytest is given a copy of the settings in `source`, since their file may also list the packages."""
    name = settings_file(repo, source)
    files: dict[str, bytes | None] = {
        path: None for path in repo.files(checkout) if path.startswith(_COPY) or path in ("pytest.toml", ".pytest.toml")
    }
    # pytest loads whatever plugin such a file names, from any folder on the import path.
    for path in filter(_ENTRY_POINTS.search, repo.files(checkout)):
        files[path] = repo.read(source, path)
    if name and name.endswith("pytest.toml"):  # it is read by its name
        files["pytest.toml"] = repo.read(source, name)
    else:
        files[f"{_COPY}.{(name or 'ini').rpartition('.')[2]}"] = repo.read(source, name) if name else b"[pytest]\n"
    return repo.with_files(checkout, files)


def without_settings_copy(repo: Repo, checkout: str) -> str:
    copies = [path for path in repo.files(checkout) if path.startswith(_COPY)]
    return repo.with_files(checkout, dict.fromkeys(copies)) if copies else checkout


def with_conftests(repo: Repo, checkout: str, source: str) -> str:
    """Exactly those of `source`."""
    conftests = [path for path in {*repo.files(checkout), *repo.files(source)} if is_conftest(path)]
    return repo.overlay(checkout, source, conftests) if conftests else checkout
