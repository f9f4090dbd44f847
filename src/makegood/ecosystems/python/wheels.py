"""Gets a wheel for each Python package, through uv. A source archive is first built into one, with no network."""

import hashlib
import io
import json
import re
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from makegood.ecosystems.declared import Unavailable
from makegood.ecosystems.package_manager import PackageManager
from makegood.ecosystems.python.interpreters import Interpreter, uv_program
from makegood.ecosystems.python.requirements import python_requirement
from makegood.execution.progress import tell
from makegood.sandbox import Finished

_INSIDE = Path(__file__).resolve().with_name("inside")
_NEEDS_BUILDING = re.compile(r"Wheels are required for `([\w.-]+)`")
_MISSING = re.compile(
    r"Because (\S+) was not found in the|there is no version of (\S+)|only ([\w.-]+)[<>=]\S* is available"
)
_OUTSIDE = re.compile(r"URL dependenc(?:y|ies)[^`]*`([\w.-]+)")
_NO_ANSWER = re.compile(
    r"(?:status \w+ error|credentials) \((5\d\d|40[178]|429)"
    r"|(Connection refused|timed out|dns error|certificate)"
    r"|(error sending request|Failed to download|Request failed)"
)
_OTHER_FILE = "The registry's file of {} does not have the hash that the project locked."
_LEGACY_BUILD = ["setuptools>=40.8.0", "wheel"]
_MOST_BUILDS = 30
_MOST_LATE_NEEDS = 4


class NoWheel(Unavailable):
    def __init__(self, name: str, cause: Exception) -> None:
        super().__init__(str(cause))
        self.name = name


