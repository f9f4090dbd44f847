"""What an architect may do to a project that is there already: add to it, and no more."""

import re
from collections.abc import Iterator
from contextlib import suppress

from makegood.agents import context
from makegood.agents.desk import Desk
from makegood.core import oracle
from makegood.core.checks import Check, Contract, is_under
from makegood.core.errors import WorkLost
from makegood.core.test_files import serves_tests

# A check may need a package that the project has yet to declare.
_MANIFEST = re.compile(r"requirements[^/]*\.txt|requirements/.*|pyproject\.toml|package(-lock)?\.json|\.gitignore")


def added(desk: Desk, snapshot: str) -> list[str]:
    before = desk.shop.repo.files(desk.state.base)
    return [path for path in desk.shop.repo.files(snapshot) if path not in before]


def in_its_runner(desk: Desk, check: Check) -> Check:
    """In a project that others made, a test runs as theirs do."""
    if not desk.state.foreign:
        return check
    django = check.kind == "unittest" and any(suite.runner == "django" for suite in oracle.suites(desk.state))
    return check.but(native=True, runner="django" if django else None)


def frozen_for(desk: Desk, snapshot: str, named: list[str], own: list[str]) -> tuple[str, ...]:
    """Files, one by one: a folder would freeze the project's own tests, and keep builders from adding theirs."""
    state, files = desk.state, desk.shop.repo.files(snapshot)
    builders = set(desk.shop.repo.files(desk.base)) - set(desk.contract.frozen) if state.contract else set()
    new = [path for path in added(desk, snapshot) if path not in builders]
    helpers = [path for path in new if is_under(path, (*named, *own)) or serves_tests(path)]
    return tuple(sorted({*helpers, *(path for path in own if path in files)}))


def faults(desk: Desk, snapshot: str, checks: tuple[Check, ...]) -> Iterator[str]:
    state, repo = desk.state, desk.shop.repo
    before = repo.files(state.base)
    for path in dict.fromkeys(context.paths_of(checks)):
        if any(is_under(file, (path,)) for file in before):
            yield f"{path} is there already. Give each new check a new file, beside the project's tests."
    earlier = tuple(path for check in state.memory.checks for path in check.frozen)
    edited = [
        p for p in repo.changed(state.base, snapshot) if p in before and (serves_tests(p) or is_under(p, earlier))
    ]
    if edited:
        desk.tree.restore(repo.overlay(snapshot, state.base, edited))
        yield f"You changed {', '.join(edited[:10])}; that was undone. Put what your checks need in new files."


def contract(desk: Desk, snapshot: str, checks: tuple[Check, ...], start: str | None, notes: str) -> Contract:
    state, repo, memory = desk.state, desk.shop.repo, desk.state.memory
    assert state.survey
    before, new = repo.files(state.base), added(desk, snapshot)
    changed = [path for path in repo.changed(state.base, snapshot) if path in before]
    undone = [
        path for path in changed if not (_MANIFEST.fullmatch(path) or (path == context.NOTES and not state.foreign))
    ]
    if state.foreign:
        if context.NOTES in repo.changed(state.base, snapshot):
            notes = notes or (repo.read(snapshot, context.NOTES) or b"").decode(errors="replace")
        undone += [path for path in new if path in (context.NOTES, "README.md")]
    content = repo.overlay(snapshot, state.base, undone)

    kept = tuple(check for check in memory.checks if check.criterion not in state.waived)
    retired = set(context.paths_of(memory.checks)) - set(context.paths_of(kept))
    content = repo.with_files(content, dict.fromkeys(retired & before.keys()))
    if memory.commit:  # a check whose file was deleted would bind no more
        gone = [path for path in context.paths_of(kept) if not any(is_under(file, (path,)) for file in before)]
        with suppress(WorkLost):  # the check then fails for want of its file, which is told
            content = repo.overlay(content, memory.commit, gone) if gone else content
    unchanged = repo.tree_of(content) == repo.tree_of(state.base)
    message = f"Add checks: {desk.charter.title}\n\n{desk.charter.summary}"
    commit = state.base if unchanged else repo.commit(content, state.base, message)
    return Contract(
        commit=commit,
        skeleton=commit,
        checks=(*(_without(check, retired) for check in kept), *checks, *state.operator_checks),
        start=start or memory.start,
        web=memory.web and start in (None, memory.start),
        notes=notes.strip(),
        baseline=state.survey.baseline,
    )


def _without(check: Check, paths: set[str]) -> Check:
    return check.but(frozen=[path for path in check.frozen if path not in paths])
