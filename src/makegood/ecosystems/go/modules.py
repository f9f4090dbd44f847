"""Go modules, through `go` and a module proxy. All of a project's modules share one cache of them."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from makegood.ecosystems.declared import Declared, Requirement, Unavailable, not_plain
from makegood.ecosystems.files import Files, is_inside
from makegood.ecosystems.index import Index, identity_of, network_variables, with_home
from makegood.ecosystems.package_manager import Added, PackageManager, Resolution, declared_in, write_files
from makegood.execution.cache import digest
from makegood.execution.environment import Additions
from makegood.sandbox.host import real_program

_PATH = r"[a-z0-9][\w-]*(?:\.[\w-]+)+(?:/[\w~][\w.~-]*)*"
_REQUIRED = re.compile(
    rf"(?m)^\s*(?:require\s+|\S+(?: +v\S+)? +=> +|replace .*=> +)?({_PATH}) +(v[\w.+-]+)(?! *=>)(.*)"
)
_NO_ANSWER = re.compile(r": (5\d\d|40[178]|429) |(connection refused|no such host|i/o timeout|certificate|dial tcp)")
_MISSING = re.compile(r": (404|410) |no matching versions|not found")


class _Module(Requirement):
    def __str__(self) -> str:
        return f"{self.name}@{self.range or 'latest'}"


def modules_of(project: Files) -> list[str]:
    """The folder of each of the project's own modules."""
    used = re.findall(r"(?m)^\s*(?:use\s+)?(\.[\w./-]*)\s*$", project.text("go.work"))
    folders = {*project.packages_with("go.mod"), *(posixpath.normpath(each).removesuffix(".") for each in used)}
    return sorted(folder for folder in folders if posixpath.join(folder, "go.mod") in project.names)


class GoModules(PackageManager):
    name = program = "go"
    label = "Go"
    shows_settings = "`go env`"
    files = "go.mod"
    argument = 'Import paths, such as "github.com/google/uuid", perhaps with "@v1.6.0".'
    prompt = "Write any go.mod first."

    @staticmethod
    def read(files: Files) -> Declared:
        declared, folders = Declared(), modules_of(files)
        for folder in folders:  # it grows by the modules that `replace` names
            text = files.text(name := posixpath.join(folder, "go.mod"))
            declared.manifests[name] = text.encode()
            paths = (posixpath.normpath(posixpath.join(folder, path)) for path in re.findall(r"=> *(\.\S*)", text))
            local = {path.removesuffix(".") for path in paths if is_inside(path)} - set(folders)
            folders += [each for each in sorted(local) if posixpath.join(each, "go.mod") in files.names]
            sums = posixpath.join(folder, "go.sum")
            declared.locks[sums] = files.text(sums)  # even if there is none yet, as Go cannot do without it
            if posixpath.join(folder, "vendor/modules.txt") not in files.names:
                found = _REQUIRED.findall(text)
                declared.requirements += [_Module("go", path, version, file=name) for path, version, _ in found]
        declared.manifests |= {
            name: files.read(name) or b"" for name in ("go.work", "go.work.sum") if name in files.names
        }
        return declared

    @staticmethod
    def find_index() -> Index:
        settings: dict[str, str] = {}
        with suppress(OSError, UnicodeError):
            file = os.environ.get("GOENV") or f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/go/env"
            settings |= (line.partition("=")[::2] for line in Path(with_home(file)).read_text().splitlines())
        settings |= {name: value for name, value in os.environ.items() if value}
        # `direct` would have go ask whichever host a module's path names.
        proxies = [each for each in re.split("[,|]", settings.get("GOPROXY", "")) if each not in ("", "direct")]
        env: dict[str, str] = {name: settings[name] for name in ("GOSUMDB", "GOINSECURE") if name in settings}
        env |= {"GOPROXY": ",".join(proxies) or "https://proxy.golang.org", "GOVCS": "*:off", "GOFLAGS": "-modcacherw"}
        env |= {"GONOSUMDB": settings.get("GONOSUMDB") or settings.get("GOPRIVATE", "")}
        return Index(network_variables() | env, identity_of(proxies))

    @staticmethod
    def parse(text: str) -> Requirement:
        if not (found := re.fullmatch(rf"({_PATH})(?:@(latest|v[\w.+-]+))?", text, re.ASCII)):
            raise not_plain(text)
        return _Module("go", found[1], found[2] or "")

    def platform(self, declared: Declared) -> object:
        self.require("go")
        return str(real_program("go"))

    def fetch(self, declared: Declared, earlier: Resolution, work: Path) -> Resolution:
        write_files(work / "project", {**declared.manifests, **declared.locks})
        folders = sorted({posixpath.dirname(each.file) for each in declared.requirements})
        for folder in folders:
            # Naming them has go.sum gain the sum of each one's files, which a bare `download` leaves out.
            named = [each.name for each in declared.requirements if each.file == posixpath.join(folder, "go.mod")]
            self._go(work, folder, "mod", "download")
            if declared.changed:
                self._go(work, folder, "mod", "download", *named)
        sums = (posixpath.join(folder, "go.sum") for folder in folders)
        locks = {name: path.read_text() for name in sums if (path := work / "project" / name).exists()}
        return Resolution(locks=locks, of=digest(declared.manifests, locks))

    def install(self, declared: Declared, resolution: Resolution, work: Path, folder: Path) -> list[str]:
        (work / "modules").mkdir(exist_ok=True)
        (work / "modules").rename(folder / "modules")
        return []

    def attach(self, declared: Declared, folder: Path, tree: Path, inside: Path) -> Additions:
        """As at home, modules lie outside the project, and are read-only."""
        modules = folder / "modules"
        return Additions(env={"GOMODCACHE": str(modules)}, readable=(folder,), shown_as={modules: "$GOMODCACHE"})

    def add(
        self,
        files: Files,
        member: str,
        requirements: Sequence[Requirement],
        dev: bool,
        work: Path,
        resolve: Callable[[Mapping[str, str]], Resolution],
    ) -> Added:
        declared, name = self.read(files), posixpath.join(member, "go.mod")
        if name not in declared.manifests:
            raise Unavailable(f"Write {name} first.")
        self.require("go")
        write_files(work / "project", {**declared.manifests, **declared.locks})
        self._go(work, member, "get", *map(str, requirements))
        required = _REQUIRED.findall((work / "project" / name).read_text())
        told = []
        for asked in requirements:
            path, version, _ = max(
                (each for each in required if f"{asked.name}/".startswith(f"{each[0]}/")), default=("",) * 3
            )
            if path:  # with no source to look at, `go get` marks it as indirect
                self._go(work, member, "mod", "edit", f"-droprequire={path}", f"-require={path}@{version}")
                told.append(declared_in(f"{path}@{version}", name))
        written = (posixpath.join(member, file) for file in ("go.mod", "go.sum"))
        return Added(edits={path: (work / "project" / path).read_text() for path in written}, told=tuple(told))

    def _go(self, work: Path, folder: str, *arguments: str) -> None:
        """None of these commands compiles or runs anything of a module."""
        argv = ["env", f"GOMODCACHE={work / 'modules'}", "sh", "-c", 'cd "./project/$0" && exec go "$@"', folder]
        if (finished := self.online([*argv, *arguments], work)).exit_code == 0:
            return
        if trouble := _NO_ANSWER.search(finished.stdout):
            raise self.unreachable(f"HTTP {trouble[1]}" if trouble[1] else trouble[2])
        missing = _MISSING.search(finished.stdout)
        raise self.unavailable("The registry has no such module." if missing else "go refused these modules.", finished)


PACKAGE_MANAGER = GoModules
