"""Leaves on their way through the gate, review and the merge queue."""

import threading
import time

from support import story
from support.server import call, calls, error, write
from support.story import ADVICE, CELSIUS, plan, unit, work
from support.trail import absorbed, assert_in_order, builds_its_file, states, steps

import makegood
from makegood.core import events as ev
from makegood.runtime import gates
from makegood.views.jobs import Owner, job_ids


def once_seen(run, name, step):
    """The reply is held back until that is among the run's steps."""

    def reply(request):
        while name not in steps(run) and not run.server.closing.is_set():
            time.sleep(0.05)
        return step

    return reply


def test_builders_overlap_and_the_slower_is_not_held_to_work_that_it_never_saw(run):
    wear_began = threading.Event()
    run.cast["builder/convert"] = [work({"convert.py": CELSIUS}).but(hold=wear_began)]
    slow = once_seen(run, "merged convert", work({"wear.py": ADVICE}))
    run.cast["builder/wear"] = [lambda request: (wear_began.set(), slow(request))[1]]

    status = run.build(unit_attempts=1, replans=0)

    run.assert_completed(status)
    assert absorbed(run) == []
    for address, work_done in run.state.works.items():
        if address != "root":
            assert run.git("log", "-1", "--format=%s", work_done.commit).strip() == f"Add {address}"
            run.git("merge-base", "--is-ancestor", work_done.commit, "HEAD")


def test_the_gate_comes_before_any_reviewer_and_later_attempts_get_the_stronger_model(run):
    own = {"test_own.py": story.acceptance("convert", ("celsius(32)", 0))}
    listed = call("submit_work", summary="With a test.", checks=[{"kind": "unittest", "path": "test_own.py"}])
    run.cast["builder/convert/1"] = [work({"convert.py": story.WRONG})]
    run.cast["builder/convert/2"] = [calls(write({"convert.py": CELSIUS} | own), listed)]
    run.cast["builder/convert/3"] = [work({"convert.py": '"""Temperatures."""\n' + CELSIUS})]
    run.cast["reviewer/convert/1"] = [story.refuse("Say what the module is for.")]
    run.cast["reviewer/wear/1"] = [call("submit_review", approve=False)]
    run.cast["reviewer/wear/2"] = [call("submit_review", approve=True, findings=["12 could have a name."])]
    run.cast["reviewer/contract"] = [call("submit_review", approve=True, findings=["Nothing tries 12."])]
    models = {"models.stronger": "strong", "models.reviewer": "critic", "models.planner": "thinker"}

    run.assert_completed(run.build(settings=models))

    assert_in_order(run, "gate/convert/1", "builder/convert/2", "reviewer/convert/1", "builder/convert/3")
    assert "AssertionError" in run.seen("builder/convert/2")[0].text
    assert "The reviewer: Say what the module is for." in run.seen("builder/convert/3")[0].text
    assert "gave no reason" in run.seen("builder/wear/2")[0].text
    assert run.evidence.remarks == ("contract: Nothing tries 12.", "wear: 12 could have a name.")
    review = run.seen("reviewer/convert/1")[0].text
    assert "+    return (fahrenheit - 32) * 5 / 9" in review
    assert "test_own.py: passed (1 tests)" in review
    assert "unittest test_own.py" in [record.check for record in run.evidence.other_records]
    used = {request.job: request.body["model"] for request in run.seen()}
    assert [used[f"builder/convert/{number}"] for number in (1, 2, 3)] == ["scripted", "strong", "strong"]
    assert {model for job, model in used.items() if job.startswith("reviewer")} == {"critic"}
    assert (used["planner/root/1"], used["evaluator/root/1"]) == ("thinker", "scripted")


