"""A tester attacks the product, a seeder measures its checks, and all that is known of it is told."""

import json

import pytest
from support import existing, story
from support.server import call, calls, say, write

import makegood

pytestmark = pytest.mark.usefixtures("one_criterion")

ROUNDED = "def celsius(fahrenheit):\n    return (int(fahrenheit) - 32) * 5 / 9\n"
FRACTIONS = story.acceptance("convert", ("celsius(36.5)", 2.5))
FREEZING = story.acceptance("convert", ("celsius(14)", -10))
DEFECT = "36.5 gives 2.2, and should give 2.5."
SIGN = story.bug("C1", "convert.py", "return (fahrenheit - 32)", "return abs(fahrenheit - 32)")
OFFSET = story.bug("C1", "convert.py", "- 32", "- 31")


def finding(text=DEFECT, path="acceptance/test_fractions.py", **more):
    return {"text": text, "check": {"kind": "unittest", "path": path}, **more}


def reports(source=FRACTIONS, **more):
    written = write({"acceptance/test_fractions.py": source})
    return calls(written, call("submit_findings", findings=[finding(**more)], tried=["fractions"]))


def answers(source=FREEZING):
    check = {"criterion": "C1", "kind": "unittest", "path": "acceptance/test_freezing.py"}
    return calls(write({check["path"]: source}), call("submit_findings", findings=[], checks=[check]))


def seeds(*bugs):
    return [call("submit_bugs", bugs=list(bugs))]


def states(findings):
    return [(each.text, each.state) for each in findings]


@pytest.fixture
def with_defect(run):
    run.cast["builder/convert"] = [story.work({"convert.py": ROUNDED})]
    run.cast["tester"] = [reports(criterion="C1")]
    run.cast["integrator"] = [story.work({"convert.py": story.CELSIUS})]


@pytest.mark.usefixtures("with_defect")
def test_a_finding_is_seen_to_fail_agreed_frozen_and_repaired_before_the_judge(run):
    run.assert_completed(run.build())

    assert run.jobs()[-6:] == [
        "tester/root/1",
        "reviewer/contract.F1/1",
        "integrator/root/1",
        "reviewer/root/1",
        "seeder/root/1",
        "evaluator/root/1",
    ]
    assert "2.2222222222222223 != 2.5" in run.seen("reviewer/contract.F1")[0].text
    assert DEFECT in run.seen("integrator")[0].text
    evidence = run.evidence
    assert (states(evidence.findings), evidence.known_defects) == ([(DEFECT, "mended")], ())
    assert [criterion.id for criterion in evidence.criteria] == ["C1"]
    assert evidence.summary[:2] == (
        "A tester attacked it: fractions.",
        "Reviewers, testers and the judge made 1 finding: 1 mended.",
    )
    assert (run.folder / "acceptance/test_fractions.py").read_text() == FRACTIONS
    (run.folder / "convert.py").write_text(ROUNDED)
    code, report = run.json("check")
    assert (code, [each["result"] for each in report["checks"]]) == (3, ["passed", "failed"])


def test_neither_tester_nor_seeder_can_find_a_check(run):
    look = "cat acceptance/*; git log -p; grep -r assertEqual . --exclude-dir=.git; ls"
    run.cast["tester"] = [call("shell", command=look), story.NO_FINDINGS]
    run.cast["seeder"] = [call("read_file", path="acceptance/test_convert.py"), story.NO_BUGS]

    run.assert_completed(run.build())

    assert "README.md" in run.seen("tester")[-1].last
    assert "There is no file test_convert.py" in run.seen("seeder")[-1].last
    assert not any("celsius(212)" in request.text for request in run.seen("tester") + run.seen("seeder"))


@pytest.mark.parametrize(
    ("source", "review", "state", "reason"),
    [
        (FREEZING, story.APPROVE, "rejected", "Its check passes"),
        (FRACTIONS, story.refuse("Only whole degrees were asked for."), "rejected", "Only whole degrees"),
        ("from convert import kelvin\n" + FRACTIONS, story.APPROVE, "open", "fails before it tests anything"),
    ],
)
@pytest.mark.usefixtures("with_defect")
def test_a_finding_that_is_not_shown_or_not_demanded_is_not_frozen(run, source, review, state, reason):
    run.cast |= {"tester": [reports(source)], "reviewer/contract.F1": [review]}

    run.assert_completed(run.build())

    [found] = run.evidence.findings
    assert (found.state, reason in found.reason, len(run.evidence.known_defects)) == (state, True, state == "open")
    assert not run.seen("integrator")
    assert not (run.folder / "acceptance/test_fractions.py").exists()


