"""The providers' own SDKs must take the proxy for their server."""

import json
import socket
import threading
from contextlib import suppress

import anthropic
import httpx2
import openai
import pytest
from google import genai

from makegood.agents.outside.history import as_stored
from makegood.core.messages import Call, Prompt, Reply, Result, ToolSpec, Usage
from makegood.models.proxy import Asked, Rejected, serve

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
CALL = Call(id="c1", name="bash", arguments={"command": 'echo "é"\n\ndata: [DONE]'})
REPLY = Reply(text="Looking.", calls=(CALL,))
PATCH = Call(id="c2", name="apply_patch", arguments={"input": "*** Begin Patch\n"})
PATCHING = Reply(calls=(PATCH, Call(id="c3", name="notes__add", arguments={})))
HISTORY = (Prompt(text="Go."), REPLY, Result(call="c1", name="bash", text="é"))
ASKED = Asked("Be brief.", HISTORY, (ToolSpec(name="bash", description="", parameters=SCHEMA),))


@pytest.fixture
def proxy():
    """Its address, and what it was asked."""
    asked = []

    def answer(request):
        asked.append(request)
        if request.system == "Too long.":
            raise Rejected("context_length_exceeded", "prompt is too long")
        return PATCHING if request.system == "Patch." else REPLY, Usage(
            model="m", input_tokens=30, cached_tokens=10, output_tokens=5
        )

    def admit():
        with suppress(OSError):
            while True:
                serve(listener.accept()[0], answer, lambda name, arguments: name)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=admit, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", asked
        listener.shutdown(socket.SHUT_RDWR)


def test_chat_completions_go_round_whole_and_streamed(proxy):
    url, asked = proxy
    chat = openai.OpenAI(base_url=f"{url}/v1", api_key="none").chat.completions
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]
    options = {"model": "any", "tools": [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]}

    with chat.stream(messages=messages, **options) as stream:
        streamed = stream.get_final_completion()
    messages += [streamed.choices[0].message.to_dict(), {"role": "tool", "tool_call_id": "c1", "content": "é"}]
    whole = chat.create(messages=messages, **options)

    assert asked[-1] == ASKED
    for completion in (streamed, whole):
        assert (completion.choices[0].finish_reason, completion.usage.total_tokens) == ("tool_calls", 35)
    with pytest.raises(openai.BadRequestError, match="too long") as refused:
        chat.create(messages=[{"role": "system", "content": "Too long."}], **options)
    assert (refused.value.code, len(asked)) == ("context_length_exceeded", 3)


def test_anthropics_messages_go_round_whole_and_streamed(proxy):
    url, asked = proxy
    client = anthropic.Anthropic(base_url=url, api_key="none").messages
    messages = [{"role": "user", "content": "Go."}]
    options = {"model": "any", "max_tokens": 9, "system": "Be brief."}
    options["tools"] = [{"name": "bash", "input_schema": SCHEMA}, {"name": "web_search", "type": "web_search_20250305"}]

    with client.stream(messages=messages, **options) as stream:
        streamed = stream.get_final_message()
    messages.append({"role": "assistant", "content": [block.to_dict() for block in streamed.content]})
    messages.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "é"}]})
    whole = client.create(messages=messages, **options)

    assert asked[-1] == ASKED
    for message in (streamed, whole):
        assert (message.stop_reason, message.usage.input_tokens, message.usage.output_tokens) == ("tool_use", 20, 5)


def test_responses_go_round_whole_and_streamed(proxy):
    url, asked = proxy
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none").responses
    items = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Go."}]
    options = {"model": "any", "tools": [{"type": "function", "name": "bash", "parameters": SCHEMA}]}
    options["tools"].append({"type": "web_search"})

    with client.stream(input=items, **options) as stream:
        said = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
        streamed = stream.get_final_response()
    items += [{"type": "reasoning", "summary": []}, *(item.to_dict() for item in streamed.output)]
    items.append({"type": "function_call_output", "call_id": "c1", "output": "é"})
    whole = client.create(input=items, **options)

    assert asked[-1] == ASKED
    assert said == whole.output_text == "Looking."
    for response in (streamed, whole):
        assert json.loads(response.output[1].arguments) == CALL.arguments
        assert (response.usage.total_tokens, response.usage.input_tokens_details.cached_tokens) == (35, 10)


