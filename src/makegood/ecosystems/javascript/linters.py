"""Finds a project's lint, format and type-check scripts; or else the tools that it both declares and configures."""

import re
from collections.abc import Iterator

from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.manifests import declares
from makegood.ecosystems.javascript.scripts import scripts_of
from makegood.ecosystems.linter import Linter, has_file

_LINT = re.compile(r"lint|(format|fmt|prettier)[:-]check|check[:-](format|fmt)")
_TYPES = re.compile(r"type-?check|(check|test|lint)[:-]types|types[:-]check")
# By package: its program, its settings files, and the command.
_TOOLS = {
    "eslint": ("eslint", r"eslint\.config\.\w+|\.eslintrc(\.\w+)?", Linter("eslint .")),
    "prettier": ("prettier", r"prettier\.config\.\w+|\.prettierrc(\.\w+)?", Linter("prettier --check .")),
    "@biomejs/biome": ("biome", r"biome\.jsonc?", Linter("biome ci --max-diagnostics=none .")),
    "typescript": ("tsc", r"tsconfig\.json", Linter("tsc --noEmit", (1, 2), checks_types=True)),
}


def javascript_linters(project: Files) -> Iterator[Linter]:
    # A script that fixes what it finds would pass code that is not clean.
    scripts = {
        name: text for name, text in scripts_of(project).items() if not re.search(r"--(fix|write)\b| -w\b", text)
    }
    chosen = [name for name in scripts if _LINT.fullmatch(name) or _TYPES.fullmatch(name)]
    yield from (Linter(f"npm run --silent {name}", (1, 2), bool(_TYPES.fullmatch(name))) for name in chosen)
    in_scripts = set(re.findall(r"[\w-]+", " ".join(scripts[name] for name in chosen)))
    for package, (program, settings, linter) in _TOOLS.items():
        if declares(project, package) and has_file(project, settings) and program not in in_scripts:
            yield linter
