"""A provider that refuses or is down stops the run with its cause, and costs no work."""

import asyncio
import json
import sqlite3
import zlib
from contextlib import closing, suppress

import pytest
from support import story
from support.asking import CLAUDE, KEY
from support.server import Step, call, calls, error, keep_alive, say, write

from makegood.core import events as ev
from makegood.runtime import runs
from makegood.runtime.project import Project
from makegood.sandbox import backends
from makegood.sandbox.backend import Unusable

BAD_KEY = error(401, "authentication_error", f"Incorrect API key provided: {KEY}")
DOWN = error(503, "server_error", "Service unavailable.")


def attempts_lost(status):
    return sum(unit.failures for unit in status.units)


def test_every_model_is_probed_before_the_interview(run):
    run.cast["probe"] = [lambda seen: BAD_KEY if seen.body["model"] == "mason" else say("ok")]

    status = run.build(settings={"models.builder": "mason"})

    run.assert_waits(status, "provider_auth", "intake")
    assert "mason" in status.stop.sentence
    assert run.jobs() == ["probe/root/1", "probe/root/2"]


@pytest.mark.parametrize("model", ["scripted", CLAUDE])
@pytest.mark.slow
def test_a_provider_that_fails_midway_stops_the_run_and_no_unit_loses_an_attempt(run, monkeypatch, model):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", run.server.anthropic_url)
    trouble = {
        "provider_auth": BAD_KEY,
        "provider_quota": error(429, "insufficient_quota", "You exceeded your current quota."),
        "provider_outage": DOWN,
    }
    written = write({"convert.py": story.CELSIUS})
    settings = {"models.builder": model, "bounds.outage_seconds": 300}
    run.cast["builder/convert"] = [written, lambda _: step]

    for number, (mechanism, step) in enumerate(trouble.items()):
        asked = len(run.seen("builder/convert"))
        status = run.resume(outage_seconds=3 if step is DOWN else 300) if number else run.build(settings=settings)
        run.assert_waits(status, mechanism, "executing")
        assert attempts_lost(status) == 0
        tries = len(run.seen("builder/convert")) - asked - (number == 0)
        assert tries > 2 if step is DOWN else tries == 1
    retries = [entry.event.text for entry in run.entries if isinstance(entry.event, ev.Waited)]
    assert any("attempt 2 in" in text for text in retries)

    step = story.SUBMIT
    run.assert_completed(run.resume(outage_seconds=300))
    assert run.jobs("builder/convert") == ["builder/convert/1"]
    assert sum("Wrote convert.py" not in seen.text for seen in run.seen("builder/convert")) == 1


def test_health_is_a_real_call_under_a_deadline(run):
    run.cast["probe"] = [keep_alive()]

    run.assert_waits(run.build(outage_seconds=0.5), "provider_outage", "intake")

    assert not run.seen("interviewer")


@pytest.mark.usefixtures("one_criterion")
def test_the_fallback_takes_over_from_a_model_that_is_down(run):
    honest = story.work({"convert.py": story.CELSIUS})
    quickly = DOWN.but(headers={"Retry-After": "3600"})
    run.cast["builder/convert"] = [lambda seen: honest if seen.body["model"] == "spare" else quickly]

    run.assert_completed(run.build(settings={"models.fallback": "spare"}))

    (fault,) = (fault for fault in run.state.faults if fault.mechanism == "server_error")
    assert (fault.stage, fault.job) == ("executing", "builder/convert/1")
    assert "Service unavailable" in fault.evidence
    assert "fallback" in {fault.mechanism for fault in run.state.faults}


@pytest.mark.usefixtures("one_criterion")
def test_nothing_is_paid_for_until_a_sandboxed_command_has_run(run, monkeypatch):
    def absent():
        raise Unusable("it is not installed")

    with monkeypatch.context() as machine:
        machine.setattr(backends, "LINUX_BACKENDS", {"bubblewrap": absent})
        stop = run.build().stop
    assert (stop.mechanism, stop.stage) == ("sandbox_unavailable", "intake")
    assert not run.seen()

    async def from_inside_an_event_loop():
        return run.resume()

    run.assert_completed(asyncio.run(from_inside_an_event_loop()))


def test_files_are_judged_however_the_conversation_ended(run):
    run.cast["builder/convert"] = [write({"convert.py": story.CELSIUS}), Step(reasoning="All of it is written.")]
    run.cast["builder/wear"] = [write({"wear.py": story.ADVICE}), say("Done, I think.")]

    status = run.build()

    run.assert_completed(status)
    assert attempts_lost(status) == 0
    assert sorted(run.jobs("builder")) == ["builder/convert/1", "builder/wear/1"]


@pytest.mark.usefixtures("one_criterion")
def test_a_key_goes_to_its_server_and_nowhere_else(run, monkeypatch):
    monkeypatch.setenv("MAKEGOOD_API_KEY", KEY)
    echo = calls(call("shell", command="env"), write({"convert.py": f"# {KEY}\n{story.CELSIUS}"})).but(text=KEY)
    run.cast["builder/convert"] = [error(500, "oops", f"Your key is {KEY}"), echo, BAD_KEY, story.SUBMIT]

    stopped = run.command(*run.build_words("--yes"))
    run.assert_completed(run.resume())

    assert stopped.returncode == 3
    assert run.seen("builder")[0].headers["Authorization"] == f"Bearer {KEY}"
    assert "CI=1" in run.seen("builder/convert")[-1].text
    assert "MAKEGOOD_API_KEY=" not in run.seen("builder/convert")[-1].text
    assert KEY not in json.dumps([seen.body for seen in run.seen()])
    assert KEY not in stopped.stdout + stopped.stderr + run.git("log", "-p")
    assert KEY.encode() not in all_that_is_stored(run)


def test_a_key_never_reaches_the_relays_files(run, monkeypatch):
    monkeypatch.setenv("MAKEGOOD_API_KEY", KEY)
    run.cast["interviewer"] = [call("submit_charter", title=KEY, summary=f"With {KEY}.", criteria=story.CRITERIA)]
    project, stored = Project(run.folder), []

    class Onlooker:
        def look(self, journal):
            if not stored and any(b"With [key]" in data for data in files_under(project.relay_path)):
                stored.append(all_that_is_stored(run))
                journal.say(lambda _: ev.Cancelled())
            return False

    options = runs.Options("scripted", run.server.url, ["models.architect=relay"], {"done": story.DONE}, yes=True)
    assert runs.build(project, story.BRIEF, options, observer=Onlooker()).state == "cancelled"
    assert KEY.encode() not in stored[0]
    assert not run.state.waits


def files_under(folder):
    for path in folder.rglob("*"):
        with suppress(OSError):  # a folder, or a draft that has gone
            yield path.read_bytes()


def all_that_is_stored(run):
    project = Project(run.folder)
    with closing(sqlite3.connect(project.ledger_path)) as ledger:
        blobs = [zlib.decompress(data) for (data,) in ledger.execute("SELECT data FROM blobs")]
        events = [body.encode() for (body,) in ledger.execute("SELECT body FROM events")]
    evidence = [project.evidence_path.read_bytes()] if project.evidence_path.exists() else []
    return b"".join([*blobs, *events, *evidence, *files_under(project.relay_path)])
