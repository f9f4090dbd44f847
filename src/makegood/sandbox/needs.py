"""The words in which a model says what a check needs, and how to install what they name."""

import importlib.util
import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Iterable

from makegood.sandbox import host

# A tool is offered when this succeeds inside.
PROBES = {
    "node": "node --version",
    "git": "git --version",
    "go": "go version",
    "cargo": "cargo --version",
    "cc": "cc --version",
    "java": "java --version",
}
PROVED = frozenset({"python", "loopback", "browser", *PROBES})

_ALIASES = {
    "python": "py|python3|cpython|pytest|unittest|sqlite|stdlib|python standard library",
    "node": "nodejs|node.js|node js|js|javascript|node:test",
    "loopback": "localhost|127.0.0.1|http|http server|server|web server|socket|sockets|tcp|local network",
    "browser": "chromium|chromium-browser|chrome|google-chrome|playwright|web browser|headless browser"
    "|headless chrome|headless chromium|screenshot|screenshots",
    "cargo": "rust|rustc",
    "go": "golang",
    "cc": "c|c compiler",
    "c++": "cpp|cxx",
    "java": "jdk|jre|jvm|openjdk",
    "sh": "shell|posix shell|terminal|cli|filesystem|file system|files|subprocess|linux|none",
}
_WORDS = {alias: word for word, aliases in _ALIASES.items() for alias in aliases.split("|")}
# Python's own module serves for SQLite, under either name.
_WORDS["sqlite3"] = "python"
_VERSION = re.compile(r"\s*(>=?|==|@|\sv)?\s*\d+(\.(\d+|x))*\+?$")

_MANAGERS = {
    "apt-get": "apt-get install -y",
    "dnf": "dnf install -y",
    "pacman": "pacman -S --needed --noconfirm",
    "zypper": "zypper install -y",
    "apk": "apk add",
}
# In the order of the managers above.
_PACKAGES = {
    "loopback": ("bubblewrap",) * 5,
    "browser": ("chromium",) * 5,
    "python": ("python3", "python3", "python", "python3", "python3"),
    "node": ("nodejs",) * 5,
    "go": ("golang-go", "golang", "go", "go", "go"),
    "cargo": ("cargo", "cargo", "rust", "cargo", "cargo"),
    "cc": ("build-essential", "gcc", "gcc", "gcc", "build-base"),
    "c++": ("g++", "gcc-c++", "gcc", "gcc-c++", "g++"),
    "java": ("default-jdk", "java-latest-openjdk-devel", "jdk-openjdk", "java-devel", "openjdk21"),
}


def meaning(need: str) -> list[str]:
    """The offers or programs that a need stands for."""
    word = " ".join(need.casefold().split())
    if not word:
        return []
    if word in ("npm", "npx"):
        return ["node", "npm"]
    for candidate in (word, _VERSION.sub("", word)):
        if candidate in _ALIASES or candidate in _WORDS or candidate in PROVED:
            return [_WORDS.get(candidate, candidate)]
    return [word]


def install_command(lacking: Iterable[str]) -> str:
    if sys.platform == "win32":
        return "wsl --install"
    words = {word for need in lacking for word in meaning(need)}
    if sys.platform == "darwin":
        return _on_macos(words)
    manager = next((name for name in _MANAGERS if shutil.which(name)), "apt-get")
    column = list(_MANAGERS).index(manager)
    steps = []
    if "browser" in words:
        pip = [sys.executable, "-m", "pip", "install"]
        if not importlib.util.find_spec("pip"):
            pip = ["uv", "pip", "install", "--python", sys.executable]
        if not importlib.util.find_spec("playwright"):
            steps.append(shlex.join([*pip, "playwright"]))
        if _chromium_is_a_snap() and not host.chromium():
            words.remove("browser")
            steps.append(shlex.join([sys.executable, "-m", "playwright", "install", "--with-deps", "chromium"]))
        if not shutil.which("bwrap"):
            words.add("loopback")
    # A model chose these words and a person will paste them, so only what looks like a package's name gets through.
    names = {_PACKAGES[word][column] if word in _PACKAGES else word for word in words}
    if packages := sorted(name for name in names if re.fullmatch(r"[a-z0-9]([a-z0-9+._-]*[a-z0-9+])?", name)):
        sudo = "sudo " if os.geteuid() else ""
        # A fresh Debian image has no package lists.
        refresh = [f"{sudo}apt-get update"] if manager == "apt-get" else []
        steps = [*refresh, f"{sudo}{_MANAGERS[manager]} {' '.join(packages)}", *steps]
    return " && ".join(steps) or "makegood doctor"


def _on_macos(words: set[str]) -> str:
    """No browser is offered there, so none is worth installing."""
    formulas = {"node": "node", "go": "go", "cargo": "rust", "java": "openjdk", "git": "git", "python": "python"}
    names = sorted(formulas[word] for word in words & formulas.keys())
    steps = ["xcode-select --install"] if words & {"cc", "c++"} else []
    steps += [f"brew install {' '.join(names)}"] if names else []
    steps += ["makegood resume --set sandbox.kind=sandbox-exec-loopback"] if "loopback" in words else []
    return " && ".join(steps) or "makegood doctor"


def _chromium_is_a_snap() -> bool:
    """A snap cannot start inside another sandbox."""
    try:
        return platform.freedesktop_os_release().get("ID") == "ubuntu"
    except OSError:
        return False
