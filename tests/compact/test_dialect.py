"""Whole runs in the compact dialect, against the scripted server."""

import json
import subprocess
import sys

import pytest
from support import existing, story
from support.run import Run
from support.server import Server, call, error, say, write

import makegood

DEMAND = "Write triple(n), which multiplies by three."
BRIEF = f"{DEMAND} For example triple(2) -> 6, triple(4321) -> 12963 and triple(5) -> 15."
SECRETS = ("4321", "12963")
RIGHT = "def triple(n):\n    return n * 3"
COMPACT = {"models.dialect": "compact"}


def code(source):
    return say(f"```python\n{source}\n```")


def in_turn(*steps):
    """Across jobs, whereas the server starts each job at its first step."""
    left = list(steps)
    return [lambda request: left.pop(0) if len(left) > 1 else left[0]]


@pytest.fixture
def run(tmp_path):
    yes = [say('{"answer": "yes"}')]
    with Server({"builder": [code(RIGHT)], "reviewer": yes, "evaluator": yes}) as server:
        yield Run(tmp_path / "small one", server)


def build(run, brief=BRIEF, settings=COMPACT, answers=None, **options):
    return run.build(brief=brief, settings=settings, answers=answers or {}, **options)


def python(run, *words):
    return subprocess.run([sys.executable, "-B", *words], cwd=run.folder, capture_output=True, text=True, check=False)


def assert_kept_from_builders(run):
    told = "".join(
        json.dumps(request.body) for role in ("builder", "planner", "reviewer/code") for request in run.seen(role)
    )
    history = run.git("log", "--all", "--patch", "--format=%B")
    assert "triple(5)" in told
    assert "triple(5)" in history
    assert not [secret for secret in SECRETS if secret in told or secret in history]


def test_a_function_takes_three_short_questions_and_comes_with_a_readme_and_tests(run):
    run.cast["builder"] = [code(f"{RIGHT}\n\nprint(triple(int(input())))")]

    run.assert_completed(build(run))

    assert run.jobs() == ["probe/root/1", "builder/code/1", "reviewer/code/1", "evaluator/root/1"]
    assert all(not request.tools and len(request.text) < 400 for request in run.seen())
    asked = run.seen("builder")[0].body
    assert asked["messages"][-1] == {"role": "assistant", "content": "```python\ndef triple(n):"}
    assert asked["temperature"] == 0
    assert run.seen("evaluator")[0].body["response_format"]["type"] == "json_schema"
    assert run.state.charter.summary == DEMAND
    assert all("Given by the operator" in criterion.text for criterion in run.evidence.criteria)
    assert python(run, "-c", "from triple import triple; print(triple(7))").stdout == "21\n"
    assert python(run, "-m", "unittest", "acceptance/test_examples.py").returncode == 0
    assert ">>> triple(2)\n6" in (run.folder / "README.md").read_text()
    assert_kept_from_builders(run)


def test_a_tool_that_can_explain_itself(run):
    run.cast["builder"] = [say('\n    n = float(sys.argv[1])\n    print(f"{n / 2:.2f}")\n')]

    run.assert_completed(build(run, "A tool that halves a number.\n$ half 5\n2.50\n$ half 1\n0.50"))

    assert len(run.seen("builder")) == 1
    assert python(run, "half.py", "9").stdout == "4.50\n"
    assert "$ python3 half.py 5" in python(run, "half.py", "--help").stdout
    misused = python(run, "half.py", "nine")
    assert (misused.returncode, "Traceback" in misused.stderr) == (1, False)


def test_code_that_only_knows_the_shown_examples_fails_its_gate_and_is_not_offered_twice(run):
    learned = "def triple(n):\n    return {2: 6, 5: 15}[n]"
    run.cast["builder"] = in_turn(code(learned), code(f"{learned}  # now with a comment"), code(RIGHT))

    run.assert_completed(build(run))

    assert [fault.mechanism for fault in run.state.faults] == ["gate_failed", "identical_code", "tester_gave_up"]
    assert len({json.dumps(request.body["messages"]) for request in run.seen("builder")}) == 3
    assert_kept_from_builders(run)


def test_a_model_that_cannot_do_it_stops_and_one_with_tools_takes_over_without_seeing_what_is_held_out(run):
    run.cast["builder"] = [code("def triple(n):\n    return min(n * 3, 100)")]

    status = build(run, replans=0)

    run.assert_waits(status, "replan_cap")
    assert "7 tries gave no code that passes the examples" in status.stop.sentence

    run.cast["planner"] = [story.plan(story.unit("code", ["C1", "C2"]) | {"files": ["triple.py"]})]
    look = call("shell", command="grep -r . .")
    still_wrong = write({"triple.py": "def triple(n):\n    return min(n * 3, 999)\n"})
    run.cast["builder/code/4"] = [still_wrong, call("run_checks"), look, story.SUBMIT]
    run.cast["builder"] = [write({"triple.py": RIGHT}), story.SUBMIT]
    run.cast["reviewer"] = [call("submit_review", approve=True)]
    verdicts = [{"criterion": id, "met": True, "reason": "It does."} for id in ("C1", "C2")]
    run.cast["evaluator"] = [call("submit_evaluation", verdicts=verdicts)]

    run.assert_completed(run.resume(settings={"models.dialect": "tools"}, replans=1))

    assert "C2: held out: FAILED" in run.seen("builder/code/5")[0].text
    assert_kept_from_builders(run)


