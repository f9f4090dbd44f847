import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from support.postgres import ask

import makegood
from makegood.core import events as ev
from makegood.core.messages import Prompt
from makegood.core.settings import Settings
from makegood.runtime.ledger_location import apply_database_url
from makegood.runtime.project import Project
from makegood.store.database import Schema
from makegood.store.ledger import Ledger
from makegood.store.transcript import Transcript

only_sqlite = pytest.mark.parametrize("project", ["sqlite"], indirect=True)
only_postgres = pytest.mark.parametrize("project", ["postgres"], indirect=True)


@pytest.fixture(params=["sqlite", "postgres"])
def project(tmp_path, request):
    project = Project(tmp_path)
    project.create()
    if request.param == "postgres":
        apply_database_url(project, [f"database.url={request.getfixturevalue('database')}"])
    with closing(Ledger(project.place)) as ledger:
        run = ledger.start(ev.Started(brief="A brief.", base="0" * 40, terms=ev.Terms(settings=Settings())))
        ledger.append(run, [ev.Waited(text="soon"), ev.Said(message=ledger.keep(b"{}")), ev.Waited(text="")], "system")
    return project


def change(project, statement):
    if isinstance(place := project.place, Schema):
        ask(place.url, f"SET search_path = {place.name}; {statement}")
    else:
        with closing(sqlite3.connect(place, isolation_level=None)) as connection:
            connection.executescript(statement)


def contents(project):
    if isinstance(place := project.place, Schema):
        tables = ask(place.url, f"SELECT tablename FROM pg_tables WHERE schemaname = '{place.name}'")
        return {name: ask(place.url, f"SELECT * FROM {place.name}.{name}") for (name,) in tables}
    return place.read_bytes()


def assert_refused_untouched(project, message):
    before = contents(project)
    with pytest.raises(makegood.UsageError, match=message):
        makegood.resume(project.folder)
    with pytest.raises(makegood.UsageError, match=message):
        makegood.build("Another.", project.folder, model="relay")
    assert contents(project) == before


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO makegood_format VALUES (99)",
        "UPDATE events SET type = 'Teleported' WHERE seq = 2",
        "UPDATE events SET version = 99 WHERE type = 'Said'",
        """UPDATE events SET body = '{"text": "", "until": 5}' WHERE seq = 2""",
    ],
)
def test_a_newer_ledger_is_refused_and_untouched(project, statement):
    change(project, statement)
    assert_refused_untouched(project, r"A newer makegood wrote this ledger.*Upgrade")


@only_sqlite
def test_a_newer_ledger_keeps_its_journal_mode(project):
    change(project, "PRAGMA journal_mode=DELETE; INSERT INTO makegood_format VALUES (99)")
    assert_refused_untouched(project, "A newer makegood wrote this ledger")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET body = '{\"te' WHERE seq = 2",
        "DELETE FROM events WHERE seq = 1",
        "DELETE FROM events WHERE seq = 3",
        "DROP TABLE events",
    ],
)
def test_damaged_events_are_refused(project, statement):
    change(project, statement)
    assert_refused_untouched(project, "is damaged")


@only_sqlite
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a ledger" * 99,
        lambda data: data[:9000],
        lambda data: data[:8192] + b"\xff" * len(data[8192:]),
    ],
    ids=["overwritten", "cut short", "garbled"],
)
def test_a_damaged_file_is_refused(project, damage):
    project.ledger_path.write_bytes(damage(project.ledger_path.read_bytes()))
    assert_refused_untouched(project, "is damaged")
    with pytest.raises(makegood.UsageError, match="is damaged"):
        project.status()


def test_a_write_is_all_or_nothing(project):
    def two_events(state):
        return [(ev.Cancelled(), "operator"), (None, "operator")]

    with project.journal() as journal:
        with pytest.raises(AttributeError):
            journal.write_from(two_events)
        assert not journal.refresh().cancelled


def test_writers_on_connections_of_their_own_each_see_what_the_last_wrote(project):
    def count_on(_):
        with project.journal() as journal:
            for _ in range(20):
                journal.write_from(lambda state: [(ev.Steered(text=str(len(state.steers))), "operator")])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(count_on, range(4)))
    with project.journal() as journal:
        journal.ledger.verify()
        assert journal.state.steers == tuple(map(str, range(80)))


def test_a_blob_comes_back_as_it_was_kept(project):
    data = bytes(range(256)) * 999
    with project.ledger() as ledger:
        digest = ledger.keep(data)
        assert ledger.keep(data) == digest
    with project.ledger() as ledger:
        assert ledger.blob(digest) == data


@only_postgres
@pytest.mark.parametrize("moment", ["before_cursor_execute", "after_cursor_execute"])
@pytest.mark.parametrize("statement", ["BEGIN", "INSERT INTO events", "COMMIT"])
def test_a_write_is_made_once_wherever_its_connection_is_cut(project, moment, statement):
    cuts = []

    def cut(connection, cursor, text, *_):
        if text.startswith(statement) and not cuts:
            cuts.append(
                ask(project.place.url, f"SELECT pg_terminate_backend({cursor.connection.info.backend_pid}, 999)")
            )
            cursor.execute("SELECT 1")

    with project.journal() as journal:
        sa.event.listen(journal.ledger.database._engine, moment, cut)
        journal.write([ev.Steered(text="once")], "operator")
    with project.journal() as journal:
        assert (cuts, journal.state.steers) == ([[(True,)]], ("once",))


@only_postgres
def test_a_copy_of_the_folder_cannot_drive_the_same_run(project, tmp_path_factory):
    copy = shutil.copytree(project.folder, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)
    with project.ledger() as ledger:
        assert ledger.database.claim()
        with pytest.raises(makegood.UsageError, match="from a copy of its folder"):
            makegood.resume(copy)


@only_sqlite
def test_the_reserve_leaves_the_ledger_readable_by_others(project):
    with project.journal() as journal:
        journal.ledger.database.reserve()
        journal.write([ev.Cancelled()], "operator")
        assert (project.home / "ledger.db-wal").stat().st_size >= 4 * 1024 * 1024
        assert project.status().state == "cancelled"


def test_a_name_that_is_not_utf8_can_be_stored(project):
    with project.journal() as journal:
        Transcript(journal, "builder/a/1").add(Prompt(text="caf\udce9 é\0"))
        journal.write([ev.Absorbed(mechanism="odd", evidence="caf\udce9")], "system")
        assert Transcript(journal, "builder/a/1").messages == [Prompt(text="caf? é\0")]
        assert journal.state.faults[0].evidence == "caf?"