def test_a_conflict_and_a_red_merge_go_back_with_the_evidence_and_cost_no_attempt(run):
    run.cast["architect"] = [story.contract({"scale.py": "FACTOR = 5 / 9\n"})]
    run.cast["planner"] = [plan(unit("convert", ["C1"]), unit("wear", ["C2"]), unit("tidy"))]
    scaled = "import scale\n\n\ndef celsius(fahrenheit):\n    return round((fahrenheit - 32) * scale.FACTOR)\n"
    run.cast["builder/convert"] = [work({"convert.py": scaled, "NOTES.md": "convert\n"})]
    run.cast["builder/wear/1"] = [once_seen(run, "merged convert", work({"wear.py": ADVICE, "NOTES.md": "wear\n"}))]
    run.cast["builder/wear/2"] = [work({"NOTES.md": "convert\nwear\n"})]
    run.cast["builder/tidy/1"] = [once_seen(run, "merged convert", work({"tidy.py": "", "scale.py": "FACTOR = 1\n"}))]
    run.cast["builder/tidy/2"] = [work({"scale.py": "FACTOR = 5 / 9\n"})]

    run.assert_completed(run.build(unit_attempts=1, replans=0))

    assert absorbed(run) == ["merge_failed", "merge_failed"]
    assert "Settle the markers in NOTES.md" in run.seen("builder/wear/2")[0].text
    assert "acceptance/test_convert.py: FAILED" in run.seen("builder/tidy/2")[0].text
    assert (run.folder / "NOTES.md").read_text() == "convert\nwear\n"
    assert "FACTOR = 1" not in run.git("log", "-p")


def queue_behind_a_slow_merge(run, monkeypatch, *addresses):
    """The merge of `first` lasts until all of these are approved."""
    merge = gates.merge

    def slow(services, state, job):
        while job.subject == "first" and any(run.state.works[a].step != "merge" for a in addresses):
            assert not services.stop.wait(0.02)
        return merge(services, state, job)

    monkeypatch.setattr(gates, "merge", slow)
    run.cast["builder/first"] = [builds_its_file]
    for address in addresses:
        run.cast[f"reviewer/{address}/1"] = [once_seen(run, "merge/first/1", story.APPROVE)]


def merges(run):
    orders = (entry.event.job for entry in run.entries if isinstance(entry.event, ev.JobOrdered))
    return [job.subjects for job in orders if job.role == "merge"]


def test_units_that_wait_share_one_run_of_the_checks_and_keep_a_commit_each(run, monkeypatch):
    run.cast["planner"] = [plan(unit("first"), unit("convert", ["C1"]), unit("wear", ["C2"]))]
    queue_behind_a_slow_merge(run, monkeypatch, "convert", "wear")

    status = run.build(unit_attempts=1, replans=0)

    run.assert_completed(status)
    assert merges(run) == [("first",), ("convert", "wear")]
    log = run.git("log", "-3", "--format=%s", "--name-only").split()
    assert log == ["Add", "wear", "wear.py", "Add", "convert", "convert.py", "Add", "first", "first.py"]
    state = run.state
    assert run.git("diff", "--name-only", state.works["convert"].base, state.works["convert"].commit) == "convert.py\n"
    assert "merge/convert/1" in job_ids(state, Owner(kind="units", name="wear"))
    trunks = [entry.event.trunk for entry in run.entries if isinstance(entry.event, ev.UnitMerged)]
    assert trunks[1:] == [status.commit] * 2


def test_a_batch_that_fails_is_merged_one_by_one_and_only_the_unit_at_fault_goes_back(run, monkeypatch):
    run.cast["architect"] = [story.contract({"scale.py": "FACTOR = 5 / 9\n"})]
    run.cast["planner"] = [plan(unit("first"), unit("convert", ["C1"]), unit("wear", ["C2"]))]
    scaled = "import scale\n\n\ndef celsius(fahrenheit):\n    return round((fahrenheit - 32) * scale.FACTOR)\n"
    run.cast["builder/convert"] = [work({"convert.py": scaled})]
    run.cast["builder/wear/1"] = [work({"wear.py": ADVICE, "scale.py": "FACTOR = 1\n"})]
    run.cast["builder/wear/2"] = [work({"scale.py": "FACTOR = 5 / 9\n"})]
    queue_behind_a_slow_merge(run, monkeypatch, "convert", "wear")

    run.assert_completed(run.build(unit_attempts=1, replans=0))

    assert merges(run) == [("first",), ("convert", "wear"), ("convert",), ("wear",), ("wear",)]
    assert absorbed(run) == ["merge_failed"]
    assert run.jobs("builder/convert") == ["builder/convert/1"]
    assert "acceptance/test_convert.py: FAILED" in run.seen("builder/wear/2")[0].text
    assert "FACTOR = 1" not in run.git("log", "-p")


