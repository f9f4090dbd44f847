"""Has uv or Poetry, at the project's version, update its lock file and say what that file fixes."""

import re
import tomllib
from abc import ABC, abstractmethod
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlsplit

from packaging.specifiers import SpecifierSet

from makegood.core.text import one_line
from makegood.ecosystems.declared import Declared, Unavailable, noting_faults
from makegood.ecosystems.index import URL_PATTERN
from makegood.ecosystems.package_manager import PackageManager, write_files
from makegood.ecosystems.python.interpreters import Interpreter, uv_program
from makegood.ecosystems.python.manifests import FOR_TESTS, PythonDeclared
from makegood.ecosystems.python.project_file import DYNAMIC_VERSION, other_sources, table_at
from makegood.ecosystems.python.wheels import Wheels
from makegood.execution.progress import tell
from makegood.sandbox import Finished

_INSIDE = Path(__file__).resolve().with_name("inside")
_PUBLIC = ("pypi.org", "files.pythonhosted.org")
_PLACES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_FIND_LINKS")
_EXPORT = "exported.txt"


class LockTool(ABC):
    lock: ClassVar[str]
    env: ClassVar[dict[str, str]]  # for every command, so that the tool uses what is installed as it is
    _extra: ClassVar[str]  # the option that names an extra
    _finished: Finished

    def __init__(self, manager: PackageManager, declared: PythonDeclared, python: Interpreter) -> None:
        self._manager = manager
        self._declared = declared
        self._python = python
        texts = (text.decode() for name, text in declared.manifests.items() if name.endswith("pyproject.toml"))
        self._tables: list[dict[str, Any]] = list(map(tomllib.loads, texts)) or [{}]

    @abstractmethod
    def program(self) -> tuple[Path, list[Path]]:
        """The tool, and what a command must be shown to run it. It is fetched the first time."""

    @abstractmethod
    def _update(self) -> list[str]:
        """The arguments that update the lock file, and build nothing."""

    @abstractmethod
    def _export(self, *, everything: bool) -> list[str]:
        """The arguments that write the locked packages as a requirements file: those for tests, or just the usual."""

    def locked(self, old: str, work: Path) -> tuple[str, str]:
        """The lock file, updated if need be, and the requirements file that it stands for."""
        write_files(project := work / "project", {**self._declared.manifests, **({self.lock: old} if old else {})})
        if self._declared.changed or not old or not (exported := self._exported(project)):
            self._relock(old, project, work)
            if not (exported := self._exported(project)):
                raise self._manager.unavailable(f"{self.lock} cannot be read.", self._finished)
        new = (project / self.lock).read_text()
        new = re.sub(rf'(?m)^version = "{re.escape(DYNAMIC_VERSION)}"\n', "", new)
        return new, exported.read_text()

    def _exported(self, project: Path) -> Path | None:
        for everything in (True, False):  # some groups and extras cannot be installed together
            self._finished = self._manager.offline(
                self._argv(self._export(everything=everything)), project, self._shown
            )
            if self._finished.exit_code == 0:
                (project / _EXPORT).touch()
                return project / _EXPORT
        return None

    def _relock(self, old: str, project: Path, work: Path) -> None:
        """It is updated against PyPI, unless it names the operator's index already: its addresses are delivered."""
        index = self._manager.index
        own = {
            urlsplit(url).netloc.rpartition("@")[2]
            for n in _PLACES
            for url in URL_PATTERN.findall(index.env.get(n, ""))
        }
        texts = [old, *(text.decode() for name, text in self._declared.manifests.items() if name.endswith(".toml"))]
        with noting_faults(unreadable := Declared(), self.lock):
            if outside := [each for text in texts for each in other_sources(text, {*_PUBLIC, *own})]:
                raise Unavailable(f"it cannot be updated, as `{one_line(outside[0], 60)}` is none of your registries.")
        if unreadable.faults:
            raise Unavailable(unreadable.faults[0])
        if not any(other_sources(old, _PUBLIC)):
            index = replace(index, env={name: value for name, value in index.env.items() if name not in _PLACES})
        tell(f"updating {self.lock}")
        if (finished := self._manager.online(self._argv(self._update()), project, self._shown, index)).exit_code != 0:
            raise self._refusal(finished, work)

    def _refusal(self, finished: Finished, work: Path) -> Exception:
        return Wheels(self._manager, self._python, work).refusal(finished)

    def _argv(self, arguments: list[str]) -> list[str]:
        return [str(self.program()[0]), *arguments]

    @property
    def _shown(self) -> list[Path]:
        return [*self.program()[1], *self._python.folders, _INSIDE]

    def _fetched(self, *requirements: str) -> Path:
        def fill(folder: Path) -> None:
            tell(f"fetching {requirements[0]}")
            wheels, readable = Wheels(self._manager, self._python, folder), [uv_program(), *self._python.folders]
            self._manager.offline(wheels.uv("venv", "--allow-existing", "--no-project", "."), folder, readable)
            argv = wheels.uv("pip", "install", "--no-build", "--link-mode=copy", *requirements, python="bin/python")
            if (finished := self._manager.online([*argv, "--compile-bytecode"], folder, readable)).exit_code != 0:
                raise wheels.refusal(finished)

        return self._manager.cache.folder(self._manager.name_for(self._python, requirements), fill)

    def _range(self, table: str, key: str) -> SpecifierSet:
        with noting_faults(Declared(), key):
            return SpecifierSet(re.sub(r"^(?=\d)", "==", table_at(self._tables[0], table).get(key, "")))
        return SpecifierSet()

    def _for_tests(self, *paths: str) -> list[str]:
        return sorted(
            {name for table in self._tables for path in paths for name in table_at(table, path)} & {*FOR_TESTS}
        )

    def _extras(self) -> list[str]:
        named = self._for_tests("project.optional-dependencies", "tool.poetry.extras")
        return ["--all-extras"] if self._declared.all_extras else [f"--{self._extra}={name}" for name in named]


