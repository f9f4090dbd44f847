"""Python packages, through uv. Only wheels are installed: a source archive is first built into one, with no network."""

import io
import json
import platform
import re
import shlex
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from makegood.ecosystems.declared import Declared, Requirement, Unavailable
from makegood.ecosystems.package_manager import PackageManager, Resolution
from makegood.ecosystems.python.declaring import declaring, file_for
from makegood.ecosystems.python.index import python_index
from makegood.ecosystems.python.inside.project_paths import SOURCES
from makegood.ecosystems.python.manifests import PythonDeclared, read_manifests
from makegood.ecosystems.python.own_package import OwnPackage, simulated_install, write_version_file
from makegood.ecosystems.python.requirements import python_requirement
from makegood.execution.environment import Additions
from makegood.sandbox import Finished

SITE = f"lib/python{sysconfig.get_python_version()}{'t' * ('t' in sys.abiflags)}/site-packages"
_INSIDE = Path(__file__).resolve().with_name("inside")
_NEEDS_BUILDING = re.compile(r"Wheels are required for `([\w.-]+)`")
_MISSING = re.compile(
    r"Because (\S+) was not found in the|there is no version of (\S+)|only ([\w.-]+)[<>=]\S* is available"
)
_OUTSIDE = re.compile(r"URL dependenc(?:y|ies)[^`]*`([\w.-]+)")
_NO_ANSWER = re.compile(
    r"(?:status \w+ error|credentials) \((5\d\d|40[178]|429)"
    r"|(Connection refused|timed out|dns error|certificate|Hash mismatch)"
    r"|(error sending request|Failed to download|Request failed)"
)
_LEGACY_BUILD = ["setuptools>=40.8.0", "wheel"]
_MOST_BUILDS = 30
_MOST_LATE_NEEDS = 4


