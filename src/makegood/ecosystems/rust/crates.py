"""Rust crates, through Cargo. It copies their source, and they are compiled only by the commands that use them."""

import os
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from makegood.ecosystems.declared import Declared, Requirement, Unavailable, not_plain, noting_faults
from makegood.ecosystems.files import Files, matching
from makegood.ecosystems.index import Index, identity_of, network_variables, with_home
from makegood.ecosystems.package_manager import Added, PackageManager, Resolution, declared_in, write_files
from makegood.execution.cache import digest
from makegood.execution.environment import Additions
from makegood.sandbox.host import real_program

_MANIFEST, _LOCK = "Cargo.toml", "Cargo.lock"
_SECTIONS = ("dependencies", "dev-dependencies", "build-dependencies")
_TARGETS = {"bin": "src/bin", "test": "tests", "bench": "benches", "example": "examples"}
_CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"
_NO_ANSWER = re.compile(r"got (5\d\d|40[178]|429)|(Could(?:n't| not) (?:resolve|connect)|[Tt]imeout|certificate)")
_VENDORED = '[source.crates-io]\nreplace-with = "copied"\n\n[source.copied]\ndirectory = "crates"\n'


class _Crate(Requirement):
    def __str__(self) -> str:
        return f"{self.name}@{self.range}" if self.range else self.name

    @property
    def label(self) -> str:
        return self.name


def manifest_of(files: Files) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return tomllib.loads(files.text(_MANIFEST))
    return {}


def workspaces_of(project: Files) -> list[str]:
    """The folders in which Cargo is run: each workspace, and each package that is a member of none."""
    roots, members = [], set[str]()
    for folder in project.packages_with(_MANIFEST):
        if folder not in members:
            roots.append(folder)
            with noting_faults(Declared(), _MANIFEST):
                members |= {posixpath.join(folder, each) for each in _members(project.within(folder))}
    return roots


def _members(files: Files) -> list[str]:
    """The folders of a workspace's members, and of the packages that they name by path."""
    folders = ["", *matching(files.folders_with(_MANIFEST), manifest_of(files).get("workspace", {}).get("members", []))]
    for folder in folders:
        paths = (spec["path"] for _, spec in _dependencies(manifest_of(files.within(folder))) if "path" in spec)
        local = {posixpath.normpath(posixpath.join(folder, path)).removesuffix(".") for path in paths} - set(folders)
        folders += [each for each in sorted(local) if posixpath.join(each, _MANIFEST) in files.names]
    return folders


