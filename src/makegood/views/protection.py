"""How much of an existing project is protected by its own tests and linters."""

from makegood.core import oracle
from makegood.core.state import State
from makegood.core.text import count
from makegood.core.value import Value


class Protection(Value):
    tests: int  # the project's own tests that passed at the start, and must go on passing
    by: tuple[str, ...]  # a sentence for each suite or linter that guards the run
    gaps: tuple[str, ...]  # a sentence for each reason why something does not


def protection_of(state: State) -> Protection | None:
    """None for a new project."""
    if not (survey := state.survey):
        return None
    passing = {suite.check.typed: len(suite.named_tests) for suite in survey.suites}
    by = [f"`{command}`: {count(number, 'test')} must go on passing." for command, number in passing.items() if number]
    setup = survey.baseline.setup
    needed = [*dict.fromkeys(command for _, command in setup.steps), *setup.services, *map("=".join, setup.env)]
    if needed := [f"`{each}`" for each in (*needed, *setup.packages)]:
        by.append(f"They run with {', '.join(needed)}{', as a model proposed' * survey.by_surveyor}.")
    gaps = [*survey.gaps, *survey.linter_gaps]
    if not (survey.suites or survey.gaps) and state.policy.project_conventions:
        gaps.insert(0, "No test of the project's own was found.")
    gaps += [f"The surveyor found no set-up: {f.evidence}" for f in state.faults if f.mechanism == "surveyor_gave_up"]
    for check in oracle.linters(state):
        excused = f" outside the {count(len(check.excused), 'file')} that it faulted before" if check.excused else ""
        by.append(f"`{check.typed}` must find no fault{excused}.")
        if (final := state.final.get(check.id)) and final.passed and final.failing:
            gaps.append(f"`{check.typed}` finds fault with frozen checks: {', '.join(final.failing[:5])}.")
    if survey.linters and not state.terms.settings.project.lint:
        gaps.append("project.lint is off, so no linter is run.")
    return Protection(tests=sum(passing.values()), by=tuple(by), gaps=tuple(gaps))
