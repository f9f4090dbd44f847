"""Keeps a builder's files from being imported in place of a check's own, in languages that import by path."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from makegood.core.checks import Check, Contract, as_git_names, is_under
from makegood.git import Repo

# What an import of `name` may find in place of the file or folder that was meant.
_STAND_IN = re.compile(
    r"(?P<name>.*?)(?:/?(?<![^/])__init__)?(?:\.py|(?:\.[\w-]+)?\.so|\.js|\.json|\.node)?", re.DOTALL
)


def without_shadowing_files(repo: Repo, checkout: str, check: Check, contract: Contract) -> str:
    """Removes files that could shadow the check's own. A builder's tests and a project's suite are exempt."""
    if check.origin in ("builder", "project"):
        return checkout
    original, own = repo.files(contract.commit), as_git_names(check.frozen)
    checkout = repo.overlay(checkout, contract.commit, _test_folders(check, original, as_git_names(contract.frozen)))
    names = _import_names([path for path in original if is_under(path, own)])
    planted = [path for path in repo.files(checkout) if path not in original and _stands_in_for(path) in names]
    return repo.with_files(checkout, dict.fromkeys(planted))


@lru_cache(maxsize=2**16)
def _stands_in_for(path: str) -> str | None:
    return match["name"] if (match := _STAND_IN.fullmatch(path)) else None


def _test_folders(check: Check, original: Mapping[str, int], frozen: tuple[str, ...]) -> list[str]:
    """Folders around the check in which the contract has nothing but frozen files and an empty __init__.py."""
    open_files = [
        path
        for path, size in original.items()
        if not is_under(path, frozen) and (size or not path.endswith("/__init__.py"))
    ]
    return [
        folder
        for folder in map(str, PurePosixPath(check.path or "").parents[:-1])
        if any(is_under(path, (folder,)) for path in original)
        and not any(is_under(path, (folder,)) for path in open_files)
    ]


def _import_names(files: list[str]) -> set[str]:
    """The paths by which these files and their folders are imported. The root's is empty."""
    paths = [PurePosixPath(file) for file in files]
    modules = {str(path.with_suffix("")) for path in paths if path.suffix in (".py", ".js")}
    return {"", *modules, *(str(folder) for path in paths for folder in path.parents[:-1])}
