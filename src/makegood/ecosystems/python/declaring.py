"""Declares a Python package in the file where the project's developers would look for it."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import tomlkit
from packaging.requirements import Requirement as ParsedRequirement

from makegood.ecosystems.declared import Requirement, Unavailable
from makegood.ecosystems.files import Files
from makegood.ecosystems.python.manifests import read_manifests
from makegood.ecosystems.python.requirements import python_requirement

_PYPROJECT = "pyproject.toml"


def file_for(files: Files, requirement: Requirement, *, dev: bool) -> str:
    for known in read_manifests(files).requirements:
        if known.name == requirement.name and not known.file.startswith("setup."):
            return known.file
    if read_manifests(files).tool:
        return _PYPROJECT
    project: Any = tomlkit.parse(files.text(_PYPROJECT)).get("project", {})
    static = project and "dependencies" not in project.get("dynamic", ())
    if static and ("dependencies" in project or "requirements.txt" not in files.names):
        return _PYPROJECT
    return "requirements-dev.txt" if dev else "requirements.txt"


def declaring(files: Files, requirement: Requirement, *, dev: bool) -> dict[str, str]:
    """The file that changes, with its new text."""
    file = file_for(files, requirement, dev=dev)
    text = files.text(file)
    return {file: _in_pyproject(text, requirement, dev) if file == _PYPROJECT else _in_requirements(text, requirement)}


def _in_requirements(text: str, requirement: Requirement) -> str:
    lines = re.findall(r"(?:.*\\\r?\n)*.*\n", text if text.endswith("\n") or not text else text + "\n")
    end = "\r\n" if "\r\n" in text else "\n"
    restated = [_restated(re.split(r"#|\\|\s--", old)[0], requirement) for old in lines]
    if not any(restated):
        return f"{''.join(lines)}{requirement}{end}"
    return "".join(new + end if new else old for old, new in zip(lines, restated, strict=True))


def _in_pyproject(text: str, requirement: Requirement, dev: bool) -> str:
    document: Any = tomlkit.parse(text)
    if (of_poetry := _poetry_table(document, requirement.name, dev)) is not None:
        range = requirement.range.replace(">=", "^") if "," not in requirement.range else requirement.range
        version = range.removeprefix("==") or "*"
        with_extras = tomlkit.inline_table()
        with_extras.update(version=version, extras=list(requirement.extras))
        of_poetry[requirement.name] = with_extras if requirement.extras else version
        return tomlkit.dumps(document)
    project = document.get("project", {})
    groups = (*project.get("optional-dependencies", {}).values(), *document.get("dependency-groups", {}).values())
    arrays = (project.get("dependencies", []), *groups)
    places = [(array, index) for array in arrays for index, old in enumerate(array) if _restated(str(old), requirement)]
    for array, index in places:
        array[index] = _restated(str(array[index]), requirement)
    if not places:
        table, key = (document.setdefault("dependency-groups", {}), "dev") if dev else (project, "dependencies")
        table.setdefault(key, tomlkit.array())
        table[key].append(str(requirement))
        if "\n" not in table[key].as_string():
            table[key].multiline(True)  # a line each, so that two additions merge
    return tomlkit.dumps(document)


def _poetry_table(document: Any, name: str, dev: bool) -> Any:
    """The table of Poetry's own in which such a package belongs, if the project has one."""
    poetry = document.get("tool", {}).get("poetry", {})
    groups = {key: group.get("dependencies") for key, group in poetry.get("group", {}).items()}
    main = None if "dependencies" in document.get("project", {}) else poetry.get("dependencies")
    for_developers = [groups.get("dev"), poetry.get("dev-dependencies"), groups.get("test")]
    having = [table for table in (main, *for_developers, *groups.values()) if table and name in table]
    if dev and main is not None and not having and not any(for_developers):
        group = poetry.setdefault("group", tomlkit.table(is_super_table=True))
        return group.setdefault("dev", tomlkit.table(is_super_table=True)).setdefault("dependencies", tomlkit.table())
    return next((table for table in (*having, *(for_developers if dev else [main])) if table is not None), None)


def _restated(line: str, requirement: Requirement) -> str | None:
    """The line with the new range, keeping its extras and marker. None if it does not name this package."""
    with suppress(Unavailable):
        if (known := python_requirement(line.strip())) and known.name == requirement.name:
            marker = ParsedRequirement(line.strip()).marker
            whole = replace(requirement, extras=tuple(sorted({*known.extras, *requirement.extras})))
            return f"{whole}; {marker}" if marker else str(whole)
    return None
