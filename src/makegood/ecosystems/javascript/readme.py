"""The commands of npm, pnpm and Yarn in a README, and whether its install commands give what the project needs."""

import re
from collections.abc import Iterator, Sequence

from makegood.core.text import some_of
from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.manifests import NPM_NAME, declares, read_packages
from makegood.ecosystems.readme_commands import ReadmeCommands

_TOOL = r"(?:npm|pnpm|yarn)"
_RUN = r"(?:npx|pnpm exec|pnpm|yarn)"


def _missing(project: Files, installs: Sequence[str], tests: Sequence[str]) -> Iterator[str]:
    declared = read_packages(project)
    if declared.requirements and not installs:
        yield "It does not install the packages of package.json."
    for command in (each for each in installs if not re.search(r" (-g|--global)\b", each)):
        program, *words = command.split()
        if words[:1] == ["ci"] and not declared.locks:
            yield f"`{command}` needs a lock file, and the project has none."
        names = (found[0] for word in words[1:] if (found := re.match(NPM_NAME, word)))
        if unknown := [name for name in names if not declares(project, name)]:
            yield f"It installs {some_of(unknown)}, which the project does not declare."
        if declared.locks and program != declared.tool.program:
            yield f"It installs with {program}, and the lock file is {declared.tool.program}'s."


README_COMMANDS = ReadmeCommands(
    test=rf"{_TOOL} (run )?(test|t\b)|node .*--test\b|{_RUN} (jest|vitest|mocha|playwright test)\b",
    install=rf"{_TOOL} (install|ci|i)\b|yarn$",
    prepare=rf"{_RUN} playwright install|corepack |nvm ",
    missing=_missing,
)
