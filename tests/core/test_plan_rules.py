"""What a planner's submissions come to: faults that go back, and what code mends."""

from dataclasses import replace

import pytest

from makegood.core.plan import Plan, Unit
from makegood.core.plan_rules import Level, Patch, validate_plan

LEVEL = Level(parent="root", width=3, may_split=True, allowed=("C1", "C2"), to_cover=("C1",), frozen=("acceptance/",))


def unit(id, *criteria, after=(), **more):
    return Unit(id=id, title=id, goal=more.pop("goal", id), criteria=criteria, depends_on=tuple(after), **more)


def judge(*patches, **level):
    return validate_plan(replace(LEVEL, **level), [p if isinstance(p, Patch) else Patch(tuple(p)) for p in patches])


def order(planned):
    return {unit.id: list(unit.depends_on) for unit in planned.units}


@pytest.mark.parametrize(
    ("units", "fault"),
    [
        ([unit("a")], "No unit claims C1."),
        ([unit("a", "C1", "C9")], "`a` claims C9, which is not among"),
        ([unit("a", "C1", after=["ghost"])], "`a` depends on `ghost`"),
        ([unit("a", "C1", after="a")], "circle: a -> a."),
        ([unit("a", "C1", after="b"), unit("b", after="c"), unit("c", after="a")], "circle: a -> b -> c -> a."),
        ([unit("a", "C1"), unit("a", "C1")], "`a` names more than one unit"),
        ([unit("a.b", "C1")], "`a.b` cannot be an id"),
        ([unit("root", "C1")], "`root` cannot be an id"),
        ([unit("contract", "C1")], "`contract` cannot be an id"),
        ([unit("a\n", "C1")], "cannot be an id"),
        ([unit("a", "C1", files=("../up.py",))], "files are relative"),
        ([unit("a", "C1", files=("/etc/up.py",))], "files are relative"),
        ([unit(id, "C1") for id in "abcd"], "4 units to build, and the cap is 3"),
    ],
)
def test_a_fault_goes_back_to_the_planner(units, fault):
    (said,) = judge(units)
    assert fault in said


def test_every_fault_comes_at_once_and_one_patch_mends_them():
    first = [unit("a", "C9", after="ab"), unit("b", after="az"), unit("c")]
    assert len(judge(first)) == 5

    planned = judge(first, [unit("a", "C1"), unit("b", after="a")])

    assert order(planned) == {"a": [], "b": ["a"], "c": []}


def test_a_patch_removes_units_and_a_bad_id_does_not_linger():
    planned = judge([unit("a.b", "C1"), unit("b"), unit("c")], Patch((unit("a", "C1"),), remove=("b", "never")))
    assert set(order(planned)) == {"a", "c"}


def test_units_on_one_file_are_put_in_order_without_making_a_circle():
    files = {"files": ("app.py", "acceptance/test.py")}

    planned = judge([unit("a", "C1", after="c", **files), unit("b", **files), unit("c", **files)])

    assert order(planned) == {"a": ["c"], "b": ["a"], "c": []}
    assert {unit.files for unit in planned.units} == {("app.py",)}
    assert "`b` waits for `a`, since both write app.py." in planned.notes


def test_the_reply_to_a_correction_of_width_replaces_the_level():
    planned = judge([unit(id, "C1") for id in "abcd"], [unit("x", "C1"), unit("a")])
    assert (list(order(planned)), planned.notes) == (["x", "a"], ())


def test_a_level_still_too_wide_is_kept_with_a_note_and_not_corrected_again():
    wide = [unit(id, "C1") for id in "abcd"]

    planned = judge(wide, wide)

    assert planned.notes == ("Kept 4 units at one level, though the cap is 3.",)
    assert len(judge([unit("a", "C1", goal="Changed.")], units=planned.units).units) == 4


STALLED = {
    "units": (unit("done", "C2"), unit("dead", "C1", after=["done"]), unit("next", after=["dead"])),
    "finished": frozenset({"done"}),
    "begun": frozenset({"done"}),
    "dead": frozenset({"dead"}),
    "to_mend": ("C1",),
}


def test_merged_units_can_be_neither_changed_nor_removed():
    planned = judge(Patch((unit("done", goal="Again."), unit("dead", "C1")), remove=("done",)), **STALLED)
    assert planned.units[0] == unit("done", "C2")


def test_the_dependants_of_a_dropped_unit_wait_for_its_heirs():
    assert order(judge([unit("heir", "C1")], **STALLED)) == {"done": [], "next": ["heir"], "heir": []}


def test_a_merged_unit_cannot_take_on_what_is_not_met():
    (fault,) = judge([unit("done", "C1", "C2")], **STALLED)
    assert "C1 is not met" in fault


def test_a_dependency_between_subtrees_holds_for_their_leaves():
    plan = Plan(
        {
            "root": (unit("a", split=True), unit("b", after="a", split=True), unit("c")),
            "a": (unit("x"), unit("y", after="x")),
            "b": (unit("z"),),
        }
    )
    assert plan.waits_for == {"a.x": set(), "a.y": {"a.x"}, "b.z": {"a.x", "a.y"}, "c": set()}
    assert plan.path_left == {"a.x": 3, "a.y": 2, "b.z": 1, "c": 1}


def test_a_subtree_follows_its_parents_criteria():
    plan = Plan({"root": (unit("a", "C1", split=True),), "a": (unit("x", "C1"),)})
    assert plan.with_level("root", (unit("a", "C2", split=True),)).claimants == {"C2": ["a.x"]}
    assert plan.with_level("root", (unit("a", "C1"),)).leaves == ("a",)
