"""A model that is offered tools, and answers in words."""

import pytest
from support import story
from support.server import error, say


def choices(run):
    return [request.body.get("tool_choice") for request in run.seen("interviewer/root/1")]


def test_a_self_hosted_server_is_then_told_to_force_a_call(run):
    run.cast["interviewer"] = [say("Sure! Here is a plan."), story.charter(story.CRITERIA * 2), story.charter()]

    run.assert_waits(run.build(yes=False), "needs_approval")

    assert choices(run) == ["auto", "required", "auto"]


@pytest.mark.parametrize("words", ["Thinking may not be enabled when tool_choice forces tool use.", "Bad request."])
def test_a_server_that_refuses_that_is_asked_without_it(run, words):
    run.cast["interviewer"] = [say("Sure!"), error(400, "invalid_request_error", words), story.charter()]

    run.assert_waits(run.build(yes=False), "needs_approval")

    assert choices(run) == ["auto", "required", None]


def test_one_that_never_calls_a_tool_stops_the_run_with_advice(run):
    run.cast["interviewer"] = [say("Sure! Here is a plan.")]

    status = run.build(job_turns=3)

    run.assert_waits(status, "no_usable_reply")
    assert "called no tool. A small model may do better with --set models.dialect=compact" in status.stop.sentence
