"""The project's own Vitest."""

import re
import shlex

from makegood.core.checks import is_under
from makegood.ecosystems.javascript.jest_like import JestLike
from makegood.ecosystems.javascript.scripts import WORD
from makegood.ecosystems.test_runner import Sample, Tests
from makegood.execution.workspace import CheckWorkspace

# Any other option, or a path, might choose the tests, write snapshots or move the report.
_SWITCH = (
    r"--run|--(no-)?(watch|coverage|globals|dom|silent|color|isolate|typecheck"
    r"|file-?parallelism|pass-?with-?no-?tests|log-?heap-?usage)(=\w+)?"
)
_SETTING = rf"(-c|--(config|environment|mode|pool|reporter|bail|retry|max-?workers|(test|hook)-?timeout))(=| +){WORD}"
_MANIFEST = '{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "3", "vite": "6"}}'
_SAMPLE = """\
import { expect, test } from "vitest";
test("passes", () => expect(1 as number).toBe(1));
test("fails", () => expect(1).toBe(2));
"""


class Vitest(JestLike):
    name = "vitest"
    prompt = "a Vitest test file, if the project declares `vitest`"
    suite_prompt = "A `vitest` check has the project's settings: name it `*.test.*` or `*.spec.*`, where they look."
    configuration = reviewed_files = (
        r"(^|/)vite(st)?([.-][\w.-]*)?[.-](config|setup|shared|workspace|projects)[\w.-]*\.\w+$|(^|/)\.npmrc$"
    )
    fixtures = r"\.snap$"
    program = r"vitest(?: +run)?(?! +(?:watch|dev|bench)\b)"
    of_a_check = rf"( +(?i:{_SWITCH}|{_SETTING}))*"
    too_old = "0"
    sample = Sample({"package.json": _MANIFEST, "test/it.test.ts": _SAMPLE}, path="test/it.test.ts")

    def command(self, path: str) -> str:
        return f"npx vitest run {shlex.quote(path)}"

    def options(self, workspace: CheckWorkspace, tests: Tests, report: str) -> list[str]:
        options = ["--run", "--reporter=default", "--reporter=json", f"--outputFile.json={report}"]
        options.append("--coverage.enabled=false")
        if tests.is_suite:
            return options
        # Vitest runs every file whose path contains the one that it is given.
        own = tests.own[0]
        others = (path for path in workspace.files() if own.lower() in path.lower() and not is_under(path, (own,)))
        excluded = ["--exclude=" + re.sub(r"[^\w./-]", "?", path) for path in others]
        return [*options, *excluded, f"./{own}"]


TEST_RUNNER = Vitest()
