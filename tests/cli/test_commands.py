"""Each command, with nobody at the keyboard."""

import re
import shlex
import threading

import pytest
from support import story
from support.server import Server, call, error

import makegood

HOSTILE = "[bold red]x[/] \x1b[2J\x1b]0;t\x07 :smile: \u202e"
AS_SHOWN = r"[bold red]x[/] \x1b[2J\x1b]0;t\x07 :smile: \u202e"


def test_the_commands_that_are_shown_take_a_run_to_its_end(run, cli, here):
    def follow(command, text=""):
        name, *words = shlex.split(command.replace("…", text))
        assert name == "makegood"
        return here(*words, "--json")

    asked = cli(*run.build_words())
    assert asked.code == 3
    assert asked.out.index("Model") < asked.out.index("Cap") < asked.out.index("Sandbox") < asked.out.index("Q1")
    assert "models.price" in asked.out
    assert "Suggested: Its tests pass." in asked.out
    answer = cli("status", "--json").json["stop"]["next"]
    assert answer in asked.out

    requests = len(run.seen())
    answered = follow(answer, "by its tests")
    assert (answered.code, len(run.seen())) == (0, requests)
    charter = follow(answered.json["stop"]["next"])
    assert (charter.code, charter.json["awaiting"]) == (3, "charter")
    assert charter.json["charter"]["answers"][0]["text"] == "by its tests"
    assert "Charter: Weather" in charter.err
    assert re.search("C2  Below 12 .* by its tests.*rough", cli("status").out, re.DOTALL)

    plan = follow(follow(charter.json["stop"]["next"]).json["stop"]["next"])
    assert [unit["address"] for unit in plan.json["plan"]["units"]] == ["convert", "wear"]
    assert "scope: approves" in cli("status").out
    assert "makegood resume --dir" in cli("approve").out
    ended = cli("resume")
    assert ended.code == 0
    assert re.search(r"^\d\d:\d\d:\d\d Merged wear \(\d of 2\): Add wear$", ended.out, re.MULTILINE)
    assert "C1 met: Fahrenheit becomes Celsius.\n    unittest acceptance/test_convert.py: 2 tests passed" in ended.out
    assert f"{run.status.spend.output_tokens:,} output tokens" in ended.out

    assert cli("evidence", "--json").json["transitions"][-1]["from"] == "evaluating"
    assert "The judge: Tried it." in cli("evidence", "c2").out
    assert cli("evidence", "C9", "--json").json == {"error": "C9 is not a criterion. The criteria: C1, C2."}
    assert "builder/wear/1: submitted: It is written." in cli("log").out
    assert "def advice(celsius):" in cli("log", "--job", "builder/wear/1").out
    assert cli("log", "--job", "builder/wear/1", "--json").json["messages"][0]["kind"] == "prompt"
    assert "Did you mean builder/wear/1?" in cli("log", "--job", "builder/wear").err
    assert cli("cancel").code == 2


