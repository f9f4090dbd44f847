"""Projects that run on Node.js."""

import json
import re

from makegood.ecosystems.ecosystem import Ecosystem
from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.linters import javascript_linters
from makegood.ecosystems.javascript.merging import merge_json
from makegood.sandbox.needs import Language

TESTS = r"^(?!.*node_modules/).*((^|/)(test|test[-_][^/]*|[^/]*[-_.](test|spec))\.[cm]?[jt]sx?|(^|/)test/.*\.[cm]?js)$"
NODE_TEST_SCRIPT = re.compile(r"node --test( [^-&|;][^ &|;]*)*")


def test_script(project: Files) -> str | None:
    """What `npm test` runs."""
    try:
        script = json.loads(project.text("package.json"))["scripts"]["test"].strip()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return None if "no test specified" in script else str(script)


def _npm_test(project: Files) -> str | None:
    return "npm test" if (script := test_script(project)) and not NODE_TEST_SCRIPT.fullmatch(script) else None


ECOSYSTEM = Ecosystem(
    language=Language(
        "node",
        probe="node --version",
        aliases="nodejs|node.js|node js|js|javascript|node:test",
        programs=("node", "npm", "npx"),
        package_programs=("npm", "npx"),
        env={"npm_config_offline": "true", "npm_config_update_notifier": "false"},
        system_packages=("nodejs",) * 5,
        on_macos="node",
        expected=True,
    ),
    tests=TESTS,
    manifests=r"^package(-lock)?\.json$",
    described_by=r"package\.json",
    formatted_by=r"\.prettierrc(\.\w+)?|biome\.json",
    never_stored=("node_modules",),
    script_files={"npm": "package.json"},
    resolve_conflict=merge_json,
    test_command=_npm_test,
    linters=javascript_linters,
)
