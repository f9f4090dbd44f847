"""npm, pnpm and Yarn: how each is run, and which of them a project uses, at which version."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from makegood.ecosystems.files import Files


@dataclass(frozen=True)
class Tool:
    program: str
    package: str  # as its makers publish it
    locks: tuple[str, ...]  # the first that is there is obeyed, and the last is the one that it makes
    fetch: str  # updates the lock file and unpacks every package, with no script run
    build: str = "npm rebuild --loglevel=error"  # runs the packages' install scripts
    env: Mapping[str, str] = field(default_factory=dict)  # wherever it is run
    fetch_env: Mapping[str, str] = field(default_factory=dict)


def _pnpm_settings(**settings: str) -> dict[str, str]:
    """Since version 11, pnpm has a prefix of its own."""
    return {f"{prefix}_config_{name}": value for name, value in settings.items() for prefix in ("npm", "pnpm")}


NPM = Tool(
    "npm",
    "npm",
    ("npm-shrinkwrap.json", "package-lock.json"),
    "npm install --ignore-scripts --git=false --allow-git=none --allow-remote=none --omit-lockfile-registry-resolved"
    " --offline=false --no-audit --no-fund --loglevel=error",
)
PNPM = Tool(
    "pnpm",
    "pnpm",
    ("pnpm-lock.yaml",),
    "pnpm install --ignore-scripts --ignore-pnpmfile --no-frozen-lockfile --reporter=append-only",
    build="pnpm rebuild --recursive",
    env=_pnpm_settings(manage_package_manager_versions="false", pm_on_fail="ignore", verify_deps_before_run="false"),
    # Its own launchers would hold the path at which they were made.
    fetch_env=_pnpm_settings(
        store_dir=".store",
        package_import_method="copy",
        prefer_symlinked_executables="true",
        strict_dep_builds="false",
        update_notifier="false",
    ),
)
YARN_1 = Tool(
    "yarn",
    "yarn",
    ("yarn.lock",),
    "yarn install --ignore-scripts --ignore-engines --non-interactive --no-progress",
    env={"YARN_IGNORE_PATH": "1", "YARN_IGNORE_ENGINES": "true"},
)
YARN = Tool(
    "yarn",
    "@yarnpkg/cli-dist",
    ("yarn.lock",),
    "yarn install",
    env={
        "YARN_IGNORE_PATH": "1",
        "YARN_NODE_LINKER": "node-modules",
        "YARN_INSTALL_STATE_PATH": "node_modules/.install-state.gz",
        "YARN_ENABLE_TELEMETRY": "0",
    },
    fetch_env={"YARN_ENABLE_SCRIPTS": "0", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"},
)
LOCKS = (*NPM.locks, *PNPM.locks, *YARN.locks)

# The newest major version that writes each format of lock file, and runs on Node.js 20.
_PNPM_BY_LOCK = {"5": "7", "6": "8"}
_YARN_BY_LOCK = {"4": "2", "5": "3", "6": "3", "8": "4.9"}


def tool_of(files: Files, manifest: dict[str, Any]) -> tuple[Tool, str]:
    """The tool that package.json names, or else the one whose lock file is there; and its version."""
    engines = manifest.get("devEngines")
    wanted = engines.get("packageManager") if isinstance(engines, dict) else None
    named = manifest.get("packageManager") or (
        isinstance(wanted, dict) and f"{wanted.get('name')}@{wanted.get('version')}"
    )
    if found := re.match(r"(npm|pnpm|yarn)@([\^~]?(\d+)(\.\d+){0,2}(-[\w.]+)?)", str(named), re.ASCII):
        return {"npm": NPM, "pnpm": PNPM, "yarn": YARN_1 if int(found[3]) < 2 else YARN}[found[1]], found[2]
    if "pnpm-lock.yaml" in files.names or "pnpm-workspace.yaml" in files.names:
        format = re.search(r"lockfileVersion: '?(\d+)", files.text("pnpm-lock.yaml"))
        return PNPM, _PNPM_BY_LOCK.get(format[1] if format else "", "10")
    if "yarn.lock" not in files.names or "package-lock.json" in files.names:
        return NPM, ""
    if not (format := re.search(r"(?m)^__metadata:\s+version: (\d+)", files.text("yarn.lock"))):
        return YARN_1, "1"
    release = re.search(r"yarnPath: .*yarn-(\d+\.\d+\.\d+)", files.text(".yarnrc.yml"))
    return YARN, release[1] if release else _YARN_BY_LOCK.get(format[1], "4")
