"""Rules for an architect in an existing project, which it may only add to."""

from collections.abc import Iterator

from makegood.agents import excerpts
from makegood.agents.context import JobContext
from makegood.checks.earlier import with_earlier_checks
from makegood.core import oracle
from makegood.core.checks import Check, Contract, is_under, paths_of
from makegood.core.text import clip
from makegood.ecosystems import registry
from makegood.ecosystems.registry import serves_tests


def added(context: JobContext, snapshot: str) -> list[str]:
    before = context.services.repo.files(context.state.base)
    return [path for path in context.services.repo.files(snapshot) if path not in before]


def in_its_runner(context: JobContext, check: Check) -> Check:
    """In a project with conventions of its own, makes the check run as the project's own tests do."""
    if not context.state.policy.project_conventions:
        return check
    own = registry.runner_of(check)
    suites = [(runner, suite.folder) for suite in oracle.suites(context.state) if (runner := registry.runner_of(suite))]
    # It runs in the folder of the nearest suite in its language.
    alike = [(runner, folder) for runner, folder in suites if own and runner.ecosystem in ("", own.ecosystem)]
    folder = max((at for _, at in alike if at and (check.path or "").startswith(f"{at}/")), key=len, default="")
    instead = (runner.name for runner, at in alike if at == folder and runner.runs_kind == check.kind)
    return check.but(native=True, runner=next(instead, None), folder=folder)


def frozen_for(context: JobContext, snapshot: str, named: list[str], own: list[str]) -> tuple[str, ...]:
    """The files to freeze. A folder would freeze the project's own tests, and keep builders from adding theirs."""
    state, files = context.state, context.services.repo.files(snapshot)
    builders = (
        set(context.services.repo.files(context.base)) - set(context.contract.frozen) if state.contract else set()
    )
    new = [path for path in added(context, snapshot) if path not in builders]
    helpers = [path for path in new if is_under(path, (*named, *own)) or serves_tests(path)]
    return tuple(sorted({*helpers, *(path for path in own if path in files)}))


def faults(context: JobContext, snapshot: str, checks: tuple[Check, ...]) -> Iterator[str]:
    state, repo = context.state, context.services.repo
    before = repo.files(state.base)
    for path in dict.fromkeys(paths_of(checks)):
        if any(is_under(file, (path,)) for file in before):
            yield f"{path} is there already. Give each new check a new file, beside the project's tests."
    earlier = tuple(path for check in state.memory.checks for path in check.frozen)
    edited = [
        p for p in repo.changed(state.base, snapshot) if p in before and (serves_tests(p) or is_under(p, earlier))
    ]
    if edited:
        context.tree.restore(repo.overlay(snapshot, state.base, edited))
        yield f"You changed {', '.join(edited[:10])}; that was undone. Put what your checks need in new files."


def lint_faults(context: JobContext, draft: Contract, tool: str) -> Iterator[str]:
    """Once frozen, a check cannot be made to suit the project's linters, so its author must do that now."""
    state = context.state
    # A linter may object only that the code under test is not written yet, so this cannot refuse for ever.
    if not state.survey or context.refusals(tool) >= 2:
        return
    for linter in state.survey.linters:
        if linter.checks_types or linter.check not in oracle.linters(state, quick=True):
            continue
        record = context.services.checker.run(linter.check, draft.commit, draft, retry=False)
        if record.failing:
            output = context.services.ledger.text(record.output)
            yield (
                f"The project's `{record.command}` finds fault with {', '.join(record.failing[:5])}. Fix that, unless "
                f"it is only about code that is not written yet.\n{clip(output, 1500)}"
            )


def contract(context: JobContext, snapshot: str, checks: tuple[Check, ...], start: str | None, notes: str) -> Contract:
    state, repo = context.state, context.services.repo
    before, new = repo.files(state.base), added(context, snapshot)
    changed = [path for path in repo.changed(state.base, snapshot) if path in before]
    undone = [
        path
        for path in changed
        if not (_may_edit(path) or (path == excerpts.NOTES and not state.policy.project_conventions))
    ]
    if state.policy.project_conventions:
        if excerpts.NOTES in repo.changed(state.base, snapshot):
            notes = notes or (repo.read(snapshot, excerpts.NOTES) or b"").decode(errors="replace")
        undone += [path for path in new if path in (excerpts.NOTES, "README.md")]
    draft = with_earlier_checks(repo, state, repo.overlay(snapshot, state.base, undone))
    return draft.but(
        checks=(*draft.checks, *checks, *state.operator_checks),
        start=start or draft.start,
        web=draft.web and start in (None, draft.start),
        notes=notes.strip(),
    )


def _may_edit(path: str) -> bool:
    """Whether an architect may edit this existing file. A check may need a package that is not yet declared."""
    return registry.is_manifest(path) or path == ".gitignore"
