"""The judge, who may refuse over anything delivered, but cannot pass a criterion that the checks did not."""

from typing import Any, Literal

from pydantic import Field

from makegood.agents import attachments, excerpts
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Role, Tool
from makegood.agents.tools.files import READ_FILE
from makegood.agents.tools.running import LOOK, SHELL
from makegood.agents.tools.talking import GIVE_UP
from makegood.core import defects
from makegood.core.charter import Verdict
from makegood.core.checks import all_under
from makegood.core.findings import Defect, Ruling
from makegood.core.jobs import Evaluated


class _Verdict(Arguments):
    criterion: str
    met: bool
    reason: str = Field(description="What you saw. For a refusal: how to see it again.")


_BLOCKING = "True if the operator should not be given the software until it is mended."


class _Ruling(Arguments):
    id: str
    state: Literal["open", "mended", "rejected"]
    reason: str = Field(min_length=1, description="What you saw.")
    blocking: bool = Field(default=False, description=_BLOCKING)


class _Defect(Arguments):
    text: str = Field(min_length=1, description="What is wrong, and how to see it again.")
    blocking: bool = Field(default=False, description=_BLOCKING)


class _Evaluation(Arguments):
    verdicts: list[_Verdict]
    not_verified: list[str] = Field(
        default=[], description="What no check showed, beyond what the charter lists already."
    )
    remarks: list[_Ruling] = Field(default=[], description="Where each open remark now stands.")
    defects: list[_Defect] = Field(default=[], description="Any other that you saw, in anything delivered.")


def _submit(context: JobContext, arguments: _Evaluation) -> Evaluated:
    ids = [criterion.id for criterion in context.state.criteria]
    given = [verdict.criterion.strip() for verdict in arguments.verdicts]
    theirs = {check.criterion for check in context.state.operator_checks} | context.state.inherited
    theirs |= context.state.confirmed
    remarks = {finding.id for finding in defects.remarks(context.state)}
    faults = [f"{id} has no verdict." for id in ids if id not in given and id not in theirs]
    faults += [f"{id} has more than one verdict." for id in ids if given.count(id) > 1]
    faults += [f"{id} is not a criterion." for id in given if id not in {*ids, *context.state.waived, *remarks}]
    if faults:
        raise Refusal(*faults)
    verdicts = {
        id: Verdict(criterion=id, met=verdict.met, reason=verdict.reason)
        for id, verdict in zip(given, arguments.verdicts, strict=True)
    }
    # An operator's command means only that it exits 0, and an earlier criterion was judged in its own run.
    unjudged = "Not put to the judge; its records decide."
    return Evaluated(
        verdicts=tuple(verdicts.get(id) or Verdict(criterion=id, met=True, reason=unjudged) for id in ids),
        not_verified=tuple(arguments.not_verified),
        rulings=tuple(Ruling(**each.model_dump()) for each in arguments.remarks if each.id in remarks),
        defects=tuple(Defect(**each.model_dump()) for each in arguments.defects),
    )


def _variables(context: JobContext) -> dict[str, Any]:
    records = [record for record in context.job.records if record.check.origin != "builder"]
    screenshots = tuple(record.screenshot for record in records if record.screenshot and record.check.kind == "start")
    pictures = attachments.pictures(context)
    return {
        "records": excerpts.shown(context, records),
        "remarks": defects.remarks(context.state),
        "listing": excerpts.listing(context),
        # In an existing project the judge has seen the README already, and judges only what changed.
        "files": {}
        if context.state.policy.scope == "change"
        else excerpts.texts(context, ["README.md"], excerpts.share(context, 0.05)),
        "diff": excerpts.diff(context, context.contract.skeleton, context.base, but=_frozen(context))
        if context.state.policy.scope == "change"
        else "",
        "has_screenshot": bool(screenshots),
        "picture_names": pictures["picture_names"],
        "images": screenshots + pictures["images"],
    }


def _frozen(context: JobContext) -> list[str]:
    return list(all_under(context.services.repo.files(context.base), context.contract.frozen))


EVALUATOR = Role(
    prompt="evaluator",
    variables=_variables,
    tools=(
        READ_FILE,
        SHELL,
        LOOK,
        Tool("submit_evaluation", "Give one verdict for each criterion.", _Evaluation, _submit, ends=True),
        GIVE_UP,
    ),
)
