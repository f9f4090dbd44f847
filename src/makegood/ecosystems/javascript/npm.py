"""npm packages: unpacked with no script run, then built with no network, and linked into each checkout."""

import json
import platform
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from makegood.core.errors import Halt
from makegood.ecosystems.declared import Declared, Requirement, Unavailable
from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.index import npm_index
from makegood.ecosystems.javascript.manifests import (
    MODULES,
    locked_versions,
    npm_requirement,
    read_package_json,
    relocked,
    with_requirement,
)
from makegood.ecosystems.package_manager import PackageManager, Resolution
from makegood.execution.environment import Additions
from makegood.git.disk import remove

_FETCHING = (
    *("--ignore-scripts", "--git=false", "--allow-git=none", "--omit-lockfile-registry-resolved", "--offline=false"),
    *("--no-audit", "--no-fund", "--loglevel=error", "--lockfile-version=3"),
)
_CODE = re.compile(r"^npm (?:error|ERR!) code (\S+)", re.MULTILINE)
_NO_ANSWER = re.compile(
    r"E(5\d\d|40[178]|429|CONN.*|NOTFOUND|AI_.*|.*TIME.*|.*UNREACH|PIPE|PROTO)|.*(CERT|SSL|TLS|UNABLE_TO).*"
)
_NOISE = re.compile(r"^npm (error|ERR!) ?|^.*(complete log|tarball, folder|can also install|_logs/).*\n?", re.MULTILINE)
_LINKED = ".makegood-linked"


class Npm(PackageManager):
    name = label = program = "npm"
    files = "package.json"
    argument = 'Such as "express" or "ws@8".'
    prompt = "Write any package.json first."

    read = staticmethod(read_package_json)
    find_index = staticmethod(npm_index)

    @staticmethod
    def locked(lock: str) -> Resolution | None:
        return Resolution(lock=entries) if (entries := locked_versions(lock)) else None

    @staticmethod
    def parse(text: str) -> Requirement:
        name, _, range = text[1:].partition("@")
        return npm_requirement(text[:1] + name, range)

    @staticmethod
    def file_for(files: Files, requirement: Requirement, *, dev: bool) -> str:
        return "package.json"

    @staticmethod
    def declare(files: Files, requirement: Requirement, *, dev: bool) -> dict[str, str]:
        return {"package.json": with_requirement(files.text("package.json"), requirement, dev)}

    @staticmethod
    def pinned(requirement: Requirement, version: str, file: str) -> Requirement:
        return replace(requirement, range=version)

    @staticmethod
    def relock(files: Files, resolution: Resolution) -> dict[str, str]:
        lock = files.text("package-lock.json")
        return (
            {"package-lock.json": relocked(lock, files.text("package.json"), resolution)}
            if locked_versions(lock)
            else {}
        )

    def attach(self, folder: Path | None, declared: Declared, tree: Path) -> Additions:
        _link_modules(folder, tree)
        if not folder:
            return Additions()
        # After the sandbox's own programs, so that no package can replace a runner.
        return Additions(path_after=(folder / MODULES / ".bin",), readable=(folder,), shown_as={folder: "."})

    def platform(self) -> object:
        return self._node, platform.machine(), platform.libc_ver()

    @cached_property
    def _node(self) -> tuple[str, int]:
        node = shutil.which("node", path=self.sandbox.path)
        if not node or self.sandbox.lacks(["npm"]):
            raise Halt(
                "sandbox_unavailable",
                "The project needs npm packages, and npm is missing.",
                self.sandbox.install_command(["npm"]),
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
        finished = self.online(["npm", *arguments, *_FETCHING, "--prefix", str(work)], work)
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


def _link_modules(installed: Path | None, tree: Path) -> None:
    """Links each package into node_modules, where ES modules must be. It is a real folder, as tools cache in it."""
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


PACKAGE_MANAGER = Npm
