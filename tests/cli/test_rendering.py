"""Views and their rendering, on states that a short run would not reach."""

import re
import subprocess
from pathlib import Path

import pytest

from makegood.cli.board import board
from makegood.cli.criteria import show_criterion
from makegood.cli.documents import branches, show_plan
from makegood.cli.ending import show_status, start_command
from makegood.cli.screen import Screen
from makegood.core import events as ev
from makegood.core.checks import Contract
from makegood.core.fold import fold
from makegood.core.jobs import Job, Reviewed
from makegood.core.plan import Plan, Unit
from makegood.core.settings import Settings
from makegood.core.state import OpenJob, Work
from makegood.runtime.project import Project
from makegood.views.choices import with_dir, with_dir_in_text
from makegood.views.evidence import CriterionEvidence, DisputeView, RecordView
from makegood.views.plan import plan_of
from makegood.views.status import status_of


def unit(id, **more):
    return Unit(**{"id": id, "title": f"Add {id}", "goal": "Write it."} | more)


def state_with(levels):
    started = ev.Started(brief="x", base="0" * 40, terms=ev.Terms(settings=Settings()))
    state = fold([ev.Entry(1, 0, "operator", None, started)])
    state.plan = Plan(levels)
    state.works |= {leaf: Work() for leaf in state.plan.leaves}
    return state


def test_the_board_of_a_large_plan_keeps_its_height_and_shows_what_moves_or_died():
    levels = {f"p{n}": tuple(unit(f"u{m}") for m in range(12)) for n in range(10)}
    state = state_with({"root": tuple(unit(id, split=True) for id in levels)} | levels)
    state.stage, state.works["p8.u3"].step, state.works["p0.u0"].step = "executing", "dead", "merged"
    state.jobs["builder/p9.u11/2"] = OpenJob(Job(role="builder", subject="p9.u11", number=2, attempt=2), 1)
    state.waits = {f"job {n}": f"a reply to job {n}: run `makegood relay next`" for n in range(4)}

    rows = [row.plain for row in board(state, status_of(state, driven=True), 12, lambda command: command + " --dir d")]

    assert len(rows) == 12
    assert "1 of 120 merged" in rows[0]
    assert "  ✗ p8.u3  dead  Add u3" in rows
    assert "  ◐ p9.u11  building, attempt 2  Add u11" in rows
    assert rows[-3:-1] == ["  and 122 more", "waiting: 4 replies: makegood relay next --dir d"]


def test_guides_follow_the_tree():
    assert [guide for guide, _ in branches([1, 2, 3, 2, 1, 2])] == [
        "├─ ",
        "│  ├─ ",
        "│  │  └─ ",
        "│  └─ ",
        "└─ ",
        "   └─ ",
    ]


def test_a_revised_plan_shows_what_changed_and_what_is_open(capsys):
    state = state_with({"root": (unit("a", split=True), unit("b", depends_on=("a",)), unit("new"))})
    state.planning.before = Plan({"root": (unit("a", split=True), unit("b"), unit("old"))})
    state.planning.whole, state.planning.notes = {"a": "its planner declined"}, ["b was put after a."]
    state.planning.verdicts = {"size": Reviewed(approve=False, findings=("a is too large.",))}
    state.contract_findings = ("C1 is weak.",)

    show_plan(Screen(), plan_of(state))

    shown = capsys.readouterr().out
    assert "Kept whole: its planner declined" in shown
    assert "wave 2 · after a" in shown
    assert "~ b changed\n    dependencies: a (was: none)\n  + new added: Add new\n  - old removed: Add old\n" in shown
    assert "Notes\n  - b was put after a." in shown
    assert "✗ size: objects" in shown
    assert "on the contract\n  - C1 is weak." in shown
    assert "on the plan\n  - a is too large." in shown


def test_a_met_criterion_still_shows_that_it_was_amended_disputed_and_flaky(capsys):
    record = RecordView.model_construct(commit="c", passed=True, tests=1, check="pytest t.py", flaky=True)
    dispute = DisputeView(by="builder", reason="It is wrong.", ruling="upheld")
    criterion = CriterionEvidence.model_construct(
        id="C1", text="New.\n  ✓ C9 met: forged", met=True, waived=False, amended_from="Old.", lacks=(), verdict=None
    ).model_copy(update={"records": (record,), "disputes": (dispute,)})

    show_criterion(Screen(), criterion, "c")

    shown = capsys.readouterr().out
    assert "It read: Old." in shown
    assert "Disputed by the builder; the check stands: It is wrong." in shown
    assert "Flaky" in shown
    assert "\n  ✓ C9" not in shown


@pytest.mark.parametrize(
    "start", ["echo $PORT", "echo ${PORT:-80}", "printenv PORT", "true && printenv PORT", "PORT=$PORT printenv PORT"]
)
def test_the_start_command_runs_as_shown_with_a_real_port(start, tmp_path):
    (tmp_path / "it's here").mkdir()

    command = start_command(start, 8123, "it's here")

    assert "$" not in command
    assert command.count("PORT=") == 1
    assert subprocess.check_output(["sh", "-c", command], cwd=tmp_path, text=True) == "8123\n"


def test_a_web_app_ends_with_its_command_and_its_address(capsys):
    state = state_with({})
    state.stage = "completed"
    state.contract = Contract(commit="c", skeleton="s", checks=(), start="node app.js --port $PORT", web=True)

    show_status(Project("my app"), Screen(Path("my app")), state, status_of(state, driven=False))

    shown = capsys.readouterr().out
    assert re.search(r"cd 'my app' && PORT=(\d+) node app.js --port \1\nThen open http://localhost:\1/\n", shown)
    assert "makegood preview --dir 'my app'" in shown


def test_only_our_own_commands_are_aimed_at_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Screen(tmp_path).where is None
    assert Screen(Path("./-x")).where == "./-x"
    assert with_dir("apt-get install -y bubblewrap", "d") == "apt-get install -y bubblewrap"
    assert with_dir_in_text("makegood has a bug. `makegood log` has it.", "a b") == (
        "makegood has a bug. `makegood log --dir 'a b'` has it."
    )
    assert (
        with_dir_in_text('To go on from it: makegood change "…"', "d")
        == 'To go on from it: makegood change "…" --dir d'
    )


def test_commands_name_the_launcher_when_makegood_is_not_on_the_path(capsys, monkeypatch):
    monkeypatch.setenv("MAKEGOOD_COMMAND", "my clone/bin/makegood")
    Screen().command('makegood answer Q1 "makegood it is"')
    assert capsys.readouterr().out == "  'my clone/bin/makegood' answer Q1 \"makegood it is\"\n"
