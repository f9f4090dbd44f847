"""npm packages, through the project's npm, pnpm or Yarn: unpacked with no script run, then built with no network."""

import json
import platform
import posixpath
import re
import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from makegood.core.text import one_line, some_of
from makegood.ecosystems.declared import Declared, Requirement, Unavailable, noting_faults
from makegood.ecosystems.files import Files, is_inside
from makegood.ecosystems.javascript.index import npm_index, registry_for
from makegood.ecosystems.javascript.locks import SafeLock, as_delivered, made_safe
from makegood.ecosystems.javascript.manifests import (
    MANIFEST,
    MODULES,
    NPM_NAME,
    NodeDeclared,
    declares,
    install_folders,
    manifest_of,
    npm_requirement,
    read_packages,
    with_requirement,
)
from makegood.ecosystems.javascript.tools import NPM, PNPM
from makegood.ecosystems.package_manager import Added, PackageManager, Resolution, declared_in, write_files
from makegood.execution.cache import digest
from makegood.execution.environment import Additions
from makegood.execution.progress import tell
from makegood.git.disk import remove, walk
from makegood.sandbox import Finished

_NO_ANSWER = re.compile(
    r"\b(E(5\d\d|40[178]|429|CONN[A-Z]+|NOTFOUND|AI_[A-Z]+|[A-Z]*TIME[A-Z]*|[A-Z]+UNREACH|PIPE|PROTO)"
    r"|[A-Z_]*(CERT_|SSL_|UNABLE_TO)[A-Z_]+|ERR_PNPM_FETCH_(5\d\d|40[178]|429)|YN0041|error sending request"
    r"|(?<=Response Code: )5\d\d|(?:5\d\d|401) (Service Unav|Bad Gate|Internal Serv|Unauthor)\w+)\b"
)
_MISSING = re.compile(r"\bE404|ETARGET|FETCH_404|NO_MATCHING_VERSION|Not found|Couldn't find|YN0035|YN0082")
_OUTSIDE = re.compile(r"EALLOW(GIT|REMOTE)|outside the registry")
_NOISE = re.compile(
    r"^npm (error|ERR!) ?"
    r"|^.*(complete log|tarball, folder|can also install|_logs/|^Progress: |^warning |npm warn).*\n?",
    re.MULTILINE,
)
# They name the registry, or the folder of the install.
_STATE = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".pnpm/lock.yaml", ".pnpm-workspace-state-v1.json")
_PACKAGE_MANIFEST = re.compile(rf"(?:^|/){MODULES}/({NPM_NAME})/package\.json$")


