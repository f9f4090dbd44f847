"""The builder, who writes one unit, and the integrator, who mends what is red at the end."""

from itertools import islice
from typing import Any

from pydantic import Field

from makegood.agents import context, prompts
from makegood.agents.check_specs import CheckSpec
from makegood.agents.desk import Desk
from makegood.agents.role import Arguments, Refusal, Role, Tool
from makegood.agents.roles.additions import in_its_runner
from makegood.agents.tools.files import EDIT_FILE, READ_FILE, WRITE_FILE
from makegood.agents.tools.packages import ADD_PACKAGES
from makegood.agents.tools.running import LOOK, SHELL
from makegood.agents.tools.talking import ASK_OPERATOR, GIVE_UP
from makegood.checks.change import change_faults
from makegood.core import oracle
from makegood.core.checks import all_under, is_under
from makegood.core.jobs import Blocked, Built, Disputed
from makegood.core.levels import find_unit, waits_for, why_not_block
from makegood.core.plan import ROOT, address_of, ancestors_of, parent_of
from makegood.core.test_files import is_test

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


class _Dispute(Arguments):
    criterion: str
    reason: str = Field(description="Which assertion is wrong, and what in the charter or the notes shows it.")


class _BlockedOn(Arguments):
    unit: str = Field(description="Its address.")


def _submit(desk: Desk, arguments: _Work) -> Built:
    snapshot = desk.tree.snapshot()
    files = desk.shop.repo.files(snapshot)
    faults = change_faults(desk.shop.repo, desk.state.terms.settings, desk.base, snapshot)
    faults += [fault for spec in arguments.checks for fault in spec.faults(files)]
    checks = [in_its_runner(desk, spec.as_check("builder")) for spec in arguments.checks]
    faults += [
        f"A check of kind {check.kind} cannot run here." for check in checks if not oracle.can_run(desk.state, check)
    ]
    if faults:
        raise Refusal(*faults)
    # The contract's checks fall due when the plan says, not when a builder lists them.
    theirs = set(context.paths_of(desk.contract.checks))
    if oracle.suites(desk.state):  # and the project's own test files are held to their baseline
        theirs |= {check.path for check in checks if check.path and _is_existing(desk, check.path)}
    own = tuple(check for check in dict.fromkeys(checks) if check.path not in theirs)
    return Built(commit=snapshot, summary=arguments.summary.strip(), checks=own)


def _is_existing(desk: Desk, path: str) -> bool:
    return any(is_under(file, (path,)) for file in desk.shop.repo.files(desk.state.base))


def _run_checks(desk: Desk, _: Arguments) -> str:
    with desk.shop.journal.reading() as state:
        claimed = () if desk.job.subject == ROOT else state.plan.units[desk.job.subject].criteria
        checks = oracle.usable(state, oracle.checks_of(state, claimed)) if claimed else oracle.final_checks(state)
        earlier = [*oracle.usable(state, oracle.checks_of(state, state.inherited)), *oracle.quick_suites(state)]
        checks += [check for check in earlier if check not in checks]
    checks = [check for check in checks if not check.held_out]  # or they could be found out by trial
    snapshot, checker = desk.tree.snapshot(), desk.shop.checker
    records = [checker.run(c, snapshot, desk.contract, expected=state.tests.get(c.id, ()), retry=False) for c in checks]
    return prompts.fragment("_records", records=context.shown(desk, records)) or "None of your checks can run here."


def _has_checks(desk: Desk) -> bool:
    return desk.job.subject == ROOT or bool(desk.state.plan.units[desk.job.subject].criteria)


def _dispute(desk: Desk, arguments: _Dispute) -> Disputed:
    checks = oracle.checks_of(desk.state, [arguments.criterion.strip()])
    if not checks:
        raise Refusal(f"{arguments.criterion} is not a criterion that binds.")
    if any(check.origin != "architect" for check in checks):
        raise Refusal("That check is the operator's own, and only they can set it aside. Ask them.")
    return Disputed(commit=desk.tree.snapshot(), criterion=arguments.criterion.strip(), reason=arguments.reason)


def _block(desk: Desk, arguments: _BlockedOn) -> Blocked:
    with desk.shop.journal.reading() as state:
        other = find_unit(state, desk.job.subject, arguments.unit.strip()) or arguments.unit
        if refusal := why_not_block(state, desk.job.subject, other):
            raise Refusal(refusal)
    return Blocked(commit=desk.tree.snapshot(), unit=other)


def _shared_context(desk: Desk) -> dict[str, Any]:
    job = desk.job
    carried = desk.shop.repo.merge(job.commit_base or desk.base, desk.base, job.commit) if job.commit else None
    return {
        "listing": context.listing(desk),
        "notes": context.notes(desk),
        "records": context.shown(desk, job.records),
        "conflicts": carried.conflicts if carried else (),
    }


def _builder_context(desk: Desk) -> dict[str, Any]:
    address, plan = desk.job.subject, desk.state.plan
    unit, parent = plan.units[address], parent_of(address)
    with desk.shop.journal.reading() as state:
        checks = oracle.checks_of(state, unit.criteria)
        owned = oracle.owned(state, address)
        siblings = (sibling for sibling in plan.levels[parent] if sibling.id != unit.id)
        others = [address_of(parent, sibling.id) for sibling in islice(siblings, _MOST_SIBLINGS)]
        merged = {other for other in others if all(state.works[leaf].settled for leaf in plan.leaves_under[other])}
        own_checks = state.works[address].checks
        needed = waits_for(state, address)
    tests = tuple(context.paths_of(desk.contract.checks))
    frozen = all_under(desk.shop.repo.files(desk.base), desk.contract.frozen)
    # Not all may fit, and it most likely calls what it waited for last.
    nearest = sorted((leaf for leaf in plan.leaves if leaf in needed), key=plan.waves.__getitem__, reverse=True)
    paths = [
        *unit.files,
        *context.paths_of(check for check in checks if check.criterion in owned),
        *context.paths_of(checks),
        *(path for path in frozen if checks and not is_under(path, tests)),  # helpers that the checks may import
        *(path for leaf in nearest for path in plan.units[leaf].files if not is_test(path)),
    ]
    return _shared_context(desk) | {
        "unit": unit,
        "within": [plan.units[above] for above in ancestors_of(address) if above != ROOT],
        "owned": owned,
        "checks": checks,
        "own_checks": own_checks,
        "others": [(other, plan.units[other], other in merged) for other in others],
        "files": context.texts(desk, paths, context.share(desk, 0.12)),
    }


_TOOLS = (
    READ_FILE,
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
    Tool("submit_work", "Hand your files to the gate.", _Work, _submit, ends=True),
    Tool(
        "dispute_check",
        "Say that a frozen check is wrong. It costs no attempt; your files are kept.",
        _Dispute,
        _dispute,
        ends=True,
    ),
    GIVE_UP,
)
_BLOCKED_ON = Tool(
    "blocked_on",
    "Wait for another unit whose work you need. It costs no attempt; your files are kept.",
    _BlockedOn,
    _block,
    ends=True,
    offered=lambda desk: len(desk.state.plan.leaves) > 1,
)

BUILDER = Role(prompt="builder", context=_builder_context, tools=(*_TOOLS, _BLOCKED_ON), keeps_files=True)
INTEGRATOR = Role(prompt="integrator", context=_shared_context, tools=_TOOLS, keeps_files=True)
