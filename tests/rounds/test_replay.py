"""Exporting a run, and running it again from its recording alone."""

import json
import time

import pytest
from support import existing, story
from support.instrument import as_web_app, command, one_unit
from support.run import Run
from support.server import Server, error, say

import makegood
from makegood.core.errors import UsageError
from makegood.rounds.export import export
from makegood.rounds.recording import Outcome, Session, read_recording
from makegood.rounds.replay import replay, sessions
from makegood.runtime.project import Project


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two units, of which the first ends last, and an operator who speaks from another terminal."""
    folder = tmp_path_factory.mktemp("original")
    with Server(story.cast()) as server:
        run = Run(folder / "app", server)

        def after_the_other(request):
            while run.state.works["wear"].step != "merged":
                time.sleep(0.05)
            return story.work({"convert.py": f"# From {run.folder}/x and {server.url}\n{story.CELSIUS}"})

        run.cast["builder/convert"] = [after_the_other]
        run.build(answers={}, yes=False)
        makegood.answer(run.folder, "When I say so.")
        run.assert_completed(makegood.resume(run.folder, yes=True))
    assert command("export", folder / "run.jsonl", "--note", "A script wrote these.", "--dir", run.folder)[0] == 0
    return run, folder / "run.jsonl"


def edited(original, tmp_path, change):
    lines = [json.loads(line) for line in original[1].read_text().splitlines()]
    (tmp_path / "edited.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in change(lines)))
    return tmp_path / "edited.jsonl"


def outcomes(path):
    return [step for step in read_recording(path).steps if isinstance(step, Outcome)]


def test_a_replay_needs_no_model_and_keeps_the_order_of_outcomes(original, tmp_path):
    run, path = original
    (tmp_path / "again").mkdir()
    (tmp_path / "again" / "makegood.toml").write_text('[models]\nbuilder = "openai:gpt-5"\n')

    code, status = command("replay", path, "--dir", tmp_path / "again", as_json=True)

    again = Run(tmp_path / "again", run.server)
    assert (code, status["state"]) == (0, "completed")
    assert status["recorded"] == {
        "models": ["scripted"],
        "note": "A script wrote these.",
        "spend": run.status.spend.model_dump(exclude={"by_role"}),
    }
    assert again.git("log", "--format=%s") == run.git("log", "--format=%s")
    assert again.git("log", "-1", "--format=%s") == "Add convert\n"
    assert again.state.askings[0].answer == "When I say so."
    export(Project(again.folder), tmp_path / "again.jsonl")
    assert outcomes(tmp_path / "again.jsonl") == outcomes(path)
    assert not any(word in path.read_text() for word in (str(run.folder), run.server.url))


def without_a_reply(lines):
    return [line for line in lines if (line["kind"], line.get("job")) != ("reply", "builder/wear/1")]


def with_wrong_code(lines):
    return [json.loads(json.dumps(line).replace("celsius < 12", "celsius > 12")) for line in lines]


def awaiting_a_stranger(lines):
    return [line | {"job": "architect/contract/7"} if line.get("result") == "contracted" else line for line in lines]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (without_a_reply, ["no reply for builder/wear/1 (turn 1)"]),
        (with_wrong_code, ["gate/wear/1", "`failed`", "acceptance/test_wear.py"]),
        (awaiting_a_stranger, ["architect/contract/7 (turn 1)", "architect/contract/1"]),
    ],
)
def test_a_run_that_leaves_its_recording_stops_and_says_where(original, tmp_path, change, named):
    status = replay(Project(tmp_path / "again"), read_recording(edited(original, tmp_path, change)))

    assert (status.state, status.stop.mechanism) == ("waiting", "left_recording")
    assert all(words in status.stop.sentence for words in named), status.stop.sentence


def test_a_change_after_a_replay_takes_the_model_that_has_a_key(original, tmp_path, monkeypatch):
    replay(Project(tmp_path / "app"), read_recording(original[1]))
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "a-key")
    with Server({"interviewer": [error(401, "invalid_api_key", "No.")]}) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        status = makegood.change("Add Kelvin.", tmp_path / "app", settings={"sandbox.browser": "off"})
    assert (status.stop.mechanism, "openai:" in status.stop.sentence) == ("provider_auth", True)


def test_a_word_that_does_not_apply_is_not_written(original, tmp_path):
    path = edited(original, tmp_path, lambda lines: [json.loads(json.dumps(x).replace('"Q1"', '"Q9"')) for x in lines])

    status = replay(Project(tmp_path / "again"), read_recording(path))

    assert status.stop.mechanism == "left_recording"
    assert "Q9 is not an open question" in status.stop.sentence


@pytest.mark.slow
def test_a_run_that_was_cut_short_replays_in_its_sessions(run, tmp_path):
    one_unit(run)
    run.folder.mkdir()
    (run.folder / "mine.sh").write_text("test -f wear.py\n")
    run.cast["evaluator"] = [story.verdicts("C1", "C2", "O1")]
    steps, run.cast["planner"] = run.cast["planner"], [error(401, "invalid_api_key", "That key is wrong.")]
    run.assert_waits(run.build(checks=["sh mine.sh"]), "provider_auth")
    unfinished = export(Project(run.folder), tmp_path / "run.jsonl")
    run.cast["planner"] = steps
    run.assert_completed(run.resume(parallel=1))
    export(Project(run.folder), tmp_path / "run.jsonl")

    first, second = sessions(Project(tmp_path / "again"), read_recording(tmp_path / "run.jsonl"))
    assert (first.stage, second.state) == ("planning", "completed")
    stop = replay(Project(tmp_path / "unfinished"), unfinished).stop
    assert stop.mechanism == "left_recording"
    assert "ends before planner/root/1 (turn 1)" in stop.sentence


def test_looks_that_this_machine_cannot_take_do_not_break_a_replay(run, tmp_path):
    as_web_app(run)
    run.assert_completed(run.build())
    export(Project(run.folder), tmp_path / "run.jsonl")

    def with_looks(lines):
        for line in lines:
            if (line["kind"], line.get("job")) == ("reply", "builder/convert/1"):
                look = {"calls": [{"name": "look", "arguments": {}}]}
                yield from (line | look | {"turn": turn} for turn in range(1, 7))
                line["turn"] = 7
            yield line

    recording = read_recording(edited((run, tmp_path / "run.jsonl"), tmp_path, with_looks))
    assert [step.needs for step in recording.steps if isinstance(step, Session)] == [()]
    assert replay(Project(tmp_path / "again"), recording, ["sandbox.kind=landlock"]).state == "completed"


def test_a_run_in_the_compact_dialect_replays_from_the_models_own_words(run, tmp_path):
    run.cast["reviewer"] = run.cast["evaluator"] = [say('{"answer": "yes"}')]
    run.cast["builder"] = [say("```python\ndef triple(n):\n    return n * 3\n```")]
    brief, compact = "Write triple(n). triple(2) -> 6, triple(5) -> 15.", {"models.dialect": "compact"}
    run.assert_completed(run.build(brief=brief, settings=compact, answers={}))

    recording = export(Project(run.folder), tmp_path / "run.jsonl")

    assert [job for job, _ in recording.replies] == ["builder/code/1", "reviewer/code/1", "evaluator/root/1"]
    again = Run(tmp_path / "again", run.server)
    again.assert_completed(replay(Project(again.folder), read_recording(tmp_path / "run.jsonl")))
    assert again.git("rev-parse", "HEAD^{tree}") == run.git("rev-parse", "HEAD^{tree}")


def test_a_change_to_a_repository_is_not_exported(run, tmp_path):
    existing.commit(run.folder, {"private.txt": "Not for a recording."})
    run.cast["interviewer"] = [error(401, "invalid_api_key", "This is far enough.")]
    run.build()

    with pytest.raises(UsageError, match="Only a new project's run"):
        export(Project(run.folder), tmp_path / "run.jsonl")
    assert not (tmp_path / "run.jsonl").exists()


def test_a_recording_whose_checks_need_what_is_missing_says_so(original, tmp_path):
    path = edited(original, tmp_path, lambda lines: [lines[0], lines[1] | {"needs": ["browser"]}, *lines[2:]])

    stop = replay(Project(tmp_path / "again"), read_recording(path)).stop

    assert (stop.mechanism, stop.stage) == ("sandbox_lacks", "intake")
    assert "need browser" in stop.sentence


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda lines: [], "is empty"),
        (lambda lines: lines[1:], "not a recording"),
        (lambda lines: lines[:-1], "not whole"),
        (lambda lines: [*lines, *lines], "more than one"),
        (lambda lines: [*lines[:3], *lines[2:]], "two replies"),
        (lambda lines: [lines[0] | {"format": 2}, *lines[1:]], "Upgrade makegood"),
        (lambda lines: [lines[0], lines[1] | {"sandbox": {"kind": "unconfined"}}, *lines[2:]], "line 2"),
        (lambda lines: [lines[0] | {"files": [{"path": "a/../../x", "base64": ""}]}, *lines[1:]], "inside the project"),
    ],
)
def test_a_damaged_recording_is_refused(original, tmp_path, change, said):
    with pytest.raises(UsageError, match=said):
        read_recording(edited(original, tmp_path, change))


def test_an_export_overwrites_only_a_recording(original):
    run, _ = original
    with pytest.raises(UsageError, match="not a recording"):
        export(Project(run.folder), run.folder / "wear.py")
    assert (run.folder / "wear.py").read_text() == story.ADVICE
