import json
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.asking import BEGIN, CLAUDE, KEY, after, halt, own_model
from support.server import Server, Step, call, error, error_in_stream, events, keep_alive, raw, reset, say

from makegood.core.errors import Halt, Interrupted
from makegood.core.messages import Prompt, Reply
from makegood.models import OutOfTime, Overflow

WRITE = call("write_file", path="a.py", content="print('a whole file')\n")
DOWN = error(503, "server_error", "Service unavailable.")
LONG = (Prompt(text="some words " * 4000), Reply(text="Yes."), Prompt(text="Go on."))
PER_MINUTE = "You exceeded your current quota, please check your plan and billing details. Please retry in 0.01s."


@pytest.mark.parametrize(
    ("step", "mechanism"),
    [
        (DOWN, "server_error"),
        (error(529, "overloaded_error", "Overloaded"), "server_error"),
        (error(429, "RESOURCE_EXHAUSTED", PER_MINUTE), "rate_limit"),
        (error(200, "server_error", "Upstream failed."), "server_error"),
        (raw([{"error": {"code": 503, "message": "The model is overloaded."}}], 503), "server_error"),
        (raw([{"error": {"code": 429, "message": "Slow down."}}]), "rate_limit"),
        (raw("<html><title>Bad gateway</title>", 502, "text/html"), "server_error"),
        (raw("<html><title>Sign in</title>", 200, "text/html"), "unreadable_reply"),
        (raw('data: {"choices": [{"del', 200, "text/event-stream"), "cut_stream"),
        (raw("", 200, "text/event-stream"), "empty_stream"),
        (reset(), "cut_stream"),
        (keep_alive(), "no_first_token"),
    ],
)
def test_a_passing_fault_is_retried_in_the_operators_sight(either, step, mechanism):
    patience = {"first_token_seconds": 1} if step.breaks == "stall" else {}
    answer = either.open(step, WRITE, **patience).ask()
    assert answer.reply.calls[0].arguments["path"] == "a.py"
    assert either.notes.mechanisms[0] == mechanism
    assert "attempt 2 in" in either.notes.waits[0]
    assert either.notes.waits[-1] == ""


@pytest.mark.parametrize(
    ("step", "mechanism"),
    [
        (WRITE.but(breaks="close"), "cut_stream"),
        (WRITE.but(breaks="reset"), "cut_stream"),
        (WRITE.but(breaks="stall"), "stalled_stream"),
        (error_in_stream(WRITE), "server_error"),
    ],
)
def test_a_broken_stream_is_paid_for_but_never_used(either, step, mechanism):
    patience = {"first_token_seconds": 1} if step.breaks == "stall" else {}
    answer = either.open(step, say("Whole."), **patience).ask()
    assert (answer.reply.text, answer.reply.calls, either.notes.mechanisms) == ("Whole.", (), [mechanism])
    (waste,) = either.notes.waste
    assert waste.output_tokens > 1
    assert either.budget.spent.output_tokens == waste.output_tokens + answer.usage.output_tokens


def test_a_reply_is_kept_when_only_its_usage_was_cut_off(chat):
    whole = {"choices": [{"delta": {"content": "Whole."}, "finish_reason": "stop"}]}
    answer = chat.open(raw(f'data: {json.dumps(whole)}\n\ndata: {{"usa', 200, "text/event-stream")).ask()
    assert (answer.reply.text, answer.usage.estimated, len(chat.sent)) == ("Whole.", True, 1)


@pytest.mark.parametrize(
    ("step", "mechanism"),
    [
        (error(401, "authentication_error", f"Incorrect key: {KEY}"), "provider_auth"),
        (error(403, "permission_error", "Not for you."), "provider_auth"),
        (raw([{"error": {"message": "API key not valid.", "status": "INVALID_ARGUMENT"}}], 400), "provider_auth"),
        (error(404, "not_found_error", "model: nope"), "provider_refused"),
        (error(400, "invalid_request_error", "This model does not support tools."), "provider_refused"),
    ],
)
def test_a_lasting_fault_halts_at_once_and_never_falls_back(either, step, mechanism, caplog):
    caplog.set_level(logging.DEBUG)
    stop = halt(either.open(step, say("unreached"), models={"fallback": "other", "dialect": "tools"}))
    assert (stop.mechanism, len(either.sent)) == (mechanism, 1)
    assert either.model in stop.sentence
    assert ("_API_KEY" in stop.sentence) == (mechanism == "provider_auth")
    assert KEY not in stop.sentence + caplog.text + repr(stop.__context__)


