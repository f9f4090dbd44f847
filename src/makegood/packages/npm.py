"""npm packages: unpacked with no script run, then built with no network, and linked into each checkout."""

import json
import platform
import re
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from makegood.core.errors import Halt
from makegood.git.disk import remove
from makegood.packages.declared import NPM_NAME, Requirement, Unavailable, is_npm_range
from makegood.packages.declaring import as_json
from makegood.packages.installer import Installer, Resolution
from makegood.packages.manifests import NPM_SECTIONS
from makegood.sandbox import install_command

MODULES = "node_modules"

_FETCHING = (
    *("--ignore-scripts", "--git=false", "--allow-git=none", "--omit-lockfile-registry-resolved", "--offline=false"),
    *("--no-audit", "--no-fund", "--loglevel=error", "--lockfile-version=3"),
)
_CODE = re.compile(r"^npm (?:error|ERR!) code (\S+)", re.MULTILINE)
_NO_ANSWER = re.compile(
    r"E(5\d\d|40[178]|429|CONN.*|NOTFOUND|AI_.*|.*TIME.*|.*UNREACH|PIPE|PROTO)|.*(CERT|SSL|TLS|UNABLE_TO).*"
)
_NOISE = re.compile(r"^npm (error|ERR!) ?|^.*(complete log|tarball, folder|can also install|_logs/).*\n?", re.MULTILINE)
_FOLDER = re.compile(rf"{MODULES}/{NPM_NAME}(/{MODULES}/{NPM_NAME})*", re.ASCII)
_EDGES = ("dependencies", "optionalDependencies", "peerDependencies")
_KEPT = (*_EDGES, "peerDependenciesMeta", "version", "integrity", "bin", "os", "cpu", "libc", "hasInstallScript")
_LINKED = ".makegood-linked"


class Npm(Installer):
    program = "npm"

    def platform(self) -> object:
        return self._node, platform.machine(), platform.libc_ver()

    @cached_property
    def _node(self) -> tuple[str, int]:
        node = shutil.which("node", path=self.sandbox.path)
        if not node or self.sandbox.lacks(["npm"]):
            raise Halt(
                "sandbox_unavailable", "The project needs npm packages, and npm is missing.", install_command(["npm"])
            )
        return str(Path(node).resolve()), Path(node).stat().st_mtime_ns

    def fetch(self, requirements: Sequence[Requirement], earlier: Resolution, work: Path) -> Resolution:
        root = {
            "name": "project",
            "dependencies": {requirement.name: requirement.range or "*" for requirement in requirements},
        }
        (work / "package.json").write_text(json.dumps(root))
        (work / "package-lock.json").write_text(
            json.dumps({"lockfileVersion": 3, "packages": {"": root} | earlier.lock})
        )
        self._fetch(["install", "--package-lock-only"], work)
        lock = json.loads((work / "package-lock.json").read_text())["packages"]
        del lock[""]
        if outside := [folder.rpartition(f"{MODULES}/")[2] for folder, entry in lock.items() if "resolved" in entry]:
            raise Unavailable(f"A package needs {outside[0]} from outside the registry, which is not fetched.")
        self._fetch(["ci"], work)
        versions = {folder.removeprefix(f"{MODULES}/"): entry.get("version", "") for folder, entry in lock.items()}
        return Resolution(versions=versions, lock=lock)

    def _fetch(self, arguments: list[str], work: Path) -> None:
        finished = self.online([*arguments, *_FETCHING, "--prefix", str(work)], work)
        if finished.exit_code != 0:
            code = found[1] if (found := _CODE.search(finished.stdout)) else ""
            if _NO_ANSWER.fullmatch(code):
                raise self.unreachable(code)
            sentence = "The registry has no such package." if code in ("E404", "ETARGET") else "npm refused them."
            raise self.unavailable(sentence, finished, _NOISE.sub("", finished.stdout))

    def install(self, resolution: Resolution, work: Path, folder: Path) -> None:
        (work / MODULES).mkdir(exist_ok=True)
        (work / MODULES / ".package-lock.json").unlink(missing_ok=True)  # it names the registry
        for name in (MODULES, "package.json"):
            (work / name).rename(folder / name)
        # node-gyp would download the headers that lie beside node.
        headers = f"npm_config_nodedir={Path(self._node[0]).parent.parent}"
        finished = self.offline(["env", headers, "npm", "rebuild", "--loglevel=error", "--prefix", str(folder)], folder)
        if finished.exit_code != 0 or (folder / MODULES).is_symlink() or not (folder / MODULES).is_dir():
            sentence = "An install script failed. Such scripts run with no network."
            raise self.unavailable(sentence, finished, _NOISE.sub("", finished.stdout))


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


def link_modules(installed: Path | None, tree: Path) -> None:
    """ES modules are found only in node_modules. It is a real folder of links, as tools keep their caches in it."""
    folder = tree / MODULES
    mark = folder / _LINKED
    ours = not folder.is_symlink() and mark.is_symlink()
    if ours and mark.readlink() == installed:
        return
    if ours or installed:
        remove(folder)
    if installed:
        folder.mkdir()
        for package in (installed / MODULES).iterdir():
            if package.name != _LINKED:
                (folder / package.name).symlink_to(package)
        mark.symlink_to(installed)