def test_a_tool_of_free_text_or_in_a_namespace_is_a_plain_function_to_the_model(proxy):
    url, asked = proxy
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none").responses
    grammar = {"type": "grammar", "syntax": "lark", "definition": "start: hunk+"}
    notes = {"type": "namespace", "name": "notes", "tools": [{"type": "function", "name": "add"}]}
    items = [{"type": "additional_tools", "role": "developer", "tools": [notes]}, {"role": "user", "content": "Go."}]
    options = {"model": "any", "instructions": "Patch."}
    options["tools"] = [{"type": "custom", "name": "apply_patch", "format": grammar}]

    with client.stream(input=items, **options) as stream:
        streamed = stream.get_final_response()
    items += [item.to_dict() for item in streamed.output]
    output = [{"type": "input_text", "text": "Done."}, {"type": "input_image", "image_url": "data:,"}]
    items.append({"type": "custom_tool_call_output", "call_id": "c2", "output": output})
    whole = client.create(input=items, **options)

    for patch, note in (streamed.output, whole.output):
        assert (patch.type, patch.input) == ("custom_tool_call", "*** Begin Patch\n")
        assert (note.type, note.namespace, note.name) == ("function_call", "notes", "add")
    result = Result(call="c2", name="apply_patch", text="Done.\n[input_image left out]")
    assert asked[-1].messages == (Prompt(text="Go."), PATCHING, result)
    patcher, noter = asked[-1].tools
    assert (patcher.parameters["required"], noter.name) == (["input"], "notes__add")
    assert "start: hunk+" in patcher.description


def test_responses_tell_of_a_request_that_does_not_fit(proxy):
    url, asked = proxy
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none").responses
    options = {"model": "any", "instructions": "Too long.", "input": "Go."}

    with pytest.raises(openai.BadRequestError) as refused:
        client.create(**options)
    *_, last = client.create(**options, stream=True)

    assert refused.value.code == last.response.error.code == "context_length_exceeded"
    assert (last.type, len(asked)) == ("response.failed", 2)


def gemini(url):
    return genai.Client(api_key="none", vertexai=False, http_options={"base_url": url})


def test_geminis_contents_go_round_whole_and_streamed(proxy):
    url, asked = proxy
    contents = [{"role": "user", "parts": [{"text": "Go."}]}]
    tools = [{"function_declarations": [{"name": "bash", "parameters_json_schema": SCHEMA}]}, {"google_search": {}}]
    options = {"model": "any", "config": {"system_instruction": "Be brief.", "tools": tools}}
    result = {"function_response": {"id": "c1", "name": "bash", "response": {"output": "é"}}}

    with gemini(url) as client:
        (streamed,) = client.models.generate_content_stream(contents=contents, **options)
        contents += [streamed.candidates[0].content, {"role": "user", "parts": [result]}]
        whole = client.models.generate_content(contents=contents, **options)
        assert asked[-1] == ASKED
        too_long = {"model": "any", "contents": "Go.", "config": {"system_instruction": "Too long."}}
        with pytest.raises(genai.errors.ClientError, match=r"400 INVALID_ARGUMENT.*too long"):
            client.models.generate_content(**too_long)
        with pytest.raises(genai.errors.ClientError, match=r"400 INVALID_ARGUMENT.*too long"):
            list(client.models.generate_content_stream(**too_long))

    assert len(asked) == 4
    for response in (streamed, whole):
        assert (response.function_calls[0].args, response.usage_metadata.total_token_count) == (CALL.arguments, 35)


