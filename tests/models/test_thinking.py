"""Models that think: how hard, for how long, and what becomes of their thinking."""

import json

import pytest
from support.asking import BEGIN, CLAUDE, after, halt, own_model, request
from support.server import call, error, keep_alive, raw, say

from makegood.core.bounds import Bounds
from makegood.core.messages import Form, Prompt
from makegood.models import gateway
from makegood.models.deadlines import Deadlines

WRITE = call("write_file", path="a.py")
THINKS = WRITE.but(reasoning="Let me see.")
GEMINI, GPT = "google:gemini-3.8-flash", "openai:gpt-6.2-sol"
NO = error(400, "invalid_request_error", "No.")


@pytest.mark.parametrize("step", [THINKS.but(delay=1.2), THINKS.but(thinks=1.2)], ids=["before", "during"])
def test_a_silence_longer_than_an_outage_is_taken_for_thinking(either, step):
    either.open(step, outage_seconds=1, models={"effort": "high", "fallback": "spare"})
    assert either.ask().usage.model == either.model
    assert (len(either.sent), either.notes.faults, either.notes.waste) == (1, [], [])


@pytest.mark.parametrize(("pings", "faults"), [(True, []), (False, ["stalled_stream"])])
def test_pings_count_as_life(either, pings, faults):
    first = THINKS.but(thinks=1.7, pings=pings, breaks=None if pings else "close")
    either.open(first, WRITE, first_token_seconds=1.5, outage_seconds=30)
    assert either.ask().reply.calls
    assert either.notes.mechanisms == faults


def test_the_deadline_fits_the_effort():
    seconds = [
        Deadlines.of(Bounds(), effort, 1800, False).silence_seconds for effort in (None, "low", "medium", "high")
    ]
    assert seconds == [60, 300, 450, 900]


@pytest.mark.parametrize("models", [{}, {"fallback": "spare"}])
def test_one_endless_silence_leaves_time_for_another_try(chat, models):
    chat.open(keep_alive(), own_model(say("Second.")), outage_seconds=0.5, models=models | {"effort": "low"})
    assert chat.ask().reply.text == ("From the fallback." if models else "Second.")


def test_the_operator_sees_that_it_is_thinking_until_it_answers(either, monkeypatch):
    monkeypatch.setattr(gateway, "SHOW_THINKING_SECONDS", 0)
    either.open(THINKS.but(thinks=0.3)).ask()
    assert (either.notes.thinkers, either.notes.waits) == ([either.model, ""], [])


def first_request(bench, model, **models):
    halt(bench.open(NO, models=models), model=model)
    return bench.sent[-1]


@pytest.mark.parametrize(
    ("model", "path", "value"),
    [
        (CLAUDE, "output_config.effort", "high"),
        (CLAUDE, "thinking.display", "summarized"),
        ("anthropic:claude-sonnet-4-5", "thinking.budget_tokens", 16384),
        (GPT, "reasoning.effort", "high"),
        (GPT, "reasoning.summary", "auto"),
        ("openai:gpt-5", "reasoning_effort", "high"),
        (GEMINI, "generationConfig.thinkingConfig", {"include_thoughts": True, "thinking_level": "HIGH"}),
        ("openrouter:anthropic/claude-sonnet-5.5", "reasoning.effort", "high"),
        ("ollama:qwen3:8b", "reasoning_effort", "high"),
        ("scripted", "reasoning_effort", "high"),
    ],
)
def test_effort_is_sent_in_each_providers_own_terms(chat, model, path, value):
    sent = first_request(chat, model, effort="low", builder_effort="high")
    for name in path.split("."):
        sent = sent[name]
    assert sent == value


@pytest.mark.parametrize(("model", "word"), [(CLAUDE, "summarized"), (GPT, '"summary"'), (GEMINI, "include_thoughts")])
def test_with_no_effort_set_only_summaries_are_asked_for(chat, model, word):
    sent = json.dumps(first_request(chat, model))
    assert word in sent
    assert "effort" not in sent
    assert "thinking_level" not in sent