class PythonPackages(PackageManager):
    name = "python"
    label = "Python"
    program = "pip"
    files = "requirements*.txt, pyproject.toml"
    argument = 'Requirements, such as "flask" or "django>=5,<6".'
    prompt = "Write any pyproject.toml first; it writes requirements.txt itself."

    read = staticmethod(read_manifests)
    find_index = staticmethod(python_index)
    parse = staticmethod(python_requirement)
    file_for = staticmethod(file_for)
    declare = staticmethod(declaring)

    @staticmethod
    def pinned(requirement: Requirement, version: str, file: str) -> Requirement:
        # Others install a package beside their own, so pyproject.toml gets `>=` unless a range was asked for.
        floor = file == "pyproject.toml" and not requirement.range and "+" not in version
        return replace(requirement, range=f"{'>=' if floor else '=='}{version}")

    def is_built_in(self, requirement: Requirement) -> bool:
        return requirement.label == "pytest" and metadata.version("pytest") in SpecifierSet(requirement.range)

    def to_install(self, declared: Declared) -> list[Requirement] | None:
        if not all(map(self.is_built_in, declared.requirements)):
            return declared.requirements
        return [] if _own_package(declared) else None

    def platform(self) -> object:
        return self.sandbox.python, sys.version, platform.machine(), platform.libc_ver(), _paths_module()

    def fetch(self, requirements: Sequence[Requirement], earlier: Resolution, work: Path) -> Resolution:
        if not requirements:
            return Resolution()
        (work / "built").mkdir(exist_ok=True)
        packages = self._resolve(list(map(str, requirements)), earlier.versions, work)
        return Resolution(versions={package["name"]: package["version"] for package in packages})

    def install(self, resolution: Resolution, work: Path, folder: Path) -> None:
        self._lay_out(folder)
        if not resolution.versions:
            return
        # Unpacking a wheel runs none of its code, so this may have the network. Compiling comes after.
        options = ["--no-build", "--link-mode=copy", "--requirements", str(work / "pylock.toml")]
        argv = self._uv("pip", "install", *options, python=str(folder / "bin/python"))
        if (finished := self.online(argv, folder, [_uv_program(), work])).exit_code != 0:
            raise self._refusal(finished)
        self.offline([self.sandbox.python, "-I", "-S", "-m", "compileall", "-qq", SITE], folder)

    def attach(self, folder: Path | None, declared: Declared, tree: Path) -> Additions:
        if not folder:
            return Additions()
        additions = Additions(
            path_before=(folder / "bin",),
            env={"VIRTUAL_ENV": str(folder)},
            readable=(folder,),
            interpreter=str(folder / "bin/python"),
            libraries=(folder / SITE,),
            shown_as={folder: "$VIRTUAL_ENV"},
        )
        if not (own_package := _own_package(declared)):
            return additions
        own = simulated_install(self.cache, own_package)
        write_version_file(self.sandbox, own_package, tree, self.stop)
        env = {**additions.env, SOURCES: f"{tree / own_package.source}\n{own / 'site'}"}
        return replace(additions, path_after=(own / "bin",), env=env, readable=(folder, own))

    def _resolve(self, requirements: list[str], preferred: Mapping[str, str], work: Path) -> list[dict[str, Any]]:
        """Resolves to the packages of a pylock.toml. Where uv finds no wheel, one is built, and uv is run again."""
        for _ in range(_MOST_BUILDS):
            finished, packages = self._lock(requirements, preferred, work, "--no-build")
            if finished.exit_code == 0:
                return packages
            if not (unbuilt := _NEEDS_BUILDING.search(finished.stdout)):
                raise self._refusal(finished)
            name = unbuilt[1]
            versions = re.search(rf"{re.escape(name)}[<>=!~]\S*(?= ha\w+ no usable wheels)", finished.stdout)
            # Without its dependencies, uv has no cause to look into the archive, so it builds nothing.
            finished, packages = self._lock([versions[0] if versions else name], preferred, work, "--no-deps")
            if not (packages and "sdist" in packages[0]):
                raise self._refusal(finished)
            self._build(name, self._download([packages[0]["sdist"]], work)[0], work)
        raise Unavailable(f"These packages need more than {_MOST_BUILDS} builds from source.")

    def _lock(
        self, requirements: list[str], preferred: Mapping[str, str], work: Path, option: str
    ) -> tuple[Finished, list[dict[str, Any]]]:
        (work / "wanted.txt").write_text("\n".join(requirements))
        # uv keeps the versions that its output file has, wherever they still fit.
        earlier = "".join(f'[[packages]]\nname = "{name}"\nversion = "{v}"\n' for name, v in preferred.items())
        (lock := work / "pylock.toml").write_text(
            f'lock-version = "1.0"\ncreated-by = "uv"\n{earlier or "packages = []"}'
        )
        argv = self._uv("pip", "compile", "wanted.txt", option, "--find-links=built", "--output-file", lock.name)
        # Like pip, take the best version of any index. That hides a refused login, which uv's default reports.
        finished = self.online([*argv, "--index-strategy=unsafe-best-match"], work, [_uv_program()])
        if _missing(finished) and _NO_ANSWER.search((strict := self.online(argv, work, [_uv_program()])).stdout):
            finished = strict
        return finished, tomllib.loads(lock.read_text()).get("packages", []) if finished.exit_code == 0 else []

    def _download(self, archives: list[dict[str, Any]], work: Path) -> list[Path]:
        """Downloads files that a pylock.toml lists into a new folder. uv has no command for that."""
        folder = Path(tempfile.mkdtemp(dir=work))
        (work / "archives.json").write_text(json.dumps(archives, default=str))
        argv = [self.sandbox.python, "-I", "-S", str(_INSIDE / "download.py"), "archives.json", str(folder)]
        if (finished := self.online(argv, work, [_INSIDE])).exit_code != 0:
            raise self.unreachable(finished.stdout.strip().rpartition("\n")[2][:60] or "a download was cut off")
        return sorted(folder.iterdir())

    def _build(self, name: str, archive: Path, work: Path) -> None:
        begun = work / f"{archive.name}.begun"
        if begun.exists():
            raise Unavailable(f"{name} has no wheel, and its source needs itself or builds something else.")
        begun.touch()
        needs, out = _build_needs(archive), Path(tempfile.mkdtemp(dir=work))
        for _ in range(_MOST_LATE_NEEDS):
            wanted = [str(requirement) for need in needs if (requirement := python_requirement(need))]
            packages = self._resolve(wanted, {}, work) if wanted else []
            wheels = self._download([wheel for package in packages for wheel in package["wheels"]], work)
            tools = wheels[0].parent if wheels else archive.parent
            options = ["--wheel", "--offline", "--no-index", "--find-links", str(tools), "--out-dir=.", str(archive)]
            finished = self.offline(self._uv("build", *options), out, [_uv_program(), tools, archive])
            # A build can ask for more than its files declare.
            if not (late := [need for need in _missing(finished) if need not in needs]):
                break
            needs = [*needs, *late]
        # The build may have left anything here, and only its own wheel is taken.
        pattern = re.compile(re.sub(r"[-_.]+", "[_.]+", name) + r"-[^/]+\.whl", re.IGNORECASE)
        built = [path for path in out.iterdir() if pattern.fullmatch(path.name) and not path.is_symlink()]
        if finished.exit_code != 0 or len(built) != 1 or not built[0].is_file():
            raise self.unavailable(
                f"{name} has no wheel for this machine, and did not build with no network.", finished
            )
        built[0].rename(work / "built" / built[0].name)

    def _uv(self, *arguments: str, python: str = "") -> list[str]:
        options = ["--no-config", "--no-cache", "--no-progress", "--no-python-downloads", "--color=never"]
        options += ["--python", python or self.sandbox.python]
        no_index = self.index.env.get("MAKEGOOD_NO_INDEX", "0").lower() not in ("0", "false", "no", "off")
        options += ["--no-index"] * (no_index and "--no-index" not in arguments)
        return ["env", "UV_NO_WRAP=1", str(_uv_program()), *arguments, *options]

    def _refusal(self, finished: Finished) -> Exception:
        if trouble := _NO_ANSWER.search(finished.stdout):
            return self.unreachable(f"HTTP {trouble[1]}" if trouble[1] else trouble[2] or "no answer came")
        if outside := _OUTSIDE.search(finished.stdout):
            return Unavailable(f"A package needs {outside[1]} from outside the registry, which is not fetched.")
        missing = _missing(finished)
        return self.unavailable(
            f"The registry has no {missing[0]}." if missing else "These packages cannot be had.", finished
        )

    def _lay_out(self, folder: Path) -> None:
        """Creates a virtual environment that links to the exact path of the sandbox's interpreter."""
        python = Path(self.sandbox.python)
        (folder / SITE).mkdir(parents=True)
        (folder / "bin").mkdir()
        (folder / "lib64").symlink_to("lib")
        (folder / "pyvenv.cfg").write_text(f"home = {python.parent}\ninclude-system-site-packages = false\n")
        for name in ("python", "python3", f"python{sysconfig.get_python_version()}"):
            (folder / "bin" / name).symlink_to(python)
        (folder / "bin/pytest").write_text(
            f'#!/bin/sh\nexec {shlex.quote(str(folder / "bin/python"))} -m pytest "$@"\n'
        )
        (folder / "bin/pytest").chmod(0o755)
        (folder / SITE / "_makegood_paths.py").write_text(_paths_module())
        (folder / SITE / "~makegood.pth").write_text("import _makegood_paths; _makegood_paths.extend()\n")


