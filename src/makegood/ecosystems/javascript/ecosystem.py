"""Projects that run on Node.js."""

import posixpath
import re
from collections.abc import Iterator

from makegood.core.checks import in_folder
from makegood.ecosystems.ecosystem import Ecosystem
from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.deployment import deployment
from makegood.ecosystems.javascript.linters import javascript_linters
from makegood.ecosystems.javascript.manifests import install_folders, members_of
from makegood.ecosystems.javascript.merging import merge_json
from makegood.ecosystems.javascript.readme import README_COMMANDS
from makegood.ecosystems.javascript.scripts import runner_call, scripts_of, test_script
from makegood.ecosystems.javascript.tools import LOCKS
from makegood.sandbox.needs import Language

TESTS = r"^(?!.*node_modules/).*((^|/)(test|test[-_][^/]*|[^/]*[-_.](test|spec))\.[cm]?[jt]sx?|(^|/)test/.*\.[cm]?js)$"
_LOCK = rf"(^|/)({'|'.join(map(re.escape, LOCKS))})$"


def _test_folders(project: Files) -> Iterator[str]:
    """A workspace is tested from its root if that runs a test runner itself, and otherwise member by member."""
    for folder in install_folders(project):
        root = project.within(folder)
        tested = [member for member in members_of(root) if test_script(root.within(member))]
        if not tested or runner_call(root, "jest|vitest|mocha|(?:node|tsx)(?=.* --test)"):
            yield folder
        else:
            yield from (posixpath.join(folder, member) for member in tested)


def _test_command(project: Files) -> str | None:
    """AVA names its tests only if it is asked for TAP."""
    if call := runner_call(project, "ava"):
        return call.command() + " --tap" * (not re.search(r" (--tap|-t)\b", call.arguments))
    return "npm test" if test_script(project) else None


def _preparations(project: Files, folder: str) -> Iterator[str]:
    """What an install would have run, then the build."""
    root = max((each for each in install_folders(project) if not each or f"{folder}/".startswith(f"{each}/")), key=len)
    scripts = scripts_of(project.within(root))
    # Most `prepare` scripts only install git hooks.
    own = [
        name for name in ("postinstall", "prepare") if name in scripts and not re.search("husky|hook", scripts[name])
    ]
    for names in (each for each in (own, ["build"] * ("build" in scripts)) if each):
        yield in_folder(root, " && ".join(f"npm run {name}" for name in names))


ECOSYSTEM = Ecosystem(
    language=Language(
        "node",
        probe="node --version",
        aliases="nodejs|node.js|node js|js|javascript|node:test",
        programs=("node", "npm", "npx"),
        package_programs=("npm", "npx"),
        env={"npm_config_offline": "true", "npm_config_update_notifier": "false", "NEXT_TELEMETRY_DISABLED": "1"},
        system_packages=("nodejs",) * 5,
        on_macos="node",
        expected=True,
    ),
    tests=TESTS,
    manifests=rf"(^|/)(package\.json|pnpm-workspace\.yaml)$|{_LOCK}",
    locks=_LOCK,
    described_by=r"package\.json",
    formatted_by=r"\.prettierrc(\.\w+)?|biome\.json",
    never_stored=("node_modules", ".next", ".nyc_output", ".eslintcache", "*.tsbuildinfo"),
    load_error=r"Cannot find (module|package) |provide an export|Failed to (resolve import|compile)|error TS\d",
    readme=README_COMMANDS,
    script_files={"npm": "package.json"},
    resolve_conflict=merge_json,
    test_folders=_test_folders,
    test_command=_test_command,
    preparations=_preparations,
    linters=javascript_linters,
    deployment=deployment,
)
