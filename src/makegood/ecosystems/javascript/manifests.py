"""Reads and writes package.json and its lock file. Only plain names and versions are taken from them."""

import json
import re
from dataclasses import replace
from typing import Any

from makegood.ecosystems.declared import Declared, Requirement, not_plain, noting_faults
from makegood.ecosystems.files import Files
from makegood.ecosystems.package_manager import Resolution

MODULES = "node_modules"
NPM_SECTIONS = ("dependencies", "devDependencies")
NPM_NAME = r"(?:@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*"
# Rejects every spelling of a URL, a path, a repository and an alias.
_NPM_RANGE = re.compile(r"(?!\s*\.)(?!.*\.(tgz|tar|tar\.gz)\s*$)[\w.^~<>=|*+ -]*", re.ASCII | re.IGNORECASE)
_FOLDER = re.compile(rf"{MODULES}/{NPM_NAME}(/{MODULES}/{NPM_NAME})*", re.ASCII)
_EDGES = ("dependencies", "optionalDependencies", "peerDependencies")
_KEPT = (*_EDGES, "peerDependenciesMeta", "version", "integrity", "bin", "os", "cpu", "libc", "hasInstallScript")


class _NpmRequirement(Requirement):
    def __str__(self) -> str:
        return f"{self.name}@{self.range or '*'}"


def read_package_json(files: Files) -> Declared:
    declared = Declared()
    if "package.json" in files.names:
        with noting_faults(declared, "package.json"):
            manifest = json.loads(files.text("package.json"))
            for package, range in (pair for section in NPM_SECTIONS for pair in manifest.get(section, {}).items()):
                with noting_faults(declared, "package.json"):
                    declared.requirements.append(replace(npm_requirement(package, range), file="package.json"))
            declared.lock = files.text("package-lock.json")
    return declared


def npm_requirement(name: str, range: object) -> Requirement:
    if not (re.fullmatch(NPM_NAME, name, re.ASCII) and is_npm_range(range)):
        raise not_plain(f"{name}@{range}" if range else name)
    return _NpmRequirement("npm", name, str(range).strip())


def is_npm_range(range: object) -> bool:
    return isinstance(range, str) and bool(_NPM_RANGE.fullmatch(range))


def with_requirement(text: str, requirement: Requirement, dev: bool) -> str:
    manifest: Any = json.loads(text) if text.strip() else {"private": True}
    section = next((name for name in NPM_SECTIONS if requirement.name in manifest.get(name, {})), NPM_SECTIONS[dev])
    manifest[section] = dict(sorted((manifest.get(section, {}) | {requirement.name: requirement.range or "*"}).items()))
    return as_json(manifest, like=text)


def locked_versions(text: str) -> dict[str, Any]:
    """The entries of a project's lock file, without anything that could send npm elsewhere."""
    try:
        return {
            folder: {key: value for key, value in entry.items() if key in _KEPT}
            for folder, entry in json.loads(text)["packages"].items()
            if _FOLDER.fullmatch(folder)
            and re.fullmatch(r"\d+\.\d+\.\d+[\w.+-]*", entry.get("version", ""))
            and is_npm_range(entry["version"])
            and "name" not in entry
            and all(is_npm_range(range) for edges in _EDGES for range in entry.get(edges, {}).values())
        }
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def relocked(text: str, manifest: str, resolution: Resolution) -> str:
    """The project's lock file with what is new, so that `npm ci` still works. Its own entries stay as they were."""
    lock, sections = json.loads(text), json.loads(manifest)
    old = lock["packages"]
    root = old.get("", {}) | {name: sections[name] for name in NPM_SECTIONS if name in sections}
    unchanged = {
        f: old[f] for f, entry in resolution.lock.items() if old.get(f, {}).get("version") == entry.get("version")
    }
    return as_json(lock | {"packages": {"": root} | resolution.lock | unchanged}, like=text)


def as_json(value: object, like: str) -> str:
    indent = re.search(r'^([ \t]+)"', like, re.MULTILINE)
    return json.dumps(value, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
