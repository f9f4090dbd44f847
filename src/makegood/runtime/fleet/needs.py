"""What a job needs of the machine that does it."""

from collections.abc import Iterable
from dataclasses import dataclass

from makegood.core import oracle
from makegood.core.checks import Check
from makegood.core.jobs import Job
from makegood.core.settings import ModelSettings
from makegood.core.state import State
from makegood.ecosystems import registry
from makegood.models.local import is_local
from makegood.models.providers import Provider, split_name


@dataclass(frozen=True)
class Needs:
    sandbox: frozenset[str]
    models: tuple[str, ...]
    agent: str | None
    driver_only: bool  # only the driver can do it
    providers: tuple[Provider, ...] = ()  # those whose own key it needs


def needs_of(state: State, job: Job) -> Needs:
    settings = state.terms.settings.models
    talks = job.kind.by_model
    named = (settings.for_role(job.role, retrying=job.attempt > 1), settings.fallback) if talks else ()
    models = tuple(filter(None, named))
    agent = settings.agent_for(job.role) if talks else None
    driver_only = job.kind.driver_only or any(is_local(name, settings) for name in models)
    sandbox = frozenset(_of_sandbox(state, job) | ({"loopback"} if agent else set()))
    return Needs(sandbox, models, agent, driver_only, keyed_providers(models, settings))


def keyed_providers(models: Iterable[str], settings: ModelSettings) -> tuple[Provider, ...]:
    names = (split_name(model, settings) for model in models)
    return tuple(name.provider for name in names if name.provider.usual_model and not name.server)


def _of_sandbox(state: State, job: Job) -> set[str]:
    match job.kind.needs:
        case "offers":  # these jobs are told what the run's equipment offers, and may use any of it
            asked = {need for criterion in state.criteria for need in criterion.needs}
            return {*state.equipment.offers, *asked} - state.equipment.lacks.keys()
        case "final":
            return _of_checks(state, oracle.final_checks(state))
        case "own":
            standing = oracle.standing(state, job) if job.role in ("gate", "merge") else ()
            return _of_checks(state, (*job.checks, *job.tried, *(record.check for record in standing)))


def _of_checks(state: State, checks: Iterable[Check]) -> set[str]:
    asked, needs = {criterion.id: criterion.needs for criterion in state.criteria}, set[str]()
    for check in checks:
        needs.update(registry.needs_of(check), asked.get(check.criterion or "", ()))
        if check.web and "browser" not in state.equipment.lacks:  # otherwise the smoke test would pass with no browser
            needs.add("browser")
    return needs
