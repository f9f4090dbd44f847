"""Quick mode, thorough mode, and the turns that no mode pays for."""

import pytest
from support import existing, story
from support.server import call, calls, write

import makegood
from makegood.core.charter import DONE_QUESTION

HAT = story.ADVICE + "\n\ndef hat(celsius):\n    return celsius < 0\n"
QUICK = {"run.mode": "quick"}


@pytest.fixture
def built(run):
    run.assert_completed(run.build())
    run.server.requests.clear()
    run.cast["builder/all"] = [story.work({"wear.py": HAT})]
    return run


def test_a_quick_change_is_one_builder_and_one_reviewer_held_to_every_standing_check(built):
    run = built
    run.cast["builder/all/1"] = [story.work({"wear.py": HAT.replace("12", "1")})]

    code, status = run.json("change", "Add hat() beside advice.", "--mode", "quick")

    assert (code, status["mode"], status["state"]) == (0, "quick", "completed")
    assert run.jobs() == ["probe/root/1", "builder/all/1", "builder/all/2", "reviewer/all/1"]
    assert story.ADVICE in run.seen("builder")[0].text
    assert story.CELSIUS not in run.seen("builder")[0].text
    assert "C2: unittest acceptance/test_wear.py: FAILED" in run.seen("builder/all/2")[0].last
    assert {role: spend["requests"] for role, spend in status["spend"]["by_role"].items()} == {
        "probe": 1,
        "builder": 2,
        "reviewer": 1,
    }
    run.assert_completed(run.status)
    assert run.evidence.not_verified[0].startswith("That it does what you asked.")
    assert (run.evidence.report, run.evidence.transitions[-1].actor) == (None, "system")
    assert "reviewer 1 request" in " ".join(run.command("status").stdout.split())
    assert run.git("log", "-1", "--format=%s").strip() == "Add hat() beside advice"
    assert makegood.change("Add a scarf.", run.folder).mode == "standard"


def test_a_quick_change_to_anothers_project_is_guarded_by_its_tests(run):
    existing.commit(run.folder, existing.FILES)
    run.cast["builder/all/1"] = [story.work({"src/weather/convert.py": existing.KELVIN})]
    run.cast["builder/all/2"] = [story.work({"src/weather/convert.py": existing.CODE + existing.KELVIN})]

    status = run.build(brief=existing.BRIEF, settings=QUICK, yes=False, answers={})

    assert status.state == "completed", status.stop
    assert run.git("diff", "--name-only", "HEAD", status.branch).split() == ["src/weather/convert.py"]
    assert "Write docstrings in the imperative." in run.seen("builder")[0].text
    assert len(run.seen("builder")) == 2


def test_a_new_project_can_be_quick_and_replays(run, tmp_path):
    run.cast["builder"] = [story.work({"convert.py": story.CELSIUS, "README.md": "# Weather\n"})]
    run.assert_completed(run.build(settings=QUICK, checks=["python3 -c 'import convert'"]))

    assert run.git("ls-files").split() == [
        ".github/workflows/checks.yml",
        "README.md",
        "acceptance/checks.json",
        "convert.py",
    ]
    run.command("export", str(tmp_path / "run.jsonl"))
    code, status = type(run)(tmp_path / "copy", run.server).json("replay", str(tmp_path / "run.jsonl"))
    assert (code, status["mode"]) == (0, "quick")


def test_a_job_that_is_too_large_says_so_and_goes_on_in_standard_mode(run):
    run.cast["builder/all"] = [call("give_up", reason="It needs two modules and some decisions.")]

    status = run.build(settings=QUICK)

    run.assert_waits(status, "too_large")
    assert "two modules" in status.stop.sentence
    assert run.jobs() == ["probe/root/1", "builder/all/1"]
    assert run.command(*status.stop.next.split()[1:]).returncode == 0
    run.assert_completed(run.status)
    assert (run.status.mode, len(run.evidence.criteria)) == ("standard", 2)


def test_a_mode_that_does_not_exist_is_refused(run):
    ended = run.command(*run.build_words("--mode", "fast"))
    assert (ended.returncode, "thorough" in ended.stderr, run.server.requests) == (2, True, [])


@pytest.mark.parametrize(("mode", "testers", "bugs"), [("standard", 1, 3), ("thorough", 2, 6)])
@pytest.mark.usefixtures("one_criterion")
def test_thorough_attacks_until_nothing_is_found_and_seeds_more(run, mode, testers, bugs):
    found = [{"text": "It has no unit.", "check": {"kind": "unittest", "path": "acceptance/test_unit.py"}}]
    check = write({"acceptance/test_unit.py": story.acceptance("convert", ("UNIT", "C"))})
    run.cast["tester/root/1"] = [calls(check, call("submit_findings", findings=found))]
    run.cast["integrator"] = [story.work({"convert.py": story.CELSIUS + "UNIT = 'C'\n"})]
    run.cast["seeder"] = [call("submit_bugs", bugs=[story.bug("C1", "convert.py", "32", str(n)) for n in range(8)])]

    run.assert_completed(run.build(settings={"run.mode": mode}))

    assert (len(run.jobs("tester")), len(run.evidence.seeded_bugs)) == (testers, bugs)
    assert any("were not attacked" in line for line in run.evidence.not_verified) == (mode == "standard")


