"""A project's folder, and the calls that need no driver: reading a run, and storing what the operator says."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from makegood.core import events as ev
from makegood.core.errors import UsageError, WorkLost
from makegood.core.state import State
from makegood.core.value import Value
from makegood.ecosystems.registry import FILE_CONVENTIONS
from makegood.git import Repo
from makegood.git.bundles import BundleSync
from makegood.git.disk import put
from makegood.git.existing import OperatorRepo
from makegood.git.importing import import_commit
from makegood.git.process import GitError
from makegood.runtime import own_folder
from makegood.runtime.backup import Backup
from makegood.runtime.publication import with_publication
from makegood.store.database import Schema
from makegood.store.journal import Journal
from makegood.store.ledger import Ledger
from makegood.store.lock import is_driven
from makegood.views.evidence import Evidence, evidence_of
from makegood.views.status import Status, status_of


class NoRun(UsageError):
    pass


class Pointer(Value):
    """Where a ledger in PostgreSQL is."""

    url: str
    name: str  # of its schema
    filed: list[str | None]  # the URL in makegood.toml at the time, so that an edit can be detected


class Project:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.home = self.folder / own_folder.NAME
        self.ledger_path = self.home / "ledger.db"
        self.pointer_path = self.home / "database.json"
        self.repo_path = self.home / "repo.git"
        self.lock_path = self.home / "driver.lock"
        self.pause_path = self.home / "pause"  # while it exists, the driver is asked to stop
        self.relay_path = self.home / "relay"
        self.scratch = self.home / "work"  # nothing in it outlives a driver
        self.trial = self.home / "trial"  # trunk, for an operator who is asked for a verdict
        self.evidence_path = self.home / "evidence.json"
        self.backup = Backup(self.home)
        self._is_own = False

    def require_own(self) -> None:
        """Refuses a `home` that git tracks or that has links. Call it before anything there is read or written."""
        if not self._is_own:
            own_folder.require_own(self.folder)
            self._is_own = True

    def create(self) -> None:
        self.require_own()
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            put(self.home / ".gitignore", b"*\n")
        except OSError as error:
            raise UsageError(
                f"{self.folder} cannot hold a project: {error.strerror}. Name another with --dir."
            ) from error

    def pointer(self) -> Pointer | None:
        self.require_own()
        try:
            return Pointer.model_validate_json(self.pointer_path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValidationError):  # neither is quoted, since the file may hold a password
            raise UsageError(f"{self.pointer_path}, which says where the ledger is, cannot be read.") from None

    def point(self, pointer: Pointer) -> None:
        put(self.pointer_path, pointer.model_dump_json().encode(), private=True)

    @property
    def place(self) -> Path | Schema:
        """Where the ledger is."""
        return Schema(pointer.url, pointer.name) if (pointer := self.pointer()) else self.ledger_path

    @property
    def has_ledger(self) -> bool:
        self.require_own()
        if not (self.ledger_path.exists() or self.pointer_path.exists()):
            self.backup.restore()
        is_made = self.ledger_path.is_file() and self.ledger_path.stat().st_size > 0  # empty: it is just being made
        return is_made or self.pointer_path.is_file()

    def repo(self, ledger: Ledger, journal: Journal | None = None, spares: Path | None = None) -> Repo:
        """Valid while the ledger is open. With a `journal`, checkouts follow the run's rules; commits reach workers."""
        state = journal.state if journal else None
        repo = Repo.open(
            self.repo_path,
            FILE_CONVENTIONS,
            spares,
            state.base if state else None,
            state.base_project if state else None,
        )
        sync = BundleSync(repo.objects, ledger) if isinstance(ledger.place, Schema) else None

        def fetch(commit: str) -> None:
            if sync:
                sync.fetch(commit)
            if not repo.objects.has(commit):
                self._recover(repo, commit)

        repo.objects.fetch = fetch
        if journal and sync and spares:  # only the driver and the workers make commits
            journal.sync = sync.send
        return repo

    def _recover(self, repo: Repo, commit: str) -> None:
        """Restores a lost commit from the project's `.git`, which has the backup, the base and all deliveries."""
        self.backup.restore()
        with suppress(GitError, OSError):
            import_commit(OperatorRepo(self.folder), repo.objects, commit)
        if not repo.objects.has(commit):
            raise WorkLost(f"the commit {commit[:10]}")

    @contextmanager
    def journal(self, run: str | None = None) -> Iterator[Journal]:
        """Opens that run's journal, or the latest's."""
        with self.ledger() as ledger:
            yield Journal(ledger, run or ledger.runs()[-1])

    @contextmanager
    def ledger(self) -> Iterator[Ledger]:
        """Opens the ledger. Raises NoRun unless it holds at least one run."""
        no_run = NoRun(
            f'There is no run in {self.folder}. Name its folder with --dir, or start one: makegood build "…"'
        )
        if not self.has_ledger:
            raise no_run
        with closing(Ledger(self.place)) as ledger:
            if not ledger.runs():
                raise no_run
            yield ledger

    @property
    def driven(self) -> bool:
        return is_driven(self.lock_path)

    def status(self) -> Status:
        # Checked before and after the read, so that a run that is just starting or ending does not look abandoned.
        driven = self.driven
        with self.journal() as journal:
            status = status_of(journal.state, driven=driven or self.driven)
            return with_publication(self.home, journal.state, status)

    def evidence(self) -> Evidence:
        with self.journal() as journal:
            return evidence_of(journal.state)

    def say(self, word: Callable[[State], ev.Event]) -> Status:
        with self.journal() as journal:
            journal.say(word)
            self.after_write(journal.state)
            return status_of(journal.state, driven=self.driven)

    def after_write(self, state: State) -> None:
        """Updates the backup, and withdraws a cancelled run's relay requests. Call it after writing to the ledger."""
        if state.cancelled and self.relay_path.is_dir():
            from makegood.models.relay.mailbox import Mailbox  # few runs have a relay

            Mailbox(self.relay_path).withdraw()
        self.backup.update()