def _dependencies(manifest: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    holders = [manifest, manifest.get("workspace", {}), *manifest.get("target", {}).values()]
    tables = [holder.get(name, holder.get(name.replace("-", "_"), {})) for holder in holders for name in _SECTIONS]
    for table in (*tables, *manifest.get("patch", {}).values(), manifest.get("replace", {})):
        for name, spec in table.items():
            yield name, spec if isinstance(spec, dict) else {"version": spec}


class Crates(PackageManager):
    name = program = "cargo"
    label = "Rust"
    shows_settings = "~/.cargo/config.toml"
    files = _MANIFEST
    argument = 'Crates, such as "regex" or "serde@1 +derive".'
    prompt = "Write any Cargo.toml first."

    @staticmethod
    def read(files: Files) -> Declared:
        declared = Declared()
        for root in workspaces_of(files):
            folders = [""]
            with noting_faults(declared, posixpath.join(root, _MANIFEST)):
                folders = _members(files.within(root))
            for folder in (posixpath.join(root, each).rstrip("/") for each in folders):
                with noting_faults(declared, name := posixpath.join(folder, _MANIFEST)):
                    _read_package(files, name, declared)
            if (lock := posixpath.join(root, _LOCK)) in files.names:
                declared.locks[lock] = files.text(lock)
        return declared

    @staticmethod
    def find_index() -> Index:
        home, settings = Path(with_home(os.environ.get("CARGO_HOME") or "~/.cargo")), {}
        with suppress(OSError, ValueError):
            settings = tomllib.loads((home / "config.toml").read_text())
        kept: dict[str, Any] = {
            name: settings[name] for name in ("source", "registries", "http", "net") if name in settings
        }
        places = [str(kept.get(name, "")) for name in ("source", "registries")]
        text = tomlkit.dumps(kept).replace(' = "', '="')
        return Index(network_variables(), identity_of(places), {".cargo/config.toml": text})

    @staticmethod
    def parse(text: str) -> Requirement:
        if not (found := re.fullmatch(r"(\w[\w-]*)(?:@([\w.^~<>=*,+-]+))?((?: +\+\w[\w-]*)*)", text, re.ASCII)):
            raise not_plain(text)
        return _Crate("cargo", found[1], found[2] or "", tuple(found[3].replace("+", " ").split()))

    def platform(self, declared: Declared) -> object:
        self.require("cargo")
        return str(real_program("cargo", "rustup"))

    def fetch(self, declared: Declared, earlier: Resolution, work: Path) -> Resolution:
        roots = self._stage(declared, earlier.locks | declared.locks, work)
        first, *others = (posixpath.join("project", root, _MANIFEST) for root in roots)
        options = ["--versioned-dirs", "--respect-source-config", *(f"--sync={other}" for other in others)]
        self._cargo(work, "vendor", f"--manifest-path={first}", *options, "crates")
        locks = {(name := posixpath.join(root, _LOCK)): (work / "project" / name).read_text() for root in roots}
        return Resolution(locks=locks, of=digest(locks))

    def install(self, declared: Declared, resolution: Resolution, work: Path, folder: Path) -> list[str]:
        (work / "crates").mkdir(exist_ok=True)
        (work / "crates").rename(folder / "crates")
        write_files(folder, {"home/config.toml": _VENDORED})
        return []

    def attach(self, declared: Declared, folder: Path, tree: Path, inside: Path) -> Additions:
        """As at home, crates lie outside the project."""
        return Additions(env={"CARGO_HOME": str(folder / "home")}, readable=(folder,), shown_as={folder: "$CARGO_HOME"})

    def add(
        self,
        files: Files,
        member: str,
        requirements: Sequence[Requirement],
        dev: bool,
        work: Path,
        resolve: Callable[[Mapping[str, str]], Resolution],
    ) -> Added:
        declared, name = self.read(files), posixpath.join(member, _MANIFEST)
        if name not in declared.manifests:
            raise Unavailable(f"Write {name} first.")
        self.require("cargo")
        self._stage(declared, declared.locks, work)
        for each in requirements:
            options = [*["--dev"] * dev, *(f"--features={feature}" for feature in each.extras)]
            self._cargo(work, "add", f"--manifest-path=project/{name}", *options, str(each))
        text = (work / "project" / name).read_text()
        ranges = {crate: spec.get("version", "") for crate, spec in _dependencies(tomllib.loads(text))}
        told = (declared_in(_Crate("cargo", each.name, ranges.get(each.name, "")), name) for each in requirements)
        return Added(edits={name: text}, told=tuple(told))

    def _stage(self, declared: Declared, locks: Mapping[str, str], work: Path) -> list[str]:
        """Writes the manifests and lock files, and returns the folder of each workspace."""
        sources = {found for text in locks.values() for found in re.findall(r'(?m)^source = "(.*)"', text)}
        if outside := next((fault for fault in declared.faults), None) or sources - {_CRATES_IO}:
            why = outside if isinstance(outside, str) else f"{_LOCK} names a crate from outside the registry."
            raise Unavailable(f"{why} Cargo cannot leave out one crate, so none is fetched.")
        write_files(work / "project", {**declared.manifests, **locks})
        return workspaces_of(Files.of(work / "project"))

    def _cargo(self, work: Path, *arguments: str) -> None:
        """Neither `vendor` nor `add` compiles anything, so no build script or macro runs."""
        # Its own git client would clone from any host.
        variables = ["CARGO_NET_OFFLINE=false", "CARGO_NET_GIT_FETCH_WITH_CLI=true"]
        if (finished := self.online(["env", *variables, "cargo", *arguments], work)).exit_code == 0:
            return
        if trouble := _NO_ANSWER.search(finished.stdout):
            raise self.unreachable(f"HTTP {trouble[1]}" if trouble[1] else trouble[2])
        missing = re.search(r"no matching package|could not be found|failed to select", finished.stdout)
        raise self.unavailable(
            "The registry has no such crate." if missing else "Cargo refused these crates.", finished
        )


def _read_package(files: Files, name: str, declared: Declared) -> None:
    manifest, folder = tomllib.loads(files.text(name)), posixpath.dirname(name)
    declared.manifests[name] = files.text(name).encode()
    for crate, spec in _dependencies(manifest):
        if outside := next((key for key in ("git", "registry", "registry-index") if key in spec), None):
            declared.faults.append(f"{name}: {not_plain(f'{crate} = {{ {outside} = … }}')}")
        if "path" not in spec and not spec.get("workspace"):
            declared.requirements.append(
                _Crate("cargo", spec.get("package", crate), spec.get("version", ""), file=name)
            )
    # Cargo refuses a package whose targets have no files. They stay empty.
    named = [
        each.get("path") or f"{usual}/{each['name']}.rs"
        for k, usual in _TARGETS.items()
        for each in manifest.get(k, [])
    ]
    for path in (manifest.get("lib", {}).get("path", "src/lib.rs"), *named) if "package" in manifest else ():
        if path.endswith(".rs"):
            declared.manifests[posixpath.join(folder, path)] = b""


PACKAGE_MANAGER = Crates
