"""The check of a README: that there is one, and that its install, start and test commands work."""

import re
from dataclasses import replace

from makegood.checks.apps import watch_start
from makegood.checks.readme_text import Instructions, instructions_in
from makegood.core.checks import Check, Contract, all_under, as_git_names
from makegood.core.text import clip, some_of
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files
from makegood.execution.cache import digest
from makegood.execution.workspace import CheckResult, CheckRun, CheckWorkspace
from makegood.git import Repo
from makegood.git.disk import parents_of

_README = re.compile(r"readme(\.(md|markdown|rst|txt|adoc))?", re.IGNORECASE)
_LARGEST = 100_000
_MARKS = "MAKEGOOD_MARKS"  # the folder in which each check's added test leaves a file


def prepare(repo: Repo, check: Check, commit: str, contract: Contract) -> str:
    """The commit without the waived checks' files. Each other check gains a test that leaves a mark when it runs."""
    files = Files.at(repo, commit)
    edits: dict[str, bytes | None] = dict.fromkeys(all_under(files.names, as_git_names(check.excused)))
    for each in {each.path: each for each in contract.checks if each.path in check.only}.values():
        runner = registry.runner_of(each)
        for path in all_under(files.names, as_git_names([each.path or ""])):
            if runner and (path == each.path or registry.is_test(path)):
                mark = f"mark_{digest(each.path)}_{digest(path)[:6]}"
                edits[path] = runner.marked(files.text(path), _MARKS, mark).encode()
    return repo.with_files(commit, edits)


def run_readme(workspace: CheckWorkspace, check_run: CheckRun) -> CheckResult:
    name, text = _readme(workspace)
    if not text.strip():
        return CheckResult("read README.md", "The project's root has no README.md, or an empty one.")
    if not check_run.check.runs:
        return CheckResult(f"read {name}")
    project = Files.of(workspace.tree)
    folders = {folder for path in project.names for folder in parents_of(path)}
    given = instructions_in(text, folders, check_run.start if check_run.check.web else None)
    missing = [*_missing(project, given)]
    result = CheckResult(f"follow {name}", notes=(*missing * (not given.install), *_left_out(given, check_run)))
    if missing and given.install:
        return result.failed(" ".join(missing))
    if given.set_up or given.start or given.test:
        result = _follow(workspace, check_run, given, result)
    return result


def _follow(workspace: CheckWorkspace, check_run: CheckRun, given: Instructions, result: CheckResult) -> CheckResult:
    if unequipped := workspace.install_and_set_up():
        return unequipped
    workspace.env[_MARKS] = str(workspace.reports)
    project = Files.of(workspace.tree)
    marked = [path for path in check_run.check.only if _is_marked(workspace, project, path)]
    lasting = [command for command in given.set_up if command.startswith(("cd ", "export "))]
    for step, commands in (("install", given.set_up), ("start", given.start), ("test", given.test)):
        if not commands:
            continue
        script = " && ".join(commands if step == "install" else [*lasting, *commands])
        if step == "start":
            seen = watch_start(workspace, script, web=check_run.check.web, ports=given.ports)
        else:
            seen = workspace.result(script, workspace.execute(["bash", "-c", script]))
            seen = seen.failed(f"It exited with {seen.exit_code}.") if seen.exit_code else seen
        output = f"{result.output}\n\n$ {script}\n{clip(seen.output.strip(), 5_000)}"
        result = replace(result, output=output, exit_code=seen.exit_code, cut_short=seen.cut_short)
        if seen.reason:
            return result.failed(f"The README's {step} command, `{' && '.join(commands)}`, fails. {seen.reason}")
    marks = " ".join(path.name for path in workspace.reports.glob("mark_*"))
    if given.test and (unrun := [path for path in marked if digest(path) not in marks]):
        return result.failed(f"The README's test command, `{' && '.join(given.test)}`, does not run {some_of(unrun)}.")
    return result


def _is_marked(workspace: CheckWorkspace, project: Files, path: str) -> bool:
    return any(_MARKS in project.text(file) for file in workspace.files(path) or [path])


def _missing(project: Files, given: Instructions) -> list[str]:
    return [
        f"The README's steps fall short. {sentence}"
        for each in (ecosystem.readme for ecosystem in registry.ECOSYSTEMS if ecosystem.readme.install)
        for sentence in each.missing(project, [c for c in given.install if re.match(each.install, c)], given.test)
    ]


def _left_out(given: Instructions, check_run: CheckRun) -> list[str]:
    check = check_run.check
    notes = ["The README gives no command that runs the checks."] * bool(check.only and not given.test)
    notes += ["The README gives no command that starts the app."] * (check.web and not given.start)
    waived = f"The README's test command was run without the waived checks, which may fail: {some_of(check.excused)}."
    return notes + [waived] * bool(given.test and check.excused)


def _readme(workspace: CheckWorkspace) -> tuple[str, str]:
    for path in sorted(workspace.tree.iterdir()):
        if _README.fullmatch(path.name) and workspace.holds(path.name) and path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                if (text := file.read(_LARGEST)).strip():
                    return path.name, text
    return "", ""