def test_geminis_calls_without_ids_get_back_the_ids_that_they_were_stored_with(proxy):
    url, asked = proxy
    ls, pwd = ({"function_call": {"name": "bash", "args": {"command": command}}} for command in ("ls", "pwd"))
    one, two = ({"function_response": {"name": "bash", "response": {key: "x"}}} for key in ("output", "error"))
    turn = [
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, ls]},
        {"role": "model", "parts": [pwd]},
        {"role": "user", "parts": [one, two]},
    ]
    transcript = []
    for number in range(3):  # the agent has dropped the first of three equal turns
        calls = [Call(id=f"{each}{number}", name="bash", arguments={"command": each}) for each in ("ls", "pwd")]
        transcript.append(Reply(reasoning="Unsent.", calls=calls))
        transcript.append(Result(call=f"ls{number}", name="bash", text="x"))
        transcript.append(Result(call=f"pwd{number}", name="bash", text='{"error": "x"}'))

    with gemini(url) as client:
        client.models.generate_content(model="any", contents=turn * 2)

    assert as_stored(asked[0].messages, transcript) == tuple(transcript[3:])


def test_geminis_own_schemas_become_json_schemas(proxy):
    url, asked = proxy
    names = {"type": "ARRAY", "min_items": 1, "items": {"type": "STRING", "nullable": True}}
    theirs = {"type": "OBJECT", "properties": {"file_names": names}}
    config = {"tools": [{"function_declarations": [{"name": "read", "parameters": theirs}]}], "response_schema": theirs}

    with gemini(url) as client:
        client.models.generate_content(model="any", contents="Go.", config=config)

    names = {"type": "array", "minItems": 1, "items": {"type": ["string", "null"]}}
    ours = {"type": "object", "properties": {"file_names": names}}
    assert asked[0].tools[0].parameters == ours
    assert json.loads(asked[0].system.partition("schema: ")[2]) == ours


def test_token_counts_titles_and_lists_of_models_reach_no_model(proxy):
    url, asked = proxy
    openais = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
    anthropics = anthropic.Anthropic(base_url=url, api_key="none")
    text = "word " * 800
    messages = [{"role": "user", "content": text}]
    title = {"type": "json_schema", "schema": {"type": "object", "properties": {"title": {"type": "string"}}}}

    with gemini(url) as client:
        counts = [client.models.count_tokens(model="any", contents=text).total_tokens]
    counts.append(openais.responses.input_tokens.count(model="any", input=text).input_tokens)
    counts.append(anthropics.messages.count_tokens(model="any", messages=messages).input_tokens)
    with pytest.raises(openai.BadRequestError, match="no title"):
        openais.responses.create(model="any", input=text, text={"format": title | {"name": "title"}}, stream=True)
    with pytest.raises(anthropic.BadRequestError, match="no title"):
        anthropics.messages.create(model="any", max_tokens=9, messages=messages, output_config={"format": title})
    with pytest.raises(openai.NotFoundError, match="/v1/responses"):
        openais.models.list()

    assert counts == [pytest.approx(1000, abs=20)] * 3
    assert not asked


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("chat/completions", b"{", 400),
        ("chat/completions", b"[]", 400),
        ("chat/completions", b'{"messages": [7]}', 400),
        ("messages", b'{"messages": [{"role": "user", "content": [{}]}]}', 400),
        ("responses", b"{}", 400),
        ("responses", b'{"input": [{"type": "function_call"}], "stream": true}', 400),
        ("responses", b'{"input": "Go on.", "previous_response_id": "resp_1"}', 400),
        ("responses/input_tokens", b'{"input": 7}', 400),
        ("models/any:generateContent", b'{"contents": [{"parts": [{"functionResponse": {}}]}]}', 400),
        ("models/any:countTokens", b"{}", 400),
        ("models/any:embedContent", b"{}", 404),
        ("embeddings", b"{}", 404),
    ],
)
def test_what_cannot_be_read_is_refused_and_reaches_no_model(proxy, path, body, status):
    url, asked = proxy
    response = httpx2.post(f"{url}/v1/{path}", content=body, trust_env=False)
    assert (response.status_code, asked) == (status, [])
    assert response.json()["error"]["message"]
