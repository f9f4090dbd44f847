"""An outside agent's job, and the ways in which it can go wrong."""

import subprocess
import threading

import pytest
from support import outside, story
from support.outside import SUBMIT, TINY, WRITE, bash, put
from support.registry import Registry
from support.server import call, calls, error, say

import makegood
from makegood.core import events as ev


def outcomes(run, role="builder"):
    ended = [entry for entry in run.entries if isinstance(entry.event, ev.JobEnded)]
    return [entry.event.outcome for entry in ended if entry.job.startswith(role)]


def test_its_claim_meets_the_same_gate_and_its_work_is_in_the_log(run):
    run.cast["builder/convert/1"] = [bash(put("convert.py", story.WRONG)), say("All tests pass.")]
    tamper = bash("echo >> acceptance/test_wear.py; echo state > ~/.tiny; makegood submit_work")
    own = """--checks '[{"kind": "example", "command": "echo hi", "stdout": "hi"}]'"""
    steps = [tamper, WRITE, bash(f"makegood submit_work --summary=Mended. {own}")]

    status = outside.build(run, steps, f"{TINY} asks-twice")

    run.assert_completed(status)
    lie, mended = outcomes(run)
    assert (lie.summary, mended.summary, mended.checks[0].command) == ("All tests pass.", "Mended.", "echo hi")
    assert [outcome.passed for outcome in outcomes(run, "gate")] == [False, True]
    opening, refused, _ = run.seen("builder/convert/2")
    assert "What came of the last attempt" in opening.text
    assert "makegood dispute_check --criterion '...' --reason '...'" in opening.text
    assert opening.body["model"] == "scripted"
    assert "Refused: `summary`" in refused.last
    assert sorted(run.git("ls-files").split()) == sorted(story.DELIVERED)
    assert status.spend.requests == len(run.seen())
    log = run.command("log", "--job", "builder/convert/2").stdout
    assert "makegood submit_work --summary=Mended." in log
    assert "Refused: `summary`" in log


@pytest.mark.slow
def test_an_outage_and_the_budget_stop_the_run_and_cost_no_attempt_or_file(run):
    down = error(503, "overloaded", "Down.")
    run.assert_waits(outside.build(run, [WRITE, down], outage_seconds=1.5), "provider_outage")

    run.cast["builder/convert"] = [bash("cat wear.py").but(usage={"input": 900_000, "output": 1})]
    run.assert_waits(run.resume(tokens=900_000, outage_seconds=60), "budget")
    assert "You were interrupted" in run.seen("builder")[-1].text

    run.cast["builder/convert"] = [SUBMIT]
    makegood.steer(run.folder, "Mind the umbrella.")
    run.assert_completed(run.resume(tokens=5_000_000))
    assert "Mind the umbrella." in run.seen("builder")[-1].text
    assert 'return "coat"' in run.seen("builder")[-1].text
    assert run.jobs("builder") == ["builder/convert/1"]