class NodePackages(PackageManager):
    name = label = program = "npm"
    shows_settings = "`npm config list`"
    files = MANIFEST
    argument = 'Such as "express" or "ws@8".'
    prompt = "Write any package.json first."

    folders = staticmethod(install_folders)
    read = staticmethod(read_packages)
    find_index = staticmethod(npm_index)

    @staticmethod
    def parse(text: str) -> Requirement:
        name, _, range = text[1:].partition("@")
        return npm_requirement(text[:1] + name, range)

    def has_any(self, declared: Declared) -> bool:
        return bool(declared.requirements or _node(declared).folders[1:])

    def platform(self, declared: Declared) -> object:
        return self._runtime, _node(declared).tool.package, _node(declared).version, platform.machine()

    def fetch(self, declared: Declared, earlier: Resolution, work: Path) -> Resolution:
        declared = _node(declared)
        name = next((name for name in declared.tool.locks if name in declared.locks), declared.tool.locks[-1])
        old = declared.locks.get(name) or earlier.locks.get(name) or _of_entries(earlier, name)
        project = _stage(declared, work)
        before = self._safe(name, old) if old.strip() else SafeLock("", [])
        write_files(project, {name: before.text} if before.text or name == "yarn.lock" else {})
        self._fetch(self._command(declared, declared.tool.fetch), project, self._tool(declared))
        new = (project / name).read_text() if (project / name).exists() else ""
        if new and (outside := self._added_from_outside(name, new)):
            raise Unavailable(f"A package needs {outside[0]} from outside the registry, which is not fetched.")
        left_out = list(dict.fromkeys([*declared.left_out, *before.left_out]))
        notes = [f"These come from outside the registry, so they are not installed: {some_of(left_out)}."] * bool(
            left_out
        )
        if left_out and declared.changed:
            notes.append(f"{name} names them, so it cannot be updated.")
        locks = {name: as_delivered(name, new, old)} if new and not left_out else {}
        return Resolution(locks=locks, of=digest(declared.manifests, new), notes=tuple(notes))

    def install(self, declared: Declared, resolution: Resolution, work: Path, folder: Path) -> list[str]:
        declared, project = _node(declared), work / "project"
        notes = self._build(declared, project)
        for name in (posixpath.join(member, MODULES) for member in declared.folders):
            if (project / name).is_dir() and (project / name).resolve() == project / name:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (project / name).rename(folder / name)
        for name in _STATE:
            if (path := folder / MODULES / name).parent.resolve() == path.parent:
                remove(path)
        version = self.offline(["node", "--version"], work).stdout.strip().lstrip("v")
        if declared.node and int(version.partition(".")[0]) < int(declared.node):
            notes.append(f"The project asks for Node.js {declared.node} or later, and this machine has {version}.")
        return notes

    def attach(self, declared: Declared, folder: Path, tree: Path, inside: Path) -> Additions:
        declared, tool = _node(declared), self._tool(_node(declared))
        names = (posixpath.join(member, MODULES) for member in declared.folders)
        bins = [above / MODULES / ".bin" for above in (inside, *inside.parents) if above.is_relative_to(tree)]
        return Additions(
            path_before=tuple(each / MODULES / ".bin" for each in tool),
            path_after=tuple(bins),  # so that no package can replace node
            env=declared.tool.env,
            readable=(folder, *tool),
            shown_as={folder: "."},
            copies={name: folder / name for name in names if (folder / name).is_dir()},
        )

    def add(
        self,
        files: Files,
        member: str,
        requirements: Sequence[Requirement],
        dev: bool,
        work: Path,
        resolve: Callable[[Mapping[str, str]], Resolution],
    ) -> Added:
        file, own = posixpath.join(member, MANIFEST), files.within(member)
        new = [each for each in requirements if each.range or not declares(own, each.name)]
        text, told = (
            files.text(file),
            [f"{each.name} was declared already." for each in requirements if each not in new],
        )
        for requirement in self._exact(new, work) if new else ():
            text = with_requirement(text, requirement, dev)
            told.append(declared_in(requirement, file))
        return Added(edits={file: text} if new else {}, told=tuple(told))

    def _exact(self, requirements: Sequence[Requirement], work: Path) -> list[Requirement]:
        """The versions that npm picks, which are the newest that run on this Node.js."""
        self.require("npm")
        (work / MANIFEST).write_text(json.dumps({"dependencies": {r.name: r.range or "*" for r in requirements}}))
        self._fetch([*NPM.fetch.split(), "--package-lock-only", "--legacy-peer-deps"], work, [])
        entries = json.loads((work / "package-lock.json").read_text())["packages"]
        return [replace(each, range=entries[f"{MODULES}/{each.name}"]["version"]) for each in requirements]

    @cached_property
    def _runtime(self) -> tuple[str, int]:
        self.require("npm")
        node = Path(shutil.which("node", path=self.sandbox.path) or "")
        return str(node.resolve()), node.stat().st_mtime_ns

    def _tool(self, declared: NodeDeclared) -> list[Path]:
        """The folder in which the project's tool is installed, unless it is the machine's own npm."""
        package = f"{declared.tool.package}@{declared.version}"

        def fill(folder: Path) -> None:
            tell(f"fetching {declared.tool.program} {declared.version}")
            self._fetch([*NPM.fetch.split(), "--prefix", str(folder), package], folder, [])
            remove(folder / MODULES / ".package-lock.json")

        return [self.cache.folder(self.name_for(package, platform.machine()), fill)] if declared.version else []

    def _command(self, declared: NodeDeclared, command: str) -> list[str]:
        variables = {**declared.tool.env, **declared.tool.fetch_env, "npm_config_offline": "false"}
        # node-gyp would download the headers that lie beside node.
        variables["npm_config_nodedir"] = str(Path(self._runtime[0]).parent.parent)
        program, *arguments = command.split()
        own = [
            str(each / MODULES / ".bin" / program) for each in self._tool(declared) if program == declared.tool.program
        ]
        # Through a shell, since pnpm's launcher has no `#!` line.
        return ["env", *map("=".join, variables.items()), "sh", "-c", '"$@"', "sh", *(own or [program]), *arguments]

    def _fetch(self, argv: list[str], folder: Path, readable: list[Path]) -> None:
        if (finished := self.online(argv, folder, readable)).exit_code == 0:
            return
        printed = _NOISE.sub("", finished.stdout)
        if trouble := _NO_ANSWER.search(printed):
            raise self.unreachable(trouble[0])
        sentence = "These packages cannot be installed."
        sentence = "The registry has no such package." if _MISSING.search(printed) else sentence
        sentence = "A package needs another from outside the registry." if _OUTSIDE.search(printed) else sentence
        if old := re.search(r"requires at least (Node\.js v[\d.]+)", finished.stdout):
            sentence = f"The project's package manager needs {old[1]} or later."
        raise self.unavailable(sentence, finished, printed)

    def _safe(self, name: str, text: str) -> SafeLock:
        with noting_faults(unreadable := Declared(), name):
            return made_safe(name, text, lambda package: registry_for(self.index, package))
        raise Unavailable(unreadable.faults[0])

    def _added_from_outside(self, name: str, text: str) -> list[str]:
        entries = json.loads(text).get("packages", {}).items() if name.endswith(".json") else ()
        addressed = [key.rpartition(f"{MODULES}/")[2] for key, e in entries if "resolved" in e and not e.get("link")]
        return addressed + self._safe(name, text).left_out

    def _build(self, declared: NodeDeclared, project: Path) -> list[str]:
        """Runs install scripts. Many fail only because they download something that tests do without."""
        if not (names := _with_install_scripts(project)):
            return []
        command, tool = self._command(declared, declared.tool.build), self._tool(declared)
        failed: dict[str, Finished] = {}
        # pnpm picks for itself the packages whose scripts the project allows.
        for name in [""] if declared.tool is PNPM else names:
            tell(f"running the install script of {name or some_of(names)}")
            if (finished := self.offline([*command, *filter(None, [name])], project, tool)).exit_code != 0:
                failed[name or "a package"] = finished
        return [
            f"The install script of {name} failed; such scripts run with no network. "
            + one_line(str(self.unavailable("", finished, _NOISE.sub("", finished.stdout)[-400:])), 400)
            for name, finished in failed.items()
        ]