def test_a_redirect_is_not_followed(either):
    with Server() as elsewhere:
        moved = Step(status=307, body="", headers={"Location": f"{elsewhere.url}/chat/completions"})
        assert halt(either.open(moved)).mechanism == "provider_refused"
        assert elsewhere.seen() == []


def test_the_delay_that_a_server_asks_for_is_kept(either):
    limited = error(429, "rate_limit_error", "Slow down.", headers={"Retry-After": "0.3"})
    asked = []
    either.open(*(lambda _, step=step: asked.append(time.monotonic()) or step for step in (limited, say("ok")))).ask()
    assert asked[1] - asked[0] >= 0.3


def test_a_delay_longer_than_the_outage_bound_halts_without_waiting(chat):
    stop = halt(chat.open(error(429, "rate_limit", "Slow down.", headers={"Retry-After": "3600"})))
    assert (stop.mechanism, len(chat.sent)) == ("provider_outage", 1)
    assert "3,600 s" in stop.sentence


@pytest.mark.parametrize("step", [DOWN, keep_alive(), DOWN.but(delay=30), WRITE.but(breaks="stall")])
def test_an_outage_ends_in_a_halt(chat, step):
    stop = halt(chat.open(step, outage_seconds=0.4))
    assert (stop.mechanism, chat.notes.replies) == ("provider_outage", [])
    assert "models.fallback" in stop.sentence


@pytest.mark.parametrize("step", [DOWN, keep_alive()])
def test_the_fallback_answers_while_a_model_is_down(chat, step):
    answer = chat.open(own_model(step), models={"fallback": "spare"}, outage_seconds=1.2).ask()
    assert (answer.reply.text, answer.usage.model) == ("From the fallback.", "spare")
    assert chat.notes.mechanisms[-1] == "fallback"


def test_other_jobs_skip_a_model_whose_circuit_is_open(chat):
    chat.open(own_model(DOWN), models={"fallback": "spare"}).ask()
    chat.ask(job="builder/other/1")
    assert [body["model"] for body in chat.sent] == ["scripted"] * 3 + ["spare"] * 2


def test_jobs_in_one_outage_all_go_on_when_it_ends(chat):
    chat.open(lambda _: DOWN if len(chat.sent) <= 9 else say("Back."), outage_seconds=4)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: chat.ask(job=f"builder/u{n}/1"), range(4)))
    assert [answer.reply.text for answer in answers] == ["Back."] * 4


@pytest.mark.parametrize("step", [say("Late.").but(delay=30), WRITE.but(text="Slow.", pace=0.1)])
def test_a_slow_but_healthy_call_runs_out_of_the_jobs_time(either, step):
    with pytest.raises(OutOfTime):
        either.open(step).ask(seconds=0.3)
    assert either.notes.faults == []


def test_a_stall_is_an_outage_though_the_jobs_time_passes(chat):
    chat.open(WRITE.but(breaks="stall"), say("ok"), first_token_seconds=0.7)
    assert chat.ask(seconds=0.4).reply.text == "ok"


@pytest.mark.parametrize("step", [say("Never.").but(delay=30), DOWN.but(headers={"Retry-After": "100"})])
def test_a_stop_ends_any_wait(chat, step):
    chat.open(step, outage_seconds=300)
    chat.server.cast["builder"] = [lambda _: threading.Timer(0.1, chat.stop.set).start() or step]
    with pytest.raises(Interrupted):
        chat.ask()
    assert chat.notes.waits[-1:] in ([], [""])


