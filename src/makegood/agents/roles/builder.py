"""The builder, who writes one unit, and the integrator, who fixes the checks that fail at the end."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from typing import Any

from pydantic import Field

from makegood.agents import attachments, excerpts, prompts
from makegood.agents.check_specs import CheckSpec
from makegood.agents.choices import CHOICES, choices_in
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Role, Tool, ToolResult
from makegood.agents.roles.additions import in_its_runner
from makegood.agents.tools.files import EDIT_FILE, READ_FILE, WRITE_FILE
from makegood.agents.tools.packages import ADD_PACKAGES
from makegood.agents.tools.running import LOOK, SHELL
from makegood.agents.tools.searching import SEARCH
from makegood.agents.tools.talking import ASK_OPERATOR, GIVE_UP
from makegood.checks.change import change_faults
from makegood.core import defects, oracle
from makegood.core.checks import is_under, paths_of
from makegood.core.jobs import Blocked, Built, Disputed
from makegood.core.levels import find_unit, waits_for, why_not_block
from makegood.core.plan import ROOT, Unit, address_of, ancestors_of, parent_of
from makegood.ecosystems.registry import is_test

_MOST_SIBLINGS = 30


class _Work(Arguments):
    summary: str = Field(
        description="What you built and why so, in a few plain sentences. It becomes the commit's message."
    )
    checks: list[CheckSpec] = Field(
        default=[],
        description="Tests of your own, which then must stay green. "
        "An example replaces an earlier builder's example of the same command and stdin.",
    )
    choices: list[str] = Field(default=[], description=CHOICES)


class _Dispute(Arguments):
    criterion: str
    reason: str = Field(description="Which assertion is wrong, and what in the charter or the notes shows it.")


class _BlockedOn(Arguments):
    unit: str = Field(description="Its address.")


def _submit(context: JobContext, arguments: _Work) -> Built:
    snapshot = context.tree.snapshot()
    files = context.services.repo.files(snapshot)
    faults = change_faults(context.services.repo, context.state.terms.settings, context.base, snapshot)
    faults += [fault for spec in arguments.checks for fault in spec.faults(files)]
    checks = [in_its_runner(context, spec.as_check("builder")) for spec in arguments.checks]
    faults += [
        f"A check of kind {check.kind} cannot run here." for check in checks if not oracle.can_run(context.state, check)
    ]
    if faults:
        raise Refusal(*faults)
    # The contract's checks fall due when the plan says, not when a builder lists them.
    theirs = set(paths_of(context.contract.checks))
    if oracle.suites(context.state):  # and the project's own test files are held to their baseline
        theirs |= {check.path for check in checks if check.path and _is_existing(context, check.path)}
    own = tuple(check for check in dict.fromkeys(checks) if check.path not in theirs)
    return Built(commit=snapshot, summary=arguments.summary.strip(), checks=own, choices=choices_in(arguments.choices))


def _is_existing(context: JobContext, path: str) -> bool:
    return any(is_under(file, (path,)) for file in context.services.repo.files(context.state.base))


def _run_checks(context: JobContext, _: Arguments) -> ToolResult:
    state = context.state
    claimed = () if context.job.subject == ROOT else state.plan.units[context.job.subject].criteria
    checks = oracle.usable(state, oracle.checks_of(state, claimed)) if claimed else oracle.final_checks(state)
    checks = [check for check in checks if check.kind != "readme" or context.job.subject == ROOT]
    earlier = [*oracle.usable(state, oracle.checks_of(state, state.inherited)), *oracle.quick_suites(state)]
    checks += [check for check in (*earlier, *oracle.linters(state, quick=True)) if check not in checks]
    checks = [check for check in checks if not check.held_out]  # or they could be found out by trial
    snapshot, checker = context.tree.snapshot(), context.services.checker
    records = checker.each(
        lambda c: checker.run(c, snapshot, context.contract, expected=state.tests.get(c.id, ()), retry=False), checks
    )
    shared = set(claimed).difference(oracle.owned(state, context.job.subject)) if claimed else set()
    failed = any(not record.passed and record.check.criterion not in shared for record in records)
    text = prompts.fragment("_records", records=excerpts.shown(context, records)) or "None of your checks can run here."
    return ToolResult(text, "failed" if failed else "ok")


def _has_checks(context: JobContext) -> bool:
    state, address = context.state, context.job.subject
    return address == ROOT or bool(state.plan.units[address].criteria) or not state.policy.agrees


def _dispute(context: JobContext, arguments: _Dispute) -> Disputed:
    checks = oracle.checks_of(context.state, [arguments.criterion.strip()])
    if not checks:
        raise Refusal(f"{arguments.criterion} is not a criterion that binds.")
    if any(check.origin not in ("architect", "tester") for check in checks):
        raise Refusal("That check is the operator's own, and only they can set it aside. Ask them.")
    return Disputed(commit=context.tree.snapshot(), criterion=arguments.criterion.strip(), reason=arguments.reason)


def _block(context: JobContext, arguments: _BlockedOn) -> Blocked:
    state = context.state
    other = find_unit(state, context.job.subject, arguments.unit.strip()) or arguments.unit
    if refusal := why_not_block(state, context.job.subject, other):
        raise Refusal(refusal)
    return Blocked(commit=context.tree.snapshot(), unit=other)


def _shared_variables(context: JobContext, paths: Collection[str]) -> dict[str, Any]:
    job = context.job
    carried = (
        context.services.repo.merge(job.commit_base or context.base, context.base, job.commit) if job.commit else None
    )
    return {
        "listing": excerpts.listing(context),
        "notes": excerpts.notes(context),
        "records": excerpts.shown(context, job.records),
        "remarks": defects.touching(context.state, paths, context.services.repo.files(context.base)),
        "conflicts": carried.conflicts if carried else (),
    }


def _builder_variables(context: JobContext) -> dict[str, Any]:
    address, plan = context.job.subject, context.state.plan
    unit, parent = plan.units[address], parent_of(address)
    state = context.state
    checks = oracle.checks_of(state, unit.criteria)
    owned = oracle.owned(state, address)
    siblings = (sibling for sibling in plan.levels[parent] if sibling.id != unit.id)
    others = [address_of(parent, sibling.id) for sibling in islice(siblings, _MOST_SIBLINGS)]
    merged = {other for other in others if all(state.works[leaf].settled for leaf in plan.leaves_under[other])}
    own_checks = state.works[address].checks
    needed = waits_for(state, address)
    # Not all may fit, so the latest dependencies come first: the unit most likely calls those.
    nearest = sorted((leaf for leaf in plan.leaves if leaf in needed), key=plan.waves.__getitem__, reverse=True)
    paths = [
        *(unit.files or _files_for(context, unit)),
        *paths_of(check for check in checks if check.criterion in owned),
        *paths_of(checks),
        *(excerpts.helpers(context) if checks else ()),
        *(path for leaf in nearest for path in plan.units[leaf].files if not is_test(path)),
    ]
    return _shared_variables(context, unit.files or context.services.repo.files(context.base)) | {
        **attachments.cited_pictures(context, unit.criteria),
        "unit": unit,
        "within": [plan.units[above] for above in ancestors_of(address) if above != ROOT],
        "owned": owned,
        "checks": checks,
        "own_checks": own_checks,
        "others": [(other, plan.units[other], other in merged) for other in others],
        "files": excerpts.texts(context, paths, excerpts.share(context, 0.12)),
    }


def _files_for(context: JobContext, unit: Unit) -> list[str]:
    """For a unit that names no files."""
    if context.state.policy.scope == "project":
        return [*excerpts.product_files(context), "README.md"] if len(context.state.plan.leaves) == 1 else []
    return excerpts.likely_files(context, f"{unit.goal} {context.contract.notes}")


def _quick_variables(context: JobContext) -> dict[str, Any]:
    likely = excerpts.likely_files(context, context.state.brief)
    return (
        attachments.in_full(context, 0.2)
        | _shared_variables(context, likely)
        | {
            "listing": excerpts.listing(context, most=40),
            "files": excerpts.texts(context, likely, excerpts.share(context, 0.025)),
        }
    )


def _has_the_same_goal(context: JobContext, opening: str) -> bool:
    return context.job.subject == ROOT or context.state.plan.units[context.job.subject].goal in opening


def _integrator_variables(context: JobContext) -> dict[str, Any]:
    red = [record.check for record in context.job.records if record.check.origin == "tester"]
    paths = [
        *paths_of(red),
        *([*excerpts.helpers(context), *excerpts.product_files(context)] if red else ["README.md"]),
    ]
    return _shared_variables(context, context.services.repo.files(context.base)) | {
        "files": excerpts.texts(context, paths, excerpts.share(context, 0.2))
    }


_TOOLS = (
    READ_FILE,
    SEARCH,
    WRITE_FILE,
    EDIT_FILE,
    SHELL,
    ADD_PACKAGES,
    Tool(
        "run_checks",
        "Run the checks of your criteria on your files, as the gate will.",
        Arguments,
        _run_checks,
        offered=_has_checks,
    ),
    LOOK,
    ASK_OPERATOR,
    Tool("submit_work", "Hand your files to the gate.", _Work, _submit, ends=True, after_success=True),
    Tool(
        "dispute_check",
        "Say that a frozen check is wrong. It costs no attempt; your files are kept.",
        _Dispute,
        _dispute,
        ends=True,
        offered=lambda context: bool(context.contract.checks),
    ),
    GIVE_UP,
)
_BLOCKED_ON = Tool(
    "blocked_on",
    "Wait for another unit whose work you need. It costs no attempt; your files are kept.",
    _BlockedOn,
    _block,
    ends=True,
    offered=lambda context: len(context.state.plan.leaves) > 1,
)

_QUICK_BUILDER = Role(
    prompt="quick_builder", variables=_quick_variables, tools=_TOOLS, keeps_files=True, continues=_has_the_same_goal
)
BUILDER = replace(
    _QUICK_BUILDER,
    prompt="builder",
    variables=_builder_variables,
    tools=(*_TOOLS, _BLOCKED_ON),
    instead=lambda state, job: None if state.policy.agrees else _QUICK_BUILDER,
)
INTEGRATOR = replace(_QUICK_BUILDER, prompt="integrator", variables=_integrator_variables)