def _node(declared: Declared) -> NodeDeclared:
    assert isinstance(declared, NodeDeclared)
    return declared


def _stage(declared: NodeDeclared, work: Path) -> Path:
    """Writes the manifests, and an empty file for each member's programs, as only those that exist are linked."""
    write_files(project := work / "project", declared.manifests)
    for member in declared.folders[1:]:
        programs = manifest_of(Files.of(project / member)).get("bin") or {}
        for path in map(str, programs.values() if isinstance(programs, dict) else [programs]):
            if is_inside(path) and not (project / member / path).exists():
                write_files(project / member, {path: ""})
    return project


def _of_entries(earlier: Resolution, name: str) -> str:
    return json.dumps({"lockfileVersion": 3, "packages": earlier.lock}) if earlier.lock and ".json" in name else ""


def _with_install_scripts(project: Path) -> list[str]:
    names: dict[str, None] = {}
    for path, status in walk(project, lambda path: path == ".store"):
        if (found := _PACKAGE_MANIFEST.search(path)) and stat.S_ISREG(status.st_mode):
            has_script = re.search(rb'"(pre|post)?install"\s*:', (project / path).read_bytes())
            if has_script or (project / path).with_name("binding.gyp").exists():
                names[found[1]] = None
    return list(names)


PACKAGE_MANAGER = NodePackages
