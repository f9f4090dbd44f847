"""Reads the files in which Python projects declare their packages. None of them is run."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.utils import canonicalize_name

from makegood.ecosystems.declared import Declared, Requirement, noting_faults
from makegood.ecosystems.files import Files, matching
from makegood.ecosystems.linter import automation_of
from makegood.ecosystems.python.interpreters import version_for
from makegood.ecosystems.python.own_package import OwnPackage
from makegood.ecosystems.python.project_file import as_given_to_tools, pyproject_of, table_at
from makegood.ecosystems.python.requirements import python_requirement

_TESTING = ("test", "tests", "testing")
_DEVELOPING = ("dev", "develop", "development", "lint", "linting", "style", "typing", "types", "typecheck", "mypy")
FOR_TESTS = (*_TESTING, *_DEVELOPING)  # the groups and extras that are installed
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
PINS = "requirements.lock"
_REQUIREMENTS = re.compile(
    r"requirements[^/]*\.txt|(dev|tests?)[-_]requirements\.txt|requirements/(base|common|main|dev|tests?|testing)\.txt"
)
_NOT_FOR_TESTS = re.compile(r"[-_.](docs?|rtd|lint|min|minimum|release)[-_.]")
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*([\w./-]+)")
_CONSTRAINTS = re.compile(r"(?:-c|--constraint)[ =]*([\w./-]+)")
_ITSELF = re.compile(r"(?:-e +)?\./?\[([\w, -]+)\]")
_ENTRY_POINT = re.compile(r"\w[\w.-]{0,99}=\w[\w.]*(:\w[\w.]*)?", re.ASCII)
_MODULE = re.compile(r"(\w{1,100}/){0,9}\w{1,100}\.py", re.ASCII)


@dataclass
class PythonDeclared(Declared):
    own_packages: list[OwnPackage] = field(default_factory=list)
    tool: str = ""  # "uv" or "poetry", if the project uses one
    python: str = ""  # the range of versions that it runs on
    preferred_python: str = ""  # from .python-version
    pins: dict[str, str] = field(default_factory=dict)  # from files of constraints
    all_extras: bool = False


def install_folders(project: Files) -> list[str]:
    """Where the root is a project itself, a subfolder counts only if it has a lock file of its own."""
    members = members_of(project)
    is_whole = any(name in project.names for name in ("setup.py", "requirements.txt")) or bool(
        pyproject_of(project).get("project")
    )
    apart = project.packages_with("uv.lock", "poetry.lock") if is_whole else project.packages_with(*MANIFESTS)
    return ["", *(folder for folder in apart if folder and folder not in members)]


def members_of(files: Files) -> list[str]:
    """The folders of the uv workspace that has its root here."""
    workspace = table_at(pyproject_of(files), "tool.uv.workspace")
    with noting_faults(Declared(), "pyproject.toml"):
        globs = [*workspace.get("members", []), *(f"!{glob}" for glob in workspace.get("exclude", []))]
        return matching(files.folders_with("pyproject.toml"), globs)
    return []


def read_manifests(files: Files) -> PythonDeclared:
    declared, members = _read(files), members_of(files)
    for member in members:
        other = _read(files.within(member))
        declared.requirements += [replace(each, file=f"{member}/{each.file}") for each in other.requirements]
        declared.faults += [f"{member}/{fault}" for fault in other.faults]
        declared.own_packages += [replace(each, folder=member) for each in other.own_packages]
        declared.python = ",".join(filter(None, (declared.python, other.python)))
    own = {each.name for each in declared.own_packages}
    declared.requirements = [each for each in declared.requirements if each.name not in own]
    declared.locks = {name: files.text(name) for name in ("uv.lock", "poetry.lock", PINS) if name in files.names}
    poetry = table_at(pyproject_of(files), "tool.poetry")
    if "uv.lock" in files.names:
        declared.tool = "uv"
    elif "poetry.lock" in files.names or poetry.keys() & {"dependencies", "dev-dependencies", "group"}:
        declared.tool = "poetry"
    if declared.requirements or any(name in files.names for name in MANIFESTS):
        listed = (f"{each} {each.for_developers} {each.hashes}" for each in declared.requirements)
        declared.manifests["wanted"] = "\n".join(sorted({*listed, *map(str, declared.pins.items())})).encode()
    for folder in ("", *members):
        if (name := posixpath.join(folder, "pyproject.toml")) in files.names:
            with noting_faults(Declared(), name):
                declared.manifests[name] = as_given_to_tools(pyproject_of(files.within(folder)))
    declared.all_extras = "--all-extras" in automation_of(files)
    return declared


def pins_in(text: str) -> dict[str, str]:
    return {canonicalize_name(name): version for name, version in re.findall(r"(?m)^([\w.-]+)==([\w.!+]+)", text)}


def _read(files: Files) -> PythonDeclared:
    reader = _Reader(files)
    steps = [("pyproject.toml", reader.pyproject), ("setup.cfg", reader.setup_cfg), ("setup.py", reader.setup_py)]
    steps += [(name, reader.requirements) for name in sorted(filter(is_requirements, files.names))]
    for name, step in steps:
        if name in files.names:
            with noting_faults(reader.declared, name):
                step(name)
    return reader.finish()


def is_requirements(name: str) -> bool:
    return bool(_REQUIREMENTS.fullmatch(name)) and not _NOT_FOR_TESTS.search(name)


class _Reader:
    def __init__(self, files: Files) -> None:
        version = re.match(r"\s*(3\.\d+)", files.text(".python-version"))
        self.declared = PythonDeclared(preferred_python=version[1] if version else "")
        self._files = files
        self._read: set[str] = set()
        self._about: dict[str, str] = {}
        self._entry_points: list[tuple[str, str]] = []  # (group, `name = target`)
        self._sources: list[str] = []
        self._own_extras: list[str] = []
        self._version_file = ""
        self._extras: dict[str, tuple[str, list[str]]] = {}

    def requirements(self, name: str) -> None:
        if name in self._read:
            return
        self._read.add(name)
        for line in _lines(self._files.text(name)):
            included = _INCLUDE.fullmatch(line)
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), included[1])) if included else ""
            if included and self._files.read(path) is not None:
                self.requirements(path)
            elif constraints := _CONSTRAINTS.fullmatch(line):
                self.declared.pins |= pins_in(self._files.text(posixpath.join(posixpath.dirname(name), constraints[1])))
            elif itself := _ITSELF.fullmatch(line):
                self._own_extras += itself[1].replace(",", " ").split()
            else:
                hashes = tuple(re.findall(r"\s--hash[= ]sha256:(\w+)", line))
                self._python([re.sub(r"\s+--hash[= ]\S+", "", line)], name, dev="dev" in name, hashes=hashes)

    def pyproject(self, name: str) -> None:
        table = tomllib.loads(self._files.text(name))
        project, groups = table.get("project", {}), table.get("dependency-groups", {})
        tool, poetry = table.get("tool", {}), table_at(table, "tool.poetry")
        points = {"console_scripts": poetry.get("scripts", {}) | project.get("scripts", {})}
        points |= poetry.get("plugins", {}) | project.get("entry-points", {})
        needs, extras = project.get("dependencies", []), project.get("optional-dependencies", {})
        lines = {group: [f"{key}={value}" for key, value in each.items()] for group, each in points.items()}
        self.declared.python = str(project.get("requires-python") or _range_of(table_at(poetry, "dependencies")))
        self._package(name, poetry | project, needs, extras, lines)
        self._sources += [each.get("from", ".") for each in poetry.get("packages", [])]
        self._sources += filter(None, [table_at(tool, "setuptools.package-dir").get("")])
        self._sources += table_at(tool, "setuptools.packages.find").get("where", [])
        self._sources += map(posixpath.dirname, table_at(tool, "hatch.build.targets.wheel").get("packages", []))
        scm, hook = (
            tool.get("setuptools_scm", {}),
            tool.get("hatch", {}).get("build", {}).get("hooks", {}).get("vcs", {}),
        )
        self._version_file = str(scm.get("version_file") or scm.get("write_to") or hook.get("version-file") or "")
        for group in FOR_TESTS:
            self._python(_group(groups, group, ()), name, dev=group in _DEVELOPING)
            of_pdm = table_at(tool, "pdm.dev-dependencies").get(group, [])
            self._python([*of_pdm, *table_at(tool, f"hatch.envs.{group}").get("dependencies", [])], name, dev=True)
        self._python(table_at(tool, "uv").get("dev-dependencies", []), name, dev=True)
        # Poetry itself reads their ranges. The names say whether a package is new.
        groups = [each.get("dependencies", {}) for each in poetry.get("group", {}).values()]
        for each in (poetry.get("dependencies", {}), poetry.get("dev-dependencies", {}), *groups):
            self._python((package for package in each if package != "python"), name, dev=False)

    def setup_cfg(self, name: str) -> None:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(self._files.text(name))
        lists = {section: {key: _lines(value) for key, value in parser[section].items()} for section in parser}
        options = lists.get("options", {})
        needs = [*options.get("install_requires", []), *options.get("tests_require", [])]
        points = lists.get("options.entry_points", {})
        self._sources += [line[1:].strip() for line in options.get("package_dir", []) if line.startswith("=")]
        about = dict(parser["metadata"]) if "metadata" in parser else {}
        self._package(name, about, needs, lists.get("options.extras_require", {}), points)

    def setup_py(self, name: str) -> None:
        """Reads only literal values, given in the `setup()` call or in a variable that it names."""
        nodes = list(ast.walk(ast.parse(self._files.text(name))))
        named = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
        calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup")]
        given: dict[Any, Any] = {}
        for keyword in (keyword for call in calls for keyword in call.keywords):
            try:
                given[keyword.arg] = ast.literal_eval(named.get(ast.unparse(keyword.value), keyword.value))
            except ValueError:
                continue
        needs = [*_listed(given.get("install_requires", [])), *_listed(given.get("tests_require", []))]
        points = given.get("entry_points")
        self._package(name, given, needs, given.get("extras_require", {}), points if isinstance(points, dict) else {})

    def finish(self) -> PythonDeclared:
        own, requirements = canonicalize_name(self._about.get("name", "")), self.declared.requirements
        due = [(extra, extra in _DEVELOPING) for extra in (*self._own_extras, *FOR_TESTS)]
        # A project may name itself, to take in one of its own extras.
        while due := due + [(extra, w.for_developers) for w in requirements if _is(w, own) for extra in w.extras]:
            requirements[:] = [requirement for requirement in requirements if not _is(requirement, own)]
            extra, dev = due.pop(0)
            file, lines = self._extras.pop(extra, ("", []))
            self._python(lines, file, dev=dev)
        requirements[:] = [requirement for requirement in requirements if not _is(requirement, own)]
        if re.fullmatch(r"[a-z0-9-]{1,100}", own):
            points = ((group, re.sub(r"\s|\[.*", "", line)) for group, line in self._entry_points)
            sound = tuple(
                (g, line) for g, line in points if _ENTRY_POINT.fullmatch(line) and re.fullmatch(r"[\w.-]+", g)
            )
            usual = "src" if any(name.startswith("src/") for name in self._files.names) else "."
            source = next((each for each in self._sources if re.fullmatch(r"\w[\w/-]*", str(each))), usual)
            generated = self._version_file if _MODULE.fullmatch(self._version_file) else ""
            self.declared.own_packages.append(OwnPackage(own, self._version(), sound, source, generated))
        return self.declared

    def _version(self) -> str:
        built = re.search(r"^Version: (\S+)", self._files.text("PKG-INFO"), re.MULTILINE)
        versions = (self._about.get("version", ""), built[1] if built else "", "0")
        return next(version for version in versions if re.fullmatch(r"\d[\w.!+]{0,60}", version, re.ASCII))

    def _package(self, file: str, about: Any, needs: Any, extras: Any, entry_points: Any) -> None:
        self._about = {key: about[key] for key in ("name", "version") if isinstance(about.get(key), str)} | self._about
        self._entry_points += [(group, line) for group, lines in entry_points.items() for line in _listed(lines)]
        self._extras |= {canonicalize_name(extra): (file, _listed(lines)) for extra, lines in extras.items()}
        self._python(_listed(needs), file, dev=False)

    def _python(self, lines: Iterable[str], file: str, *, dev: bool, hashes: tuple[str, ...] = ()) -> None:
        python = version_for(self.declared.python, self.declared.preferred_python)
        for line in lines:
            with noting_faults(self.declared, file):
                if requirement := python_requirement(line, python):
                    self.declared.requirements.append(
                        replace(requirement, file=file, for_developers=dev, hashes=hashes)
                    )


def _range_of(dependencies: dict[str, Any]) -> str:
    """Poetry's range of Python versions, as a standard one."""
    return re.sub(r"^\^", ">=", str(dependencies.get("python", ""))).replace(" ", "")


def _is(requirement: Requirement, name: str) -> bool:
    return requirement.name == name


def _group(groups: Any, name: str, within: tuple[str, ...]) -> Iterator[str]:
    for item in groups.get(name, []) if name not in within else ():
        yield from (
            _group(groups, item.get("include-group", ""), (*within, name)) if isinstance(item, dict) else [str(item)]
        )


def _listed(value: Any) -> list[str]:
    return _lines(value) if isinstance(value, str) else [str(item) for item in value]


def _lines(text: str) -> list[str]:
    lines = re.sub(r"\\\r?\n", " ", re.sub(r"(^|[ \t])#.*", "", text, flags=re.MULTILINE)).splitlines()
    return [line.strip() for line in lines if line.strip()]
