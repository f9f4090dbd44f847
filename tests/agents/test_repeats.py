import pytest

from makegood.agents.repeats import Repeats


def effects(talk, turns):
    """What follows each turn: nothing (.), a nudge (n), a tool withdrawn (w) or the end (x)."""
    talk.begin()
    repeats, seen = Repeats(3, tree_of=str), ""
    for turn in turns:
        talk.turn(**turn)
        repeats.read(talk)
        seen += "x" if repeats.limit_reached else "w" if repeats.withdrawn else "n" if repeats.nudge else "."
    afresh = Repeats(3, tree_of=str)
    afresh.read(talk.resumed())
    assert (afresh.limit_reached, afresh.withdrawn, afresh.nudge) == (
        repeats.limit_reached,
        repeats.withdrawn,
        repeats.nudge,
    )
    return seen


def ran(command, result="the same", **more):
    return {"command": command, "result": result, **more}


CASES = {
    "one call": ([ran("ls")] * 5, "..nwx"),
    "a cycle of three": ([ran("a"), ran("b"), ran("c")] * 3, "......nwx"),
    "only the time taken differs": ([ran("test", f"failed in 0.0{n}s") for n in range(5)], "..nwx"),
    "an edit made and undone": ([ran("do", snapshot="one"), ran("undo", snapshot="two")] * 3, "....nw"),
    "a withdrawn tool is called": ([ran("ls")] * 4 + [ran("pwd", "Refused: `shell` is not on offer.")], "..nwx"),
    "polling": ([ran("status", f"{n}% done") for n in range(6)], "......"),
    "one test after each edit": ([ran("test", snapshot=f"tree {n}") for n in range(6)], "......"),
    "new files give the tool back": ([ran("ls")] * 4 + [ran("edit", snapshot="new"), ran("ls")], "..nw.."),
}


@pytest.mark.parametrize(("turns", "expected"), CASES.values(), ids=CASES)
def test_a_repeat_is_nudged_then_withdrawn_then_ended(talk, turns, expected):
    assert effects(talk, turns) == expected