def test_a_builder_is_shown_the_code_that_it_waited_for_last_when_not_all_fits(run):
    far, near = story.unit("far"), story.unit("near", files=["test_near.py", "near.py"], depends_on=["far"])
    run.cast["planner"] = [story.plan(far, near, story.unit("convert", ["C1", "C2"], depends_on=["far", "near"]))]
    filler = "# filler\n" * 3000
    run.cast["builder/far"] = [story.work({"far.py": f"THE_FAR = 1\n{filler}"})]
    run.cast["builder/near"] = [story.work({"near.py": f"THE_NEAR = 1\n{filler}", "test_near.py": "ITS_TEST = 1\n"})]
    run.cast["builder/convert"] = [error(401, "invalid_api_key", "This is far enough.")]

    run.assert_waits(run.build(), "provider_auth")

    opening = run.seen("builder/convert")[0].text
    assert [name for name in ("THE_FAR", "THE_NEAR", "ITS_TEST") if name in opening] == ["THE_NEAR"]


def test_a_shared_criterion_is_run_after_its_last_claimant_and_a_failure_makes_a_repair_unit(run):
    run.cast["planner"] = [plan(unit("convert", ["C1"]), unit("wear", ["C1", "C2"], depends_on=["convert"]))]
    run.cast["builder/convert"] = [work({"convert.py": story.WRONG})]
    run.cast["builder/repair-1"] = [work({"convert.py": CELSIUS})]
    run.cast["architect"] = [story.contract({"acceptance/helpers.py": "BOILING = 212\n"})]

    status = run.build()

    run.assert_completed(status)
    assert states(status) == {"convert": "merged", "wear": "merged", "repair-1": "merged"}
    assert_in_order(run, "merged convert", "merged wear", "builder/repair-1/1")
    assert "acceptance/test_convert.py: FAILED" in run.seen("builder/repair-1")[0].text
    assert run.jobs("planner") == ["planner/root/1"]
    assert all(text in run.seen("builder/wear")[0].text for text in ("BOILING = 212", story.WRONG.strip()))


def test_a_builders_example_binds_later_units_until_one_restates_it(run):
    def submit(stdout):
        return call(
            "submit_work", summary="Done.", checks=[{"kind": "example", "command": "cat HELP", "stdout": stdout}]
        )

    run.cast["planner"] = [plan(unit("convert", ["C1"]), unit("wear", ["C2"], depends_on=["convert"]))]
    run.cast["builder/convert"] = [calls(write({"convert.py": CELSIUS, "HELP": "one\n"}), submit("one\n"))]
    run.cast["builder/wear/1"] = [work({"wear.py": ADVICE, "HELP": "two\n"})]
    run.cast["builder/wear/2"] = [submit("two\n")]

    run.assert_completed(run.build())

    assert "example cat HELP: FAILED" in run.seen("builder/wear/2")[0].text
    assert [record.check for record in run.evidence.other_records].count("example cat HELP") == 1


def test_a_question_holds_its_unit_alone_and_waiting_for_a_sibling_costs_no_attempt(run):
    answer = 'Below 12 °C, "strictly" — <not> at 12.\n  {{ And keep this line. }}'
    run.cast["planner"] = [plan(unit("convert", ["C1"]), unit("wear", ["C2"]), unit("report"))]
    run.cast["builder/wear"] = [
        call("ask_operator", questions=[{"topic": "scope", "text": "Is 12 itself cold?"}]),
        work({"wear.py": ADVICE}),
    ]
    run.cast["builder/report/1"] = [
        calls(write({"draft.py": "KEPT = True\n"}), call("blocked_on", unit="nobody")),
        call("blocked_on", unit="wear"),
    ]
    run.cast["builder/report/2"] = [builds_its_file]

    status = run.build(parallel=1, unit_attempts=1, replans=0)

    run.assert_waits(status, "needs_answer", "executing")
    assert "Is 12 itself cold?" in status.stop.sentence
    assert states(status) == {"convert": "merged", "wear": "building", "report": "pending"}
    assert "There is no unit `nobody`" in run.seen("builder/report/1")[1].last

    makegood.answer(run.folder, answer)
    run.assert_completed(run.resume())

    assert run.jobs("builder/wear") == ["builder/wear/1"]
    assert answer in run.seen("builder/wear")[1].last
    assert_in_order(run, "merged wear", "builder/report/2")
    assert (run.folder / "draft.py").is_file()
