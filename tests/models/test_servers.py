"""Named servers, a gateway's headers, and the three clouds. Each login is made up, and answered by our own server."""

import base64
import json
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from support.asking import CLAUDE, KEY, halt
from support.server import Server, call, error, say, stream

from makegood.core.errors import Halt
from makegood.core.settings import ModelSettings
from makegood.models import is_priced
from makegood.models.providers import find_route

WRITE = call("write_file", path="a.py")
SECRET = "made-up-gateway-secret"
TOKEN = "made-up-short-lived-token"
PART = {"functionCall": {"name": "write_file", "args": {"path": "a.py"}}}
GEMINI = stream({"candidates": [{"content": {"role": "model", "parts": [PART]}, "finishReason": "STOP"}]})
RESPONSE = {"id": "resp_1", "model": "m", "created_at": 1, "output": [], "status": "in_progress"}
MADE = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "write_file", "arguments": ""}
RESPONSES = stream(
    {"type": "response.created", "response": RESPONSE},
    {"type": "response.output_item.added", "output_index": 0, "item": MADE},
    {"type": "response.function_call_arguments.delta", "item_id": "fc_1", "delta": '{"path": "a.py"}'},
    {"type": "response.completed", "response": RESPONSE | {"status": "completed"}},
)


def test_each_named_server_gets_its_own_key_and_headers_and_no_other(chat, monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", SECRET)
    with Server() as gpu, Server() as company:
        servers = {
            "my_gpu": {"url": gpu.url, "key_variable": "GATEWAY_KEY", "price": {"input": 1, "output": 1}},
            "company": {"url": company.url, "provider": "anthropic", "headers": {"x-pass": "a ${GATEWAY_KEY}"}},
        }
        chat.open(models={"servers": servers, "headers": {"x-team": "search"}})

        priced = chat.ask(model="my-gpu:qwen3:8b").usage.usd
        chat.ask(model="company:claude-sonnet-5-5")
        chat.ask()

    (first,), (second,), (third,) = gpu.seen(), company.seen(), chat.server.seen()
    assert (first.body["model"], first.headers["authorization"], priced > 0) == ("qwen3:8b", f"Bearer {SECRET}", True)
    assert (second.path, second.headers["x-pass"], second.headers["x-api-key"]) == ("/v1/messages", f"a {SECRET}", None)
    assert [seen.headers["x-team"] for seen in (first, second, third)] == [None, None, "search"]
    assert KEY not in f"{first.headers}{second.headers}"


def test_headers_go_to_the_default_models_provider_and_not_to_another(chat):
    chat.open(models={"default": CLAUDE, "headers": {"x-team": "search"}})
    chat.ask(model=CLAUDE)
    chat.ask(model="openai:gpt-4.1")
    assert [seen.headers["x-team"] for seen in chat.server.seen()] == ["search", None]


def test_a_headers_variable_must_be_set_and_is_never_stored(chat, monkeypatch):
    models = {"headers": {"x-pass": "${GATEWAY_KEY}"}}
    monkeypatch.delenv("GATEWAY_KEY", raising=False)
    assert "Set GATEWAY_KEY" in halt(chat.open(models=models)).sentence

    monkeypatch.setenv("GATEWAY_KEY", SECRET)
    chat.open(error(500, "oops", f"Got {SECRET}"), say(SECRET), models=models).ask()
    assert SECRET not in repr([chat.notes.faults, chat.notes.replies])


@pytest.fixture
def cloud(chat, monkeypatch, tmp_path):
    """A machine that is signed in to all three. No library is left to look for a login of its own."""
    url = chat.server.anthropic_url
    private = rsa.generate_private_key(65537, 1024).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "a@example.com", "project_id": "shop"}
    (tmp_path / "account.json").write_text(
        json.dumps(account | {"private_key": private.decode(), "token_uri": f"{url}/google-token"})
    )
    chat.server.pages["/google-token"] = {"access_token": TOKEN, "expires_in": 3600}
    chat.server.pages["/azure-token"] = {"access_token": TOKEN, "expires_on": "4102444800", "token_type": "Bearer"}
    variables = {
        "AWS_REGION": "eu-west-1",
        "AWS_ACCESS_KEY_ID": "MADEUPID",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json"),
        "GOOGLE_CLOUD_PROJECT": "shop",
        "GOOGLE_CLOUD_LOCATION": "europe-west4",
        "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
        "IDENTITY_ENDPOINT": f"{url}/azure-token",
        "IDENTITY_HEADER": "made-up",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return chat


def sign_out(monkeypatch):
    for variable in ("AWS_BEARER_TOKEN_BEDROCK", "AZURE_OPENAI_API_KEY"):
        monkeypatch.delenv(variable)


VERTEX = "projects/shop/locations/europe-west4/publishers"
CLOUDS = [
    ("bedrock:anthropic.claude-sonnet-5-5", WRITE, "/anthropic/v1/messages"),
    ("bedrock:openai.gpt-5.5", RESPONSES, "/openai/v1/responses"),
    ("bedrock:qwen.qwen3-coder-next", WRITE, "/v1/chat/completions"),
    ("azure:gpt-6.2-sol", RESPONSES, "/openai/v1/responses"),
    ("azure:our-deployment", WRITE, "/openai/v1/chat/completions"),
    ("azure:claude-sonnet-5-5", WRITE, "/anthropic/v1/messages"),
    ("vertex:claude-sonnet-5-5", WRITE, f"/v1/{VERTEX}/anthropic/models/claude-sonnet-5-5:streamRawPredict"),
    ("vertex:gemini-3.8-flash", GEMINI, f"/v1beta1/{VERTEX}/google/models/gemini-3.8-flash:streamGenerateContent"),
]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("model", "step", "path"), CLOUDS)
def test_a_cloud_is_called_with_the_machines_login(cloud, monkeypatch, model, step, path):
    sign_out(monkeypatch)

    answer = cloud.open(step, models={"base_url": None, "effort": "low"}).ask(model=model)

    (seen,) = cloud.server.seen()
    assert (answer.reply.calls[0].arguments, seen.path.partition("?")[0]) == ({"path": "a.py"}, path)
    assert '"low"' in json.dumps(seen.body).lower()
    token = seen.headers["authorization"].removeprefix("Bearer ")
    if model.startswith("bedrock"):
        signed = base64.b64decode(token.removeprefix("bedrock-api-key-")).decode()
        assert "MADEUPID" in signed
        assert "eu-west-1" in signed
    else:
        assert token == TOKEN
    assert not {"x-api-key", "api-key", "x-goog-api-key"} & {name.lower() for name in seen.headers}
    assert KEY not in str(seen.headers)


