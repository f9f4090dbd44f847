"""A run whose ledger is in PostgreSQL."""

import json
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import story
from support.postgres import PASSWORD, ask
from support.server import error

import makegood
from makegood.runtime.doctor import examine
from makegood.runtime.project import Project
from makegood.runtime.runs import Options
from makegood.store.database import Schema
from makegood.store.postgres import create as create_schema
from makegood.store.roster import Roster


def test_a_waiting_run_moves_into_postgres_and_its_password_is_stored_nowhere_else(run, database):
    run.cast["builder/wear"] = [error(401, "invalid_api_key", "No."), story.work({"wear.py": story.ADVICE})]
    run.assert_waits(run.build(), "provider_auth")
    before, project = run.entries, Project(run.folder)

    run.assert_completed(run.resume(settings={"database.url": database}))

    assert run.entries[: len(before)] == before
    assert len(run.seen("architect")) == 1
    assert ask(database, f"SELECT count(*) FROM {project.place.name}.events") == [(len(run.entries),)]
    assert "s3cr3t" not in str(ask(database, f"SELECT body FROM {project.place.name}.events"))
    holding = [path for path in run.folder.rglob("*") if path.is_file() and b"s3cr3t" in path.read_bytes()]
    assert holding == [project.pointer_path]
    assert stat.S_IMODE(project.pointer_path.stat().st_mode) == 0o600


@pytest.mark.slow
def test_only_a_database_that_holds_the_ledger_is_taken_for_its_new_place(run, database, cluster):
    run.folder.mkdir()
    (run.folder / "makegood.toml").write_text(f'database.url = "{cluster.new_database()}"')
    run.assert_waits(run.build(settings={"database.url": database}, yes=False), "needs_approval")
    project = Project(run.folder)
    assert "s3cr3t" not in repr(run.entries)

    run.assert_waits(run.resume(), "needs_approval")  # the file is as it was, so the flag still holds
    for url, refusal in ((cluster.new_database(), "has no schema makegood_"), ("none", "cannot be moved back")):
        with pytest.raises(makegood.UsageError, match=refusal):
            run.resume(settings={"database.url": url})
    assert project.place.url == database

    (run.folder / "makegood.toml").write_text(f'database.url = "{database}?sslmode=disable"')
    run.resume()
    assert project.place.url.endswith("sslmode=disable")


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (lambda url, _: url.replace(PASSWORD, "s3cr3t"), "password authentication failed"),
        (lambda url, _: f"{url}_gone", "does not exist"),
        (lambda _, cluster: cluster.new_database("ENCODING LATIN1 TEMPLATE template0"), "createdb -E UTF8"),
    ],
)
def test_a_database_that_cannot_be_used_is_named_before_anything_is_paid(run, database, cluster, spoil, told):
    with pytest.raises(makegood.UsageError, match=told) as refusal:
        run.build(settings={"database.url": spoil(database, cluster)})
    assert f"postgresql://127.0.0.1:{cluster.port}/" in str(refusal.value)
    assert "s3cr3t" not in str(refusal.value)
    assert not run.seen()
    assert not Project(run.folder).has_ledger


def test_the_doctor_tries_the_database(run, database):
    def finding(url):
        found = examine(Project(run.folder), Options(overrides=[f"database.url={url}"]), print)
        return next(each for each in found if each.subject == "database")

    with Roster(Schema(database, "", "somebody"), profile="{}"):
        assert finding(database).sentence.endswith("answered, and has 1 worker.")
    assert not finding(f"{database}_gone").ok


def test_a_worker_needs_a_database(run):
    code, told = run.json("worker")
    assert code == 2
    assert "--set database.url=" in told["error"]


@pytest.mark.slow
def test_a_restart_of_the_server_in_the_middle_of_a_call_loses_nothing(run, fleet, cluster):
    def restart(_):
        cluster.stop()
        threading.Timer(3, cluster.start).start()
        return story.work({"convert.py": story.CELSIUS})

    run.cast["builder/convert"] = [restart]
    fleet.add(slots=2)

    run.assert_completed(fleet.build().result(180))
    assert len(run.seen("builder")) == 2
    assert not run.state.faults


@pytest.mark.slow
def test_a_server_that_stays_away_stops_the_run_with_that_reason(run, fleet, cluster):
    def stop(_):
        cluster.stop()
        run.cast["builder/convert"] = story.cast()["builder/convert"]
        return run.cast["builder/convert"][0]

    run.cast["builder/convert"] = [stop]
    worker = fleet.add()
    try:
        ended = run.command(*run.build_words("--yes", "--json", "--set=bounds.parallel=1", *fleet.flags()), timeout=240)
        asked = run.command("status")
        worker.wait_to_say("cannot be used")
    finally:
        cluster.start()

    assert (ended.returncode, json.loads(ended.stdout)["stop"]["mechanism"]) == (3, "database_unreachable")
    assert (asked.returncode, "cannot be used" in asked.stderr) == (2, True)
    assert "Traceback" not in ended.stderr + asked.stderr + worker.said
    run.assert_completed(run.resume())
    assert fleet.takers("builder/convert") == [worker.id] * 2


def test_many_processes_may_create_one_schema_at_once(database):
    for number in range(10):
        schema, together = Schema(database, f"s{number}"), threading.Barrier(6)

        def create(_, schema=schema, together=together):
            together.wait()
            create_schema(schema, "CREATE TABLE IF NOT EXISTS t (n int)")

        with ThreadPoolExecutor(6) as pool:
            list(pool.map(create, range(6)))
    assert ask(database, "SELECT count(*) FROM pg_tables WHERE tablename = 't'") == [(10,)]
