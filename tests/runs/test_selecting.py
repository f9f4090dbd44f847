"""A gate runs the checks that a change can affect, and the final commit runs them all."""

import pytest
from support import story
from support.server import call, calls, write

from makegood.core import events as ev

TEST = "import os, subprocess, unittest\n\n\nclass Test(unittest.TestCase):\n    def test(self):\n        {}\n"


def ran(run, job):
    [outcome] = (e.event.outcome for e in run.entries if e.job == job and isinstance(e.event, ev.JobEnded))
    return {record.check.path: record.passed for record in outcome.records}


def in_turn(run, tests, files, later):
    """`convert` leaves these tests and files, and `wear` comes after it."""
    tests = {f"tests/test_{name}.py": TEST.format(line) for name, line in tests.items()}
    submit = call("submit_work", summary="Done.", checks=[{"kind": "unittest", "path": path} for path in tests])
    run.cast["planner"] = [
        story.plan(story.unit("convert", ["C1"]), story.unit("wear", ["C2"], depends_on=["convert"]))
    ]
    run.cast["builder/convert"] = [calls(write({"convert.py": story.CELSIUS} | tests | files), submit)]
    run.cast["builder/wear/1"] = [story.work({"wear.py": story.ADVICE} | later)]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ({"data/new.csv": ""}, {}),
        ({"data/a.txt": "one, still"}, {"tests/test_a.py": True, "tests/test_all.py": True}),
        ({"data/a.txt": "two"}, {"tests/test_a.py": False, "tests/test_all.py": True}),
        ({"data/c.txt": ""}, {"tests/test_all.py": True}),
    ],
)
def test_only_the_checks_that_opened_a_changed_file_run_again(run, later, expected):
    tests = {
        "a": "self.assertIn(b'one', subprocess.check_output(['cat', 'data/a.txt']))",
        "all": "os.system('cat data/*.txt')",
    }
    in_turn(run, tests, {"data/a.txt": "one", "data/b.txt": ""}, later)
    run.cast["builder/wear/2"] = [story.work({"data/a.txt": "one"})]

    run.assert_completed(run.build())

    assert ran(run, "gate/wear/1") == {"acceptance/test_wear.py": True} | expected
    assert ran(run, "verify/root/1").keys() >= {"acceptance/test_convert.py", "tests/test_a.py", "tests/test_all.py"}


def test_a_break_that_the_gate_could_not_foresee_is_found_at_the_end_and_traced_to_its_unit(run):
    in_turn(run, {"none": "self.assertFalse(os.path.exists('debug.flag'))"}, {}, {"debug.flag": ""})
    run.cast["integrator"] = [calls(call("shell", command="rm debug.flag"), story.SUBMIT)]

    run.assert_completed(run.build())

    assert "It has failed since `wear` was merged, which changed debug.flag, wear.py." in run.seen("integrator")[0].text


def test_a_shared_criterion_is_tried_at_each_gate_and_no_passing_test_of_it_may_be_lost(run):
    both = story.acceptance("convert", ("celsius(212)", 100), ("LOW", 0), ("HIGH", 100))
    run.cast["interviewer"][-1] = story.charter(story.CRITERIA[:1])
    run.cast["architect"] = [story.contract({"acceptance/test_convert.py": both}, story.CHECKS[:1])]
    run.cast["planner"] = [story.plan(*(story.unit(id, ["C1"], files=["convert.py"]) for id in "abc"))]
    run.cast["builder/a"] = [story.work({"convert.py": story.CELSIUS})]
    run.cast["builder/b/1"] = [story.work({"convert.py": story.WRONG + "LOW = 0\n"})]
    run.cast["builder/b/2"] = [story.work({"convert.py": story.CELSIUS + "LOW = 0\n"})]
    run.cast["builder/c"] = [story.work({"convert.py": story.CELSIUS + "LOW, HIGH = 0, 100\n"})]
    run.cast["evaluator"] = [story.verdicts("C1")]

    run.assert_completed(run.build())

    assert "has no attribute 'LOW'" in run.seen("reviewer/a")[0].text
    assert (
        "breaks tests of C1 that passed without it: acceptance/test_convert.py::Test.test_0"
        in run.seen("builder/b/2")[0].last
    )


def test_no_repair_is_ordered_while_planned_work_may_mend_the_fault(run):
    units = [story.unit(id, ["C1"], files=[]) for id in "ab"]
    run.cast["planner"] = [story.plan(*units, story.unit("wear", ["C2"], depends_on=["a", "b"]))]
    run.cast |= {f"builder/{id}": [story.work({f"{id}.py": "#"})] for id in "ab"}
    run.cast["builder/wear"] = [story.work({"wear.py": story.ADVICE, "convert.py": story.CELSIUS})]

    run.assert_completed(run.build())

    assert [unit.address for unit in run.status.units] == ["a", "b", "wear"]
