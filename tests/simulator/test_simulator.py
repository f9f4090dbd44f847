"""The core under made-up runs; and, since a check that cannot fail shows nothing, under faults put in on purpose."""

import pickle
from typing import get_args

import pytest
from simulator.simulation import Simulation, simulate

from makegood.core import decide as deciding
from makegood.core import defects, oracle, plan_rules
from makegood.core import events as ev
from makegood.core.decide import actions, executing
from makegood.core.findings import BugState, FindingState
from makegood.core.fold import fold, operator, planning
from makegood.core.jobs import Unfinished
from makegood.core.plan import Plan
from makegood.core.stages import MOVES


@pytest.mark.slow
def test_a_thousand_seeded_runs_hold_every_invariant_and_reach_everything():
    seen = simulate(range(1000))

    unfolded = {"Spent", "Waited", "Absorbed", *(kind.__name__ for kind in ev.TRANSCRIPT)}
    stops = ("needs_answer", "needs_approval", "replan_cap", "sandbox_lacks", "no_usable_reply", "gave_up", "budget")
    stops += ("too_large",)
    expected = [
        *(ev.TYPES.keys() - unfolded),
        *(f"{start} to {end}" for start, end in MOVES),
        *(f"stop {mechanism}" for mechanism in stops),
        *(f"dispute by builder {ruling}" for ruling in ("amended", "upheld", "referred", "moot")),
        *("dispute by operator amended", "dispute by system amended", "repair_added", "blocked_on", "merge_failed"),
        *("existing", "retired", "earlier check amended", "batch passed", "batch failed"),
        *(f"{by}'s finding {state}" for by in ("tester", "judge") for state in get_args(FindingState)),
        *(f"bug {state}" for state in get_args(BugState) if state != "untried"),
    ]
    assert [name for name in expected if not seen[name]] == []


def test_a_snapshot_is_not_changed_by_later_events():
    for seed in range(25):
        first, *later = Simulation(seed).run().ledger
        state, taken, last = fold([first]), [], None
        for entry in later:
            fold([entry], state)
            if isinstance(entry.event, ev.JobOrdered):
                last = state.snapshot(last)
                taken += [(snapshot, pickle.dumps(state)) for snapshot in (state.snapshot(), last)]
                assert all(work is last.works[address] for address, work in state.snapshot(last).works.items())
        assert all(snapshot == pickle.loads(then) for snapshot, then in taken)


def test_deciding_changes_nothing_and_gives_the_same_answer_twice(monkeypatch):
    sound = deciding.decide

    def decide(state):
        copy = pickle.loads(pickle.dumps(state))
        decisions = sound(state)
        assert state == copy
        assert sound(copy) == decisions
        return decisions

    monkeypatch.setattr(deciding, "decide", decide)
    assert simulate(range(15))["completed"]


def assert_caught(message):
    with pytest.raises(AssertionError, match=message):
        simulate(range(300))


def test_it_catches_a_replan_that_is_requested_and_refused_for_ever_at_the_cap(monkeypatch):
    def replan(state, failures):
        for want in actions.replan(state, failures):
            yield want if isinstance(want, ev.Event) else ev.PanelSkipped(reason="A replan was requested, and refused.")

    monkeypatch.setattr(executing, "replan", replan)
    assert_caught("does not settle")


def test_it_catches_a_last_level_that_must_grow_past_the_cap_on_its_width(monkeypatch):
    sound = plan_rules._faults

    def faults(level, draft):
        yield from sound(level, draft)
        if not level.may_split and len(draft) <= level.width:
            yield "Nothing can be split below this level, so it needs more units."
        if len(draft) > level.width:
            yield f"Send the level again with at most {level.width}."

    monkeypatch.setattr(plan_rules, "_faults", faults)
    assert_caught("obeyed every correction was refused")


def test_it_catches_one_planners_bound_discarding_the_tree(monkeypatch):
    sound = planning.end

    def end(state, job, outcome):
        sound(state, job, outcome)
        if isinstance(outcome, Unfinished) and state.plan.levels:
            state.plan = Plan()

    monkeypatch.setattr(planning, "end", end)
    assert_caught("more than its own node")


def test_it_catches_a_gate_that_demands_a_siblings_later_work(monkeypatch):
    sound = oracle.standing
    monkeypatch.setattr(oracle, "branch_checks", oracle.gate_checks)
    monkeypatch.setattr(oracle, "standing", lambda state, job: sound(state, job.model_copy(update={"role": "merge"})))
    assert_caught("honest work was sent back")


def test_it_catches_a_batch_that_is_held_to_the_checks_of_its_first_unit_alone(monkeypatch):
    sound = oracle.merge_checks
    monkeypatch.setattr(oracle, "merge_checks", lambda state, batch: sound(state, batch[:1]))
    assert_caught("own test did not run")


def test_it_catches_a_judge_who_is_not_heeded(monkeypatch):
    monkeypatch.setattr(oracle, "is_met", lambda state, criterion: None if criterion in state.waived else True)
    assert_caught("the judge did not pass")


def test_it_catches_an_amended_criterion_that_keeps_its_old_checks(monkeypatch):
    monkeypatch.setattr(operator, "_amend", lambda state, id, text: None)
    assert_caught("a check of the old words")


def test_it_catches_a_refusal_over_a_defect_that_is_not_heeded(monkeypatch):
    monkeypatch.setattr(defects, "refusals", lambda state: [])
    assert_caught("delivered over a refusal")
