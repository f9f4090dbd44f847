"""Reads and writes package.json, and reads the files beside it that decide what is installed."""

import json
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from makegood.ecosystems.declared import Declared, Requirement, not_plain, noting_faults
from makegood.ecosystems.files import Files, is_inside, matching
from makegood.ecosystems.javascript.tools import NPM, Tool, tool_of

MODULES = "node_modules"
MANIFEST = "package.json"
NPM_NAME = r"(?:@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*"
_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")
# Rejects every spelling of a URL, a path, a repository and an alias.
_RANGE = r"(?!\s*\.)(?!.*\.(tgz|tar|tar\.gz)\s*$)[\w.^~<>=|*+ -]*"
_OF_THE_WORKSPACE = re.compile(rf"(workspace|catalog):[\w.^~<>=|*+ @/-]*|\${NPM_NAME}", re.ASCII)
_FROM_THE_REGISTRY = re.compile(
    rf"(npm:({NPM_NAME}@)?)?{_RANGE}|npm:{NPM_NAME}|patch:{NPM_NAME}@(npm(:|%3A))?[\w.^~-]+#[\w~./@+-]+",
    re.ASCII | re.IGNORECASE,
)
_COPIED = (
    *("name", "version", "private", "license", "bin", "engines", "funding", "os", "cpu"),
    *("peerDependenciesMeta", "dependenciesMeta", "installConfig", "allowScripts"),
)
_WITH_RANGES = (*_SECTIONS, "peerDependencies", "overrides", "resolutions")
_SETTINGS_WITH_RANGES = ("catalog", "catalogs", "overrides", "packageExtensions")
# Other settings could name a registry, a folder, or code for the tool to load.
_SETTING = re.compile(
    r"legacypeerdeps|force|ignorescripts|installstrategy|lockfileversion|(shamefully|public)?hoist(pattern)?"
    r"|hoistworkspacepackages|nodelinker|(autoinstall|dedupe)peers|dedupepeerdependents|strictpeerdependencies"
    r"|(link|prefer|inject)workspacepackages|resolutionmode|excludelinksfromlockfile|patcheddependencies|allowbuilds"
    r"|(only|never|ignored)builtdependencies|ignoredoptionaldependencies|peerdependencyrules|peerssuffixmaxlength"
    r"|minimumreleaseage(exclude)?|compressionlevel|nmhoistinglimits"
)
_PATCH = re.compile(r"(\.yarn/)?patches/[^/]+\.(patch|diff)")


class _NpmRequirement(Requirement):
    def __str__(self) -> str:
        return f"{self.name}@{self.range or '*'}"


@dataclass
class NodeDeclared(Declared):
    tool: Tool = NPM
    version: str = ""  # of the tool. If empty, the machine's own npm is used
    folders: list[str] = field(default_factory=list)  # the root's, then each member's
    left_out: list[str] = field(default_factory=list)  # packages from outside the registry
    node: str = ""  # the oldest major version of Node.js that it runs on


def manifest_of(files: Files) -> dict[str, Any]:
    """package.json, or nothing if it cannot be read."""
    with suppress(ValueError, RecursionError):
        if isinstance(manifest := json.loads(files.text(MANIFEST)), dict):
            return manifest
    return {}


def members_of(files: Files) -> list[str]:
    """The folders of the workspace that has its root here."""
    with noting_faults(Declared(), MANIFEST):
        globs = _yaml(files, "pnpm-workspace.yaml").get("packages") or manifest_of(files).get("workspaces") or []
        folders = [folder for folder in files.folders_with(MANIFEST) if MODULES not in folder]
        return matching(folders, globs.get("packages", []) if isinstance(globs, dict) else globs)
    return []


def install_folders(project: Files) -> list[str]:
    roots, members = [], set[str]()
    for folder in dict.fromkeys(["", *project.packages_with(MANIFEST)]):
        if folder not in members:
            roots.append(folder)
            members |= {posixpath.join(folder, member) for member in members_of(project.within(folder))}
    return roots


def declares(files: Files, package: str) -> bool:
    manifest = manifest_of(files)
    return any(isinstance(manifest.get(name), dict) and package in manifest[name] for name in _SECTIONS)


def read_packages(files: Files) -> NodeDeclared:
    if MANIFEST not in files.names:
        return NodeDeclared()
    manifest, declared = manifest_of(files), NodeDeclared(folders=["", *members_of(files)])
    declared.tool, declared.version = tool_of(files, manifest)
    reader = _Reader(files, declared)
    for folder in declared.folders:  # it grows, as a package that is linked by its path counts as a member
        with noting_faults(declared, name := posixpath.join(folder, MANIFEST)):
            reader.manifest(name)
    for name in ("pnpm-workspace.yaml", ".yarnrc.yml"):
        if name in files.names:
            with noting_faults(declared, name):
                reader.keep(name, reader.settings(_yaml(files, name), name))
    if "pnpm-workspace.yaml" in declared.manifests:
        settings = json.loads(declared.manifests["pnpm-workspace.yaml"])
        reader.keep("pnpm-workspace.yaml", settings | {"packages": declared.folders[1:] or ["."]})
    lines = files.text(".npmrc").splitlines()
    declared.manifests[".npmrc"] = "".join(f"{x}\n" for x in lines if _is_setting(x.partition("=")[0])).encode()
    declared.manifests |= {name: files.read(name) or b"" for name in files.names if _PATCH.fullmatch(name)}
    declared.locks = {name: files.text(name) for name in declared.tool.locks if name in files.names}
    engines = manifest.get("engines")
    majors = re.findall(r"(?:^|\|\|)[\s^~>=v]*(\d+)", str(engines.get("node", "")) if isinstance(engines, dict) else "")
    declared.node = min(majors, key=int, default="")
    return declared


