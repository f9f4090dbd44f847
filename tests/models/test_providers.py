import json
import subprocess
import sys

import pytest
from support.asking import CLAUDE, KEY, after
from support.server import call, raw, stream

from makegood.core.errors import Halt, UsageError
from makegood.core.settings import ModelSettings
from makegood.models import check_model, default_model, is_priced
from makegood.models.providers import PROVIDERS, find_route

WRITE = call("write_file", path="a.py")
URL = "http://127.0.0.1:9/v1"


def test_importing_the_package_loads_no_sdk():
    heavy = "{'pydantic_ai', 'openai', 'anthropic', 'google', 'genai_prices', 'httpx2'}"
    code = f"import sys, makegood.models; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("name", "base_url", "advice"),
    [
        ("antropic:claude", None, "Did you mean anthropic:claude"),
        ("gpt-5", None, "--base-url"),
        ("qwen3:8b", None, "ollama"),
        ("openai:", None, "names no model"),
        ("local", "localhost:8080", "http://"),
        ("local", "http://me:secret@127.0.0.1/v1", "MAKEGOOD_API_KEY"),
    ],
)
def test_a_wrong_name_is_refused_with_the_fix(name, base_url, advice):
    with pytest.raises(UsageError, match=advice):
        check_model(name, ModelSettings(base_url=base_url))


def test_the_base_url_serves_bare_names_and_the_default_provider_only():
    settings = ModelSettings(default="anthropic:x", base_url=URL)
    keys = {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
    urls = [find_route(name, settings, keys).url for name in ("anthropic:y", "qwen3:8b", "openai:z")]
    assert urls == [URL.removesuffix("/v1"), URL, "https://api.openai.com/v1"]
    assert find_route("openai:z", settings, keys | {"OPENAI_BASE_URL": URL}).url == URL


def test_the_default_model_is_that_of_a_provider_with_a_key_and_has_a_price():
    assert default_model({"OPENAI_API_KEY": " ", "MAKEGOOD_API_KEY": KEY}) is None
    for name in ("anthropic", "openai", "google", "openrouter"):
        model = default_model({PROVIDERS[name].key_variables[-1]: KEY})
        assert model.startswith(f"{name}:")
        assert is_priced(model, ModelSettings()), model
    assert not any(is_priced(name, ModelSettings()) for name in ("relay", "gpt-4o", "anthropic:unheard-of"))


def test_a_missing_key_halts_with_the_name_of_its_variable(claude, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(Halt, match="ANTHROPIC_API_KEY") as caught:
        claude.open().ask()
    assert (caught.value.mechanism, claude.sent) == ("provider_auth", [])


def test_a_compatible_server_gets_its_own_key_or_none(chat, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-made-up")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Proxy-Key: {KEY}")
    monkeypatch.setenv("MAKEGOOD_API_KEY", " own-key\n")
    chat.open().ask()
    monkeypatch.delenv("MAKEGOOD_API_KEY")
    chat.open().ask()
    assert [seen.headers["Authorization"] for seen in chat.server.seen()] == ["Bearer own-key", None]
    assert not any(KEY in str(seen.headers) or "org-made-up" in str(seen.headers) for seen in chat.server.seen())


def test_any_subject_fits_in_the_job_header(chat):
    chat.open().ask(job="builder/jeu é\n/1")
    assert chat.server.seen()[0].job == "builder/jeu%20%C3%A9%0A/1"


@pytest.mark.parametrize("model", [CLAUDE, "openrouter:anthropic/claude-sonnet-5.5"])
def test_the_cache_is_asked_for_on_system_tools_and_the_end_of_history(chat, model):
    chat.open(WRITE.but(usage={"input": 200, "cached": 150}))
    answer = chat.ask(*after(chat.ask(model=model).reply), model=model)
    body = chat.sent[1]
    marked = [body.get("system", body["messages"][0]), body["tools"][-1], body["messages"][-1]]
    assert [json.dumps(each).count("cache_control") for each in marked] == [1, 1, 1]
    assert (json.dumps(body).count("cache_control"), answer.usage.cached_tokens) == (3, 150)


@pytest.mark.parametrize(
    ("model", "limit"), [("openai:gpt-4.1", "max_completion_tokens"), ("ollama:q:8b", "max_tokens")]
)
def test_the_other_chat_providers_make_calls(chat, model, limit):
    answer = chat.open(WRITE).ask(model=model)
    assert answer.reply.calls[0].arguments == {"path": "a.py"}
    assert (chat.sent[0]["model"], limit in chat.sent[0]) == (model.partition(":")[2], True)
    assert answer.usage.usd is not None


def test_google_makes_calls_and_gets_its_thought_signature_back(chat):
    part = {"functionCall": {"name": "write_file", "args": {"path": "a.py"}}, "thoughtSignature": "c2lnbmVk"}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 90, "candidatesTokenCount": 9}
    busy = raw({"error": {"code": 503, "message": "Busy.", "status": "UNAVAILABLE"}}, 503)
    chat.open(busy, stream({"candidates": [candidate], "usageMetadata": usage}))
    model = default_model({"GEMINI_API_KEY": KEY})
    answer = chat.ask(model=model)
    assert (answer.reply.calls[0].arguments, answer.usage.input_tokens) == ({"path": "a.py"}, 90)
    assert chat.notes.mechanisms == ["server_error"]
    chat.ask(*after(answer.reply), model=model)
    assert chat.sent[2]["contents"][1]["parts"][0]["thoughtSignature"] == "c2lnbmVk"


def test_openais_responses_format_makes_calls_and_gets_its_reasoning_back(chat):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    made = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "write_file", "arguments": ""}
    response = {"id": "resp_1", "model": "m", "created_at": 1, "output": [], "status": "in_progress"}
    details = {"input_tokens_details": {"cached_tokens": 50}, "output_tokens_details": {"reasoning_tokens": 1}}
    usage = {"input_tokens": 90, "output_tokens": 9, "total_tokens": 99} | details
    failure = {"status": "failed", "error": {"code": "server_error", "message": "Oops."}}
    opening = {"type": "response.created", "response": response}
    chat.open(
        stream(opening, {"type": "response.failed", "response": response | failure}),
        stream(
            opening,
            {"type": "response.output_item.added", "output_index": 0, "item": thought},
            {"type": "response.output_item.done", "output_index": 0, "item": thought},
            {"type": "response.output_item.added", "output_index": 1, "item": made},
            {"type": "response.function_call_arguments.delta", "item_id": "fc_1", "delta": '{"path": "a.py"}'},
            {"type": "response.completed", "response": response | {"status": "completed", "usage": usage}},
        ),
    )
    model = default_model({"OPENAI_API_KEY": KEY})
    answer = chat.ask(model=model)
    assert (answer.reply.calls[0].arguments, answer.usage.cached_tokens) == ({"path": "a.py"}, 50)
    assert chat.notes.mechanisms == ["server_error"]
    chat.ask(*after(answer.reply), model=model)
    assert [item.get("encrypted_content") for item in chat.sent[2]["input"]].count("sealed") == 1
    assert chat.sent[2]["store"] is False
