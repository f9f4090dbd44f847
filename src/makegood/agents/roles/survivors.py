"""The tester's second job: writing checks that catch the seeded bugs that no check caught."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from makegood.agents import excerpts
from makegood.agents.check_specs import CheckSpec
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Role, Tool
from makegood.agents.roles import additions, new_checks
from makegood.agents.roles.new_checks import MOST_FINDINGS, FindingSpec, Written
from makegood.checks.seeding import NoSuchPassage, run_on_bug, with_bug
from makegood.core.checks import Record, paths_of
from makegood.core.findings import Bug
from makegood.core.jobs import Tested

_REFUSALS = 2  # after that, whatever is sound in a submission is taken


class _Check(CheckSpec):
    criterion: str


class _Harmless(Arguments):
    bug: str = Field(description="Its id.")
    reason: str = Field(description="Why no user could tell, or why the charter allows either behaviour.")


class _Answer(Arguments):
    checks: list[_Check] = Field(default=[], description="Each passes now, and fails with at least one of the bugs.")
    harmless: list[_Harmless] = []
    findings: list[FindingSpec] = Field(default=[], max_length=MOST_FINDINGS, description="Real defects, if any.")


def _submit(context: JobContext, arguments: _Answer) -> Tested:
    specs = [(finding.check, None) for finding in arguments.findings], [(c, c.criterion) for c in arguments.checks]
    written = Written.of(context, [*specs[0], *specs[1]])
    reported, faults = written.reported(arguments.findings)
    passing: list[Record] = []
    for place, spec in enumerate(arguments.checks, len(arguments.findings)):
        if spec.criterion not in (criterion.id for criterion in context.state.criteria):
            faults.append(f"{spec.criterion} is not a criterion.")
        elif place in written.faults:
            faults.append(written.faults[place])
        elif (record := written.run(place)).passed and not record.flaky:
            passing.append(record)
        else:
            faults.append(f"{record.check.label} must always pass without the bugs. {written.told(record)}")
    may_refuse = context.refusals("submit_findings") < _REFUSALS
    faults += additions.lint_faults(context, written.contract, "submit_findings") if written.checks else ()
    if faults and may_refuse:
        raise Refusal(*faults)

    harmless = {each.bug: each.reason for each in arguments.harmless if each.bug in context.job.bugs}
    bugs = {id: context.state.attack.bugs[id].bug for id in context.job.bugs if id not in harmless}
    caught = {id: failure for id, bug in bugs.items() if (failure := next(_failures(written, bug, passing), None))}
    if (left := [id for id in bugs if id not in caught]) and passing and may_refuse:
        raise Refusal(f"Your checks pass, but none fails with {', '.join(left)}. Catch each, or show it harmless.")
    # A check that no bug made fail has shown nothing, so it is not kept.
    useful = {failure.check for failure in caught.values()}
    return Tested(
        commit=written.contract.commit,
        findings=tuple(reported),
        checks=tuple(record for record in passing if record.check in useful),
        caught={id: failure.failure for id, failure in caught.items()},
        harmless=harmless,
    )


def _failures(written: Written, bug: Bug, passing: list[Record]) -> Iterator[Record]:
    services, contract = written.context.services, written.contract
    try:
        commit = with_bug(services.repo, contract.commit, bug)
    except NoSuchPassage:  # the code was repaired since it was seeded
        return
    likeliest = sorted(passing, key=lambda record: record.check.criterion != bug.criterion)
    records = run_on_bug(services.checker, commit, contract, likeliest)
    yield from (record for record in records if not record.passed and record.failed_at != "load")


def _variables(context: JobContext) -> dict[str, Any]:
    bugs = {id: context.state.attack.bugs[id].bug for id in context.job.bugs}
    theirs = [c for c in context.contract.checks if any(c.criterion == bug.criterion for bug in bugs.values())]
    paths = [*(bug.path for bug in bugs.values()), *excerpts.helpers(context), *paths_of(theirs)]
    return new_checks.variables(context) | {
        "bugs": bugs,
        "files": excerpts.texts(context, [*paths, *excerpts.product_files(context)], excerpts.share(context, 0.3)),
    }


SURVIVORS_TESTER = Role(
    prompt="survivors",
    variables=_variables,
    tools=(
        *new_checks.TOOLS,
        Tool("submit_findings", "The system runs your checks with each bug, and without.", _Answer, _submit, ends=True),
    ),
)