def test_a_role_with_no_effort_of_its_own_takes_the_general_one_and_a_probe_takes_none(chat):
    chat.open(models={"effort": "low", "builder_effort": "high"}).ask(job="reviewer/game/1")
    chat.gateway.probe("scripted", chat.notes)
    assert [body.get("reasoning_effort") for body in chat.sent] == ["low", None]


def test_no_budget_for_thinking_is_asked_for_that_the_reply_could_not_hold(chat):
    assert "thinking" not in first_request(chat, "anthropic:claude-sonnet-4-5", effort="high", output_tokens=4000)


@pytest.mark.parametrize(
    ("model", "message", "gone", "kept"),
    [
        (GPT, "Your organization must be verified to generate reasoning summaries.", '"summary"', '"effort"'),
        ("ollama:llama3", '"llama3" does not support thinking', "effort", "messages"),
        ("scripted", "Unsupported parameter: 'reasoning_effort'", "effort", "messages"),
        (CLAUDE, "thinking.adaptive.block_binding: Extra inputs are not permitted", "block_binding", "summarized"),
        (CLAUDE, "output_config: Extra inputs are not permitted", "effort", "block_binding"),
    ],
)
def test_a_setting_for_thinking_that_is_refused_is_left_out_alone(chat, model, message, gone, kept):
    refusal = error(400, "invalid_request_error", message)
    halt(
        chat.open(lambda seen: refusal if gone in json.dumps(seen.body) else NO, models={"effort": "low"}), model=model
    )
    assert chat.notes.mechanisms == ["unsupported_parameter"]
    assert gone not in json.dumps(chat.sent[1])
    assert kept in json.dumps(chat.sent[1])


def test_the_compact_dialect_turns_thinking_off_and_keeps_its_schema(chat):
    asked = request().model_copy(update={"tools": (), "form": Form(json_schema={"type": "object"})})
    chat.open().gateway.ask(asked, "scripted", chat.notes, 60)
    assert chat.sent[0]["chat_template_kwargs"] == {"enable_thinking": False}
    assert (chat.sent[0]["reasoning_effort"], chat.sent[0]["response_format"]["type"]) == ("none", "json_schema")


STALE = "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation."


def test_after_condensing_anthropic_is_asked_to_drop_only_stale_thinking(claude):
    def binding(seen):
        drops = seen.body["thinking"].get("block_binding") == {"prefix_mismatch_behavior": "drop_block"}
        has_beta = "thinking-binding-controls-2026-08-01" in seen.headers.get("anthropic-beta", "")
        return THINKS if drops and has_beta else error(400, "invalid_request_error", STALE)

    _, *first = after(claude.open(THINKS.but(reasoning="Before the cut.")).ask().reply)
    condensed = (Prompt(text="Build it. What you have done so far: …"), *first)
    _, *second = after(claude.open(binding).ask(*condensed).reply)
    claude.ask(*condensed, *second)

    assert (len(claude.sent), claude.notes.faults) == (3, [])
    assert all(thought in json.dumps(claude.sent[2]) for thought in ("Before the cut.", "Let me see."))


def converse(bench, refused, turns):
    """Each reply thinks `Thought N.`, and a request is refused if it sends back a thought that matches."""

    def answer(seen):
        if refused in json.dumps(seen.body):
            return raw({"error": {"type": "invalid_request_error", "message": STALE}}, 400)
        return WRITE.but(reasoning=f"Thought {len(bench.notes.replies)}.")

    bench.open(answer)
    messages = (BEGIN,)
    for _ in range(turns):
        messages += after(bench.ask(*messages).reply)[1:]
    return json.dumps(bench.sent[-1])


def test_where_a_server_cannot_drop_stale_thinking_only_that_is_left_out(either):
    last = converse(either, "Thought 0.", turns=4)
    assert either.notes.mechanisms == ["reasoning_refused"]
    assert [f"Thought {turn}." in last for turn in range(3)] == [False, True, True]


def test_a_server_that_takes_no_thinking_back_is_not_asked_again_on_every_turn(either):
    assert "Thought" not in converse(either, "Thought", turns=5)
    assert either.notes.mechanisms == ["reasoning_refused"] * 2
