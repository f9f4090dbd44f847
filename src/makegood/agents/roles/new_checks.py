"""What both of a tester's jobs share: the checks that it wrote, and how they run on the product."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from pydantic import Field

from makegood.agents import excerpts
from makegood.agents.check_specs import DEFAULT_FROZEN, CheckSpec
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments
from makegood.agents.roles.additions import in_its_runner
from makegood.agents.tools.files import EDIT_FILE, READ_FILE, WRITE_FILE
from makegood.agents.tools.running import LOOK, SHELL
from makegood.agents.tools.talking import GIVE_UP
from makegood.checks.standalone import with_support, with_support_frozen
from makegood.core import defects, oracle
from makegood.core.checks import Check, Contract, Record, is_under, paths_of
from makegood.core.findings import Reported
from makegood.core.text import one_line
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files

MOST_FINDINGS = 10  # each is put to a reviewer
TOOLS = (READ_FILE, WRITE_FILE, EDIT_FILE, SHELL, LOOK, GIVE_UP)


class FindingSpec(Arguments):
    text: str = Field(min_length=1, description="What you did, what happened, and what should have.")
    check: CheckSpec = Field(description="It fails now, and will pass once the defect is mended.")
    criterion: str | None = Field(default=None, description="The criterion that it breaks, if one does.")
    remark: str | None = Field(default=None, description="The id of the open remark that it bears out, if any.")


@dataclass(frozen=True)
class Written:
    """Trunk with a tester's new test files. Nothing else that it changed is kept."""

    context: JobContext
    contract: Contract
    checks: dict[int, Check]  # by the place of each sound spec
    faults: dict[int, str]

    @classmethod
    def of(cls, context: JobContext, specs: Sequence[tuple[CheckSpec, str | None]]) -> "Written":
        """Each spec comes with its criterion."""
        state, repo, snapshot = context.state, context.services.repo, context.tree.snapshot()
        before, files = repo.files(context.base), repo.files(snapshot)
        named = tuple(spec.as_check("tester").path or "" for spec, _ in specs if spec.path)
        new = [path for path in files if path not in before and (is_under(path, named) or _is_helper(context, path))]
        helpers = [path for path in new if not is_under(path, named)]
        content = repo.overlay(context.base, snapshot, new)
        checks, faults = {}, {}
        for place, (spec, criterion) in enumerate(specs):
            check = spec.as_check("tester", criterion)
            if fault := next(chain(spec.faults(files), _faults(context, check, new, named)), None):
                faults[place] = fault
                continue
            frozen = [*filter(None, [check.path]), *helpers, *_shared(context, check)]
            check = with_support_frozen(state, check.but(frozen=frozen), Files.at(repo, content))
            checks[place] = in_its_runner(context, check)
        old = context.contract
        draft = old.but(commit=content, checks=(*old.checks, *checks.values()))
        return cls(context, with_support(repo, state, draft), checks, faults)

    def run(self, place: int) -> Record:
        return self.context.services.checker.run(self.checks[place], self.contract.commit, self.contract)

    def told(self, record: Record) -> str:
        return f"{record.reason}\n{excerpts.shown(self.context, [record])[0].output[-2000:]}".strip()

    def reported(self, findings: Sequence[FindingSpec]) -> tuple[list[Reported], list[str]]:
        """The findings, whose specs came first; and what the tester could put right."""
        state, results, faults = self.context.state, [], []
        remarks, criteria = {each.id for each in defects.remarks(state)} - state.waived, {c.id for c in state.criteria}
        for place, finding in enumerate(findings):
            record = self.run(place) if place in self.checks else None
            flaw = _flaw_in(record) if record else f"Its check cannot be run. {self.faults[place]}"
            if flaw:
                faults.append(f"“{one_line(finding.text, 80)}”: {flaw}\n{self.told(record) if record else ''}".strip())
            repeats = finding.remark if finding.remark in remarks else None
            remarks.discard(repeats or "")
            criterion = finding.criterion if finding.criterion in criteria else None
            results.append(Reported(text=finding.text, criterion=criterion, repeats=repeats, record=record, flaw=flaw))
        return results, faults


def _flaw_in(record: Record) -> str:
    if record.passed:
        return "Its check passes, so the defect was not shown."
    if record.broken or record.failed_at != "test":
        return f"Its check fails before it tests anything: {record.reason}"
    return ""


def _is_helper(context: JobContext, path: str) -> bool:
    """A new plugin or `__init__` file would change how the other checks run."""
    beside = registry.serves_tests(path) or is_under(path, context.contract.frozen)
    return beside and not (registry.is_test(path) or registry.is_test_plugin(path) or "/__" in f"/{path}")


def _shared(context: JobContext, check: Check) -> list[str]:
    """What the checks in the same folder freeze besides their own files, which this one may use too."""
    others, folder = context.contract.checks, posixpath.dirname(check.path or "")
    near = (each for each in others if each.path and check.path and posixpath.dirname(each.path) == folder)
    return sorted({path for each in near for path in each.frozen} - set(paths_of(others)))


def _faults(context: JobContext, check: Check, new: list[str], named: Sequence[str]) -> Iterator[str]:
    if not oracle.can_run(context.state, check):
        yield f"A check of kind {check.kind} cannot run here."
    if check.path and check.path not in new:
        yield f"{check.path} is a folder, or a name that the project has already. Write it to a new file."
    if check.path and named.count(check.path) > 1:
        yield f"{check.path} serves more than one check. Give each a file of its own."


def variables(context: JobContext) -> dict[str, Any]:
    """For the prompts of both jobs."""
    checks = oracle.all_checks(context.state)
    folders = Counter(posixpath.dirname(path) for path in paths_of(checks))
    folder = next((name for name, _ in folders.most_common(1)), DEFAULT_FROZEN.rstrip("/"))
    kinds = {check.kind for check in checks if check.path} or registry.CHECK_KINDS.keys()
    return {
        "folder": folder or ".",
        "kinds": [runner for name, runner in registry.CHECK_KINDS.items() if name in kinds],
        "notes": excerpts.notes(context),
        "listing": excerpts.listing(context),
        "most": MOST_FINDINGS,
    }
