"""The surveyor, who finds what an existing project's tests need. Its proposal counts only if more of them then pass."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from makegood.agents import excerpts
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Role, Tool
from makegood.agents.tools.files import READ_FILE
from makegood.agents.tools.running import SHELL
from makegood.agents.tools.talking import GIVE_UP
from makegood.checks.baseline import BaselineTests, not_begun, passing
from makegood.core.checks import Record, Setup
from makegood.core.existing import Survey
from makegood.core.jobs import Proposed
from makegood.core.text import count, some_of
from makegood.ecosystems import registry
from makegood.ecosystems.linter import AUTOMATION

_INSTRUCTIONS = re.compile(r"(?i)(\.github/)?(CONTRIBUTING|README|AGENTS)(\.\w+)?|\.env\.(example|sample|test)")


class _Variable(Arguments):
    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    value: str


class _Setup(Arguments):
    setup: list[str] = Field(default=[], description="Commands that run in the root of each fresh checkout, in order.")
    env: list[_Variable] = Field(default=[], description="Variables for every command.")
    services: list[str] = Field(
        default=[],
        description="Commands that start in order before every command. Each is waited for until it listens or exits.",
    )
    packages: list[str] = Field(default=[], description=registry.EXTRA_PACKAGES)
    test: str | None = Field(default=None, description="Only for tests that nothing above runs: their command.")


def _shortfall(context: JobContext) -> Survey:
    assert context.state.shortfall
    return context.state.shortfall


def _submit(context: JobContext, arguments: _Setup) -> Proposed:
    services, before = context.services, _shortfall(context)
    setup = Setup(
        steps=(*before.baseline.setup.steps, *(("", command) for command in arguments.setup)),
        env=tuple((variable.name, variable.value) for variable in arguments.env),
        services=tuple(arguments.services),
        packages=tuple(arguments.packages),
        test=arguments.test,
    )
    if faults := list(_unnamed(context, setup)) or list(_edits(context, setup)):
        raise Refusal(*faults)
    records = BaselineTests(services.checker, services.repo, context.state).run(setup)
    now, then = (
        {name for r in each if not not_begun(r) for name in r.named_tests} for each in (records, before.suites)
    )
    if lost := sorted(then - now):
        raise Refusal(f"These passed without it, and no longer do: {some_of(lost)}.\n{_failures(context, records)}")
    if passing(records) <= passing(before.suites) and _usable(records) <= _usable(list(before.suites)):
        raise Refusal(
            f"With it {count(passing(records), 'test')} pass, which is no more.\n{_failures(context, records)}"
        )
    return Proposed(setup=setup)


def _usable(records: list[Record]) -> int:
    return sum(record.passed for record in records)


def _unnamed(context: JobContext, setup: Setup) -> Iterator[str]:
    """Packages are fetched before the operator has approved anything, so a model may not choose them freely."""
    for package in setup.packages:
        name = re.match(r"[\w.-]*", package)
        if not (name and name[0] and context.services.repo.mentioning(context.base, [name[0]])):
            yield f"No file of the project names {package}, so it is not installed."


def _edits(context: JobContext, setup: Setup) -> Iterator[str]:
    """A set-up that rewrote the tests would have them pass, and guard nothing."""
    services, tree = context.services, context.tree
    tree.restore(context.base)
    environment = services.checker.dependencies.environment(tree.path, setup)
    if problem := environment.problem or environment.set_up(tree.path, context.bounds.check_seconds, services.stop):
        yield problem
    original, changed = services.repo.files(context.base), services.repo.changed(context.base, tree.snapshot())
    tree.restore(context.base)
    if tests := [p for p in changed if registry.is_test_plugin(p) or (p in original and registry.serves_tests(p))]:
        yield f"The set-up may not change the tests, and it writes {some_of(tests)}."


def _failures(context: JobContext, records: list[Record]) -> str:
    failed = excerpts.shown(context, (record for record in records if not record.passed))
    return "\n\n".join(f"`{each.record.check.typed}`: {each.record.reason}\n{each.output}" for each in failed)


def _variables(context: JobContext) -> dict[str, Any]:
    files = context.services.repo.files(context.base)
    ways = sorted(filter(AUTOMATION.fullmatch, files), key=lambda path: not re.search(r"test|ci\b|main|Make|tox", path))
    return {
        "shortfall": _shortfall(context),
        "records": excerpts.shown(context, _shortfall(context).suites),
        "listing": excerpts.listing(context),
        "files": excerpts.texts(
            context, [*ways[:3], *filter(_INSTRUCTIONS.fullmatch, files)], excerpts.share(context, 0.06)
        ),
    }


SURVEYOR = Role(
    prompt="surveyor",
    variables=_variables,
    tools=(
        READ_FILE,
        SHELL,
        Tool("submit_setup", "Propose a set-up. The system runs the tests with it.", _Setup, _submit, ends=True),
        GIVE_UP,
    ),
)