@pytest.mark.parametrize(
    ("step", "window"),
    [
        (error(400, "exceed_context_size_error", "the request exceeds the available context size", n_ctx=8192), 8192),
        (error(400, "context_length_exceeded", "This model's maximum context length is 4,097 tokens."), 4097),
        (error(400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"), 200_000),
        (error(413, "request_too_large", "Too big."), None),
        (error(200, "context_length_exceeded", "Too long."), None),
        (raw("", 200, "text/event-stream"), None),
        (Step(finish="length"), None),
        (WRITE.but(usage={"input": 4096}), 4096),
    ],
)
def test_overflow_is_known_in_each_of_its_forms(either, step, window):
    with pytest.raises(Overflow) as caught:
        either.open(step).ask(*LONG)
    assert (caught.value.window, either.notes.replies) == (window, [])
    assert window in (None, either.gateway.window(either.model))


@pytest.mark.parametrize("counted", [10, 1000, 7000])
def test_a_count_that_merely_differs_from_ours_is_no_overflow(chat, counted):
    assert chat.open(say("ok").but(usage={"input": counted})).ask(*LONG).usage.input_tokens == counted


def test_one_empty_reply_is_a_reply_and_two_are_an_overflow(chat):
    assert chat.open(events({"choices": [{"delta": {}, "finish_reason": "stop"}]})).ask(*LONG).reply == Reply()
    with pytest.raises(Overflow):
        chat.ask(*LONG, Reply(), Prompt(text="Say something."))


@pytest.mark.parametrize(
    ("message", "longest"),
    [
        ("max_tokens is too large: 32000. This model supports at most 16384 completion tokens.", 16384),
        ("max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens", 8192),
        ("This model's maximum context length is 8192 tokens. You requested 32200 (32000 in the completion).", 8192),
    ],
)
def test_a_shorter_reply_is_asked_for_when_that_is_all_that_is_wrong(either, message, longest):
    either.open(lambda seen: say("ok") if seen.body["max_tokens"] <= longest else error(400, "invalid", message))
    either.ask()
    either.ask(job="builder/other/1")
    assert len(either.sent) == 3
    assert either.sent[-1]["max_tokens"] > 0.9 * longest


@pytest.mark.parametrize("parameter", ["max_tokens", "stream_options", "stream"])
def test_a_refused_parameter_is_left_out_from_then_on(chat, parameter):
    refusal = error(400, "unsupported_parameter", f"Unsupported parameter: '{parameter}'.", param=parameter)
    chat.open(lambda seen: refusal if parameter in seen.body else WRITE)
    assert chat.ask().reply.calls
    assert chat.ask(job="builder/other/1").reply.calls
    assert len(chat.sent) == 3
    assert chat.sent[-1].get("max_tokens", chat.sent[-1].get("max_completion_tokens")) == 32_000
    assert not any("temperature" in body for body in chat.sent)


def test_a_refusal_that_no_change_mends_halts(chat):
    refusal = error(400, "unsupported_parameter", "Use 'max_completion_tokens', not 'max_tokens', or 'stream'.")
    assert halt(chat.open(refusal)).mechanism == "provider_refused"
    assert len(chat.sent) < 6


def test_a_model_that_refuses_images_is_told_of_them_in_words(either):
    refusal = error(500, "server_error", "image input is not supported")
    either.open(lambda seen: refusal if "image/png" in json.dumps(seen.body) else say("ok"))
    either.ask(Prompt(text="Look.", images=("digest",)))
    assert "An image was left out" in either.server.seen()[1].text
    assert either.notes.mechanisms == ["images_refused"]


def test_reasoning_and_thought_signatures_go_back_after_a_resume(chat):
    reply = chat.open(WRITE.but(reasoning="First, a file.", signature="sig")).ask().reply
    chat.open().ask(*after(reply))
    turn = chat.sent[1]["messages"][2]
    assert turn["reasoning_content"] == "First, a file."
    assert turn["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "sig"}}


def test_reasoning_details_go_back_joined(chat):
    made = {"index": 0, "id": "a", "function": {"name": "write_file", "arguments": "{}"}}
    thought, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "sealed"}
    pieces = [thought | {"text": "H"}, thought | {"text": "m.", "signature": "sig"}, sealed]
    chunks = [{"choices": [{"delta": {"reasoning_details": [piece]}}]} for piece in pieces]
    chat.open(events(*chunks, {"choices": [{"delta": {"tool_calls": [made]}, "finish_reason": "tool_calls"}]}))
    chat.ask(*after(chat.ask().reply))
    assert chat.sent[1]["messages"][2]["reasoning_details"] == [thought | {"text": "Hm.", "signature": "sig"}, sealed]


@pytest.mark.parametrize("field", ["reasoning_content", "thought_signature"])
def test_reasoning_that_was_never_recorded_is_filled_in_on_demand(chat, field):
    reply = chat.open(WRITE).ask().reply
    refusal = error(400, "invalid_request_error", f"Missing `{field}` in the assistant message.")
    chat.open(lambda seen: say("ok") if field in json.dumps(seen.body) else refusal)
    assert chat.ask(*after(reply)).reply.text == "ok"


def test_thinking_blocks_go_back_whole_and_in_order_but_only_to_their_author(claude):
    reply = claude.open(WRITE.but(text="So.", reasoning="Hm.", signature="sig", redacted="sealed")).ask().reply
    claude.open().ask(*after(reply))
    blocks = claude.sent[1]["messages"][1]["content"]
    assert [block["type"] for block in blocks] == ["thinking", "redacted_thinking", "text", "tool_use"]
    assert (blocks[0]["thinking"], blocks[0]["signature"], blocks[1]["data"]) == ("Hm.", "sig", "sealed")
    claude.ask(*after(reply), model="spare")
    assert not any(secret in json.dumps(claude.sent[2]) for secret in ("Hm.", "sig", "sealed"))


def test_a_reply_from_another_provider_reaches_anthropic_in_its_own_form(claude):
    claude.open(WRITE.but(reasoning="Hm.", signature="sig", ids=("functions.write_file:0",)))
    claude.ask(*after(claude.ask(model="spare").reply), model=CLAUDE)
    (block,) = claude.sent[1]["messages"][1]["content"]
    assert block["id"] == claude.sent[1]["messages"][2]["content"][0]["tool_use_id"] == "functions_write_file_0"


def test_probes_are_numbered_real_calls_that_take_any_reply(either):
    either.server.cast["probe/root/2"] = [Step(finish="length")]
    either.open()
    either.gateway.probe(either.model, either.notes)
    either.gateway.probe(either.model, either.notes)
    assert [seen.job for seen in either.server.seen()] == ["probe/root/1", "probe/root/2"]
    assert (len(either.notes.waste), either.notes.replies, either.budget.spent.requests) == (2, [], 2)


def test_a_probe_passes_on_the_fallback_but_not_with_a_bad_key(chat):
    chat.server.cast["probe"] = [own_model(error(401, "invalid_api_key", "No."))]
    with pytest.raises(Halt, match="MAKEGOOD_API_KEY"):
        chat.open(models={"fallback": "spare"}).gateway.probe("scripted", chat.notes)
    chat.server.cast["probe"] = [own_model(DOWN)]
    chat.gateway.probe("scripted", chat.notes)
    assert chat.notes.waste[0].model == "spare"


def test_a_probe_of_an_address_that_takes_no_connection_names_it(chat):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(Halt, match=f"could not be reached at {address}"):
            chat.open(models={"base_url": f"http://{address}/v1"}, outage_seconds=1).gateway.probe("x", chat.notes)


def test_the_scripted_server_repeats_a_good_reply_and_uses_a_fault_once(chat):
    chat.open(say("one"), DOWN, say("two"))
    texts = [chat.ask(*messages).reply.text for messages in ([BEGIN], [BEGIN], LONG, LONG, [BEGIN])]
    assert (texts, len(chat.sent)) == (["one", "one", "two", "two", "two"], 6)


@pytest.mark.parametrize(
    "step",
    [
        events(*[{"choices": [{"delta": {"content": "and so on " * 50}}]}] * 2000),
        events(*[{"choices": [{"delta": {"reasoning_content": "hm " * 200}}]}] * 2000),
        raw(f"{'not an event ' * 100}\n" * 20_000, content_type="text/event-stream"),
        raw("x" * 21_000_000),
    ],
    ids=range(4),
)
def test_a_reply_that_never_ends_is_cut_off_and_not_bought_again(chat, step):
    chat.open(step)

    stop = halt(chat)

    assert (stop.mechanism, len(chat.sent)) == ("provider_refused", 1)
    assert "far past the 32,000 tokens" in stop.sentence or "without end" in stop.sentence
