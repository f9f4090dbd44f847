"""From the brief to an approved charter."""

import pytest
from support import story
from support.server import call, say

import makegood


def ask(topic, text):
    return call("ask_operator", questions=[{"topic": topic, "text": text, "suggestion": "Keep it simple."}])


@pytest.mark.slow
def test_done_is_always_asked_rounds_are_bounded_and_the_charter_can_be_changed(run):
    guards = [criterion | {"guard": True} for criterion in story.CRITERIA]
    run.cast["interviewer/root/1"] = [
        ask("users", "Who is it for?"),
        ask("scope", "Kelvin too?"),
        story.charter(guards),
        story.charter(story.CRITERIA[:1]),
    ]
    run.cast["interviewer/root/2"] = [story.charter()]

    status = run.build(yes=False, answers={}, interview_rounds=1)
    run.assert_waits(status, "needs_answer", "intake")
    assert (status.questions[0].text, status.questions[0].suggestion) == ("Who is it for?", "Keep it simple.")
    assert [question.topic for question in status.questions] == ["users", "done"]

    makegood.answer(run.folder, "My grand-mère")
    makegood.answer(run.folder, story.DONE)
    run.assert_waits(run.resume(), "needs_approval", "intake")
    assert "ask_operator" not in run.seen("interviewer")[1].tools
    assert "must not be a guard" in run.seen("interviewer")[-1].last
    assert run.jobs("interviewer") == ["interviewer/root/1"]
    assert not run.seen("architect")

    makegood.approve(run.folder, changes="Also tell me about the coat.")
    run.assert_completed(makegood.resume(run.folder, yes=True))

    assert "Also tell me about the coat." in run.seen("interviewer/root/2")[0].text
    assert [criterion.id for criterion in run.evidence.criteria] == ["C1", "C2"]
    for role in ("architect", "planner", "builder", "reviewer/wear", "evaluator"):
        assert all(words in run.seen(role)[0].text for words in ("My grand-mère", story.DONE))


def test_a_role_that_never_submits_gets_one_fresh_job_and_another_after_resume(run):
    run.cast["interviewer"] = [say("What a fine idea.")]
    run.cast["interviewer/root/3"] = [ask("done", "When is it done?"), story.charter()]
    run.cast["reviewer/wear"] = [say("Looks fine.")]
    run.cast["reviewer/wear/3"] = [story.APPROVE]

    run.assert_waits(run.build(answers={}, job_turns=3), "no_usable_reply", "intake")
    assert run.jobs("interviewer") == ["interviewer/root/1", "interviewer/root/2"]

    status = run.resume()
    run.assert_waits(status, "no_usable_reply", "executing")
    assert "The operator said: Keep it simple." in run.seen("interviewer/root/3")[1].last
    assert {unit.address: unit.state for unit in status.units} == {"convert": "merged", "wear": "reviewing"}

    run.assert_completed(run.resume())
    assert run.jobs("builder/wear") == ["builder/wear/1"]
