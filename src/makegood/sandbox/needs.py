"""The words in which a model says what a check needs, and how to install what they name."""

import importlib.util
import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from makegood.sandbox import host

_MANAGERS = {
    "apt-get": "apt-get install -y",
    "dnf": "dnf install -y",
    "pacman": "pacman -S --needed --noconfirm",
    "zypper": "zypper install -y",
    "apk": "apk add",
}
_VERSION = re.compile(r"\s*(>=?|==|@|\sv)?\s*\d+(\.(\d+|x))*\+?$")


@dataclass(frozen=True)
class Language:
    """A toolchain of the host's that commands may use."""

    name: str  # as it appears in a check's needs and in the sandbox's offers
    probe: str = ""  # a command that must succeed in the sandbox before the language is offered
    aliases: str = ""  # other words for it, joined by |
    programs: tuple[str, ...] = ()  # the first is looked for on the operator's PATH, and the rest beside it
    proxy: str = ""  # a version manager that may be installed under the first program's name
    package_programs: tuple[str, ...] = ()  # a need for any of these needs the language and the first of these
    folders: tuple[str, ...] = ()  # parts of its installation to show, besides bin, lib and the like
    env: Mapping[str, str] = field(default_factory=dict)
    system_packages: tuple[str, ...] = ()  # its package in apt-get, dnf, pacman, zypper and apk, if not its name
    on_macos: str = ""  # a Homebrew formula, or a whole command
    expected: bool = False  # the operator is told that it is missing, even if no criterion needs it
    # Returns the packages that the sandbox's Python can import, given whether there is a browser.
    libraries: Callable[[bool], list[Path]] = lambda with_browser: []
    commands: tuple[str, ...] = ()  # Python modules that are also put on PATH as commands


_OWN = (
    Language("git", probe="git --version", programs=("git",), on_macos="git"),
    Language(
        "loopback",
        aliases="localhost|127.0.0.1|http|http server|server|web server|socket|sockets|tcp|local network",
        system_packages=("bubblewrap",) * 5,
        on_macos="makegood resume --set sandbox.kind=sandbox-exec-loopback",
    ),
    Language(
        "browser",
        aliases="chromium|chromium-browser|chrome|google-chrome|playwright|web browser|headless browser"
        "|headless chrome|headless chromium|screenshot|screenshots",
        system_packages=("chromium",) * 5,
    ),
    Language("sh", aliases="shell|posix shell|terminal|cli|filesystem|file system|files|subprocess|linux|none"),
)


class Vocabulary:
    def __init__(self, languages: Iterable[Language] = ()) -> None:
        self.languages = {language.name: language for language in (*languages, *_OWN)}
        self.probes = {name: language.probe for name, language in self.languages.items() if language.probe}
        self.proved = frozenset({"python", "loopback", "browser", *self.probes})  # offered only after they have run
        self._words: dict[str, list[str]] = {}
        for name, language in self.languages.items():
            self._words |= {word: [name] for word in (name, *language.aliases.split("|")) if word}
            self._words |= {word: [name, language.package_programs[0]] for word in language.package_programs}

    def meaning(self, need: str) -> list[str]:
        """The offers or programs that a need stands for."""
        word = " ".join(need.casefold().split())
        return self._words.get(word) or self._words.get(_VERSION.sub("", word)) or [word] * bool(word)

    def install_command(self, lacking: Iterable[str]) -> str:
        if sys.platform == "win32":
            return "wsl --install"
        words = {word for need in lacking for word in self.meaning(need)}
        steps = self._on_macos(words) if sys.platform == "darwin" else self._on_linux(words)
        return " && ".join(steps) or "makegood doctor"

    def _on_linux(self, words: set[str]) -> list[str]:
        manager = next((name for name in _MANAGERS if shutil.which(name)), "apt-get")
        column = list(_MANAGERS).index(manager)
        steps = []
        if "browser" in words:
            if not importlib.util.find_spec("playwright"):
                has_pip = importlib.util.find_spec("pip")
                adding = (
                    [sys.executable, "-m", "pip", "install"]
                    if has_pip
                    else ["uv", "pip", "install", "--python", sys.executable]
                )
                steps.append(shlex.join([*adding, "playwright"]))  # to makegood's own installation
            if _chromium_is_a_snap() and not host.chromium():
                words.remove("browser")
                steps.append(shlex.join([sys.executable, "-m", "playwright", "install", "--with-deps", "chromium"]))
            if not shutil.which("bwrap"):
                words.add("loopback")
        known = {name: each.system_packages[column] for name, each in self.languages.items() if each.system_packages}
        # A model chose these words and a person will paste them, so only what looks like a package's name is kept.
        names = {known.get(word, word) for word in words}
        if packages := sorted(name for name in names if re.fullmatch(r"[a-z0-9]([a-z0-9+._-]*[a-z0-9+])?", name)):
            sudo = "sudo " if os.geteuid() else ""
            # A fresh Debian image has no package lists.
            refresh = [f"{sudo}apt-get update"] if manager == "apt-get" else []
            steps = [*refresh, f"{sudo}{_MANAGERS[manager]} {' '.join(packages)}", *steps]
        return steps

    def _on_macos(self, words: set[str]) -> list[str]:
        """The commands that install these on macOS. No browser is offered there, so none is installed."""
        ways = [each.on_macos for name, each in self.languages.items() if name in words and each.on_macos]
        formulas = sorted(way for way in ways if " " not in way)
        commands = dict.fromkeys(way for way in ways if " " in way)
        return [*[f"brew install {' '.join(formulas)}"] * bool(formulas), *commands]


def _chromium_is_a_snap() -> bool:
    """A snap cannot start inside another sandbox."""
    try:
        return platform.freedesktop_os_release().get("ID") == "ubuntu"
    except OSError:
        return False
