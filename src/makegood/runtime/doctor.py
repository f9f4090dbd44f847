"""Checks, without starting a run, that this machine and these settings could do one."""

import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from makegood.agents.outside import probe_agent
from makegood.core.errors import RESUME, Halt, UsageError
from makegood.core.events import Terms
from makegood.core.messages import Spend
from makegood.core.settings import ModelSettings, Settings
from makegood.core.text import count
from makegood.core.value import Value
from makegood.ecosystems.registry import install_command, open_sandbox
from makegood.models import Budget, Gateway, local
from makegood.models.providers import RELAY
from makegood.runtime.equipment import equipped
from makegood.runtime.model_tests import INPUT_TOKENS, REPLY_TOKENS, ModelTests, Tried, Unrecorded, likely_usd
from makegood.runtime.project import Project
from makegood.runtime.runs import Options, require_git, settings_for, terms_for
from makegood.store.database import Schema

_OUTAGE_SECONDS = 60  # short, because a person is waiting


class Finding(Value):
    subject: str
    ok: bool
    sentence: str
    fix: str | None = None  # a command
    offers: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    # For a model that was tested in full:
    tried: tuple[Tried, ...] = ()
    faults: tuple[str, ...] = ()  # those that were absorbed
    spend: Spend | None = None


def examine(project: Project, options: Options, say: Callable[[str], None], *, full: bool = False) -> Iterator[Finding]:
    """Yields a finding for each thing checked. If there is a run, it uses the settings that `resume` would."""
    stored = _stored_terms(project)
    settings = settings_for(project, options, stored)
    yield _git()
    yield _sandbox(settings)
    if url := settings.database.url or ((pointer := project.pointer()) and pointer.url):
        yield _database(url)
    try:
        settings = terms_for(project, options, stored).settings
    except UsageError as error:
        yield Finding(subject="model", ok=False, sentence=str(error))
        return
    for command in settings.models.agents():
        yield _agent(command, settings)
    if full:
        say(_cost_of_full_tests(settings.models))
    for model in settings.models.roster():
        yield _model(model, settings, Unrecorded(say), full)


def model_settings(project: Project, options: Options) -> ModelSettings:
    return settings_for(project, options, _stored_terms(project)).models


def _cost_of_full_tests(models: ModelSettings) -> str:
    costs = {model: likely_usd(model, models) for model in models.roster() if model != RELAY}
    each = (f"{'unknown' if usd is None else f'about ${usd:.2f}'} for {model}" for model, usd in costs.items())
    return f"Each model is sent about {INPUT_TOKENS:,} tokens. The cost: {'; '.join(each) or 'nothing'}."


def _git() -> Finding:
    if not (git := shutil.which("git")):
        return Finding(subject="git", ok=False, sentence="It is not installed.", fix=install_command(["git"]))
    try:
        require_git()
    except UsageError as error:
        return Finding(subject="git", ok=False, sentence=str(error))
    return Finding(subject="git", ok=True, sentence=f"Found at {git}.")


def _stored_terms(project: Project) -> Terms | None:
    if not project.has_ledger:
        return None
    with project.journal() as journal:
        return journal.state.terms


def _sandbox(settings: Settings) -> Finding:
    with tempfile.TemporaryDirectory(prefix="makegood-") as scratch:
        try:
            sandbox = open_sandbox(settings.sandbox, Path(scratch))
            equipment = equipped(sandbox, settings, None)
        except Halt as halt:
            return _failed("sandbox", halt)
    if not sandbox.confines:
        sentence = "A command ran unconfined: it can reach your files and the network. Set sandbox.kind to auto."
        return Finding(subject="sandbox", ok=False, sentence=sentence, offers=equipment.offers)
    wanted = [need for need, fix in equipment.lacks.items() if fix]
    shared = sandbox.shares_loopback
    network = ". It can reach whatever listens on this machine's loopback." if shared else ", or reach the host."
    return Finding(
        subject="sandbox",
        ok=True,
        sentence=f"{equipment.sandbox} ran a command, which could not read or write a file outside{network}",
        offers=equipment.offers,
        lacks=tuple(equipment.lacks),
        fix=install_command(wanted) if wanted else None,
    )


def _database(url: str) -> Finding:
    from makegood.store.roster import Roster, new_member  # PostgreSQL's driver is slow to import

    schema = Schema(url, "makegood", new_member())
    try:
        with Roster(schema) as roster:
            workers = sum(map(bool, roster.profiles(roster.present()).values()))
    except UsageError as error:
        return Finding(subject="database", ok=False, sentence=str(error))
    return Finding(
        subject="database", ok=True, sentence=f"{schema.server} answered, and has {count(workers, 'worker')}."
    )


def _agent(command: str, settings: Settings) -> Finding:
    with tempfile.TemporaryDirectory(prefix="makegood-") as scratch:
        try:
            sandbox = open_sandbox(settings.sandbox, Path(scratch, "sandbox"))
            probe_agent(command, sandbox, settings, Path(scratch), threading.Event())
        except Halt as halt:
            return _failed(f"acp:{command}", halt)
    return Finding(subject=f"acp:{command}", ok=True, sentence="It opened a session in the sandbox.")


def _model(model: str, settings: Settings, recorder: Unrecorded, full: bool) -> Finding:
    if model == RELAY:
        return Finding(subject=model, ok=True, sentence="It has no server to call: you answer its requests yourself.")
    if local.is_local(model, settings.models) and not local.weights_of(model):
        sentence = "It is not on this machine yet, so it was not called. The first `build` downloads it."
        return Finding(subject=model, ok=False, sentence=sentence)
    # With a fallback, another model could answer for this one.
    models = settings.models.model_copy(update={"fallback": None, "output_tokens": REPLY_TOKENS})
    # A model on a CPU may need minutes for the long prompt.
    patience = settings.bounds.outage_seconds if full else min(settings.bounds.outage_seconds, _OUTAGE_SECONDS)
    bounds = settings.bounds.model_copy(update={"outage_seconds": patience})
    budget, alone = Budget(bounds, Spend(), 0), settings.model_copy(update={"bounds": bounds, "models": models})
    tried: tuple[Tried, ...] = ()
    try:
        with Gateway(alone, budget, threading.Event()) as gateway:
            gateway.probe(model, recorder)
            tried = tuple(ModelTests(gateway, model, recorder).run()) if full else ()
    except Halt as halt:
        finding = _failed(model, halt)
    else:
        ok = all(each.result != "fails" for each in tried)
        finding = Finding(
            subject=model, ok=ok, sentence="It answered a real call" + ("." if ok else ", but failed a test.")
        )
    faults = tuple(dict.fromkeys(f"{mechanism}: {evidence}" for mechanism, evidence in recorder.faults))
    return finding.model_copy(update={"tried": tried, "faults": faults, "spend": budget.spent}) if full else finding


def _failed(subject: str, halt: Halt) -> Finding:
    fix = None if halt.next == RESUME else halt.next.replace(RESUME, "makegood doctor")
    return Finding(subject=subject, ok=False, sentence=halt.sentence, fix=fix)
