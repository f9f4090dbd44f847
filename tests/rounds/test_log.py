"""The round log and the experiment file, with rows that no run had to make."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.instrument import command

from makegood.core.errors import UsageError
from makegood.core.settings import Settings
from makegood.rounds.comparison import history_of
from makegood.rounds.experiment import read_experiment, tetris
from makegood.rounds.log import Log
from makegood.rounds.privacy import chosen, masker
from makegood.rounds.row import Row, Sighting


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Log(tmp_path / "rounds.jsonl")


def add(log, stage="planning", rerun=None, **fields):
    return log.add("A brief.", Row(stage=stage, **fields), rerun)


def shown(log):
    return history_of(log.read())


def test_the_stop_is_compared_within_its_arm(log):
    add(log, "planning", arm="honest", mechanism="budget")
    add(log, "completed", arm="control")
    add(log, "planning", arm="honest", mechanism="budget", rerun="1")
    add(log, "planning", arm="honest", mechanism="gave_up", rerun="1b")
    add(log, "executing", arm="honest")
    add(log, "intake", arm="honest")
    command("rounds", "add", "--stage", "Plan Review", "It timed out.", "--field", "tokens=2300000")

    assert [(row.number, row.arm, row.moved) for row in shown(log).rounds] == [
        ("1", "honest", "first"),
        ("2", "control", "first"),
        ("1b", "honest", "same"),
        ("1c", "honest", "new mechanism"),
        ("3", "honest", "downstream"),
        ("4", "honest", "upstream"),
        ("5", "unknown", "first"),
    ]
    added = shown(log).row("5")
    assert (added.stage, added.tokens, added.usd, added.leaves) == ("plan_review", 2_300_000, None, None)


@pytest.mark.parametrize(("typed", "number"), [("1B", "1c"), (" 1 ", "1c"), ("", "2")])
def test_a_round_is_named_in_any_case_when_a_rerun_is_entered(log, typed, number):
    add(log)
    add(log, rerun="1")

    code, row = command("rounds", "add", "--stage", "planning", "--rerun", typed, as_json=True)

    assert (code, row["number"]) == (0, number)


def test_a_note_corrects_a_row_and_erases_nothing(log):
    add(log, "planning", arm="honest")
    add(log, "intake", arm="honest")
    before = log.path.read_text()

    assert command("rounds", "note", "2", "It got further.", "--field", "stage=executing")[0] == 0

    row = shown(log).row("2")
    assert (row.stage, row.moved, row.was, row.notes) == (
        "executing",
        "downstream",
        {"stage": "intake"},
        ("It got further.",),
    )
    assert log.path.read_text().startswith(before)
    for wrong in ("stage=done", "tokens=-1", "usd=nan", "number=7", "stage"):
        assert command("rounds", "note", "2", "Wrong.", "--field", wrong)[0] == 2
    assert shown(log).row("2") == row


def test_a_closed_finding_reopens_only_when_it_is_seen_again(log):
    seen = [Sighting(key="unasked/data", text="Not asked.")]
    add(log, run="a", seq=5, findings=seen)
    assert command("rounds", "close", "f1", "The prompt names it.")[0] == 0
    assert add(log, run="a", seq=9, findings=seen) == "1b"
    assert shown(log).finding("F1").state == "closed"

    add(log, run="b", seq=5, findings=[Sighting(key="planning/repeat", text="Circles."), *seen])

    assert [(f.id, f.state, f.rounds) for f in shown(log).findings] == [
        ("F1", "reopened", ("1", "2")),
        ("F2", "open", ("2",)),
    ]


def test_a_comparison_counts_a_resumed_run_once_and_guesses_no_cost(log):
    add(log, "planning", arm="honest", run="a", seq=1, usd=1)
    add(log, "completed", arm="honest", run="a", seq=2, usd=2)
    for usd in (3, 10, None):
        add(log, "executing", arm="honest", usd=usd)
    add(log, "completed", arm="control", usd=99)

    (arm,) = command("rounds", "compare", "--arm", "honest", as_json=True)[1]["arms"]

    assert (arm["runs"], arm["completion_rate"], arm["tokens"]) == (4, 0.25, None)
    assert arm["usd"] == {"known": 3, "least": 2, "median": 3, "most": 10}


def test_text_stays_text_in_every_format(log):
    hostile = '=HYPERLINK("x") | <b>[a](b)\n\x1b[2J'
    add(log, testing=hostile, sentence="-1+1", model="@model|x", tokens=12)

    (row,) = csv.DictReader(io.StringIO(command("rounds", "--format", "csv")[1]))
    assert [row[name][:2] for name in ("testing", "sentence", "model", "tokens", "usd")] == ["'=", "'-", "'@", "12", ""]
    markdown = command("rounds", "--format", "markdown")[1]
    assert r"\| \<b\>\[a\](b)" in markdown
    assert r"| @model\|x |" in markdown
    assert "\x1b" not in markdown + command("rounds")[1]
    assert command("rounds", as_json=True)[1]["rounds"][0]["testing"] == hostile


def test_writers_at_once_get_numbers_of_their_own(log):
    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(lambda _: add(Log(log.path)), range(16)))

    assert sorted(map(int, numbers)) == list(range(1, 17))
    assert len(log.read()) == 17


def test_a_torn_line_costs_only_itself(log):
    add(log)
    add(log, sentence="Cut short")
    log.path.write_bytes(log.path.read_bytes()[:-40])

    assert add(log, "executing") == "2"
    assert [row.stage for row in shown(log).rounds] == ["planning", "executing"]
    assert log.torn == [3]


def test_a_line_is_known_as_torn_wherever_it_was_cut(log):
    add(log, sentence='Café "{x}"', usd=1.5e-7, findings=[Sighting(key="a", text="b"), Sighting(key="c", text="}")])
    head, row = log.path.read_text().splitlines()
    log.path.write_text("\n".join([head, *(row[:length] for length in range(1, len(row)))]))

    assert (len(log.read()), len(log.torn)) == (1, len(row) - 1)


def test_a_log_that_an_editor_saved_is_read_and_added_to(log):
    add(log, sentence="Café")
    text = "".join(f"{json.dumps(json.loads(x), ensure_ascii=False)}\r\n" for x in log.path.read_text().splitlines())
    log.path.write_bytes(text.rstrip().encode("utf-8-sig"))

    add(log, sentence="Thé")

    assert [row.sentence for row in shown(log).rounds] == ["Café", "Thé"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("My notes\n", "not a round log"),
        ('{"kind": "rounds", "format": "1", "brief": "A brief."}\n', "whole number"),
        ('{"kind": "rounds", "format": 1, "brief": "A brief."}\n{"kind": "closed", "finding": "x",}\n', "line 2"),
        ('{"kind": "rounds", "format": 2, "brief": "A brief."}\n', "Upgrade makegood"),
        ('{"kind": "rounds", "format": 1, "brief": "Another."}\n', "another brief"),
        ('{"kind": "rounds", "format": 1, "brief": "A brief."}\n<<<<<<< HEAD\n', "line 2"),
        ('{"kind": "rounds", "format": 1, "brief": "A brief."}\n{"kind": "row", "stage": "x"}\n', "line 2: `stage`"),
    ],
)
def test_a_file_that_cannot_take_the_row_is_left_alone(log, content, said):
    log.path.write_text(content)
    with pytest.raises(UsageError, match=said):
        add(log)
    assert log.path.read_text() == content


def test_the_arms_differ_in_the_answer_on_done_alone():
    experiment = tetris()
    assert experiment.brief == "I want a tetris game I can play in the browser, with a shared leaderboard."
    assert set(experiment.sheet) == {"users", "scope", "platform", "data", "timeline"}
    assert (experiment.arm("Control").needs, experiment.arm("honest").needs) == (("browser",), ())


def test_every_fault_of_an_experiment_is_told_at_once(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('breif = "x"\n[sheet]\nuser = "me"\n[arms.a]\nneeds = 3\n[arms.unknown]\ndone = "x"\n')

    with pytest.raises(UsageError) as refusal:
        read_experiment(path)

    for said in ("mean `brief`", "mean `users`", "how done will be known", "`needs` must be", "not `unknown`"):
        assert said in str(refusal.value)


def test_a_folder_is_masked_but_not_a_path_of_the_program():
    code = '<script src="/app/main.js"> /srv/game.js /srv/game/x.py /srv/game/.makegood/work/builder-a-1/y.py'

    assert masker(Path("/app"), [], in_code=True)(code) == code
    assert masker(Path("/srv/game"), [], in_code=True)(code) == '<script src="/app/main.js"> /srv/game.js ./x.py ./y.py'
    assert masker(Path("/app"), [])("The disk that holds /app/.makegood is full.").endswith(
        "holds ./.makegood is full."
    )


def test_a_row_holds_settings_of_every_shape(log):
    project = {"services": ["redis-server", "make db"], "env": {"MODE": "test"}, "slow_seconds": 0.5}

    add(log, settings=chosen(Settings.model_validate({"project": project})))

    assert shown(log).row("1").settings == {
        "project.services": '["redis-server", "make db"]',
        "project.env.MODE": "test",
        "project.slow_seconds": 0.5,
    }
