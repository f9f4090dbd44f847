"""The tools that every command gets: a folder of launchers and links, and the view and environment that go with it."""

import hashlib
import importlib.util
import os
import shlex
import shutil
import sysconfig
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from makegood.sandbox import host
from makegood.sandbox.needs import Vocabulary
from makegood.sandbox.view import View

# Back ends that cannot hide the interpreter's own packages would otherwise fail an import with the wrong error.
_USERCUSTOMIZE = """\
import site, sys
if sys.prefix == sys.base_prefix:
    sys.path[:] = [folder for folder in sys.path if folder not in site.getsitepackages()]
"""


@dataclass(frozen=True)
class Toolchain:
    python: Path
    browser: Path | None
    libraries: Path
    needs: Vocabulary
    view: View
    env: dict[str, str]
    mounts: tuple[str, ...]  # a summary of the paths that commands see, for the operator


def make_toolchain(scratch: Path, needs: Vocabulary, *, with_browser: bool) -> Toolchain:
    python = host.base_python()
    languages = needs.languages.values()
    found = [(language, host.programs(language.programs, language.proxy)) for language in languages]
    programs = {name: path for _, own in found for name, path in own.items()}
    browser = host.chromium() if with_browser and importlib.util.find_spec("pytest_playwright") else None
    packages = [path for language in languages for path in language.libraries(bool(browser))]

    # As the user's site folder, the libraries survive a command that sets PYTHONPATH.
    site = os.path.relpath(sysconfig.get_path("purelib", "posix_user", {"userbase": "/"}), "/")
    run_python = f"#!/bin/sh\nexec {shlex.quote(str(python))}"
    files: dict[str, str | Path] = {
        **{f"bin/{name}": path for name, path in programs.items()},
        **{f"{site}/{package.name}": package.resolve() for package in packages},
        f"{site}/usercustomize.py": _USERCUSTOMIZE,
        "gitconfig": "[user]\nname = makegood\nemail = makegood@localhost\n",  # tests that commit need a name
        "bin/python": f'{run_python} "$@"\n',
        "bin/python3": f'{run_python} "$@"\n',
        **{f"bin/{name}": f'{run_python} -m {name} "$@"\n' for language in languages for name in language.commands},
    }
    folder = _write_once(scratch, files)

    tools = [
        part for language, own in found for path in own.values() for part in host.prefix_of(path, language.folders)
    ]
    view = (
        View()
        .plus("read", host.system_folders())
        .plus("hide", host.personal_folders())
        .plus("read", dict.fromkeys([*host.python_folders(), *tools, *([browser.parent] if browser else [])]))
        .plus("hide", host.package_folders())
        .plus("read", [folder, *packages])
    )
    env = {
        "PATH": os.pathsep.join(map(str, [folder / "bin", *host.SYSTEM_PATH])),
        "CI": "1",
        "LANG": "C.UTF-8",
        "NO_COLOR": "1",
        "TERM": "dumb",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",  # or a command that is ended at its deadline would show nothing
        "PYTHONUSERBASE": str(folder),
        "GIT_CONFIG_SYSTEM": str(folder / "gitconfig"),
        **{name: value for language in languages for name, value in language.env.items()},
        **(dict.fromkeys(("CHROMIUM_PATH", "MAKEGOOD_CHROMIUM"), str(browser)) if browser else {}),
    }
    return Toolchain(python, browser, folder / site, needs, view, env, _in_short(view, folder))


def _in_short(view: View, own: Path) -> tuple[str, ...]:
    """The outermost paths that are shown. Several in one folder count as parts of it."""
    shown = [mount.target for mount in view.mounts if mount.access == "read" and mount.target != own]
    outermost = [path for path in shown if set(shown).isdisjoint(path.parents)]
    groups = Counter(Path("/etc") if path.is_relative_to("/etc") else path.parent for path in outermost)
    grouped = [folder for folder, size in groups.items() if size > 1 and folder != Path("/")]
    alone = [str(path) for path in outermost if set(grouped).isdisjoint(path.parents)]
    return (*sorted(alone), *(f"parts of {folder}" for folder in sorted(grouped)))


def _write_once(scratch: Path, files: dict[str, str | Path]) -> Path:
    """Writes a folder named after its contents, and moves it into place whole, as processes may share `scratch`."""
    if os.pathsep in str(scratch):  # PATH could not name it
        scratch = Path(tempfile.mkdtemp(prefix="makegood-")).resolve()
    folder = scratch / f"tools-{hashlib.sha256(ascii(files).encode()).hexdigest()[:12]}"
    if folder.exists():
        return folder
    draft = Path(tempfile.mkdtemp(dir=scratch))
    for name, content in files.items():
        path = draft / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_bytes(os.fsencode(content))
            path.chmod(0o755)
    try:
        draft.rename(folder)
    except OSError:
        shutil.rmtree(draft)
        if not folder.exists():
            raise
    return folder
