"""Makes a lock file safe to hand to its tool, and puts back afterwards what was taken out for that.

A lock file can name any address. The tool is given one that leads only to the operator's registry.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from makegood.ecosystems.files import is_inside
from makegood.ecosystems.javascript.manifests import MODULES, as_json, is_from_the_registry

PUBLIC = "https://registry.npmjs.org/"
_EDGES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "requires")
_OUTSIDE = re.compile(r"(?i)\\|\b(https?|ssh|git(\+\w+|hub|lab)?|bitbucket|gist|exec)(:|%3a)\S|\bgit@\D")
_TARBALL = re.compile(r'(?m)^  resolved "?(https?://[^\s"\\]*?/)(((?:@[\w.-]+/)?[\w.-]+)/-/[\w@./+-]+\.tgz(#\w+)?)"?$')
_YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times quicker, where it was compiled

RegistryOf = Callable[[str], str]  # by a package's name


@dataclass
class SafeLock:
    text: str
    left_out: list[str]  # packages from outside the registry


def made_safe(name: str, text: str, registry_of: RegistryOf) -> SafeLock:
    if name.endswith(".json"):
        return _safe_for_npm(json.loads(text))
    return _safe_for_pnpm(text) if name.endswith(".yaml") else _safe_for_yarn(text, registry_of)


def as_delivered(name: str, new: str, old: str) -> str:
    """The lock file that the tool wrote, with the addresses of the old one. It never names the operator's registry."""
    if name.endswith(".json"):
        return _with_addresses(json.loads(new), old)
    if name.endswith(".yaml"):
        return _documents(old)[0] + _documents(new)[1]
    hosts = {found[2]: found[1] for found in _TARBALL.finditer(old)}
    usual = PUBLIC if PUBLIC in hosts.values() else "https://registry.yarnpkg.com/"
    return _TARBALL.sub(lambda found: f'  resolved "{hosts.get(found[2], usual)}{found[2]}"', new)


def _safe_for_npm(lock: dict[str, Any]) -> SafeLock:
    left_out = []
    for table, key, name in list(_npm_entries(lock)):
        entry = table[key]
        is_local = entry.get("link") or (table is lock.get("packages") and f"{MODULES}/" not in key)
        address = str(entry.get("resolved", "")) if is_local else str(entry.pop("resolved", ""))
        if is_local:
            safe = is_inside(address) and ":" not in address
        else:
            safe = is_from_the_registry(entry.get("version", "")) and not re.match(r"git|file:", address)
        if not (safe and is_inside(key)):
            left_out.append(name)
            del table[key]
        for edges in (entry[kind] for kind in _EDGES if isinstance(entry.get(kind), dict) and not is_local):
            for other in [
                n for n, range in edges.items() if isinstance(range, str) and not is_from_the_registry(range)
            ]:
                left_out.append(other)
                del edges[other]
    return SafeLock(json.dumps(lock), left_out)


def _npm_entries(lock: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Each entry's table, key and package. Version 1 nests them under `dependencies`, and version 2 has both forms."""
    for key, entry in lock.get("packages", {}).items():
        yield lock["packages"], key, entry.get("name") or key.rpartition(f"{MODULES}/")[2]
    nested = [lock.get("dependencies", {})]
    for table in nested:
        for key, entry in table.items():
            yield table, key, key
            nested.append(entry.get("dependencies", {}))


def _with_addresses(lock: dict[str, Any], old: str) -> str:
    entries = _npm_entries(json.loads(old or "{}"))
    known = {(name, table[key].get("version")): table[key].get("resolved") for table, key, name in entries}
    is_public = any(str(address).startswith(PUBLIC) for address in known.values())
    for table, key, name in list(_npm_entries(lock)):
        entry, version = table[key], table[key].get("version")
        made = f"{PUBLIC}{name}/-/{name.rpartition('/')[2]}-{version}.tgz" if is_public and "integrity" in entry else ""
        if version and (address := known.get((name, version), made)):
            head = {field: entry[field] for field in ("name", "version") if field in entry}
            table[key] = head | {"resolved": address} | entry
    return as_json(lock, like=old)


def _documents(text: str) -> tuple[str, str]:
    """Since version 11, a first document may lock pnpm itself and its plugins. The last one locks the packages."""
    head, line, rest = text.rpartition("\n---\n")
    return head + line, rest


def _safe_for_pnpm(text: str) -> SafeLock:
    text, left_out = _documents(text)[1], []
    lock = yaml.load(text, _YAML_LOADER) or {}
    importers = [lock, *lock.get("importers", {}).values()]
    entries = [*lock.get("packages", {}).values(), *lock.get("snapshots", {}).values(), *importers]
    for entry in entries:
        entry.pop("deprecated", None)  # it is prose, which often has a link
    edges = [entry.get(kind, {}) for entry in entries for kind in _EDGES]
    for table in (*edges, lock.get("packages", {}), lock.get("snapshots", {})):
        for key, value in list(table.items()):
            resolution = value.get("resolution", {}) if isinstance(value, dict) else {}
            if _OUTSIDE.search(json.dumps([key, value], default=str)) or resolution.keys() - {"integrity"}:
                left_out.append(re.sub(r"(?<=.)@.*", "", key))
                del table[key]
    return SafeLock(json.dumps(lock, default=str) if left_out else text, left_out)


def _safe_for_yarn(text: str, registry_of: RegistryOf) -> SafeLock:
    blocks, left_out = [], []
    for block in re.split(r"\n(?=\S)", text.replace("\r\n", "\n")):
        lines = [line for line in _TARBALL.sub("", block).splitlines() if not line.startswith("#")]
        outside = [line for line in lines if _OUTSIDE.search(line) or re.match(r'\s*"?resolved\b"? (?!\S*[\^~])', line)]
        left_out += [re.split(r'(?<=.)[@"\s:]', line.strip(' "'))[0] for line in outside if line.startswith("    ")]
        if any(not line.startswith("    ") for line in outside):
            left_out.append(re.split(r"(?<=.)@", block.strip('"'))[0])
            continue
        block = "\n".join(line for line in block.split("\n") if line not in outside)
        blocks.append(_TARBALL.sub(lambda found: f'  resolved "{registry_of(found[3])}{found[2]}"', block))
    return SafeLock("\n".join(blocks), left_out)
