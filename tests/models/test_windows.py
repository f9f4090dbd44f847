"""Finding out, and on Ollama setting, the context window of a self-hosted server."""

import pytest
from support.asking import halt
from support.server import raw, say

from makegood.core.messages import Prompt, Reply
from makegood.models import Overflow

QWEN = "ollama:qwen3:8b"


class Ollama:
    """Its own API, as version 0.24 answers."""

    def __init__(self, server, default=4096, most=40_960, fits=1 << 20, capabilities=("completion", "tools")):
        self.windows, self.loaded, self._most, self._fits = {"qwen3:8b": default}, [], most, fits
        info = {"general.architecture": "qwen3", "qwen3.context_length": most}
        server.pages |= {
            "/api/ps": lambda _: {"models": self.loaded},
            "/api/show": {"model_info": info, "capabilities": capabilities},
            "/api/create": self._create,
            "/api/generate": self._load,
        }

    def _create(self, body):
        assert body["from"] == "qwen3:8b"
        self.windows[body["model"]] = body["parameters"]["num_ctx"]
        return {"status": "success"}

    def _load(self, body):
        window = min(self.windows[body["model"]], self._most)
        if window > self._fits:
            return raw({"error": "model requires more system memory (9.1 GiB) than is available (7.0 GiB)"}, 500)
        self.loaded = [{"name": body["model"], "context_length": window}]
        return {"done": True, "done_reason": "load"}


@pytest.mark.parametrize("model", [QWEN, "qwen3:8b"])
@pytest.mark.parametrize(
    ("machine", "chosen", "window", "is_copy"),
    [
        ({}, None, 32_768, True),
        ({"most": 16_384}, None, 16_384, True),
        ({"fits": 20_000}, None, 16_384, True),
        ({"default": 40_000}, None, 40_000, False),
        ({"default": 16_384, "fits": 20_000}, None, 16_384, False),
        ({"default": 40_000}, 12_000, 12_000, True),
    ],
)
def test_ollama_is_given_a_window_that_holds_a_job(chat, model, machine, chosen, window, is_copy):
    ollama = Ollama(chat.server, **machine)

    answer = chat.open(models={"window": chosen}).ask(model=model)

    assert ollama.windows[chat.sent[0]["model"]] == chat.gateway.window(model) == window
    assert (chat.sent[0]["model"] != "qwen3:8b", answer.usage.model) == (is_copy, model)
    assert chat.sent[0]["max_tokens"] <= window
    assert chat.gateway.takes_tools(model)


@pytest.mark.parametrize("machine", [{"capabilities": ["completion"]}, {"most": 4096}])
def test_an_ollama_model_with_no_tools_or_no_room_gets_the_compact_dialect(chat, machine):
    Ollama(chat.server, **machine)
    assert not chat.open().gateway.takes_tools(QWEN)


@pytest.mark.parametrize(("fits", "cause"), [(5000, "more system memory"), (1 << 20, "read-only")])
def test_a_small_window_that_cannot_be_raised_is_refused_before_any_call(chat, fits, cause):
    Ollama(chat.server, fits=fits)
    if cause == "read-only":
        chat.server.pages["/api/create"] = raw({"error": "read-only file system"}, 500)

    stop = halt(chat.open(), model=QWEN)

    assert (stop.mechanism, chat.sent) == ("provider_refused", [])
    assert all(words in stop.sentence for words in ("4,096 tokens", cause, "OLLAMA_CONTEXT_LENGTH=32768"))


def vllm(window):
    def answer(seen):
        asked, prompt = seen.body["max_tokens"], len(seen.text) // 4
        if asked > window:
            said = f"max_tokens={asked} cannot be greater than max_model_len=max_total_tokens={window}. "
            said += f"Please request fewer output tokens. (parameter=max_tokens, value={asked})"
        elif asked + prompt > window:
            said = f"This model's maximum context length is {window} tokens. However, you requested {asked} output "
            said += f"tokens and your prompt contains at least {prompt} input tokens."
        else:
            return say("ok")
        return raw({"error": {"message": said, "type": "BadRequestError", "param": "max_tokens", "code": 400}}, 400)

    return answer


@pytest.mark.parametrize("window", [4096, 16_384, 32_768])
def test_vllms_limit_is_learned_from_one_refusal(chat, window):
    long = Prompt(text="some words " * 700)
    chat.open(vllm(window))

    assert chat.ask(long).reply.text == chat.ask(long, job="builder/other/1").reply.text == "ok"

    assert (len(chat.sent), chat.gateway.window("scripted")) == (3, window)


def test_vllms_limit_is_read_from_its_list_of_models(chat):
    listed = [{"id": "other", "max_model_len": 4096}, {"id": "scripted", "max_model_len": 16_384}]
    chat.server.pages["/v1/models"] = {"object": "list", "data": listed}
    assert chat.open(vllm(16_384)).ask().reply.text == "ok"
    assert len(chat.sent) == 1


def test_a_prompt_that_leaves_vllm_no_room_is_condensed(chat):
    with pytest.raises(Overflow) as caught:
        chat.open(vllm(8192)).ask(Prompt(text="some words " * 3000), Reply(text="Yes."), Prompt(text="Go on."))
    assert caught.value.window == 8192


def test_llama_cpp_is_asked_again_once_it_has_loaded_its_model(chat):
    loading = raw({"error": {"code": 503, "message": "Loading model", "type": "unavailable_error"}}, 503)
    answers = iter([loading, {"default_generation_settings": {"n_ctx": 12_288}}])
    chat.server.pages["/props"] = lambda _: next(answers)
    chat.open().ask()
    assert (chat.gateway.window("scripted"), chat.notes.mechanisms) == (12_288, ["server_error"])
