"""Finds this machine's system folders, compilers, interpreters and browser, without the home folder around them."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

SYSTEM_PATH = tuple(map(Path, ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")))

_ROOTS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "nix/store")
# Never all of /etc: package managers keep their tokens there, and root can read every file.
_ETC = (
    *("alternatives", "fonts", "group", "hosts", "ld.so.cache", "localtime", "mime.types", "nsswitch.conf"),
    *("os-release", "passwd", "protocols", "services", "ssl/certs", "ssl/openssl.cnf", "crypto-policies"),
    "debian_version",
)
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "share", "conf", "release", "x86_64-conda-linux-gnu")
_BROWSERS = (
    "/usr/lib/chromium/chromium",
    "/usr/lib/chromium-browser/chromium-browser",
    "/usr/lib64/chromium-browser/chromium-browser",
    "/usr/lib64/chromium/chrome",
    "/opt/google/chrome/chrome",
)


def system_folders() -> list[Path]:
    return [*(Path("/", name) for name in _ROOTS), *(Path("/etc", name) for name in _ETC), *Path("/etc").glob("java*")]


def personal_folders() -> list[Path]:
    """Folders to hide because people keep their own files in them, though they can lie in a system folder."""
    home = _home()
    # Service accounts have homes such as / and /usr/sbin.
    homes = [] if len(home.parts) <= 2 or home in SYSTEM_PATH else [home]
    return [Path("/usr/src"), Path("/usr/local/src"), *homes]


def package_folders() -> list[Path]:
    base = Path(sys.base_prefix)
    libs = [base / name for name in ("lib", "lib64", "local/lib", "local/lib64")]
    packages = [folder for lib in libs for folder in lib.glob("python3*/*-packages")]
    return [Path(sysconfig.get_path("purelib")), *packages]


def base_python() -> Path:
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def python_folders() -> list[Path]:
    base = Path(sys.base_prefix)
    stdlib = Path(os.__file__).parent
    return [*prefix_of(base_python()), stdlib, *base.glob("lib/libpython3*")]


def programs(names: Sequence[str], proxy: str) -> dict[str, Path]:
    """The real programs behind the operator's PATH: the first by its name, and the others beside it."""
    if not (names and (real := real_program(names[0], proxy))):
        return {}
    return {name: real.with_name(name) for name in names if real.with_name(name).exists()} | {names[0]: real}


def prefix_of(program: Path, more: Sequence[str] = ()) -> list[Path]:
    prefix = program.parent.parent
    home = _home()
    personal = home.is_relative_to(prefix) or prefix == home / ".local"
    if program.parent.name != "bin" or personal or any((prefix / name).exists() for name in (".git", ".makegood")):
        return [program]
    return [prefix / part for part in (*_PREFIX_PARTS, *more)]


def chromium() -> Path | None:
    """Finds Chromium's binary. The `chromium` on PATH is a wrapper that reads files which the sandbox hides."""
    downloads = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or _home() / ".cache/ms-playwright")
    candidates = [*map(Path, _BROWSERS), *sorted(downloads.glob("chromium-*/chrome-linux*/chrome"), reverse=True)]
    return next((path.resolve() for path in candidates if os.access(path, os.X_OK)), None)


def _home() -> Path:
    try:
        return Path.home().resolve()
    except RuntimeError:  # a container's user may have none
        return Path("/")


def real_program(name: str, proxy: str = "") -> Path | None:
    """Finds the real file behind a name on PATH. `proxy` is a version manager that may be installed under that name."""
    found = shutil.which(name)
    if not found:
        return None
    path = Path(found)
    if proxy and path.with_name(proxy).exists() and path.samefile(path.with_name(proxy)):
        return _ask(path.with_name(proxy), name)
    if path.parent.name == "shims":
        # ~/.pyenv/shims belongs to pyenv, ~/.local/share/mise/shims to mise, and so on.
        manager = shutil.which(path.parent.parent.name.lstrip("."))
        return _ask(Path(manager), name) if manager else None
    return path.resolve()


def _ask(manager: Path, name: str) -> Path | None:
    with suppress(OSError, subprocess.SubprocessError):
        # From the root, because a project's own files could choose the answer.
        answer = subprocess.run([manager, "which", name], cwd="/", capture_output=True, timeout=10, check=True)
        return Path(os.fsdecode(answer.stdout.strip())).resolve(strict=True)
    return None