@cache
def _uv_program() -> Path:
    return Path(find_uv_bin()).resolve()


def _own_package(declared: Declared) -> OwnPackage | None:
    return declared.own_package if isinstance(declared, PythonDeclared) else None


def _missing(finished: Finished) -> list[str]:
    return ["".join(groups) for groups in _MISSING.findall(finished.stdout)]


def _build_needs(archive: Path) -> list[str]:
    """The build requirements in the archive's pyproject.toml. Nothing in the archive is run."""
    try:
        if zipfile.is_zipfile(archive):
            [file] = [top / "pyproject.toml" for top in zipfile.Path(archive).iterdir()]
            text = file.read_text()
        else:
            with tarfile.open(archive) as opened:
                [member] = [each for each in opened if re.fullmatch(r"[^/]+/pyproject\.toml", each.name)]
                text = (opened.extractfile(member) or io.BytesIO()).read(1_000_000).decode()
        return [str(need) for need in tomllib.loads(text)["build-system"]["requires"]]
    except (OSError, ValueError, KeyError, TypeError, RecursionError, tarfile.TarError, zipfile.BadZipFile):
        return _LEGACY_BUILD


def _paths_module() -> str:
    return (_INSIDE / "project_paths.py").read_text()


PACKAGE_MANAGER = PythonPackages
