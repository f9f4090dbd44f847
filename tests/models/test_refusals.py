"""A model that refuses, or a content filter, in each provider's own shape."""

import pytest
from support.asking import CLAUDE, halt, own_model
from support.server import call, events, raw, say, stream

from makegood.core.messages import Prompt

HALF = call("write_file", path="a.py", content="half")
RESPONSE = {"id": "resp_1", "model": "m", "created_at": 1, "output": [], "status": "in_progress"}
FILTERED = RESPONSE | {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
AZURE = {"code": "content_filter", "message": "Filtered.", "innererror": {"code": "ResponsibleAIPolicyViolation"}}
GEMINI = "google:gemini-3.8-flash"
REFUSALS = [
    ("scripted", HALF.but(finish="content_filter")),
    ("scripted", events({"choices": [{"delta": {"refusal": "I cannot help."}, "finish_reason": "stop"}]})),
    ("openrouter:anthropic/claude-sonnet-5.5", HALF.but(finish="content_filter")),
    ("scripted", raw({"error": AZURE}, 400)),
    (CLAUDE, HALF.but(finish="refusal")),
    (CLAUDE, say("").but(finish="refusal")),
    (GEMINI, stream({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})),
    (GEMINI, stream({"candidates": [{"finishReason": "RECITATION"}]})),
    (
        "openai:gpt-6.2-sol",
        stream(
            {"type": "response.created", "response": RESPONSE}, {"type": "response.incomplete", "response": FILTERED}
        ),
    ),
]


@pytest.mark.parametrize(("model", "step"), REFUSALS)
def test_a_refusal_sends_that_job_alone_to_the_fallback(chat, model, step):
    chat.open(own_model(step), models={"fallback": "spare"})

    answers = [chat.ask(Prompt(text=text), model=model) for text in ("First turn.", "Second turn.")]
    chat.ask(model=model, job="builder/other/1")

    assert [answer.reply.text for answer in answers] == ["From the fallback."] * 2
    assert [body.get("model") == "spare" for body in chat.sent] == [False, True, True, False, True]
    assert chat.notes.mechanisms[:2] == ["filtered", "fallback"]


@pytest.mark.parametrize(("model", "step"), REFUSALS)
def test_with_no_fallback_a_second_refusal_stops_and_says_so(chat, model, step):
    stop = halt(chat.open(step, outage_seconds=10), model=model)

    assert (stop.mechanism, len(chat.sent), chat.notes.replies) == ("provider_refused", 2, [])
    assert "filter" in stop.sentence.lower()
    assert "models.fallback" in stop.next


def test_a_refused_reply_is_paid_for_and_its_reason_is_given(chat):
    refusal = events({"choices": [{"delta": {"content": "So", "refusal": "I cannot help."}, "finish_reason": "stop"}]})
    filtered = events({"choices": [{"delta": {"content": "Half a reply"}, "finish_reason": "content_filter"}]})
    stop = halt(chat.open(filtered, refusal, models={"fallback": "spare"}))
    assert chat.notes.waste[0].output_tokens > 1
    assert "spare refused to answer, or its content filter did (I cannot help)" in stop.sentence
