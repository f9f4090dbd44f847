"""Starts and resumes runs. Whatever can be refused is refused before anything is written."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from makegood.agents.compact.task import beyond
from makegood.agents.outside import check_agents
from makegood.core import events as ev
from makegood.core.errors import UsageError
from makegood.core.policy import Policy
from makegood.core.settings import RunSettings, Settings
from makegood.core.text import count
from makegood.ecosystems.registry import install_command
from makegood.forges.addresses import issue_address
from makegood.forges.issues import brief_of
from makegood.git.disk import remove
from makegood.git.existing import OperatorRepo
from makegood.git.process import OLDEST_VERSION, git_version
from makegood.models import check_model, default_model, local
from makegood.runtime.attachments.gathering import Gathered, gather
from makegood.runtime.beginning import NOTHING_TO_CHANGE, begin, operator_checks
from makegood.runtime.config import DATABASE_URL, flag_settings, load_settings, read_settings_file
from makegood.runtime.driver import Driver, Observer, OfflineModel
from makegood.runtime.inputs import clean_brief
from makegood.runtime.ledger_location import apply_database_url
from makegood.runtime.own_folder import kept_from_git_clean
from makegood.runtime.project import Project
from makegood.runtime.publication import Publication, keep_publication, publication_of, status_with
from makegood.runtime.publishing import check_before_resume, check_before_start, publish_run
from makegood.runtime.version import own_version
from makegood.store.journal import Journal
from makegood.store.ledger import Ledger
from makegood.store.lock import driving
from makegood.store.room import is_disk_full
from makegood.views.status import Status, status_of


@dataclass(frozen=True)
class Options:
    """What `build` and `resume` both take."""

    model: str | None = None
    base_url: str | None = None
    overrides: Sequence[str] = ()
    answers: Mapping[str, str] = field(default_factory=dict)
    yes: bool | None = None
    offline_models: Mapping[str, OfflineModel] = field(default_factory=dict)  # by the model name that they answer to
    policy: Policy | None = None  # a replay's, which is that of the recorded run
    pr: bool | None = None
    tell: Callable[[str], None] = lambda _: None  # shows the operator a sentence, before the run goes on
    # The rest are for a new run only.
    attach: Sequence[Path] = ()
    gathered: Gathered | None = None  # the brief's files, if they have been read already
    issue_url: str | None = None  # if the brief is an issue's text, which anyone may have written


def from_issue(brief: str, options: Options) -> tuple[str, Options]:
    """If the brief is the URL of an issue, gives the issue's text in its place."""
    if not (address := issue_address(brief.strip())):
        return brief, options
    issue = brief_of(address)
    options.tell(f"The brief is the issue “{issue.title}”, with {count(issue.comments, 'comment')}.")
    if issue.warning:
        options.tell(issue.warning)
    return issue.text, replace(options, issue_url=address.url)


def build(
    project: Project, brief: str, options: Options, commands: Sequence[str] = (), observer: Observer | None = None
) -> Status:
    return _start(project, brief, options, commands, observer, None)


def change(
    project: Project,
    brief: str,
    options: Options,
    commands: Sequence[str] = (),
    observer: Observer | None = None,
    retire: Sequence[str] = (),
) -> Status:
    if not project.has_ledger:
        raise UsageError(NOTHING_TO_CHANGE.format(project.folder))
    return _start(project, brief, options, commands, observer, tuple(retire))


def _start(
    project: Project,
    brief: str,
    options: Options,
    commands: Sequence[str],
    observer: Observer | None,
    retire: tuple[str, ...] | None,
) -> Status:
    """`retire` is None for `build`. A change keeps the last settings, but not the answers, mode, `--yes` or `--pr`."""
    project.require_own()
    last = None
    if retire is not None:
        _settle(project, options)
        with project.journal() as journal:
            last = handed_on(journal.state.terms)
    brief, terms = clean_brief(brief), terms_for(project, options, last)
    checks = operator_checks(project.folder, commands)
    require_git()
    OperatorRepo.at(project.folder)  # it refuses a repository that cannot be read
    for warning in check_before_start(project) if terms.pr else ():
        options.tell(warning)
    files = options.gathered or files_for(project, brief, options)
    terms = _with_weights(terms, brief, project, options)
    project.create()
    project.backup.restore()
    if retire is None:
        _settle(project, options)
    with _needing_room(project), closing(Ledger(project.place)) as ledger, _driving(project, ledger):
        earlier = [Journal(ledger, run).state for run in ledger.runs()]
        if earlier and not earlier[-1].over:
            raise UsageError(
                f"{project.folder} has an unfinished run. `makegood resume` goes on; `makegood cancel` gives it up."
            )
        asked = ev.Started(
            brief=brief,
            base="",
            terms=terms,
            checks=checks,
            makegood=own_version(),
            retired=retire or (),
            policy=options.policy,
            attachments=tuple(files.attachments),
            missing=files.missing,
            issue_url=options.issue_url,
        )
        started = begin(project, project.repo(ledger), asked, earlier, follows=retire is not None)
        remove(project.relay_path)  # job names repeat in each run, and must not get the last run's replies
        for blob in files.blobs.values():
            ledger.keep(blob)
        run = ledger.start(started)
        return _drive(project, Journal(ledger, run), options, observer)