@pytest.mark.parametrize(("model", "step", "path"), CLOUDS[:6])
def test_a_clouds_own_key_needs_no_extra(cloud, monkeypatch, model, step, path):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK" if "bedrock" in model else "AZURE_OPENAI_API_KEY", SECRET)
    for module in ("aws_bedrock_token_generator", "azure.identity"):
        monkeypatch.setitem(sys.modules, module, None)

    cloud.open(step, models={"base_url": None}).ask(model=model)

    (seen,) = cloud.server.seen()
    assert SECRET in str(seen.headers)
    assert KEY not in str(seen.headers)


def test_without_the_extra_or_a_login_the_stop_says_what_to_type(cloud, monkeypatch, tmp_path):
    sign_out(monkeypatch)
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "none"))
    cloud.open(models={"base_url": None})

    for model, advice in (("azure:a", "[azure]"), ("bedrock:a", "aws sso login"), ("vertex:a", "gcloud auth")):
        stop = halt(cloud, model=model)
        assert (stop.mechanism, advice in stop.sentence) == ("provider_auth", True), stop.sentence
    assert cloud.sent == []


def test_a_token_that_a_cloud_echoes_is_not_stored(cloud):
    cloud.open(error(403, "permission_error", f"{TOKEN} may not."), models={"base_url": None})
    assert "[key] may not" in halt(cloud, model="vertex:claude-sonnet-5-5").sentence


@pytest.mark.parametrize(
    ("model", "environ", "url"),
    [
        ("bedrock:a", {"AWS_DEFAULT_REGION": "us-east-1"}, "https://bedrock-mantle.us-east-1.api.aws"),
        ("vertex:a", {}, "https://aiplatform.googleapis.com"),
        ("vertex:a", {"GOOGLE_CLOUD_LOCATION": "us-east5"}, "https://us-east5-aiplatform.googleapis.com"),
        ("azure:a", {"AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com/openai/v1/"}, "https://r.openai.azure.com"),
        ("azure:a", {"AZURE_OPENAI_ENDPOINT": "https://r.example/openai/deployments/a/chat?v=1"}, "https://r.example"),
    ],
)
def test_a_clouds_address_comes_from_its_usual_variables(model, environ, url):
    assert find_route(model, ModelSettings(), environ).url == url


@pytest.mark.parametrize(("model", "variable"), [("bedrock:a", "AWS_REGION"), ("azure:a", "AZURE_OPENAI_ENDPOINT")])
def test_a_missing_address_names_its_variable(model, variable):
    with pytest.raises(Halt, match=variable):
        find_route(model, ModelSettings(), {})


@pytest.mark.parametrize("model", [CLOUDS[0][0], CLOUDS[3][0], CLOUDS[6][0], CLOUDS[7][0]])
def test_a_clouds_models_have_prices(model):
    assert is_priced(model, ModelSettings())


def test_beside_a_base_url_a_name_like_a_clouds_is_still_that_servers(chat):
    chat.open().ask(model="azure:gpt-5")
    assert (chat.server.seen()[0].path, chat.sent[0]["model"]) == ("/v1/chat/completions", "azure:gpt-5")
