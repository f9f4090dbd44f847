"""Where each finding stands. One that has a check is mended only while that check passes."""

import posixpath
import re
from collections.abc import Collection

from makegood.core import oracle
from makegood.core.findings import Finding
from makegood.core.state import State


def findings_of(state: State) -> list[Finding]:
    return [_as_it_stands(state, finding) for finding in state.findings.values()]


def known_defects(state: State) -> list[Finding]:
    return [finding for finding in findings_of(state) if finding.state in ("open", "waived")]


def remarks(state: State) -> list[Finding]:
    """The known defects that no check of this run settles."""
    return [finding for finding in known_defects(state) if finding.id not in state.confirmed]


def refusals(state: State) -> list[Finding]:
    """The findings over which the judge refused trunk, and that the operator has not waived."""
    ids = state.report.refusing if state.report and state.report.commit == state.trunk else ()
    return [state.findings[id] for id in ids if id not in state.waived and state.findings[id].state == "open"]


def touching(state: State, paths: Collection[str], project: Collection[str]) -> list[Finding]:
    """The remarks on these paths: by the files that a remark names, or else by those of the work that it is about."""
    if not (known := remarks(state)):
        return []
    names = set(map(posixpath.basename, project))

    def touches(finding: Finding) -> bool:
        named = names.intersection(word.rstrip(".") for word in re.findall(r"[\w.-]+", finding.text))
        return any(posixpath.basename(path) in named if named else path in finding.files for path in paths)

    return list(filter(touches, known))


def _as_it_stands(state: State, finding: Finding) -> Finding:
    if finding.id in state.waived and finding.state == "open":
        return finding.now("waived", "The operator waived it.")
    if finding.id in state.confirmed and oracle.is_green(state, finding.id, state.green | state.final):
        return finding.now("mended", "Its check failed, and now passes.")
    return finding