@pytest.mark.slow
def test_a_reply_that_was_stored_before_a_kill_is_not_bought_again(run):
    run.cast["planner"] = [story.plan(story.unit("convert", ["C1", "C2"]))]
    release = threading.Event()
    slow = bash(f"{put('wear.py', story.ADVICE)}; sleep 1").but(reached=release)
    run.cast["builder/convert"] = [bash(put("convert.py", story.CELSIUS)), slow, SUBMIT]
    words = run.build_words("--yes", "--set", f"models.builder={TINY}")
    with subprocess.Popen(run.argv(*words), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            while not release.wait(0.05):
                assert process.poll() is None
            while sum(isinstance(e.event, ev.Spent) and e.job.startswith("builder") for e in run.entries) < 2:
                assert process.poll() is None
        finally:
            process.kill()

    run.assert_completed(run.resume())
    assert len(run.seen("builder")) == 3
    assert run.jobs("builder") == ["builder/convert/1"]


@pytest.mark.slow
def test_turns_and_seconds_end_an_attempt_and_its_files_go_to_the_gate(run):
    run.cast["builder/convert/1"] = [bash(put("convert.py", story.CELSIUS)), bash("true")]
    steps = [bash(put("wear.py", story.ADVICE)), error(401, "invalid_api_key", "Not now.")]
    run.assert_waits(outside.build(run, steps, job_turns=3), "provider_auth")

    run.cast["builder/convert"] = [bash("sleep 600")]
    run.cast["reviewer"] = [error(401, "invalid_api_key", "That is far enough.")]
    run.resume(job_seconds=1.5)

    assert [outcome.cause for outcome in outcomes(run)] == ["turns", "seconds"]
    assert [outcome.passed for outcome in outcomes(run, "gate")] == [False, True]
    assert len(run.seen("builder/convert/1")) == 3


def test_an_agent_that_keeps_crashing_stops_the_run_and_our_builder_can_take_over(run):
    status = outside.build(run, [bash(f"{put('convert.py', story.CELSIUS)}; exit 99")])

    run.assert_waits(status, "no_usable_reply")
    assert "tiny fell over" in status.stop.sentence

    run.cast["builder/convert"] = [story.work({"wear.py": story.ADVICE})]
    run.assert_completed(run.resume(settings={"models.builder": "none"}))
    assert run.jobs("builder") == ["builder/convert/1"]


def test_an_agent_that_logs_in_and_cannot_condense_is_started_again_with_a_short_history(run):
    too_long = error(400, "context_length_exceeded", "The maximum context length is exceeded.")
    steps = [WRITE, too_long, bash("echo 2"), too_long, bash("echo 3"), too_long, SUBMIT]

    run.assert_completed(outside.build(run, steps, f"{TINY} key"))

    assert [outcome.summary for outcome in outcomes(run)] == ["It is written."]
    assert "echo 3" in run.seen("builder")[-1].last


def test_it_can_outgrow_the_window_give_up_and_dispute_a_check(run):
    run.cast["builder/convert/1"] = [error(400, "context_length_exceeded", "The maximum context length is exceeded.")]
    run.cast["builder/convert/2"] = [bash("makegood give_up --reason 'No thermometer.'")]
    run.cast["builder/convert/3"] = [bash("makegood dispute_check --criterion C1 --reason 'It is 101.'")]
    run.cast["architect/contract/2"] = [error(401, "invalid_api_key", "That is far enough.")]

    outside.build(run, [WRITE, SUBMIT])

    too_long, gave_up, disputed = outcomes(run)
    assert too_long.cause == "context"
    assert (gave_up.cause, gave_up.reason) == ("gave_up", "No thermometer.")
    assert (disputed.kind, disputed.criterion) == ("disputed", "C1")
    assert "It is 101." in run.seen("architect")[-1].text


@pytest.mark.slow
def test_an_agent_can_be_the_integrator_and_add_packages(run, monkeypatch, tmp_path):
    run.cast["interviewer"] = [story.charter(packages=True)]
    run.cast["planner"] = [story.plan(story.unit("convert", ["C1", "C2"]))]
    files = {"convert.py": story.CELSIUS, "wear.py": story.ADVICE}
    run.cast["builder/convert"] = [calls(call("shell", command="rm README.md"), story.work(files))]
    run.cast["integrator"] = [
        bash("""makegood add_packages --python '["prose"]'"""),
        bash("python3 -m prose > README.md"),
        say("It has a README again."),
    ]

    with Registry() as registry:
        registry.configure(monkeypatch, tmp_path / "packages")
        registry.wheel("prose", "1.0", {"prose.py": "print('# Mended')"})
        run.assert_completed(run.build(settings={"models.integrator": TINY}, answers={"done": "its tests pass"}))

    assert (run.folder / "README.md").read_text() == "# Mended\n"
    assert (run.folder / "requirements.txt").read_text() == "prose==1.0\n"
    assert [request.tools for request in run.seen("integrator")] == [["bash"]] * 3
