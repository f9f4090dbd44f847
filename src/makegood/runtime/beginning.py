"""What a run begins from: nothing, or the HEAD of a repository together with its earlier runs."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from makegood.core import events as ev
from makegood.core.checks import Check, is_under
from makegood.core.errors import UsageError
from makegood.core.existing import BaseProject, Memory
from makegood.core.policy import policy_for
from makegood.core.state import State
from makegood.core.text import one_line
from makegood.ecosystems.registry import serves_tests
from makegood.git import Repo
from makegood.git.existing import OperatorRepo
from makegood.git.importing import import_commit, import_included, tags_of
from makegood.git.process import GitError
from makegood.runtime.memory import last_delivered, remember
from makegood.runtime.project import Project

NOTHING_TO_CHANGE = 'makegood has completed no run in {}. `makegood build "…"` works on any repository.'


def begin(project: Project, repo: Repo, started: ev.Started, earlier: Sequence[State], *, follows: bool) -> ev.Started:
    """Adds the base and what is inherited to `started`. A run that `follows` needs the last run's work in HEAD."""
    clone, mode = OperatorRepo.at(project.folder), started.terms.settings.run.mode
    completed = [run for run in earlier if run.stage == "completed"]
    if follows and not (completed and clone):
        raise UsageError(NOTHING_TO_CHANGE.format(project.folder))
    if not clone:
        return started.model_copy(
            update={
                "base": _first_commit(project, repo, started.checks),
                "policy": started.policy or policy_for(None, None, mode),
            }
        )
    base, base_project = import_head(clone, repo)
    delivered = last_delivered(earlier, clone, repo)
    if follows and not delivered:
        branch = completed[-1].delivery and completed[-1].delivery.branch
        raise UsageError(
            f"The last run's work is not in HEAD. Merge {branch or 'it'} or switch to it first, "
            'or leave it aside with `makegood build "…"`.'
        )
    memory = remember(earlier, delivered)
    base_project = base_project.model_copy(
        update={"ours": bool(delivered and not delivered.policy.project_conventions)}
    )
    found = {
        "base": base,
        "base_project": base_project,
        "policy": policy_for(base_project, delivered.policy if delivered else None, mode),
        "memory": memory,
        "retired": tuple(_binding(memory, name) for name in started.retired),
        "checks": _continuing(started.checks, memory, repo.files(base).keys()),
    }
    return started.model_copy(update=found)


def import_head(clone: OperatorRepo, repo: Repo) -> tuple[str, BaseProject]:
    head = clone.head
    if len(head) != 40:
        raise UsageError(f"{clone.folder} names its commits by SHA-256, which makegood cannot read.")
    try:
        import_commit(clone, repo.objects, head)
    except GitError as error:
        raise UsageError(f"git cannot read all of HEAD in {clone.folder}: {one_line(str(error))}") from error
    return head, BaseProject(
        branch=clone.branch,
        uncommitted=clone.uncommitted(),
        rules=clone.rules(),
        tags=tags_of(clone, repo.objects, head),
        included=import_included(clone, repo, head),
    )


def _binding(memory: Memory, name: str) -> str:
    ids = {criterion.id.casefold(): criterion.id for criterion in memory.criteria}
    if name.strip().casefold() not in ids:
        raise UsageError(f"--retire {name}: no such criterion binds. These do: {', '.join(ids.values())}.")
    return ids[name.strip().casefold()]


def _continuing(checks: Sequence[Check], memory: Memory, files: Collection[str]) -> tuple[Check, ...]:
    """The operator's checks, numbered on from the last run's. Of the paths that they name, only tests are frozen."""
    last = max((int(id[1:]) for id in memory.ids if re.fullmatch(r"[Oo]\d+", id)), default=0)
    numbered = []
    for number, check in enumerate(checks, last + 1):
        if absent := [path for path in check.frozen if not any(is_under(file, (path,)) for file in files)]:
            raise UsageError(f"--check names {absent[0]}, which is not committed. Commit it first.")
        tests = [path for path in check.frozen if serves_tests(path) or re.search(r"(?i)check|test|verif", path)]
        frozen = [file for file in files if is_under(file, tuple(tests))]
        numbered.append(check.but(criterion=f"O{number}", frozen=frozen, native=True))
    return tuple(numbered)


def operator_checks(folder: Path, commands: Sequence[str]) -> tuple[Check, ...]:
    """Makes each command a check with its own criterion. The files in the folder that it names are frozen."""
    checks = []
    for number, command in enumerate(commands, 1):
        try:
            words = [os.path.normpath(word) for word in shlex.split(command)]
        except ValueError as error:
            raise UsageError(f"--check {command!r} is not a whole command: {error}.") from error
        if not words:
            raise UsageError("--check needs a command.")
        inside = [word for word in words if not word.startswith(("/", ".")) and os.path.exists(folder / word)]  # noqa: PTH110
        checks.append(
            Check(kind="command", origin="operator", criterion=f"O{number}", command=command, frozen=tuple(inside))
        )
    return tuple(checks)


def _first_commit(project: Project, repo: Repo, checks: Sequence[Check]) -> str:
    named = [project.folder / path for check in checks for path in check.frozen]
    files = [
        file
        for path in named
        for file in (path, *path.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    ]
    if not files:
        return repo.empty_commit()
    with repo.work_tree(repo.empty_commit(), project.scratch / "base") as tree:
        for file in files:
            copy = tree.path / file.relative_to(project.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        return repo.commit(tree.snapshot(), None, "Add the operator's checks")
