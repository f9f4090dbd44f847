"""The reviewers: of the contract, of the plan, of each unit, and of a tester's work. None reads its own work."""

from typing import Any

from pydantic import Field

from makegood.agents import excerpts
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Role, Tool
from makegood.agents.roles.architect import disputed
from makegood.agents.tools.files import READ_FILE
from makegood.agents.tools.running import LOOK, SHELL
from makegood.agents.tools.talking import GIVE_UP
from makegood.core.checks import paths_of
from makegood.core.jobs import Job, Reviewed
from makegood.core.messages import Reply
from makegood.core.plan import CONTRACT, SURVIVORS, finding_in, is_of_attack
from makegood.core.state import State


class _Review(Arguments):
    approve: bool
    findings: list[str] = Field(default=[], description="Each says where, what is wrong, and what would put it right.")


def _submit(context: JobContext, arguments: _Review) -> Reviewed:
    findings = tuple(finding.strip() for finding in arguments.findings if finding.strip())
    if not (arguments.approve or findings):
        reply = next(message for message in reversed(context.transcript.messages) if isinstance(message, Reply))
        findings = (reply.text.strip() or "It refused the work, and gave no reason.",)
    return Reviewed(approve=arguments.approve, findings=findings)


def _diff(context: JobContext) -> str:
    assert context.job.commit
    return excerpts.diff(context, context.base, context.job.commit)


def _contract_variables(context: JobContext) -> dict[str, Any]:
    assert context.state.drafting
    draft, amending = context.state.drafting.draft, disputed(context)
    assert draft
    checks = [check for check in draft.checks if not amending or check.criterion == amending]
    checks = [check for check in checks if amending or check.criterion not in context.state.inherited]
    paths = [excerpts.NOTES, *paths_of(checks), *(() if amending else draft.frozen)]
    if not amending:
        written = context.services.repo.changed(context.base, draft.commit)
        paths = [*(paths_of(checks) if not context.state.policy.skeleton else paths), *written]
    diff = _diff(context) if amending else ""
    if not amending and (refused := context.state.drafting.refused):
        diff, paths = excerpts.diff(context, refused.commit, draft.commit), [excerpts.NOTES]
    return {
        "amending": amending,
        "diff": diff,
        "checks": checks,
        "start": draft.start,
        "notes": draft.notes,
        "records": excerpts.shown(context, [proof for proof in draft.proofs if proof.check in checks], most=600),
        "listing": excerpts.listing(context),
        "files": excerpts.texts(context, paths, excerpts.share(context, 0.3)),
    }


def _unit_variables(context: JobContext) -> dict[str, Any]:
    unit = context.state.plan.units.get(context.job.subject)
    own = [r for r in context.job.records if not unit or r.check.criterion in unit.criteria or r.check.kind == "suite"]
    state = context.state
    own += [record for record in context.job.records if record.check in state.works[context.job.subject].checks]
    own = list(dict.fromkeys(own))
    return {
        "unit": unit,
        "notes": excerpts.notes(context),
        "diff": _diff(context),
        "records": excerpts.shown(context, own),
        "shared": excerpts.shown(context, state.works[context.job.subject].shared, most=1500),
        "test_edits": [record for record in context.job.records if record.edited or record.lost],
        "still_green": len(context.job.records) - len(own),
    }


def _attack_variables(context: JobContext) -> dict[str, Any]:
    job, attack = context.job, context.state.attack
    assert attack.tested
    checks = [record.check for record in job.records]
    reasons = attack.tested.harmless if job.subject == SURVIVORS else {}
    bugs = {id: attack.bugs[id].bug for id in reasons}
    new = set(context.services.repo.changed(context.base, attack.tested.commit))
    paths = [*paths_of(checks), *(path for check in checks for path in check.frozen if path in new)]
    return {
        "finding": context.state.findings.get(finding_in(job.subject)),
        "checks": checks,
        "records": excerpts.shown(context, job.records),
        "reasons": reasons,
        "bugs": bugs,
        "notes": excerpts.notes(context),
        "files": excerpts.texts(context, [*paths, *(bug.path for bug in bugs.values())], excerpts.share(context, 0.3)),
    }


def _instead(state: State, job: Job) -> Role | None:
    if job.subject == CONTRACT:
        return CONTRACT_REVIEWER
    return ATTACK_REVIEWER if is_of_attack(job.subject) else None if state.policy.agrees else QUICK_REVIEWER


_SUBMIT = Tool("submit_review", "Give your verdict.", _Review, _submit, ends=True)

CONTRACT_REVIEWER = Role(
    prompt="contract_reviewer", variables=_contract_variables, tools=(READ_FILE, SHELL, _SUBMIT, GIVE_UP)
)
ATTACK_REVIEWER = Role(prompt="attack_reviewer", variables=_attack_variables, tools=(READ_FILE, _SUBMIT, GIVE_UP))
QUICK_REVIEWER = Role(
    prompt="quick_reviewer", variables=_unit_variables, tools=(READ_FILE, SHELL, LOOK, _SUBMIT, GIVE_UP)
)
PLAN_REVIEWER = Role(
    prompt="plan_reviewer",
    variables=lambda context: {"notes": excerpts.notes(context)},
    tools=(READ_FILE, _SUBMIT, GIVE_UP),
)
REVIEWER = Role(
    prompt="reviewer",
    variables=_unit_variables,
    tools=(READ_FILE, SHELL, LOOK, _SUBMIT, GIVE_UP),
    instead=_instead,
)
