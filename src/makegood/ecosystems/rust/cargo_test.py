"""`cargo test`. For a check, Cargo only builds the target's tests, and makegood runs them itself."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from makegood.ecosystems.compiled import CompileError, not_compiled
from makegood.ecosystems.files import Files
from makegood.ecosystems.rust.crates import manifest_of
from makegood.ecosystems.test_runner import NotRun, RunnerReport, Sample, TestRunner, Tests
from makegood.execution.inside.task import Event
from makegood.execution.report import ReportEntry, only
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace

_MESSAGES = "cargo.jsonl"
_SUITE = "cargo test --offline --no-fail-fast"
_TEST_LINE = re.compile(r"^test (.+?)(?: \(line \d+\))? \.\.\. (ok|FAILED|ignored)", re.MULTILINE)
_EVENTS: dict[str, Event] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_SAMPLE = {
    "Cargo.toml": '[package]\nname = "it"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "",
    "tests/it.rs": "#[test]\nfn passes() {}\n\n#[test]\nfn fails() {\n    assert_eq!(1, 2);\n}\n",
}
_LISTED = re.compile(r"^(.+): test$", re.MULTILINE)
_RESULT = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored;", re.MULTILINE)
_FAILURE = re.compile(r"^---- (.+) stdout ----\n((?s:.*?))(?=^---- |^failures:$)", re.MULTILINE)
_FAILED = re.compile(r"^failures:\n((?:    .+\n)+)\ntest result", re.MULTILINE)
_NOISE = re.compile(r"^note: run with .*\n", re.MULTILINE)


class CargoTest(TestRunner):
    name = "cargo"
    ecosystem = "cargo"
    needs = ("cargo",)
    prompt = "a file `tests/NAME.rs`; list `tests/` in `frozen`, and put `target/` in .gitignore"
    if_no_test = "Write functions marked #[test]."
    configuration = r"(^|/)\.cargo/"
    tests_among_code = True
    sample = Sample(_SAMPLE, path="tests/it.rs")

    def detect(self, project: Files) -> str | None:
        return (
            _SUITE + " --workspace" * ("workspace" in manifest_of(project)) if "Cargo.toml" in project.names else None
        )

    def command(self, path: str) -> str:
        return f"cargo test --test {shlex.quote(PurePosixPath(path).stem)}"

    def marked(self, text: str, variable: str, name: str) -> str:
        write = f'std::fs::write(std::env::var("{variable}").unwrap() + "/{name}", "").unwrap();'
        return f"{text}\n#[test]\nfn {name}() {{ {write} }}\n"

    def run(self, workspace: CheckWorkspace, tests: Tests) -> RunnerReport:
        if not tests.is_suite:
            return _run_target(workspace, tests.check_run, tests.command)
        # Only Cargo can run every target and the doctests.
        result = workspace.result(tests.command, workspace.execute(shlex.split(tests.command)))
        lines = _TEST_LINE.findall(result.output)
        entries = [ReportEntry(event=event, name=name) for name, word in lines for event in ("found", _EVENTS[word])]
        return RunnerReport(
            result, entries + [ReportEntry(event="end")] * bool(result.exit_code == 0 or only(entries, "failed"))
        )


def _run_target(workspace: CheckWorkspace, check_run: CheckRun, command: str) -> RunnerReport:
    path = PurePosixPath(check_run.check.path or "")
    result, messages = _cargo(workspace, command, "metadata", "--no-deps", "--format-version=1")
    if result.exit_code != 0:
        raise not_compiled(result, check_run, [])
    targets = [
        (package, target)
        for message in messages
        for package in message["packages"]
        for target in package["targets"]
        if target["src_path"] == str(workspace.tree / path)
    ]
    if not targets:
        reason = f"Cargo.toml has no target whose source is {path}. Name a file such as tests/NAME.rs."
        raise NotRun(result.failed(reason, broken=not check_run.proven))

    package, target = targets[0]
    choice = [f"--{target['kind'][0]}", target["name"]] if target["kind"][0] in ("test", "bin") else ["--lib"]
    command = shlex.join(["cargo", "test", *choice])
    # A target folder in the checkout could have been planted.
    options = ["--no-run", "--message-format=json", "--target-dir", str(workspace.reports / "target")]
    result, messages = _cargo(
        workspace, command, "test", "-q", "--manifest-path", package["manifest_path"], *options, *choice
    )
    built = [
        message["executable"]
        for message in messages
        if message.get("executable")
        and message["profile"]["test"]
        and message["target"]["src_path"] == target["src_path"]
    ]
    if result.exit_code != 0 or not built:
        errors = [
            m["message"] for m in messages if m["reason"] == "compiler-message" and m["message"]["level"] == "error"
        ]
        rendered = workspace.relative("".join(error["rendered"] for error in errors))
        raise not_compiled(replace(result, output=rendered + result.output), check_run, list(_errors(errors)))
    return _run_tests(workspace, check_run, command, built[0], str(PurePosixPath(package["manifest_path"]).parent))


def _run_tests(workspace: CheckWorkspace, check_run: CheckRun, command: str, program: str, home: str) -> RunnerReport:
    def execute(*arguments: str) -> CheckResult:
        argv = ["sh", "-c", 'cd "$CARGO_MANIFEST_DIR" && exec "$@"', "sh", program, *arguments]
        return workspace.result(command, workspace.execute(argv, {"CARGO_MANIFEST_DIR": home}))

    names, ignored = (_LISTED.findall(execute("--list", *more).output) for more in ((), ("--ignored",)))
    result = execute("--format=terse", "--color=never")
    printed, prefix = _NOISE.sub("", result.output), f"{check_run.check.path}::"
    details = dict(_FAILURE.findall(printed))
    failed = [name.strip() for listed in _FAILED.findall(printed) for name in listed.splitlines()]

    entries = [ReportEntry(event="found", name=prefix + name) for name in names]
    entries += [ReportEntry(event="skipped", name=prefix + name, summary="it is marked #[ignore]") for name in ignored]
    for name in failed:
        detail = details.get(name, "").strip()
        summary = re.sub(r"thread '.*' (\(\d+\) )?panicked at .*:\n", "", detail) or "it failed"
        entries.append(ReportEntry(event="failed", name=prefix + name, summary=summary, detail=detail))
    # The closing line is believed only if it accounts for every test that was listed.
    passed = [name for name in names if name not in (*failed, *ignored)]
    if _RESULT.findall(printed)[-1:] == [tuple(str(len(group)) for group in (passed, failed, ignored))]:
        entries += [*(ReportEntry(event="passed", name=prefix + name) for name in passed), ReportEntry(event="end")]
    return RunnerReport(replace(result, output=_FAILURE.sub("", printed)), entries)


def _cargo(workspace: CheckWorkspace, command: str, *arguments: str) -> tuple[CheckResult, list[dict[str, Any]]]:
    script = 'report=$1; shift; exec cargo "$@" >"$report"'
    finished = workspace.execute(["sh", "-c", script, "sh", str(workspace.reports / _MESSAGES), *arguments])
    messages = []
    for line in (workspace.read(_MESSAGES) or b"").splitlines():
        with suppress(ValueError, RecursionError):  # a macro may print too
            if isinstance(message := json.loads(line), dict) and ("packages" in message or "package_id" in message):
                messages.append(message)
    return workspace.result(command, finished), messages


def _errors(diagnostics: list[dict[str, Any]]) -> Iterator[CompileError]:
    for error in diagnostics:
        for span in (span for span in error["spans"] if span["is_primary"]):
            # The parser's errors have no code.
            syntax = not error["code"] and bool(re.search("expected|unclosed|unterminated", error["message"]))
            yield CompileError(span["file_name"], str(span["line_start"]), error["message"], syntax)


TEST_RUNNER = CargoTest()