class _Reader:
    def __init__(self, files: Files, declared: NodeDeclared) -> None:
        self._files = files
        self._declared = declared
        self._own = {manifest_of(files.within(folder)).get("name") for folder in declared.folders[1:]}

    def manifest(self, name: str) -> None:
        manifest = json.loads(self._files.text(name))
        kept = {key: manifest[key] for key in _COPIED if key in manifest.keys()}  # noqa: SIM118 (it may be a list)
        kept |= {key: self._ranges(manifest[key], name) for key in _WITH_RANGES if key in manifest}
        for package, range in (pair for section in _SECTIONS for pair in kept.get(section, {}).items()):
            if package not in self._own:
                self._declared.requirements.append(_NpmRequirement("npm", package, range.strip(), file=name))
        if name == MANIFEST and (globs := manifest.get("workspaces")):
            listed = globs.get("packages", []) if isinstance(globs, dict) else globs
            kept["workspaces"] = [glob for glob in listed if is_inside(glob)]
        if "pnpm" in manifest:
            kept["pnpm"] = self.settings(manifest["pnpm"], name)
        # A lock file says whether there are such scripts.
        if scripts := {key: "true" for key in manifest.get("scripts", {}) if re.fullmatch("(pre|post)?install", key)}:
            kept["scripts"] = scripts
        self.keep(name, kept)

    def settings(self, given: dict[str, Any], file: str) -> dict[str, Any]:
        kept = {key: self._ranges(given[key], file) for key in _SETTINGS_WITH_RANGES if key in given}
        return kept | {key: value for key, value in given.items() if _is_setting(key)}

    def keep(self, name: str, value: object) -> None:
        self._declared.manifests[name] = json.dumps(value, indent=2, default=str).encode()

    def _ranges(self, table: dict[str, Any], file: str) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        for package, range in table.items():
            if isinstance(range, dict):
                kept[package] = self._ranges(range, file)
            elif isinstance(range, bool) or self._is_safe(package, str(range), file):
                kept[package] = range if isinstance(range, bool) else str(range)
            else:
                self._declared.left_out.append(package)
        return kept

    def _is_safe(self, package: str, range: str, file: str) -> bool:
        """An alias or a patch is installed only if the project had it before, so it counts as a fault too."""
        protocol, _, path = range.partition(":")
        folder = posixpath.normpath(posixpath.join(posixpath.dirname(file), path)).removesuffix(".")
        is_link = protocol == "link" or (protocol == "file" and self._declared.tool is NPM)
        if is_link and is_inside(folder) and posixpath.join(folder, MANIFEST) in self._files.names:
            self._declared.folders += [folder] * (folder not in self._declared.folders)
            return True
        if is_npm_range(range) or _OF_THE_WORKSPACE.fullmatch(range):
            return True
        self._declared.faults.append(f"{file}: {not_plain(f'{package}@{range}')}")
        return is_from_the_registry(range)


def _is_setting(key: str) -> bool:
    return bool(_SETTING.fullmatch(re.sub(r"[\s\[\]-]", "", key).lower()))


def _yaml(files: Files, name: str) -> dict[str, Any]:
    return dict(yaml.safe_load(files.text(name)) or {}) if name in files.names else {}


def npm_requirement(name: str, range: object) -> Requirement:
    if not (re.fullmatch(NPM_NAME, name, re.ASCII) and is_npm_range(range)):
        raise not_plain(f"{name}@{range}" if range else name)
    return _NpmRequirement("npm", name, str(range).strip())


def is_npm_range(range: object) -> bool:
    return isinstance(range, str) and bool(re.fullmatch(_RANGE, range, re.ASCII | re.IGNORECASE))


def is_from_the_registry(range: object) -> bool:
    return isinstance(range, str) and bool(_FROM_THE_REGISTRY.fullmatch(range) or _OF_THE_WORKSPACE.fullmatch(range))


def with_requirement(text: str, requirement: Requirement, dev: bool) -> str:
    manifest: Any = json.loads(text) if text.strip() else {"private": True}
    section = next((name for name in _SECTIONS if requirement.name in manifest.get(name, {})), _SECTIONS[dev])
    manifest[section] = dict(sorted((manifest.get(section, {}) | {requirement.name: requirement.range or "*"}).items()))
    return as_json(manifest, like=text)


def as_json(value: object, like: str) -> str:
    indent = re.search(r'^([ \t]+)"', like, re.MULTILINE)
    return json.dumps(value, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
