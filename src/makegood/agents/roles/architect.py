"""The architect: a skeleton, interface notes, and checks that the system has seen fail."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from makegood.agents import context
from makegood.agents.check_specs import DEFAULT_FROZEN, CheckSpec, scripts_behind, tidy
from makegood.agents.desk import Desk
from makegood.agents.role import Arguments, Refusal, Role, Tool
from makegood.agents.roles import additions
from makegood.agents.tools.files import EDIT_FILE, READ_FILE, WRITE_FILE
from makegood.agents.tools.packages import ADD_PACKAGES
from makegood.agents.tools.running import SHELL
from makegood.agents.tools.talking import GIVE_UP
from makegood.checks import is_web
from makegood.checks.change import change_faults
from makegood.core import oracle
from makegood.core.checks import Check, Contract, is_under
from makegood.core.jobs import Contracted


class _Check(CheckSpec):
    criterion: str
    frozen: list[str] = Field(
        default=[DEFAULT_FROZEN], description=f"What builders may not touch. Default: {DEFAULT_FROZEN}"
    )
    held_out: SkipJsonSchema[bool] = False  # only the compact dialect sets it, for the operator's examples


class _Contract(Arguments):
    checks: list[_Check]
    start: str | None = Field(default=None, description="The command that starts the software; a server reads $PORT.")
    notes: str = Field(default="", description="Only in a project that exists already: the notes for builders.")


def disputed(desk: Desk) -> str | None:
    drafting = desk.state.drafting
    return drafting.dispute.criterion if drafting and drafting.dispute else None


def _submit(desk: Desk, arguments: _Contract) -> Contracted:
    snapshot, amending = desk.tree.snapshot(), disputed(desk)
    if refused := change_faults(desk.shop.repo, desk.state.terms.settings, desk.base, snapshot):
        raise Refusal(*refused)
    inherited = desk.state.inherited - {amending}  # their checks stand, whatever is submitted
    specs = [s for s in arguments.checks if (s.criterion == amending if amending else s.criterion not in inherited)]
    files = desk.shop.repo.files(snapshot)
    faults = [f"{spec.criterion}: {fault}" for spec in specs for fault in spec.faults(files)]
    sound = [_as_check(desk, spec, snapshot) for spec in specs if not any(spec.faults(files))]
    checks = tuple(dict.fromkeys(sound))
    start = (arguments.start or "").strip() or None
    if amending:
        draft = _amendment(desk, snapshot, checks, amending)
    elif desk.state.ground:
        faults += additions.faults(desk, snapshot, checks)
        draft = additions.contract(desk, snapshot, checks, start, arguments.notes)
        draft = draft.model_copy(update={"web": draft.web or _is_web(draft.start, checks)})
    else:
        draft = _first_contract(desk, snapshot, checks, start)
    faults += _faults(desk, draft, {spec.criterion for spec in specs}, amending)

    guards = {criterion.id for criterion in desk.charter.criteria if criterion.guard}
    with desk.shop.journal.reading() as state:
        runnable = [c for c in draft.checks if c.origin == "architect" or c.criterion in inherited]
        runnable = [check for check in runnable if oracle.can_run(state, check)]
    runnable = [check for check in runnable if check.criterion not in state.waived and not _bad_frozen(draft)]
    proofs = tuple(desk.shop.checker.run(check, draft.skeleton, draft, retry=False) for check in runnable)
    for proof in proofs:
        criterion = proof.check.criterion
        if criterion not in inherited and (flaw := oracle.flaw_in(proof, guard=criterion in guards)):
            faults.append(f"{flaw}\n{context.shown(desk, [proof])[0].output[-1500:]}".strip())
    if faults:
        raise Refusal(*faults)
    return Contracted(contract=draft.model_copy(update={"proofs": proofs}))


def _as_check(desk: Desk, spec: _Check, snapshot: str) -> Check:
    frozen = [tidy(path) for path in spec.frozen if path.strip()]
    own = [tidy(spec.path)] if spec.path else []
    if spec.kind == "junit" and spec.command:
        own += scripts_behind(spec.command, lambda path: desk.shop.repo.read(snapshot, path))
    frozen += [path for path in own if not is_under(path, tuple(frozen))]
    if desk.state.foreign:
        frozen = list(additions.frozen_for(desk, snapshot, frozen, own))
    check = spec.as_check("architect", spec.criterion, tuple(frozen))
    return additions.in_its_runner(desk, check.but(held_out=spec.held_out and spec.kind == "example"))


def _is_web(start: str | None, checks: tuple[Check, ...]) -> bool:
    return bool(start and (is_web(start) or any(check.kind == "browser" for check in checks)))


def _first_contract(desk: Desk, snapshot: str, checks: tuple[Check, ...], start: str | None) -> Contract:
    repo, state = desk.shop.repo, desk.state
    theirs = [path for check in state.operator_checks for path in check.frozen]
    parent = None if desk.base == repo.empty_commit() else desk.base
    message = f"Add the skeleton and acceptance checks of {desk.charter.title}\n\n{desk.charter.summary}"
    commit = repo.commit(repo.overlay(snapshot, desk.base, theirs), parent, message)
    web = _is_web(start, checks)
    return Contract(commit=commit, skeleton=commit, checks=checks + state.operator_checks, start=start, web=web)


def _amendment(desk: Desk, snapshot: str, checks: tuple[Check, ...], criterion: str) -> Contract:
    """Only the disputed criterion's checks and their frozen files can change."""
    repo, old = desk.shop.repo, desk.contract
    before = [check for check in old.checks if check.criterion == criterion]
    others = [check for check in old.checks if check.criterion != criterion]
    mine = [path for check in (*before, *checks) for path in check.frozen]
    kept = set(context.paths_of(others)) - set(context.paths_of([*before, *checks]))
    kept |= {path for check in others if check.origin == "operator" for path in check.frozen}
    commit = desk.base
    if not _bad_frozen(Contract(commit=commit, skeleton=commit, checks=checks)):
        content = repo.overlay(repo.overlay(desk.base, snapshot, mine), desk.base, sorted(kept))
        if repo.tree_of(content) != repo.tree_of(desk.base):
            commit = repo.commit(content, desk.base, f"Amend the checks of {criterion}")
    merged = old.checks if set(checks) == set(before) else (*others, *checks)
    return Contract.model_validate(dict(old.model_dump(), commit=commit, checks=merged, proofs=()))