def test_at_the_cap_the_choices_are_commands_and_a_waived_criterion_is_never_met(run, cli):
    criteria = [{"id": "C1", "text": HOSTILE}, story.CRITERIA[1]]
    run.cast["interviewer"][1] = story.charter(criteria, assumptions=[HOSTILE], not_verified=[HOSTILE])
    run.cast["planner"] = [story.plan(story.unit("convert", ["C1"], title=HOSTILE), story.unit("wear", ["C2"]))]
    run.cast["builder/wear"] = [error(500, "oops", "Down."), story.work({"wear.py": story.stub("advice") + "# no\n"})]
    run.cast["reviewer/convert"] = [call("submit_review", approve=True, findings=[HOSTILE])]
    run.cast["evaluator"] = [story.verdicts("C1")]

    capped = cli(*run.build_words("--yes", "--set", "bounds.replans=0", "--set", "bounds.unit_attempts=1"))

    assert capped.code == 3
    assert "Charter: Weather" in capped.out
    assert "Plan: 2 units" in capped.out
    assert "answered 500" in capped.out
    assert re.search(r"gate/wear/1: C2 .* failed", capped.out)
    assert "What failed\n  - `wear` is dead after 1 attempt" in capped.out
    for command in ("resume --set bounds.replans=1", 'answer "…"', 'amend C2 "…"', "waive C2", "cancel"):
        assert f"  makegood {command} --dir {shlex.quote(str(run.folder))}\n" in capped.out
    assert "│ " in (failed := cli("evidence", "C2").out)
    assert "NotImplementedError" in failed
    groups = cli("log", "--faults", "--json").json["faults"]
    assert ("executing", "gate_failed", 1) in [(g["stage"], g["mechanism"], g["count"]) for g in groups]
    assert "executing: gate_failed, once" in cli("log", "--faults").out

    assert cli("waive", "c2").code == 0
    ended = cli("resume")
    assert ended.code == 0
    assert "C2 waived" in ended.out
    assert "C2 met" not in ended.out
    assert f"Not verified\n  - {AS_SHOWN}" in ended.out
    assert f"Known defects\n  - F1: {AS_SHOWN}" in ended.out
    for shown in (capped, ended, cli("status"), cli("evidence"), cli("log"), cli("log", "--job", "planner/root/1")):
        assert AS_SHOWN in shown.out
        assert not re.search("[\x07\x1b\u202e]", shown.out)
    assert cli("evidence", "--json").json["criteria"][0]["text"] == HOSTILE


def test_a_verdict_is_left_to_a_person_who_is_told_where_to_try_the_software(run, cli):
    run.cast["architect"] = [story.contract(checks=[story.CHECKS[0], {"criterion": "C2", "kind": "operator"}])]

    asked = cli(*run.build_words("--yes"))

    assert asked.code == 3
    assert f"You can try the software in\n    {run.folder}/.makegood/trial\n" in asked.out
    assert "begin with yes or no" in cli("answer", "perhaps").err
    assert cli("answer", "Q2", "yes").code == 0
    assert "operator: you said yes" in cli("resume").out


def test_a_run_that_is_cancelled_under_its_driver_exits_with_4(run, cli):
    reached, held = threading.Event(), threading.Event()
    run.cast["interviewer"] = [story.charter().but(reached=reached, hold=held)]
    seen = []

    def cancel():
        reached.wait(60)
        seen.append(makegood.status(run.folder).state)
        makegood.cancel(run.folder)

    threading.Thread(target=cancel).start()
    ended = cli(*run.build_words("--json"))
    held.set()

    assert (seen, ended.code, ended.json["state"]) == (["running"], 4, "cancelled")


def test_a_bug_exits_with_1_and_a_trace_without_locals(run, cli, monkeypatch):
    def broken(*_, **__):
        secret = "hunter" + str(2)
        raise KeyError(len(secret))

    monkeypatch.setattr("makegood.runtime.driver.open_sandbox", broken)
    under_the_driver = cli(*run.build_words("--json"))
    monkeypatch.setattr("makegood.runtime.project.Project.status", broken)
    elsewhere = cli("status", "--json")

    assert under_the_driver.json["stop"]["mechanism"] == "bug"
    assert "KeyError: 7" in elsewhere.json["error"]
    for ended in (under_the_driver, elsewhere):
        assert ended.code == 1
        assert "Traceback" in ended.err
        assert "hunter2" not in ended.err


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["build", " \n"], "The brief is empty"),
        (["build", "x" * 200_001], "over 200 kB"),
        (["build", "@nowhere.txt"], "Cannot read nowhere.txt"),
        (["build", "a", "game"], "in quotes"),
        (["build", "a game", "--model", "relay", "--set", "bounds.paralel=2"], "Did you mean `bounds.parallel`?"),
        (["build", "a game", "--model", "relay", "--check", "'"], "not a whole command"),
        (["build", "a game", "--modle", "relay"], "--model"),
        (["doctor", "--set", "bounds.usd=lots"], "bounds.usd"),
        (["answer", "Q1"], "one text"),
        (["answer", "in", "blue"], "one text"),
        (["stats"], "status"),
        *(([name], "There is no run") for name in ("resume", "status", "evidence", "log", "approve", "cancel")),
    ],
)
def test_wrong_usage_says_the_fix_and_leaves_nothing(here, tmp_path, monkeypatch, words, advice):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()

    refused = here(*words, "--json")

    assert refused.code == 2
    assert advice in refused.json["error"]
    assert advice in refused.err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_build_takes_an_empty_folder_and_then_refuses_it_while_its_run_is_unfinished(run, here, monkeypatch):
    run.folder.mkdir()
    monkeypatch.chdir(run.folder)

    assert here(*run.build_words("--json")).json["stop"]["next"] == 'makegood answer Q1 "…"'

    (run.folder / "notes.txt").touch()
    assert "has an unfinished run" in here(*run.build_words()).err
    assert sorted(path.name for path in run.folder.iterdir()) == [".makegood", "notes.txt"]


