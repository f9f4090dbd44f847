"""Reads the files in which Python projects declare their packages. None is run, and no installer sees one."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from packaging.utils import canonicalize_name

from makegood.ecosystems.declared import Declared, Requirement, noting_faults
from makegood.ecosystems.files import Files
from makegood.ecosystems.python.own_package import OwnPackage
from makegood.ecosystems.python.requirements import python_requirement

_TESTING = ("test", "tests", "testing")
_DEVELOPING = ("dev", "develop", "development")
_REQUIREMENTS = re.compile(
    r"requirements[^/]*\.txt|(dev|tests?)[-_]requirements\.txt|requirements/(base|common|main|dev|tests?|testing)\.txt"
)
_NOT_FOR_TESTS = re.compile(r"[-_.](docs?|rtd|lint|min|minimum|release)[-_.]")
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*([\w./-]+)")
_SCRIPT = re.compile(r"\w[\w.-]{0,99}=\w[\w.]*:\w[\w.]*", re.ASCII)
_MODULE = re.compile(r"(\w{1,100}/){0,9}\w{1,100}\.py", re.ASCII)


@dataclass
class PythonDeclared(Declared):
    own_package: OwnPackage | None = None


def read_manifests(files: Files) -> PythonDeclared:
    reader = _Reader(files)
    steps = [("pyproject.toml", reader.pyproject), ("setup.cfg", reader.setup_cfg), ("setup.py", reader.setup_py)]
    steps += [(name, reader.requirements) for name in sorted(files.names) if is_requirements(name)]
    for name, step in steps:
        if name in files.names:
            with noting_faults(reader.declared, name):
                step(name)
    return reader.finish()


def is_requirements(name: str) -> bool:
    return bool(_REQUIREMENTS.fullmatch(name)) and not _NOT_FOR_TESTS.search(name)


class _Reader:
    def __init__(self, files: Files) -> None:
        self.declared = PythonDeclared()
        self._files = files
        self._read: set[str] = set()
        self._about: dict[str, str] = {}
        self._scripts: list[str] = []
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
            else:
                self._python([re.sub(r"\s--hash[= ]\S+", "", line)], name, dev="dev" in name)

    def pyproject(self, name: str) -> None:
        table = tomllib.loads(self._files.text(name))
        project, groups = table.get("project", {}), table.get("dependency-groups", {})
        scripts = [f"{script}={target}" for script, target in project.get("scripts", {}).items()]
        self._package(name, project, project.get("dependencies", []), project.get("optional-dependencies", {}), scripts)
        tool = table.get("tool", {})
        scm, hook = (
            tool.get("setuptools_scm", {}),
            tool.get("hatch", {}).get("build", {}).get("hooks", {}).get("vcs", {}),
        )
        self._version_file = str(scm.get("version_file") or scm.get("write_to") or hook.get("version-file") or "")
        for group in (*_TESTING, *_DEVELOPING):
            self._python(_group(groups, group, ()), name, dev=group in _DEVELOPING)

    def setup_cfg(self, name: str) -> None:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(self._files.text(name))
        lists = {section: {key: _lines(value) for key, value in parser[section].items()} for section in parser}
        options = lists.get("options", {})
        needs = [*options.get("install_requires", []), *options.get("tests_require", [])]
        scripts = lists.get("options.entry_points", {}).get("console_scripts", [])
        about = dict(parser["metadata"]) if "metadata" in parser else {}
        self._package(name, about, needs, lists.get("options.extras_require", {}), scripts)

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
        scripts = _listed(points.get("console_scripts", [])) if isinstance(points, dict) else []
        self._package(name, given, needs, given.get("extras_require", {}), scripts)

    def finish(self) -> PythonDeclared:
        own, requirements = canonicalize_name(self._about.get("name", "")), self.declared.requirements
        due = [(extra, extra in _DEVELOPING) for extra in (*_TESTING, *_DEVELOPING)]
        # A project may name itself, to take in one of its own extras.
        while due := due + [(extra, w.for_developers) for w in requirements if _is(w, own) for extra in w.extras]:
            requirements[:] = [requirement for requirement in requirements if not _is(requirement, own)]
            extra, dev = due.pop(0)
            file, lines = self._extras.pop(extra, ("", []))
            self._python(lines, file, dev=dev)
        requirements[:] = [requirement for requirement in requirements if not _is(requirement, own)]
        if re.fullmatch(r"[a-z0-9-]{1,100}", own):
            scripts = (re.sub(r"\s|\[.*", "", script) for script in self._scripts)
            pairs = tuple((s.partition("=")[0], s.partition("=")[2]) for s in scripts if _SCRIPT.fullmatch(s))
            source = "src" if any(name.startswith("src/") for name in self._files.names) else "."
            generated = self._version_file if _MODULE.fullmatch(self._version_file) else ""
            self.declared.own_package = OwnPackage(own, self._version(), pairs, source, generated)
        return self.declared

    def _version(self) -> str:
        built = re.search(r"^Version: (\S+)", self._files.text("PKG-INFO"), re.MULTILINE)
        versions = (self._about.get("version", ""), built[1] if built else "", "0")
        return next(version for version in versions if re.fullmatch(r"\d[\w.!+]{0,60}", version, re.ASCII))

    def _package(self, file: str, about: Any, needs: Any, extras: Any, scripts: list[str]) -> None:
        self._about = {key: about[key] for key in ("name", "version") if isinstance(about.get(key), str)} | self._about
        self._scripts += scripts
        self._extras |= {canonicalize_name(extra): (file, _listed(lines)) for extra, lines in extras.items()}
        self._python(_listed(needs), file, dev=False)

    def _python(self, lines: Iterable[str], file: str, *, dev: bool) -> None:
        for line in lines:
            with noting_faults(self.declared, file):
                if requirement := python_requirement(line):
                    self.declared.requirements.append(replace(requirement, file=file, for_developers=dev))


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