@pytest.mark.usefixtures("with_defect")
def test_only_the_agreed_checks_of_a_tester_are_kept(run):
    files = {
        "acceptance/test_fractions.py": FRACTIONS,
        "acceptance/test_taste.py": FRACTIONS,
        "convert.py": ROUNDED + "#",
    }
    findings = [finding(), finding("A matter of taste.", "acceptance/test_taste.py")]
    run.cast["tester"] = [calls(write(files), call("submit_findings", findings=findings))]
    run.cast["reviewer/contract.F2"] = [story.refuse("Nobody asked.")]

    status = run.build()

    run.assert_completed(status)
    frozen = run.git("log", "--format=", "--name-only", "--grep=Add checks for defects")
    assert frozen.split() == [".github/workflows/checks.yml", "acceptance/checks.json", "acceptance/test_fractions.py"]


@pytest.mark.usefixtures("with_defect")
def test_a_defect_that_is_not_repaired_stops_the_run_until_it_is_waived_and_then_stays_known(run):
    run.cast["integrator"] = [call("give_up", reason="I cannot.")]

    status = run.build(replans=0, unit_attempts=1)

    run.assert_waits(status, "replan_cap")
    assert "makegood waive F1" in [choice.command for choice in status.choices]
    makegood.waive(run.folder, "F1")
    run.assert_completed(run.resume())
    assert states(run.evidence.known_defects) == [(DEFECT, "waived")]
    assert "test_fractions" not in (run.folder / "acceptance/checks.json").read_text()
    assert run.json("check")[0] == 0


def test_seeded_bugs_are_counted_and_a_survivor_gets_a_check_that_is_seen_to_catch_it(run):
    unbuilt, same = story.bug("C1", "convert.py", "* 5", "* * 5"), story.bug("C1", "convert.py", "/ 9", "/ 9.0")
    run.cast["seeder"] = seeds(OFFSET, SIGN, unbuilt, same)
    answer = answers()
    answer.calls[-1][1]["harmless"] = [{"bug": "B4", "reason": "It is the same number."}]
    run.cast["tester/root/2"] = [answers(story.acceptance("convert", ("celsius(50)", 10))), answer]

    run.assert_completed(run.build(seeded_bugs=4))

    assert "none fails with B2" in run.seen("tester/root/2")[-1].last
    assert "It is the same number." in run.seen("reviewer/contract.bugs")[0].text
    evidence = run.json("evidence")[1]
    assert [(b["criterion"], b["text"], b["caught_at_first"], b["caught"]) for b in evidence["seeded_bugs"]] == [
        ("C1", OFFSET["text"], True, True),
        ("C1", SIGN["text"], False, True),
    ]
    assert [bug["text"] for bug in evidence["uncounted_bugs"]] == [unbuilt["text"], same["text"]]
    assert "Of 2 seeded bugs, the checks caught 1 at first, and 2 in the end." in run.command("status").stdout
    assert (run.folder / "convert.py").read_text() == story.CELSIUS
    assert len(evidence["criteria"][0]["records"]) == 2


def test_new_checks_are_measured_by_fresh_bugs_until_none_survives(run):
    run.cast |= {"seeder/root/1": seeds(SIGN), "tester/root/2": [answers()], "seeder/root/2": seeds(OFFSET)}

    run.assert_completed(run.build(seeding_rounds=3))

    assert run.jobs("seeder") == ["seeder/root/1", "seeder/root/2"]
    assert SIGN["text"] in run.seen("seeder/root/2")[0].text
    assert "Of the last seeder's 1, they caught 1 at first." in run.evidence.summary


@pytest.mark.parametrize("review", [None, story.refuse("It demands too much.")])
def test_a_bug_that_no_approved_check_catches_is_told(run, review):
    run.cast["seeder"] = seeds(SIGN)
    if review:
        run.cast |= {"tester/root/2": [answers()], "tester/root/3": [answers()], "reviewer/contract.bugs": [review]}

    run.assert_completed(run.build())

    assert [(bug.caught_at_first, bug.caught) for bug in run.evidence.seeded_bugs] == [(False, False)]
    assert f"No check would catch this bug in C1: {SIGN['text']}" in run.evidence.not_verified
    assert not (run.folder / "acceptance/test_freezing.py").exists()


def test_a_tester_and_a_seeder_who_give_nothing_usable_do_not_stop_the_run(run):
    run.cast |= {"tester": [say("Looks fine.")], "seeder": seeds(story.bug("C1", "absent.py", "a", "b"))}

    run.assert_completed(run.build(job_turns=4))

    told = " ".join(run.evidence.not_verified)
    assert "The attack was not done" in told
    assert "Seeding bugs was not done" in told
    assert run.evidence.summary[:2] == ("No tester attacked it.", "No seeded bug measured the checks.")