def test_build_in_a_full_folder_starts_a_fresh_subfolder_with_its_settings_and_checks(run, here, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "convert-temperatures").mkdir()
    (tmp_path / "makegood.toml").write_text("[bounds]\nusd = 7\n")
    (tmp_path / "mine.sh").write_text("exit 0\n")

    started = here(*run.build_words("--check", "sh mine.sh"))

    assert "is not empty" in started.out
    assert "makegood resume --dir convert-temperatures-2\n" in started.out
    run.folder = tmp_path / "convert-temperatures-2"
    assert run.state.bounds.usd == 7
    assert run.state.operator_checks[0].frozen == ("mine.sh",)


def test_doctor_calls_each_model_and_says_the_fix(run, cli):
    words = ["doctor", "--model", "scripted", "--base-url", run.server.url, "--set", "sandbox.browser=off"]
    words += ["--set", "models.fallback=spare"]

    well = cli(*words, "--json")
    assert (well.code, well.json["ok"]) == (0, True)
    assert [request.body["model"] for request in run.seen("probe")] == ["scripted", "spare"]
    assert "python" in well.json["findings"][1]["offers"]

    with Server({"probe": [error(401, "invalid_api_key", "No.")]}) as locked:
        ill = cli(*words, "--base-url", locked.url, "--set", "sandbox.kind=unconfined")
    assert ill.code == 3
    assert "✗ sandbox: A command ran unconfined" in ill.out
    assert re.search("✗ scripted: .*MAKEGOOD_API_KEY", ill.out)
    assert not run.folder.exists()


def test_what_the_sandbox_lacks_and_an_unconfined_one_are_said_with_the_charter(run, cli):
    run.cast["interviewer"][1] = story.charter([story.CRITERIA[0] | {"needs": ["browser"]}])
    run.build(yes=False, settings={"sandbox.kind": "unconfined"})

    shown = cli("resume", "--set", "models.price.input=3", "--set", "models.price.output=15", "--set", "bounds.usd=0.1")

    assert "The sandbox is unconfined" in shown.out
    assert "Needs browser, which this sandbox lacks." in shown.out
    assert re.search(r"About \w+ tokens, or \$[\d.]+: a rough", shown.out)
    assert "over the cap" in shown.out


def test_the_python_api_speaks_for_the_operator(run):
    run.cast["interviewer/root/2"] = [story.charter([*story.CRITERIA, {"id": "C3", "text": "It knows kelvins."}])]
    assert run.build(yes=False, answers={}).questions[0].id == "Q1"

    with pytest.raises(makegood.UsageError, match="Nothing waits for approval"):
        makegood.approve(run.folder)
    assert makegood.answer(run.folder, "by tests", question="q1").questions == ()
    assert run.resume().awaiting == "charter"
    assert makegood.approve(run.folder, changes="add kelvins").awaiting is None
    run.resume()
    assert makegood.amend(run.folder, "C3", "It knows Rankine.").charter.criteria[2].text == "It knows Rankine."
    with pytest.raises(makegood.UsageError, match="not approved yet"):
        makegood.waive(run.folder, "C3")
    assert makegood.approve(run.folder).awaiting is None
    assert makegood.cancel(run.folder).state == "cancelled"
    with pytest.raises(makegood.UsageError, match="cancelled"):
        run.resume()