def _bad_frozen(draft: Contract) -> list[str]:
    return [path for path in draft.frozen if path.startswith("/") or path.split("/")[0] in (".", "..") or "\0" in path]


def _faults(desk: Desk, draft: Contract, named: set[str], amending: str | None) -> Iterator[str]:
    theirs = {check.criterion for check in desk.state.operator_checks} | (desk.state.inherited - {amending})
    criteria = {criterion.id: criterion for criterion in desk.charter.criteria if criterion.id not in theirs}
    for id in sorted(named - criteria.keys()):
        yield f"{id} is not a criterion of yours to check ({', '.join(criteria)})."
    for id in [amending] if amending else [id for id in criteria if id not in desk.state.waived]:
        kinds = {check.kind for check in draft.checks if check.criterion == id}
        if id not in named:
            yield f"{id} has no check."
        elif "browser" in criteria[id].needs and "browser" not in kinds and id not in desk.state.amended:
            yield f"{id} needs a browser, so it needs a check of kind `browser`, whether or not one can run here."
    if not draft.start and any(check.kind == "browser" for check in draft.checks):
        yield "A browser check needs `start`: the command that serves the app on $PORT."
    for path in _bad_frozen(draft):
        yield f"`{path}` cannot be frozen: name files or folders inside the project, and not all of it."


def _context(desk: Desk) -> dict[str, Any]:
    amending = disputed(desk)
    checks = [check for check in desk.contract.checks if check.criterion == amending] if amending else []
    draft = desk.state.drafting.draft if desk.state.drafting else None
    return {
        "amending": amending,
        "checks": [
            c
            for c in (draft.checks if draft else checks)
            if c.origin == "architect" and c.criterion not in desk.state.inherited - {amending}
        ],
        "notes": draft.notes if draft else desk.contract.notes if amending else "",
        "start": draft.start if draft else None,
        "listing": context.listing(desk),
        "files": context.texts(
            desk, [context.NOTES, *context.paths_of(checks), *_samples(desk)], context.share(desk, 0.15)
        ),
        "notes_file": context.NOTES,
    }


def _samples(desk: Desk) -> list[str]:
    """Tests in the style that new ones should have, and the helpers that they can use."""
    state = desk.state
    if not state.survey or state.contract:
        return []
    if not state.foreign:
        paths = context.paths_of(state.memory.checks)
        frozen = tuple(path for check in state.memory.checks for path in check.frozen)
        return [*(p for p in desk.shop.repo.files(state.base) if is_under(p, frozen) and p not in paths), *paths[-1:]]
    return ["conftest.py", f"{state.survey.test_folder}/conftest.py", *filter(None, [state.survey.sample_test])]


ARCHITECT = Role(
    prompt="architect",
    context=_context,
    tools=(
        READ_FILE,
        WRITE_FILE,
        EDIT_FILE,
        SHELL,
        ADD_PACKAGES,
        Tool(
            "submit_contract", "Submit the checks. The system runs them on the skeleton.", _Contract, _submit, ends=True
        ),
        GIVE_UP,
    ),
)