def files_for(project: Project, brief: str, options: Options) -> Gathered:
    return gather(brief, options.attach, project.folder, only_tracked=bool(options.issue_url))


def handed_on(terms: ev.Terms) -> ev.Terms | None:
    """What a change keeps of the last run's terms. A replay's were the recording's, and name no model."""
    if terms.settings.models.is_replay:
        return None
    filed = {name: value for name, value in terms.settings_file.items() if name != "run.mode"}
    return ev.Terms(settings=terms.settings.model_copy(update={"run": RunSettings()}), settings_file=filed)


def resume(project: Project, options: Options, observer: Observer | None = None) -> Status:
    if project.has_ledger:
        project.backup.restore()
        _settle(project, options)
    with project.journal() as journal, _driving(project, journal.ledger):
        state = journal.refresh()
        if state.cancelled:
            raise UsageError('This run was cancelled. Start another: makegood build "…"')
        require_git()
        terms = None if state.over else _with_weights(terms_for(project, options, state.terms), "", project, options)
        for warning in check_before_resume(project, journal) if terms and terms.pr else ():
            options.tell(warning)
        return _drive(project, journal, options, observer, terms)


def publish(project: Project) -> Status:
    """Opens or updates the pull request of the latest run, which must be completed. It calls no model."""
    with project.journal() as journal, _driving(project, journal.ledger):
        if journal.refresh().stage != "completed":
            raise UsageError("Only a completed run can have a pull request. `makegood status` shows where this one is.")
        return status_with(status_of(journal.state, driven=False), publish_run(project, journal))


def _settle(project: Project, options: Options) -> None:
    with _needing_room(project), driving(project.lock_path):
        apply_database_url(project, options.overrides)


@contextmanager
def _driving(project: Project, ledger: Ledger) -> Iterator[None]:
    with driving(project.lock_path), kept_from_git_clean(project.folder):
        if not ledger.database.claim():
            raise UsageError(
                "Another makegood is already running this project, from a copy of its folder. Nothing was changed."
            )
        ledger.verify()
        yield


def _drive(
    project: Project, journal: Journal, options: Options, observer: Observer | None, terms: ev.Terms | None = None
) -> Status:
    unstored = Driver(project, journal, observer, options.offline_models).drive(terms)
    status = status_of(journal.state, driven=False)
    if status.state == "completed":
        return status_with(status, _publication(project, journal, options))
    return status.model_copy(update={"stop": unstored}) if unstored and status.stop else status


def _publication(project: Project, journal: Journal, options: Options) -> Publication:
    known = publication_of(project.home, journal.state)
    if known.error and options.pr is False:
        known = known.model_copy(update={"error": None})
        keep_publication(project.home, journal.state, known)
    return publish_run(project, journal) if known.error or options.pr else known


@contextmanager
def _needing_room(project: Project) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise UsageError(f"The disk that holds {project.folder} is full. Free some space, and try again.") from error


def settings_for(project: Project, options: Options, stored: ev.Terms | None) -> Settings:
    # The terms leave the database's URL out, since it may hold a password.
    filed = {DATABASE_URL: pointer.filed[0]} if (pointer := project.pointer()) and pointer.filed else {}
    return load_settings(
        project.folder,
        stored=stored.settings if stored else None,
        stored_file=stored.settings_file | filed if stored else None,
        model=options.model,
        base_url=options.base_url,
        overrides=options.overrides,
    )


def terms_for(project: Project, options: Options, stored: ev.Terms | None = None) -> ev.Terms:
    settings = with_a_model(settings_for(project, options, stored))
    check_agents(settings)
    for name in settings.models.roster():
        if name not in options.offline_models:
            check_model(name, settings.models)
    return ev.Terms(
        settings=settings,
        settings_file=read_settings_file(project.folder),
        answers={**(stored.answers if stored else {}), **options.answers},
        yes=bool(stored and stored.yes) if options.yes is None else options.yes,
        pr=bool(stored and stored.pr) if options.pr is None else options.pr,
    )


def with_a_model(settings: Settings) -> Settings:
    models = settings.models
    if models.default or models.names_every_role:
        return settings
    if models.base_url:
        raise UsageError("Say which of that server's models to use, with --model NAME.")
    name = default_model(os.environ) or local.LOCAL
    return settings.model_copy(update={"models": models.model_copy(update={"default": name})})


def _with_weights(terms: ev.Terms, brief: str, project: Project, options: Options) -> ev.Terms:
    """Downloads any local model. A default that nobody asked for is not fetched for a task too large for it."""
    settings = terms.settings
    unasked = settings.models.default == local.LOCAL and not (
        options.model or "models.default" in terms.settings_file | flag_settings(options.overrides)
    )
    is_large = unasked and bool(beyond(brief) or OperatorRepo.at(project.folder))
    models = local.prepare(settings.models, unasked_for_large_brief=is_large)
    return terms.model_copy(update={"settings": settings.model_copy(update={"models": models})})


def require_git() -> None:
    if not shutil.which("git"):
        raise UsageError(f"makegood needs git: {install_command(['git'])}")
    if git_version() < OLDEST_VERSION:
        found, needed = (".".join(map(str, version)) for version in (git_version(), OLDEST_VERSION))
        raise UsageError(f"makegood needs git {needed} or newer, and this is {found}. See git-scm.com/downloads.")
