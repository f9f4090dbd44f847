"""The architect, who writes the skeleton, the interface notes, and checks that makegood must see fail."""

import posixpath
from collections.abc import Iterator
from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from makegood.agents import attachments, excerpts
from makegood.agents.check_specs import BY_COMMAND, DEFAULT_FROZEN, ArchitectsKind, CheckSpec
from makegood.agents.choices import CHOICES, choices_in
from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Role, Tool, earlier_calls
from makegood.agents.roles import additions
from makegood.agents.tools.files import EDIT_FILE, READ_FILE, WRITE_FILE
from makegood.agents.tools.packages import ADD_PACKAGES
from makegood.agents.tools.running import SHELL
from makegood.agents.tools.searching import SEARCH
from makegood.agents.tools.talking import GIVE_UP
from makegood.checks import is_web
from makegood.checks.change import change_faults
from makegood.checks.scripts import scripts_behind, tidy
from makegood.checks.standalone import committed, with_support_frozen
from makegood.checks.stored_data import stores_data
from makegood.core import oracle
from makegood.core.checks import Check, Contract, is_under, paths_of
from makegood.core.commit_style import in_style
from makegood.core.jobs import Contracted
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files


class _Check(CheckSpec):
    kind: ArchitectsKind
    criterion: str
    frozen: list[str] = Field(
        default=[DEFAULT_FROZEN], description=f"What builders may not touch. Default: {DEFAULT_FROZEN}"
    )
    held_out: SkipJsonSchema[bool] = False  # only the compact dialect sets it, for the operator's examples


class _Contract(Arguments):
    checks: list[_Check] = Field(default=[], description="On a later call, only those of the criteria that change.")
    start: str | None = Field(default=None, description="The command that starts the software; a server reads $PORT.")
    notes: str = Field(default="", description="Only in a project that exists already: the notes for builders.")
    choices: list[str] = Field(default=[], description=CHOICES)
    one_unit: bool = Field(
        default=False, description="True if one builder can write it all well: about 400 lines at most, tests aside."
    )


def disputed(context: JobContext) -> str | None:
    drafting = context.state.drafting
    return drafting.dispute.criterion if drafting and drafting.dispute else None


def _with_earlier(context: JobContext, arguments: _Contract) -> _Contract:
    """What a call leaves out stays as it was in the job's earlier calls, or in the draft that was sent back."""
    drafting, patches = context.state.drafting, [*earlier_calls(context, _SUBMIT), arguments]
    if not context.state.policy.saves_turns:
        return arguments
    whole, ids = _Contract(), {criterion.id for criterion in context.charter.criteria}
    theirs = {*context.state.inherited, *(check.criterion for check in context.state.operator_checks)}
    if drafting and (draft := drafting.draft):
        own = [check.model_dump() for check in draft.checks if check.origin == "architect"]
        whole = _Contract.model_validate(draft.model_dump() | {"checks": own})
    for patch in patches:
        named = {spec.criterion for spec in patch.checks}
        kept = [spec for spec in whole.checks if spec.criterion in ids - named]
        given = {name: getattr(patch, name) for name in patch.model_fields_set}
        if named >= ids - theirs:  # a whole contract, which may mean to have no start command
            whole = _Contract(choices=whole.choices)
        whole = whole.model_copy(update=given | {"checks": [*kept, *patch.checks]})
    return whole