class Wheels:
    def __init__(self, manager: PackageManager, python: Interpreter, work: Path) -> None:
        self._manager = manager
        self._python = python
        self._work = work
        self._readable = [uv_program(), *python.folders]
        self.hashes: dict[str, tuple[str, ...]] = {}  # by package: those that the project allows its file to have
        (work / "built").mkdir(exist_ok=True)

    def resolve(self, requirements: list[str], preferred: Mapping[str, str], *options: str) -> list[dict[str, Any]]:
        """Resolves to the packages of a pylock.toml. Where uv finds no wheel, one is built, and uv is run again."""
        for _ in range(_MOST_BUILDS):
            finished, packages = self._lock(requirements, preferred, "--no-build", *options)
            if finished.exit_code == 0:
                return packages
            if not (unbuilt := _NEEDS_BUILDING.search(finished.stdout)):
                raise self.refusal(finished)
            name = unbuilt[1]
            versions = re.search(rf"{re.escape(name)}[<>=!~]\S*(?= ha\w+ no usable wheels)", finished.stdout)
            # Without its dependencies, uv has no cause to look into the archive, so it builds nothing.
            finished, packages = self._lock([versions[0] if versions else name], preferred, "--no-deps")
            if not (packages and "sdist" in packages[0]):
                raise NoWheel(name, self.refusal(finished))
            archive = self._download([packages[0]["sdist"]])[0]
            if self.hashes.get(name) and hashlib.sha256(archive.read_bytes()).hexdigest() not in self.hashes[name]:
                raise Unavailable(_OTHER_FILE.format(name))
            self._build(name, archive)
        raise Unavailable(f"These packages need more than {_MOST_BUILDS} builds from source.")

    def list_for_install(self, packages: Sequence[dict[str, Any]]) -> None:
        """Writes the file that `unpack` reads. A wheel that was built here has no hash that the project could know."""
        lines = []
        for package in packages:
            is_built = any("built/" in str(wheel.get("path") or wheel.get("url")) for wheel in package["wheels"])
            hashes = () if is_built else self.hashes.get(package["name"], ())
            lines.append(
                " ".join([f"{package['name']}=={package['version']}", *(f"--hash=sha256:{h}" for h in hashes)])
            )
        (self._work / "install.txt").write_text("\n".join(lines))

    def unpack(self, folder: Path) -> None:
        """Unpacking a wheel runs none of its code, so this may have the network."""
        options = ["--no-build", "--no-deps", "--link-mode=copy", "--index-strategy=unsafe-best-match"]
        options += ["--find-links", str(self._work / "built"), "--requirements", str(self._work / "install.txt")]
        argv = self.uv("pip", "install", *options, python=str(folder / "bin/python"))
        if (finished := self._manager.online(argv, folder, [*self._readable, self._work])).exit_code != 0:
            raise self.refusal(finished)

    def uv(self, *arguments: str, python: str = "", cached: bool = False) -> list[str]:
        options = ["--no-config", "--no-progress", "--no-python-downloads", "--color=never"]
        options.append("--cache-dir=cache" if cached else "--no-cache")
        options += ["--python", python or str(self._python.path)]
        no_index = self._manager.index.env.get("MAKEGOOD_NO_INDEX", "0").lower() not in ("0", "false", "no", "off")
        options += ["--no-index"] * (no_index and "--no-index" not in arguments)
        return ["env", "UV_NO_WRAP=1", str(uv_program()), *arguments, *options]

    def refusal(self, finished: Finished) -> Exception:
        if other := re.search(r"Hash mismatch for `([\w.-]+)", finished.stdout):
            return Unavailable(_OTHER_FILE.format(other[1]))
        if trouble := _NO_ANSWER.search(finished.stdout):
            return self._manager.unreachable(f"HTTP {trouble[1]}" if trouble[1] else trouble[2] or "no answer came")
        if outside := _OUTSIDE.search(finished.stdout):
            return Unavailable(f"A package needs {outside[1]} from outside the registry, which is not fetched.")
        if missing := _missing(finished):
            name = re.split(r"[=<>\[]", missing[0])[0]
            return NoWheel(name, self._manager.unavailable(f"The registry has no {missing[0]}.", finished))
        return self._manager.unavailable("These packages cannot be had.", finished)

    def _lock(
        self, requirements: list[str], preferred: Mapping[str, str], *options: str
    ) -> tuple[Finished, list[dict[str, Any]]]:
        work = self._work
        (work / "wanted.txt").write_text("\n".join(requirements))
        # uv keeps the versions that its output file has, wherever they still fit.
        earlier = "".join(f'[[packages]]\nname = "{name}"\nversion = "{v}"\n' for name, v in preferred.items())
        (lock := work / "pylock.toml").write_text(
            f'lock-version = "1.0"\ncreated-by = "uv"\n{earlier or "packages = []"}'
        )
        options = (*options, "--find-links=built", "--output-file", lock.name)
        argv = self.uv("pip", "compile", "wanted.txt", *options, cached=True)  # it runs again after each build
        # Like pip, take the best version of any index. That hides a refused login, which uv's default reports.
        finished = self._manager.online([*argv, "--index-strategy=unsafe-best-match"], work, self._readable)
        if _missing(finished) and _NO_ANSWER.search(
            (strict := self._manager.online(argv, work, self._readable)).stdout
        ):
            finished = strict
        return finished, tomllib.loads(lock.read_text()).get("packages", []) if finished.exit_code == 0 else []

    def _download(self, archives: list[dict[str, Any]]) -> list[Path]:
        """Downloads files that a pylock.toml lists into a new folder. uv has no command for that."""
        work = self._work
        folder = Path(tempfile.mkdtemp(dir=work))
        (work / "archives.json").write_text(json.dumps(archives, default=str))
        argv = [self._manager.sandbox.python, "-I", "-S", str(_INSIDE / "download.py"), "archives.json", str(folder)]
        if (finished := self._manager.online(argv, work, [_INSIDE])).exit_code != 0:
            raise self._manager.unreachable(
                finished.stdout.strip().rpartition("\n")[2][:60] or "a download was cut off"
            )
        return sorted(folder.iterdir())

    def _build(self, name: str, archive: Path) -> None:
        tell(f"building {name} from its source")
        work = self._work
        begun = work / f"{archive.name}.begun"
        if begun.exists():
            raise Unavailable(f"{name} has no wheel, and its source needs itself or builds something else.")
        begun.touch()
        needs, out = _build_needs(archive), Path(tempfile.mkdtemp(dir=work))
        for _ in range(_MOST_LATE_NEEDS):
            wanted = [str(requirement) for need in needs if (requirement := python_requirement(need))]
            packages = self.resolve(wanted, {}) if wanted else []
            wheels = self._download([wheel for package in packages for wheel in package["wheels"]])
            tools = wheels[0].parent if wheels else archive.parent
            options = ["--wheel", "--offline", "--no-index", "--find-links", str(tools), "--out-dir=.", str(archive)]
            finished = self._manager.offline(self.uv("build", *options), out, [*self._readable, tools, archive])
            # A build can ask for more than its files declare.
            if not (late := [need for need in _missing(finished) if need not in needs]):
                break
            needs = [*needs, *late]
        # The build may have left anything here, and only its own wheel is taken.
        pattern = re.compile(re.sub(r"[-_.]+", "[_.]+", name) + r"-[^/]+\.whl", re.IGNORECASE)
        built = [path for path in out.iterdir() if pattern.fullmatch(path.name) and not path.is_symlink()]
        if finished.exit_code != 0 or len(built) != 1 or not built[0].is_file():
            sentence = f"{name} has no wheel for this machine, and did not build with no network."
            raise NoWheel(name, self._manager.unavailable(sentence, finished))
        built[0].rename(work / "built" / built[0].name)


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
