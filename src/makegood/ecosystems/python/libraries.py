"""The only packages of makegood's own that a command can import: pytest, Playwright and what they need."""

import importlib.util
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_PYTEST = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_PLAYWRIGHT = ("playwright", "greenlet", "pytest_playwright", "slugify", "text_unidecode")

_SAMPLES = {"_pytest": "junitxml.py", "playwright": "sync_api/__init__.py"}
_WARM_UP = """
import sys
sys.path += sys.argv[1:]
import _pytest.config, pytest, pygments.formatters.terminal, pygments.lexers.diff, pygments.lexers.python
_pytest.config.get_config()
import playwright.sync_api, pytest_playwright.pytest_playwright
"""


def for_the_sandbox(with_browser: bool) -> list[Path]:
    packages = _pytest() + (_playwright() if with_browser else [])
    _compile_once(packages)
    return packages


def _pytest() -> list[Path]:
    packages = _locate(*_PYTEST)
    # pytest's header asks for pluggy's version, which only its metadata knows.
    pluggy = [package for package in packages if package.name == "pluggy"]
    return [*packages, *(info for package in pluggy for info in package.parent.glob("pluggy-*.dist-info"))]


def _playwright() -> list[Path]:
    if not _locate("playwright"):
        return []
    for_older_releases = _locate("pyee") and _locate("pyee", "typing_extensions")
    return [*_locate(*_PLAYWRIGHT), *for_older_releases]


def _locate(*names: str) -> list[Path]:
    """The folder or file of each named package, found without importing it."""
    found = []
    for name in names:
        loaded = sys.modules.get(name)
        # pytest puts a stand-in with no spec under the name "py".
        spec = None if loaded and not loaded.__spec__ else importlib.util.find_spec(name)
        if spec and spec.origin:
            origin = Path(spec.origin)
            found.append(origin.parent if origin.stem == "__init__" else origin)
    return found


def _compile_once(packages: list[Path]) -> None:
    """Writes bytecode if the installer left none. The sandbox cannot write it, so every start would be slow."""
    folders = {package.name: package for package in packages}
    samples = [folders[name] / file for name, file in _SAMPLES.items() if name in folders]
    if all(Path(importlib.util.cache_from_source(str(sample))).exists() for sample in samples):
        return
    if os.access(samples[0].parent, os.W_OK):
        parents = dict.fromkeys(str(package.parent) for package in packages)
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run([sys.executable, "-I", "-c", _WARM_UP, *parents], env={}, capture_output=True, timeout=60)