def _submit(context: JobContext, arguments: _Contract) -> Contracted:
    arguments = _with_earlier(context, arguments)
    snapshot, amending = context.tree.snapshot(), disputed(context)
    inherited = context.state.inherited - {amending}  # their checks stand, whatever is submitted
    specs = [s for s in arguments.checks if (s.criterion == amending if amending else s.criterion not in inherited)]
    files = context.services.repo.files(snapshot)
    faults = [f"{spec.criterion}: {fault}" for spec in specs for fault in spec.faults(files)]
    sound = [_as_check(context, spec, snapshot) for spec in specs if not any(spec.faults(files))]
    checks = tuple(dict.fromkeys(sound))
    if not (amending or context.state.policy.skeleton):
        faults += additions.faults(context, snapshot, checks)
    draft = (
        _amendment(context, snapshot, checks, amending) if amending else _first(context, snapshot, checks, arguments)
    )
    if refused := change_faults(context.services.repo, context.state.terms.settings, context.base, draft.commit):
        raise Refusal(*refused)
    faults += _faults(context, draft, {spec.criterion for spec in specs}, amending)

    guards = {criterion.id for criterion in context.charter.criteria if criterion.guard}
    state = context.state
    runnable = [c for c in draft.checks if c.origin == "architect" or c.criterion in inherited]
    runnable = [check for check in runnable if oracle.can_run(state, check)]
    runnable = [check for check in runnable if check.criterion not in state.waived and not _bad_frozen(draft)]
    checker = context.services.checker
    proofs = checker.each(lambda check: checker.run(check, draft.skeleton, draft, retry=False), runnable)
    for proof in proofs:
        criterion = proof.check.criterion
        if criterion not in inherited and (flaw := oracle.flaw_in(proof, guard=criterion in guards)):
            faults.append(f"{flaw}\n{excerpts.shown(context, [proof])[0].output[-1500:]}".strip())
    if not _bad_frozen(draft):
        faults += additions.lint_faults(context, draft, "submit_contract")
    if faults:
        raise Refusal(*faults)
    choices = choices_in([*draft.choices, *arguments.choices])
    return Contracted(
        contract=draft.model_copy(update={"proofs": proofs, "choices": choices, "one_unit": arguments.one_unit})
    )


def _as_check(context: JobContext, spec: _Check, snapshot: str) -> Check:
    frozen = [tidy(path) for path in spec.frozen if path.strip()]
    own = [tidy(spec.path)] if spec.path else []
    if spec.kind in (*BY_COMMAND, "data") and spec.command:
        own += scripts_behind(spec.command, lambda path: context.services.repo.read(snapshot, path))
    frozen += [path for path in own if not is_under(path, tuple(frozen))]
    if context.state.policy.project_conventions:
        frozen = list(additions.frozen_for(context, snapshot, frozen, own))
    check = spec.as_check("architect", spec.criterion, tuple(frozen))
    check = with_support_frozen(context.state, check, Files.at(context.services.repo, snapshot))
    return additions.in_its_runner(context, check.but(held_out=spec.held_out and spec.kind == "example"))


def _in_a_browser(check: Check) -> bool:
    return "browser" in registry.needs_of(check)


def _first(context: JobContext, snapshot: str, checks: tuple[Check, ...], arguments: _Contract) -> Contract:
    repo, state, charter = context.services.repo, context.state, context.charter
    start = (arguments.start or "").strip() or None
    if state.policy.skeleton:
        theirs = [path for check in state.operator_checks for path in check.frozen]
        content = repo.overlay(snapshot, context.base, theirs)
        draft = Contract(commit=content, skeleton=content, checks=checks + state.operator_checks, start=start)
        message = f"Add the skeleton and acceptance checks of {charter.title}\n\n{charter.summary}"
    else:
        draft = additions.contract(context, snapshot, checks, start, arguments.notes)
        message = in_style(state.commit_style, "test", f"Add checks: {charter.title}\n\n{charter.summary}")
    web = draft.web or bool(draft.start and (is_web(draft.start) or any(map(_in_a_browser, checks))))
    # A library that merely works with databases has no users' data of its own.
    is_an_app = bool(draft.start) or not state.policy.project_conventions
    draft = draft.but(web=web, stores_data=is_an_app and stores_data(Files.at(repo, draft.commit)))
    draft = committed(repo, state, draft, state.base, message)
    return draft.but(skeleton=draft.commit)


def _amendment(context: JobContext, snapshot: str, checks: tuple[Check, ...], criterion: str) -> Contract:
    """Only the disputed criterion's checks and their frozen files can change."""
    repo, old = context.services.repo, context.contract
    before = [check for check in old.checks if check.criterion == criterion]
    others = [check for check in old.checks if check.criterion != criterion]
    mine = [path for check in (*before, *checks) for path in check.frozen]
    kept = set(paths_of(others)) - set(paths_of([*before, *checks]))
    kept |= {path for check in others if check.origin == "operator" for path in check.frozen}
    merged = old.checks if set(checks) == set(before) else (*others, *checks)
    draft = old.but(commit=context.base, checks=merged, proofs=())
    if _bad_frozen(draft):
        return draft
    content = repo.overlay(repo.overlay(context.base, snapshot, mine), context.base, sorted(kept))
    return committed(repo, context.state, draft.but(commit=content), context.base, f"Amend the checks of {criterion}")