@pytest.mark.parametrize("bugs", [(), (OFFSET,)])
def test_a_check_that_has_only_failed_on_an_import_is_unproved_until_a_bug_makes_it_fail(run, bugs):
    imports = story.SKELETON["acceptance/test_convert.py"].replace(
        "import convert", "import convert\nfrom convert import celsius"
    )
    run.cast["architect"] = [
        story.contract({"convert.py": "", "acceptance/test_convert.py": imports}, story.CHECKS[:1])
    ]
    run.cast["seeder"] = seeds(*bugs)

    run.assert_completed(run.build())

    assert "ImportError" in run.seen("reviewer/contract/1")[0].text
    assert "For each of C1, make one of them a plain failure" in run.seen("seeder")[0].text
    assert any("is unproved" in line for line in run.evidence.not_verified) == (not bugs)


def test_the_judge_can_refuse_over_anything_that_is_delivered(run):
    wrong = {"text": "The README names a function that is not there.", "blocking": True}
    verdict = [{"criterion": "C1", "met": True, "reason": "Tried it."}]
    mended = [{"id": "F1", "state": "mended", "reason": "It is gone."}]
    run.cast["evaluator/root/1"] = [
        call("submit_evaluation", verdicts=verdict, defects=[wrong, {"text": "It is terse."}])
    ]
    run.cast["evaluator/root/2"] = [call("submit_evaluation", verdicts=verdict, remarks=mended)]
    run.cast["planner/root/2"] = [call("give_up", reason="No idea.")]
    run.cast["builder/repair-1"] = [story.work({"README.md": "# Weather\n\nCall `convert.celsius`.\n"})]

    run.assert_completed(run.build())

    assert wrong["text"] in run.seen("builder/repair-1")[0].text
    assert states(run.evidence.findings) == [(wrong["text"], "mended"), ("It is terse.", "open")]


def test_a_remark_reaches_the_judge_and_later_builders_and_stands_across_runs_until_it_is_mended(run):
    remark = "convert.py takes a string without complaint."
    run.cast["reviewer/convert"] = [call("submit_review", approve=True, findings=[remark])]
    run.assert_completed(run.build())
    assert remark in run.seen("evaluator")[0].text

    def change(id, name, **rulings):
        path = f"acceptance/test_{name}.py"
        run.cast.clear()
        run.cast |= existing.cast(id, path, story.acceptance("wear", (f"{name}", 1)), "unittest")
        source = (run.folder / "wear.py").read_text() + f"{name} = 1\n"
        run.cast["builder"] = [story.work({"wear.py": source})]
        run.cast["planner"] = [story.plan(story.unit(name, [id], files=["wear.py", *["convert.py"] * bool(rulings)]))]
        run.cast["evaluator"][0].calls[0][1].update(rulings)
        assert makegood.change(f"Add {name}.", run.folder, yes=True).state == "completed"
        return run.seen(f"builder/{name}")[0].text

    assert remark not in change("C2", "hat")
    assert states(run.evidence.known_defects) == [(remark, "open")]
    assert remark in change("C3", "scarf", remarks=[{"id": "F1", "state": "mended", "reason": "It complains."}])
    assert (states(run.evidence.findings), run.evidence.known_defects) == ([(remark, "mended")], ())


def test_the_choices_that_were_made_for_the_operator_are_listed(run):
    run.cast["architect"] = [story.contract(checks=story.CHECKS[:1], choices=["Results are not rounded."])]
    submit = call("submit_work", summary="Done.", choices=["Any number is taken."])
    run.cast["builder/convert"] = [calls(write({"convert.py": story.CELSIUS}), submit)]

    run.assert_completed(run.build())

    assert run.evidence.choices_made == ("Results are not rounded.", "Any number is taken.")
    assert "Results are not rounded." in run.command("status").stdout


@pytest.mark.usefixtures("with_defect")
def test_an_attacked_run_replays(run, tmp_path):
    run.cast |= {"seeder": seeds(OFFSET, SIGN), "tester/root/2": [answers()]}
    run.assert_completed(run.build())
    recording, copy = tmp_path / "run.jsonl", type(run)(tmp_path / "copy", run.server)

    assert run.command("export", str(recording)).returncode == 0
    replayed = copy.command("replay", str(recording))

    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
    assert json.loads(recording.read_text().partition("\n")[0])["policy"]["attack"]
    assert copy.evidence.summary == run.evidence.summary
