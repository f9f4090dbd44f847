"""Adds to a contract's files what its checks need to run without makegood, their list, and what ships the project."""

from collections.abc import Mapping

from makegood.checks.shipping import Shipping, shipping_of
from makegood.core import oracle
from makegood.core.check_list import CheckList
from makegood.core.checks import CHECK_LIST, Check, Contract
from makegood.core.state import State
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files
from makegood.git import Repo


def with_support_frozen(state: State, check: Check, files: Files) -> Check:
    """The check, which also freezes the files that `with_support` will write for it."""
    runner = registry.runner_of(check)
    if not (state.policy.standalone and runner):
        return check
    return check.but(frozen=[*dict.fromkeys([*check.frozen, *runner.support_paths(check, files)])])


def with_support(repo: Repo, state: State, draft: Contract) -> Contract:
    """The draft, whose commit is replaced by an unnamed one that has those files."""
    if not state.policy.standalone:
        return draft
    files, texts = Files.at(repo, draft.commit), dict[str, str]()
    for check in draft.checks:
        if runner := registry.runner_of(check):
            texts |= runner.support(check, files, draft.start)
    listed = oracle.to_list(state, draft.checks)
    if listed is not None:
        criteria = {id: finding.as_criterion().text for id, finding in state.findings.items()}
        criteria |= {criterion.id: criterion.text for criterion in (state.charter or state.memory).criteria}
        named = {id: criteria.get(id, "") for id in (check.criterion or "" for check in listed)}
        texts[CHECK_LIST] = CheckList(format=1, criteria=named, checks=listed, start=draft.start, web=draft.web).text()
    commit = _with_texts(repo, draft.commit, texts)
    if state.policy.ships:
        commit = _with_texts(repo, commit, shipping(repo, state, draft, commit).files)
    return draft.but(commit=commit, listed=[check.id for check in listed or ()])


def shipping(repo: Repo, state: State, contract: Contract, commit: str) -> Shipping:
    checks, is_new = oracle.to_list(state, contract.checks) or (), state.policy.base == "nothing"
    return shipping_of(Files.at(repo, commit), checks, contract.start, web=contract.web, is_new=is_new)


def _with_texts(repo: Repo, commit: str, texts: Mapping[str, str]) -> str:
    return repo.with_files(commit, {path: text.encode(errors="replace") for path, text in texts.items()})


def committed(repo: Repo, state: State, draft: Contract, parent: str, message: str) -> Contract:
    """The draft with those files, as one commit on `parent`; or as `parent` itself, if nothing differs."""
    draft = with_support(repo, state, draft)
    if repo.tree_of(draft.commit) == repo.tree_of(parent):
        return draft.but(commit=parent)
    return draft.but(commit=repo.commit(draft.commit, None if parent == repo.empty_commit() else parent, message))
