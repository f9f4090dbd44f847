"""Errors in the shapes that each provider documents, or that its users have reported."""

import json
import time

import pytest
from support.asking import halt, own_model
from support.server import error, raw, say

from makegood.models.errors import read_error

SPARE = {"fallback": "spare"}
CODE = 'raise ValueError("Insufficient funds: invalid api key, context length, rate limit, content filter")'
IN_FLIGHT = {
    "code": 402,
    "message": "This request would exceed your available credits given your current in-flight requests.",
    "metadata": {"reason": "in_flight_budget_exhausted", "headers": {"Retry-After": "120"}},
}


def openai(code, message="No.", kind="invalid_request_error"):
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def anthropic(kind, message, **more):
    return {"type": "error", "error": {"type": kind, "message": message, **more}, "request_id": "req_1"}


def gemini(*quotas, delay=None, message="You exceeded your current quota. See your usage limits and billing."):
    violations = [{"quotaMetric": "generate_content_requests", "quotaId": name} for name in quotas]
    details = [{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations}]
    details += [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}] if delay else []
    return {"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}}


def relayed(status, body):
    return {"error": {"code": status, "message": "Provider returned error", "metadata": {"raw": json.dumps(body)}}}


MINUTE, DAY = "GenerateRequestsPerMinutePerProjectPerModel", "GenerateRequestsPerDayPerProjectPerModel-FreeTier"
BAD_GOOGLE_KEY = {
    "code": 400,
    "message": "No.",
    "status": "INVALID_ARGUMENT",
    "details": [{"reason": "API_KEY_INVALID"}],
}


@pytest.mark.parametrize(
    ("status", "body", "kind", "delay"),
    [
        (429, openai("credit_balance_exhausted", kind="insufficient_quota"), "quota", 0),
        (429, openai("project_spend_limit_exceeded"), "quota", 0),
        (429, openai("rate_limit_exceeded", "Limit reached on TPM. Please try again in 1.5s."), "rate_limit", 1.5),
        (429, openai("rate_limit_exceeded", "Request too large for gpt: Limit 30000, Requested 41000."), "overflow", 0),
        (400, openai("invalid_prompt", "Invalid prompt: your prompt was flagged as violating."), "filtered", 0),
        (400, openai("content_filter", "The response was filtered", None), "filtered", 0),
        (404, openai("DeploymentNotFound"), "unknown_model", 0),
        (400, anthropic("invalid_request_error", "Your credit balance is too low."), "quota", 0),
        (400, anthropic("invalid_request_error", "You have reached your specified API usage limits."), "quota", 0),
        (402, anthropic("billing_error", "Check your payment details."), "quota", 0),
        (429, anthropic("rate_limit_error", "No.", details={"error_code": "enforced_spend_limit_reached"}), "quota", 0),
        (429, anthropic("rate_limit_error", "This would exceed your usage limit for tokens."), "rate_limit", 0),
        (200, anthropic("overloaded_error", "Overloaded"), "server_error", 0),
        (200, anthropic("invalid_request_error", "Output blocked by content filtering policy"), "filtered", 0),
        (429, gemini(MINUTE, delay="37s"), "rate_limit", 37),
        (429, [gemini(MINUTE, DAY, delay="2.5s")], "rate_limit", 2.5),
        (429, gemini(), "rate_limit", 0),
        (429, gemini(DAY, delay="9s"), "quota", 9),
        (400, {"error": BAD_GOOGLE_KEY}, "auth", 0),
        (402, {"error": IN_FLIGHT}, "rate_limit", 120),
        (402, {"error": {"code": 402, "message": "Insufficient credits."}}, "quota", 0),
        (403, {"error": {"code": 403, "message": "Key limit exceeded."}}, "quota", 0),
        (403, {"error": {"code": 403, "message": "No.", "metadata": {"flagged_input": "…"}}}, "filtered", 0),
        (400, relayed(400, anthropic("invalid_request_error", "prompt is too long: 9 tokens > 8")), "overflow", 0),
        (500, {"error": {"code": 500, "message": "Context size has been exceeded."}}, "overflow", 0),
    ],
)
def test_an_error_is_classed_by_its_status_and_code(status, body, kind, delay):
    fault = read_error(status, {}, json.dumps(body))
    assert (fault.kind, fault.retry_seconds) == (kind, delay)


@pytest.mark.parametrize(
    "step",
    [
        raw({"error": f"error parsing tool call: raw='{CODE}]', err=invalid character ']'"}, 500),
        raw(openai(None, f"error parsing tool call: raw='{CODE} image max_tokens too large'", "api_error"), 500),
        raw({"error": f"error parsing tool call: raw='{CODE} does not support tools'"}),
        raw({"error": {"code": 500, "message": f"Failed to parse input at pos 0: {CODE}"}}, 500),
        raw({"error": {"code": "tool_use_failed", "message": "Failed.", "failed_generation": CODE}}, 400),
    ],
)
def test_what_an_error_quotes_of_the_reply_is_not_read(chat, step):
    assert chat.open(step, say("Again.")).ask().reply.text == "Again."
    assert chat.notes.mechanisms == ["server_error"]


def test_what_an_error_quotes_of_the_request_is_not_read():
    invalid = {"detail": [{"loc": ["body", "messages"], "msg": "Field required", "input": {"content": CODE}}]}
    assert read_error(422, {}, json.dumps(invalid)).kind == "refused"


@pytest.mark.parametrize(
    ("headers", "message", "seconds"),
    [
        ({"retry-after": "7"}, "", 7),
        ({"retry-after-ms": "250", "retry-after": "1"}, "", 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0),
        ({"retry-after": "soon"}, "Please try again in 1m30.5s. Visit", 90.5),
        ({}, "Rate limit reached for quota. Try again in 20ms.", 0.02),
        ({}, "Quota exceeded. Retry after 6 seconds.", 6),
        ({}, '"details": [{"retryDelay": "37s"}], "quota"', 37),
        ({}, "Quota exceeded for requests per minute.", 0),
    ],
)
def test_a_rate_limit_is_read_with_its_delay(headers, message, seconds):
    fault = read_error(429, headers, message)
    assert (fault.kind, fault.retry_seconds) == ("rate_limit", pytest.approx(seconds))


@pytest.mark.parametrize(
    "step",
    [raw({"error": IN_FLIGHT}, 402).but(headers={"Retry-After": "0.3"}), raw(gemini(DAY, delay="0.3s"), 429)],
)
def test_a_402_or_a_quota_that_gives_a_delay_is_waited_for(chat, step):
    asked = []
    chat.open(
        *(lambda _, each=each: asked.append(time.monotonic()) or each for each in (step, say("ok"))), outage_seconds=30
    )
    assert chat.ask().reply.text == "ok"
    assert asked[1] - asked[0] >= 0.3


@pytest.mark.parametrize(("delay", "requests"), [("0.01s", 3), ("40000s", 1), (None, 1)])
def test_a_daily_quota_that_waiting_does_not_renew_stops_as_a_quota(chat, delay, requests):
    stop = halt(chat.open(raw(gemini(DAY, delay=delay), 429), outage_seconds=30))
    assert (stop.mechanism, len(chat.sent)) == ("provider_quota", requests)


QUOTAS = [
    error(429, "insufficient_quota", "You exceeded your current quota.", headers={"Retry-After": "1"}),
    error(402, "payment_required", "Pay up."),
    error(400, "invalid_request_error", "Your credit balance is too low."),
    error(200, "insufficient_quota", "Spent."),
]


@pytest.mark.parametrize("step", QUOTAS)
def test_a_spent_quota_halts_at_once(either, step):
    stop = halt(either.open(step, say("unreached")))
    assert (stop.mechanism, len(either.sent)) == ("provider_quota", 1)
    assert either.model in stop.sentence


@pytest.mark.parametrize("step", QUOTAS)
def test_a_spent_quota_sends_every_job_to_the_fallback(either, step):
    either.open(own_model(step), models=SPARE)
    assert either.ask().usage.model == either.ask(job="builder/other/1").usage.model == "spare"
    assert [body["model"] == "spare" for body in either.sent] == [False, True, True]
    assert either.notes.mechanisms == ["quota", "fallback", "fallback"]


def test_when_the_fallback_has_no_quota_either_both_are_named(chat):
    stop = halt(chat.open(QUOTAS[1], models=SPARE))
    assert (stop.mechanism, len(chat.sent)) == ("provider_quota", 2)
    assert "scripted answered 402" in stop.sentence
    assert "spare answered 402" in stop.sentence


def test_a_model_that_is_down_is_waited_for_when_the_fallback_has_no_quota(chat):
    def answer(seen):
        if seen.body["model"] == "spare":
            return QUOTAS[1]
        return say("Back.") if len(chat.sent) > 4 else error(503, "server_error", "Down.")

    assert chat.open(answer, models=SPARE, outage_seconds=8).ask().reply.text == "Back."


def test_a_shorter_reply_is_asked_for_when_openrouter_can_hold_credit_for_no_more(chat):
    short = (
        "This request requires more credits, or fewer max_tokens. You requested up to 32000 tokens, but can only afford"
    )
    refusal = raw({"error": {"code": 402, "message": f"{short} 9000."}}, 402)
    chat.open(lambda seen: say("ok") if seen.body["max_tokens"] <= 9000 else refusal)
    assert chat.ask().reply.text == "ok"

    assert (
        halt(chat.open(raw({"error": {"code": 402, "message": f"{short} 90."}}, 402)), job="builder/a/1").mechanism
        == "provider_quota"
    )
