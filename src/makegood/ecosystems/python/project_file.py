"""pyproject.toml, as uv and Poetry are given it."""

import re
import tomllib
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import tomlkit

from makegood.ecosystems.files import Files

DYNAMIC_VERSION = "0.0.0+dynamic"
_KEPT = {
    "project": ("name", "version", "requires-python", "dependencies", "optional-dependencies"),
    "tool.uv": (
        *("workspace", "sources", "index", "conflicts", "default-groups", "dev-dependencies", "dependency-groups"),
        *("override-dependencies", "constraint-dependencies", "environments", "required-environments", "package"),
        *("exclude-newer", "exclude-newer-package", "prerelease", "resolution", "fork-strategy", "required-version"),
    ),
    "tool.poetry": (
        *("name", "version", "description", "authors", "dependencies", "dev-dependencies", "group", "source"),
        *("extras", "package-mode", "requires-poetry"),
    ),
}


def pyproject_of(files: Files) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return tomllib.loads(files.text("pyproject.toml"))
    return {}


def table_at(table: Any, path: str) -> dict[str, Any]:
    for key in path.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def as_given_to_tools(whole: dict[str, Any]) -> bytes:
    """Only what decides the packages. uv builds a project whatever it is told, so this one names no real back end."""
    kept: dict[str, Any] = {key: whole[key] for key in ["dependency-groups"] if key in whole}
    for path, keys in _KEPT.items():
        if table := {key: value for key, value in table_at(whole, path).items() if key in keys}:
            (kept.setdefault("tool", {}) if "." in path else kept)[path.rpartition(".")[2]] = table
    if dynamic := [key for key in table_at(whole, "project").get("dynamic", []) if key in _KEPT["project"]]:
        if "version" in dynamic and "poetry" not in kept.get("tool", {}):
            kept["project"]["version"] = DYNAMIC_VERSION
            dynamic.remove("version")
        kept["project"]["dynamic"] = dynamic
    if "build-system" in whole or "project" not in whole:
        kept["build-system"] = {"requires": [], "build-backend": "never_built"}
    return tomlkit.dumps(kept).encode()


def other_sources(text: str, hosts: Collection[str | None]) -> Iterator[str]:
    """The addresses in a pyproject.toml or a lock file that are not on these hosts."""
    pending: list[Any] = [tomllib.loads(text)]
    for value in pending:
        if isinstance(value, dict):
            yield from (str(value[key]) for key in ["git"] if isinstance(value.get(key), str) and ":" in value[key])
            pending += [each for key, each in value.items() if key not in ("description", "authors")]
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str):
            addresses = re.finditer(
                r"(?i)\b(?:https?|git\S*?|ssh|ftp):[/\\]*([^/\\\s]*)", re.sub(r"[\t\r\n]", "", value)
            )
            yield from (found[0] for found in addresses if found[1] not in hosts)
