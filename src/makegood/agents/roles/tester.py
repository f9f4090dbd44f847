"""The tester, who attacks the product without seeing its checks, and writes a failing check for each defect."""

from typing import Any

from pydantic import Field

from makegood.agents import excerpts
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Role, Tool
from makegood.agents.roles import additions, new_checks
from makegood.agents.roles.new_checks import MOST_FINDINGS, FindingSpec, Written
from makegood.agents.roles.survivors import SURVIVORS_TESTER
from makegood.core import defects
from makegood.core.jobs import Tested
from makegood.core.text import one_line

_MOST_TRIED = 6


class _Findings(Arguments):
    findings: list[FindingSpec] = Field(max_length=MOST_FINDINGS)
    tried: list[str] = Field(
        default=[], description=f"Up to {_MOST_TRIED} things tried, in a few words each. The operator reads it."
    )


def _submit(context: JobContext, arguments: _Findings) -> Tested:
    written = Written.of(context, [(finding.check, None) for finding in arguments.findings])
    reported, faults = written.reported(arguments.findings)
    faults += additions.lint_faults(context, written.contract, "submit_findings") if written.checks else ()
    if faults and not context.refusals("submit_findings"):
        raise Refusal(*faults, "Mend or drop each of these, and submit all your findings again.")
    tried = tuple(one_line(each, 200) for each in arguments.tried[:_MOST_TRIED])
    return Tested(commit=written.contract.commit, findings=tuple(reported), tried=tried)


def _variables(context: JobContext) -> dict[str, Any]:
    state = context.state
    return new_checks.variables(context) | {
        "remarks": [each for each in defects.remarks(state) if each.state == "open"],
        "settled": [each for each in defects.findings_of(state) if each.by == "tester" and each.state != "open"],
        "changed": excerpts.product_files(context) if state.policy.scope == "change" else (),
        "files": excerpts.texts(
            context,
            ["README.md", *excerpts.helpers(context), *excerpts.product_files(context)],
            excerpts.share(context, 0.15),
        ),
    }


TESTER = Role(
    prompt="tester",
    variables=_variables,
    tools=(
        *new_checks.TOOLS,
        Tool("submit_findings", "Report the defects. The system runs each check.", _Findings, _submit, ends=True),
    ),
    sees_checks=False,
    instead=lambda state, job: SURVIVORS_TESTER if job.bugs else None,
)