@pytest.mark.usefixtures("one_criterion")
def test_one_unit_takes_no_planner_and_no_turn_for_done_or_for_submitting(run):
    run.cast["interviewer"] = [story.charter(story.CRITERIA[:1])]
    run.cast["architect"] = [story.contract(checks=story.CHECKS[:1], one_unit=True)]
    run.cast["builder"] = [calls(write({"convert.py": story.CELSIUS}), call("run_checks"), story.SUBMIT)]

    run.assert_completed(run.build(answers={}))

    roles = [request.job.partition("/")[0] for request in run.server.requests]
    assert roles == [
        "probe",
        "interviewer",
        "architect",
        "reviewer",
        "builder",
        "reviewer",
        "tester",
        "seeder",
        "evaluator",
    ]
    assert story.stub("celsius") in run.seen("builder")[0].text


def test_a_charter_that_was_written_before_an_answer_on_done_is_fitted_to_it(run):
    run.cast["interviewer"] = [story.charter(story.CRITERIA[:1]), story.charter()]
    run.assert_waits(run.build(answers={}, yes=False), "needs_answer")

    makegood.answer(run.folder, "It must advise a coat too.")

    assert len(run.resume().charter.criteria) == 2
    assert "It must advise a coat too." in run.seen("interviewer")[1].last


def test_the_question_on_done_goes_with_the_interviewers_own(run):
    question = {"topic": "users", "text": "Who is it for?", "suggestion": "Me."}
    run.cast["interviewer"][0] = call("ask_operator", questions=[question])

    status = run.build(answers={}, yes=False)

    assert [each.text for each in status.questions] == ["Who is it for?", DONE_QUESTION.text]


@pytest.mark.usefixtures("one_criterion")
def test_work_is_not_submitted_after_a_failure_in_the_same_reply_and_costs_no_attempt(run):
    run.cast["builder/convert"] = [
        calls(write({"convert.py": code}), call("run_checks"), story.SUBMIT) for code in (story.WRONG, story.CELSIUS)
    ]

    run.assert_completed(run.build())

    assert run.jobs("builder") == ["builder/convert/1"]
    assert "Not submitted" in run.seen("builder")[1].last


@pytest.mark.parametrize(("settings", "goes_on"), [({}, True), ({"models.stronger": "other"}, False)])
@pytest.mark.usefixtures("one_criterion")
def test_a_builder_whose_work_is_refused_goes_on_in_the_same_conversation(run, settings, goes_on):
    run.cast["reviewer/convert/1"] = [story.refuse("Give it a docstring.")]

    run.assert_completed(run.build(settings=settings))

    first, second = (request.body["messages"] for request in run.seen("builder"))
    assert (second[: len(first)] == first) == goes_on
    assert "Give it a docstring." in run.seen("builder")[1].last
    assert [fault.mechanism for fault in run.state.faults] == ["review_refused"]


def test_a_contract_is_mended_in_parts(run):
    stronger = story.acceptance("wear", ("advice(11)", "coat"), ("advice(12)", "no coat"))
    run.cast["architect/contract/1"] = [
        story.contract(checks=story.CHECKS[:1], start="python3 wear.py"),
        call("submit_contract", checks=story.CHECKS[1:]),
    ]
    run.cast["reviewer/contract/1"] = [story.refuse("Try the boundary.")]
    run.cast["architect/contract/2"] = [calls(write({"acceptance/test_wear.py": stronger}), call("submit_contract"))]

    run.assert_completed(status := run.build())

    assert (status.start, len(run.state.contract.checks)) == ("python3 wear.py", 2)
    assert "celsius(212)" not in run.seen("architect/contract/2")[0].last
    again = run.seen("reviewer/contract/2")[0].text
    assert (
        "+        self.assertEqual(wear.advice(11)" in again,
        "def test_1(self):\n        self.assertEqual(convert" in again,
    ) == (True, False)


@pytest.mark.usefixtures("one_criterion")
def test_a_builder_can_search_and_read_numbered_lines(run):
    looks = [
        call("search", pattern="def (cel|adv)"),
        call("search", pattern="("),
        call("search", pattern="a", path="../x"),
    ]
    run.cast["builder/convert"].insert(0, calls(*looks, call("read_file", path="wear.py", from_line=2, to_line=2)))

    run.assert_completed(run.build())

    told = run.seen("builder")[1].last
    assert "convert.py\n1:def celsius(value):\nwear.py\n1:def advice(value):" in told
    assert (told.count("Refused"), told.endswith("2\t    raise NotImplementedError\n")) == (2, True)