def _bad_frozen(draft: Contract) -> list[str]:
    return [path for path in draft.frozen if path.startswith("/") or path.split("/")[0] in (".", "..") or "\0" in path]


def _faults(context: JobContext, draft: Contract, named: set[str], amending: str | None) -> Iterator[str]:
    theirs = {check.criterion for check in context.state.operator_checks} | (context.state.inherited - {amending})
    criteria = {criterion.id: criterion for criterion in context.charter.criteria if criterion.id not in theirs}
    for id in sorted(named - criteria.keys()):
        yield f"{id} is not a criterion of yours to check ({', '.join(criteria)})."
    for id in [amending] if amending else [id for id in criteria if id not in context.state.waived]:
        in_a_browser = any(_in_a_browser(check) for check in draft.checks if check.criterion == id)
        if id not in named:
            yield f"{id} has no check."
        elif "browser" in criteria[id].needs and not in_a_browser and id not in context.state.amended:
            yield f"{id} needs a browser, so it needs a check of kind `browser`, whether or not one can run here."
    wants_data_check = draft.stores_data and (context.state.policy.ships or context.state.policy.scope == "change")
    # Its files only suggest that it stores data, so an architect that insists is believed.
    if (
        wants_data_check
        and not (amending or context.refusals("submit_contract") or context.job.commit)
        and all(check.kind != "data" for check in draft.checks)
    ):
        yield "It seems to store data, so it needs a check of kind `data`. If it stores none, submit again as it is."
    if not draft.start and any(map(_in_a_browser, draft.checks)):
        yield "A browser check needs `start`: the command that serves the app on $PORT."
    for path in _bad_frozen(draft):
        yield f"`{path}` cannot be frozen: name files or folders inside the project, and not all of it."


def _variables(context: JobContext) -> dict[str, Any]:
    amending = disputed(context)
    checks = [check for check in context.contract.checks if check.criterion == amending] if amending else []
    draft = context.state.drafting.draft if context.state.drafting else None
    languages = registry.tests_by_language(context.services.repo.files(context.state.base))
    return {
        "amending": amending,
        "checks": [
            c
            for c in (draft.checks if draft else checks)
            if c.origin in ("architect", "tester") and c.criterion not in context.state.inherited - {amending}
        ],
        "notes": draft.notes if draft else context.contract.notes if amending else "",
        "start": draft.start if draft else None,
        "listing": excerpts.listing(context),
        "files": excerpts.texts(
            context, [excerpts.NOTES, *paths_of(checks), *_samples(context)], excerpts.share(context, 0.15)
        ),
        "suite_ecosystems": [each for each in registry.ECOSYSTEMS if languages.get(each.language.name)],
        "notes_file": excerpts.NOTES,
        **attachments.in_full(context, 0.3),
    }


def _samples(context: JobContext) -> list[str]:
    """Tests in the style that new ones should have, and the helpers that they can use."""
    state = context.state
    if not state.survey or state.contract:
        return []
    if not state.policy.project_conventions:
        paths = paths_of(state.memory.checks)
        frozen = tuple(path for check in state.memory.checks for path in check.frozen)
        return [
            *(p for p in context.services.repo.files(state.base) if is_under(p, frozen) and p not in paths),
            *paths[-1:],
        ]
    plugins = filter(registry.is_test_plugin, context.services.repo.files(state.base))
    near = [path for path in plugins if posixpath.dirname(path) in ("", state.survey.test_folder)]
    return [*near, *filter(None, [state.survey.sample_test])]


_SUBMIT = Tool(
    "submit_contract", "Submit the checks. The system runs them on the skeleton.", _Contract, _submit, ends=True
)
ARCHITECT = Role(
    prompt="architect",
    variables=_variables,
    tools=(READ_FILE, SEARCH, WRITE_FILE, EDIT_FILE, SHELL, ADD_PACKAGES, _SUBMIT, GIVE_UP),
    continues=lambda context, opening: True,
)
