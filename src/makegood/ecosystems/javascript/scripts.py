"""Finds, in a package's `test` script, the command that starts a test runner."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from makegood.ecosystems.files import Files
from makegood.ecosystems.javascript.manifests import manifest_of

# No shell syntax but quotes and globs, so that options added at a command's end reach its program.
WORD = r"""(?:[^\s'"\\;&|<>()$`#]|'[^']*'|"[^"\\$`]*")+"""
_VARIABLES = rf"(?:cross-env +)?(?P<variables>(?:\w+={WORD} +)*)"
# Coverage is left off, since a suite runs without the tests that were added after it. So are watching, writing
# snapshots and the report's place.
_WRAPPERS = rf"(?:(?:c8|nyc)(?: +{WORD})*? +)?(?:(?:npx|yarn|pnpm(?: exec)?) +|(?:\./)?node_modules/\.bin/)?"
_DROPPED = re.compile(
    r"(?i) +--(coverage|collect-?coverage|experimental-test-coverage|watch(-?all)?|update(-?snapshot)?|output-?file\S*)"
    r"(=\S+)?(?= |$)| +-u(?= +-|$)"
)
_STEP = re.compile(r"""(?:[^&'"]|'[^']*'|"[^"]*"|(?<!&)&(?!&))+""")
_CALL = re.compile(r"(?:npm|pnpm|yarn|bun)(?: +(?:run|run-script|-s|--silent))* +([\w:.-]+)(?: +--)?((?: .*)?)")
_SEVERAL = re.compile(r"(?:run-[sp]|npm-run-all2?)((?: +[\w:.-]+)+)")
_MATCHING = re.compile(r"""pnpm run +["']?/(.+)/["']?""")  # it runs every script whose name matches
_SIMPLE_PATTERN = re.compile(r"\^?[\w:-]+(\.[*+])?\$?")  # a repository's own pattern could take for ever
_NO_BUILD = re.compile(
    r"(?i)\b(\w*lint\w*|prettier|format|fmt|xo|standard|biome|tsd|attw|knip|type-?check|types|check|size|noEmit)\b"
)


@dataclass(frozen=True)
class RunnerCall:
    before: tuple[str, ...]  # the script's earlier steps that may build something
    variables: str
    program: str
    arguments: str

    def command(self, *, with_arguments: bool = True) -> str:
        return " && ".join([*self.before, self.variables + self.program + self.arguments * with_arguments])


def scripts_of(project: Files) -> dict[str, str]:
    scripts = manifest_of(project).get("scripts")
    return {name: str(text).strip() for name, text in scripts.items()} if isinstance(scripts, dict) else {}


def test_script(project: Files) -> str | None:
    """What `npm test` runs."""
    script = scripts_of(project).get("test", "")
    return None if "no test specified" in script else script or None


def runner_call(project: Files, program: str) -> RunnerCall | None:
    """The first step that runs `program`, a regular expression, in `test` or in a script that it calls."""
    pattern = re.compile(rf"{_VARIABLES}{_WRAPPERS}(?P<program>{program})(?P<arguments>(?: +(?!--(?: |$)){WORD})*)")
    scripts = scripts_of(project)

    def search(name: str, arguments: str, within: tuple[str, ...]) -> RunnerCall | None:
        before: list[str] = []
        for step in _steps(scripts, scripts.get(f"pre{name}", ""), scripts[name] + arguments):
            if found := pattern.fullmatch(step):
                return RunnerCall(
                    tuple(before), found["variables"], found["program"], _DROPPED.sub("", found["arguments"])
                )
            call = _CALL.fullmatch(re.sub(rf"^{_WRAPPERS}(?=npm |pnpm |yarn )", "", step))
            is_script = call and call[1] in scripts and call[1] not in within
            if call and is_script and (inner := search(call[1], call[2], (*within, call[1]))):
                return RunnerCall((*before, *inner.before), inner.variables, inner.program, inner.arguments)
            if not _NO_BUILD.search(step) and not (call and call[1].startswith("test")):
                before.append(step)
        return None

    return search("test", "", ("test",)) if "test" in scripts else None


def _steps(names: Collection[str], *scripts: str) -> Iterator[str]:
    for step in (step.strip() for script in scripts for step in _STEP.findall(script)):
        if several := _SEVERAL.fullmatch(step):
            yield from (f"npm run {name}" for name in several[1].split() if not name.startswith("-"))
        elif (matching := _MATCHING.fullmatch(step)) and _SIMPLE_PATTERN.fullmatch(matching[1]):
            yield from (f"npm run {name}" for name in names if re.search(matching[1], name))
        elif step:
            yield step