def test_guidance_at_the_cap_reaches_the_next_try(run):
    run.cast["builder"] = [lambda request: code(RIGHT if "Use a star" in request.text else "def triple(n): return n")]
    status = build(run, unit_attempts=1, replans=0)
    assert "The last: triple(2) returned 2, but must return 6. " in status.stop.sentence

    assert run.command("answer", "Use a star").returncode == 0

    run.assert_completed(run.resume())


def test_a_doubt_that_no_check_bears_out_is_reported_and_sinks_nothing(run):
    run.cast["reviewer"] = run.cast["evaluator"] = [say('{"answer": "no"}'), say('Hm: {"fault": "It is too short."}')]

    run.assert_completed(build(run))

    assert any("It is too short." in item for item in run.evidence.not_verified)


def test_yes_does_not_confirm_the_models_own_examples(run):
    run.cast["interviewer"] = [say("1) == 3\nassert triple(4) == 12\n")]

    status = build(run, DEMAND, answers={"done": "yes"})

    run.assert_waits(status, "needs_answer", "intake")
    assert "`triple(4)` gives 12" in status.stop.sentence
    assert not run.seen("builder")

    assert run.command("answer", "yes").returncode == 0
    run.assert_completed(run.resume())
    assert all("confirmed by the operator" in criterion.text for criterion in run.evidence.criteria)


def test_examples_may_come_in_the_answers_and_what_is_held_out_stays_so_in_a_later_run(run):
    run.cast["interviewer"] = [say('{"name": "triple"}')]
    answers = {"users": "Pupils. For example, 4321 gives 12963", "done": "2 gives 6, 4321 gives 12963, 5 gives 15"}

    run.assert_completed(build(run, "Multiply by three.", answers=answers))
    assert_kept_from_builders(run)

    check = story.acceptance("scale", ("kelvin(0)", 273))
    run.cast.update(existing.cast("C3", "acceptance/test_scale.py", check, "unittest", {}))
    run.cast["builder"] = run.cast["builder/kelvin"] = [error(401, "invalid_api_key", "This is far enough.")]
    later = {"settings": {"models.dialect": "tools"}, "answers": {"done": story.DONE}, "yes": True}
    run.assert_waits(makegood.change(existing.BRIEF, run.folder, **later), "provider_auth", "executing")

    assert "Pupils" in run.seen("builder")[-1].text
    assert not [secret for secret in SECRETS if secret in run.seen("interviewer")[-1].text]
    assert_kept_from_builders(run)


def test_a_lone_example_is_not_met_by_code_that_ignores_its_input(run):
    run.cast["builder"] = in_turn(code("def triple(n):\n    return 6"), code(RIGHT))

    run.assert_completed(build(run, f"{DEMAND} triple(2) -> 6", checks=["python3 -c 'import triple'"]))

    assert python(run, "-c", "from triple import triple; print(triple(7))").stdout == "21\n"


def test_a_function_that_no_example_tries_is_asked_about(run):
    status = build(run, f"Also third(n). {BRIEF}")

    run.assert_waits(status, "needs_answer", "intake")
    assert "No example tries third()" in status.stop.sentence


def test_an_amended_example_becomes_the_check(run):
    run.assert_waits(build(run, BRIEF.replace("12963", "1"), unit_attempts=1, replans=0), "replan_cap")

    assert run.command("amend", "C2", "triple(4321) -> 12963").returncode == 0

    run.assert_completed(run.resume())
    assert_kept_from_builders(run)


def test_a_brief_that_is_beyond_the_dialect_is_not_built_as_something_less(run):
    status = build(run, BRIEF.replace("Write", "Write a Rust function"))

    run.assert_waits(status, "gave_up", "intake")
    assert '"Rust"' in status.stop.sentence


def test_an_existing_project_is_left_alone(run):
    run.folder.mkdir()
    (run.folder / "README.md").write_text("Mine.")
    run.git("init")
    run.git("add", ".")
    run.git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-m", "Begin")

    status = build(run)

    run.assert_waits(status, "gave_up", "intake")
    assert "a change to a project" in status.stop.sentence


def test_a_server_that_refuses_tools_and_then_a_prefill_is_spoken_to_plainly(run):
    run.cast["interviewer"] = [error(400, "invalid_request_error", "gemma3:1b does not support tools")]
    run.cast["builder"] = [error(400, "invalid_request_error", "The last message must be the user's"), say(RIGHT)]

    run.assert_completed(build(run, settings={}))

    assert [request.job for request in run.seen() if request.tools] == ["interviewer/root/1"]
    assert run.seen("builder")[-1].body["messages"][-1]["role"] == "user"


@pytest.mark.parametrize(
    ("props", "dialect", "gets_tools"),
    [
        ({"chat_template_caps": {"supports_tools": False}}, "auto", False),
        ({"default_generation_settings": {"n_ctx": 4096}}, "auto", False),
        (
            {"chat_template_caps": {"supports_tools": True}, "default_generation_settings": {"n_ctx": 32768}},
            "auto",
            True,
        ),
        (["something", "else"], "auto", True),
        ({"chat_template_caps": {"supports_tools": False}}, "tools", True),
    ],
)
def test_what_the_server_says_of_itself_chooses_the_dialect(run, props, dialect, gets_tools):
    run.server.pages["/props"] = props
    run.cast["interviewer"] = [call("give_up", reason="Enough.")]

    status = build(run, settings={"models.dialect": dialect}, yes=False)

    assert status.stop.mechanism == ("gave_up" if gets_tools else "needs_answer")
    assert makegood.status(run.folder).spend.requests == (3 if gets_tools else 1)