class Uv(LockTool):
    lock = "uv.lock"
    env: ClassVar = {"UV_NO_SYNC": "1", "UV_FROZEN": "1", "UV_OFFLINE": "1"}
    _extra = "extra"

    def program(self) -> tuple[Path, list[Path]]:
        if metadata.version("uv") in (wanted := self._range("tool.uv", "required-version")):
            return uv_program(), [uv_program()]
        return (folder := self._fetched(f"uv{wanted}")) / "bin/uv", [folder]

    def _update(self) -> list[str]:
        return ["lock", "--no-build"]

    def _export(self, *, everything: bool) -> list[str]:
        more = [*self._extras(), *(f"--group={name}" for name in self._for_tests("dependency-groups"))]
        return ["export", "--frozen", "--offline", "--all-packages", f"--output-file={_EXPORT}", *more * everything]

    def _argv(self, arguments: list[str]) -> list[str]:
        options = ["--quiet", "--no-cache", "--no-python-downloads", "--color=never", f"--python={self._python.path}"]
        return ["env", "UV_NO_WRAP=1", *super()._argv(arguments), *options]


class Poetry(LockTool):
    lock = "poetry.lock"
    env: ClassVar = {"POETRY_VIRTUALENVS_CREATE": "false", "POETRY_KEYRING_ENABLED": "false"}
    _extra = "extras"

    def program(self) -> tuple[Path, list[Path]]:
        """The version that wrote the lock file, or the next that the registry has."""
        wanted = self._range("tool.poetry", "requires-poetry") & (f">={self._version}" if self._version else "")
        oldest = ["--resolution=lowest-direct"] * bool(self._version)
        return (folder := self._fetched(f"poetry{wanted}", "poetry-plugin-export>=1.3", *oldest)) / "bin/poetry", [
            folder
        ]

    @property
    def _version(self) -> str:
        found = re.match(r"# .* by Poetry (\d+\.\d+\.\d+) ", self._declared.locks.get(self.lock, ""))
        return found[1] if found else ""

    def _update(self) -> list[str]:
        return ["lock", "--no-plugins", *["--no-update"] * self._version.startswith("1.")]

    def _export(self, *, everything: bool) -> list[str]:
        """`poetry install` takes every group that is not optional."""
        table = self._tables[0]
        groups: dict[str, Any] = {name: {} for name in table_at(table, "dependency-groups")} | table_at(
            table, "tool.poetry.group"
        )
        usual = {name for name, group in groups.items() if not (group.get("optional") or name.startswith("doc"))}
        usual |= {"dev"} if table_at(table, "tool.poetry.dev-dependencies") else set()
        names = usual.union(self._for_tests("tool.poetry.group") * everything)
        return ["export", f"--output={_EXPORT}", *(f"--with={n}" for n in sorted(names)), *self._extras() * everything]

    def _argv(self, arguments: list[str]) -> list[str]:
        python = self.program()[0].with_name("python")
        variables = [*map("=".join, self.env.items()), f"VIRTUAL_ENV={python.parents[1]}"]
        return ["env", *variables, str(python), "-I", str(_INSIDE / "run_poetry.py"), *arguments, "--no-interaction"]

    def _refusal(self, finished: Finished, work: Path) -> Exception:
        if re.search(r"All attempts to connect|Max retries exceeded|\b5\d\d Server Error", finished.stdout):
            return self._manager.unreachable("no answer came")
        return self._manager.unavailable(f"Poetry cannot update {self.lock}.", finished)


LOCK_TOOLS: dict[str, type[Uv | Poetry]] = {"uv": Uv, "poetry": Poetry}
