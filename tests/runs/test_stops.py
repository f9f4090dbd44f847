"""No dead ends: for every kind of stop, do what its sentence asks, type its `next`, and see the run move."""

import json
import os
import re
import shutil
import subprocess
import sys
from typing import get_args

import pytest
from support import existing, story
from support.instrument import require, wanting_a_browser
from support.registry import Registry
from support.server import call, error, say, write

from makegood.core.errors import Mechanism
from makegood.rounds.export import export
from makegood.rounds.recording import read_recording
from makegood.rounds.replay import replay
from makegood.runtime import jobs
from makegood.runtime.project import Project

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_criterion")]
# Each brings a run to its stop, and puts right whatever lies outside makegood. It returns the status at the stop.
STOPS = {}


def stop(scene):
    STOPS[scene.__name__.removeprefix("_")] = scene
    return scene


def with_planner(run, *steps, **bounds):
    usual, run.cast["planner"] = run.cast["planner"], list(steps)
    status = run.build(**bounds)
    run.cast["planner"] = usual
    return status


@stop
def needs_answer(run, need):
    return run.build(yes=False, answers={})


@stop
def needs_approval(run, need):
    return run.build(yes=False)


@stop
def provider_auth(run, need):
    return with_planner(run, error(401, "invalid_api_key", "Revoked."))


@stop
def provider_quota(run, need):
    return with_planner(run, error(429, "insufficient_quota", "No credit."))


@stop
def provider_outage(run, need):
    return with_planner(run, error(503, "overloaded", "Down."), outage_seconds=3)


@stop
def provider_refused(run, need):
    return with_planner(run, error(404, "model_not_found", "No such model."))


@stop
def sandbox_unavailable(run, need):
    return run.build(settings={"sandbox.kind": "sandbox-exec"})


@stop
def sandbox_lacks(run, need):
    require("browser", need("tmp_path"))
    run.cast.update(story.cast())
    wanting_a_browser(run)
    return run.build()


@stop
def _tests_cannot_run(run, need):  # or pytest would take it for a test
    existing.commit(run.folder, existing.FILES | {"tests/conftest.py": "import the_database\n"})
    return run.build(job_turns=2)


@stop
def registry_unreachable(run, need):
    registry = Registry().__enter__()
    need("request").addfinalizer(registry.__exit__)
    registry.configure(need("monkeypatch"), need("tmp_path") / "cache")
    registry.wheel("degrees", "1.5", {"degrees.py": story.CELSIUS})
    run.cast["interviewer"] = [story.charter(story.CRITERIA[:1], packages=True)]
    run.cast["architect"].insert(0, call("add_packages", python=["degrees"]))
    registry.down = True
    status = run.build(answers={"done": "its tests pass"})
    registry.down = False
    return status


@stop
def no_usable_reply(run, need):
    run.cast["architect/contract/1"] = run.cast["architect/contract/2"] = [say("Hm.")]
    return run.build(job_turns=3)


@stop
def gave_up(run, need):
    run.cast["architect/contract/1"] = run.cast["architect/contract/2"] = [call("give_up", reason="Too hard.")]
    return run.build()


@stop
def budget(run, need):
    return run.build(tokens=2000)


@stop
def replan_cap(run, need):
    run.cast["builder/convert/1"] = [story.work({"convert.py": story.WRONG})]
    return run.build(replans=0, unit_attempts=1)


@stop
def too_large(run, need):
    run.cast["builder/all"] = [call("give_up", reason="It is two modules.")]
    return run.build(settings={"run.mode": "quick"})


@stop
def disk_full(run, need):
    with need("monkeypatch").context() as patch:
        patch.setattr("makegood.store.room._LEAST_BYTES", 2**62)
        return run.build()


@stop
def database_unreachable(run, need):
    cluster, url = need("cluster"), need("database")
    need("monkeypatch").setattr("makegood.store.postgres.PATIENCE_SECONDS", 1)
    try:
        return with_planner(run, lambda _: cluster.stop() or say("Hm."), settings={"database.url": url})
    finally:
        cluster.start()


@stop
def no_worker(run, need):
    return run.build(settings={"database.url": need("database"), "database.own_jobs": 0}, outage_seconds=2)


@stop
def delivery_blocked(run, need):
    """The operator's repository is gone, so no branch can ever be added."""
    existing.commit(run.folder, existing.FILES)
    run.cast.update(existing.cast())
    run.cast["evaluator"] = [lambda _: shutil.rmtree(run.folder / ".git") or story.verdicts("C1")]
    status = run.build()
    existing.commit(run.folder, {})
    return status


@stop
def work_lost(run, need):
    run.cast["builder/convert"] = [write({"convert.py": story.CELSIUS}), error(401, "invalid_api_key", "Revoked.")]
    run.build()
    shutil.rmtree(run.folder / ".makegood/repo.git")
    status = run.resume()
    recording, again = need("tmp_path") / "run.jsonl", Project(need("tmp_path") / "again")
    export(Project(run.folder), recording)
    assert replay(again, read_recording(recording)).stage == "executing"
    return status


@stop
def left_recording(run, need):
    with_planner(run, error(401, "invalid_api_key", "Revoked."))
    recording = export(Project(run.folder), need("tmp_path") / "run.jsonl")
    shutil.rmtree(run.folder)
    return replay(Project(run.folder), recording)


@stop
def interrupted(run, need):
    with_planner(run, error(401, "invalid_api_key", "Revoked."))
    usual, run.cast["planner"] = run.cast["planner"], [lambda _: driver.terminate() or say("Hm.").but(delay=5)]
    with subprocess.Popen(run.argv("resume"), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as driver:
        driver.wait(120)
    run.cast["planner"] = usual
    return run.status


@stop
def bug(run, need):
    with need("monkeypatch").context() as patch:
        patch.setattr(jobs, "require_room", lambda _: 1 / 0)
        return run.build()


def type_in(run, words):
    """With each blank filled in as an operator would."""
    blanks = {'test="…"': "test=none", '"…"': "fine", "PROVIDER:NAME|MODEL": f"scripted --base-url {run.server.url}"}
    for blank, filled in blanks.items():
        words = re.sub(blank, filled, words)
    script = f'makegood() {{ "{sys.executable}" -m makegood "$@" --json; }}; {words}'
    person = {f"GIT_COMMITTER_{part}": "pat" for part in ("NAME", "EMAIL")}
    ended = subprocess.run(
        ["sh", "-c", script], cwd=run.folder, env=os.environ | person, input="", capture_output=True, text=True
    )
    assert ended.returncode in (0, 3), ended.stderr
    return json.loads(ended.stdout[ended.stdout.index("{") :])


@pytest.mark.parametrize("mechanism", get_args(Mechanism))
def test_the_next_command_moves_the_run(run, request, mechanism):
    stopped = STOPS[mechanism](run, lambda name: request if name == "request" else request.getfixturevalue(name))
    assert stopped.stop.mechanism == mechanism, stopped.stop

    after = type_in(run, stopped.stop.next)
    if stopped.stop.for_operator and after["stop"]:
        after = type_in(run, after["stop"]["next"])

    if stopped.stop.next.endswith("makegood cancel"):
        assert after["state"] == "cancelled"
        assert mechanism == "work_lost" or "kelvin" in (run.folder / "src/weather/convert.py").read_text()
    else:
        assert after["spend"]["requests"] > stopped.spend.requests + 1  # more than the probe
        assert after["state"] == "completed" or (after["stage"], after["stop"]["mechanism"]) != (
            stopped.stage,
            mechanism,
        )
