"""Builds the pydantic-ai model for each provider. Each import takes about a second, so it is done only when needed."""

import re
from collections.abc import Mapping
from typing import Any, cast

from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile

from makegood.models.client import Client
from makegood.models.clouds import vertex_location, vertex_project
from makegood.models.providers import Route

_ALWAYS = {
    # Otherwise pydantic-ai puts invisible characters into source text that looks like a model's special tokens.
    "may_tokenize_special_tokens_in_content": False,
    # Its warning would be printed over the live view. A model that is gone gets a stop of its own.
    "deprecation": None,
}
# Where a stream counts usage more than once, the counts are running totals.
_CHAT = _ALWAYS | {"openai_chat_streaming_repeats_usage_totals": True}
# The SDKs insist on a key, and would look for another provider's. `Client` leaves this one out.
_NO_KEY = "none"

Built = tuple[Model, dict[str, Any]]  # the model, and the settings for all of its requests


def build_model(route: Route, client: Client, environ: Mapping[str, str]) -> Built:
    if route.speaks_anthropic:
        return _anthropic(route, client, environ)
    if route.speaks_google:
        return _google(route, client, environ)
    build = {"openai": _openai, "azure": _openai, "openrouter": _openrouter, "bedrock": _bedrock}
    return build.get(route.provider.name, _compatible)(route, client)


def _profile(*layers: Any) -> ModelProfile:
    return cast(ModelProfile, {name: value for layer in layers for name, value in (layer or {}).items()})


def _anthropic(route: Route, client: Client, environ: Mapping[str, str]) -> Built:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    sdk = _anthropic_sdk(route, client, environ)
    model = AnthropicModel(route.model, provider=AnthropicProvider(anthropic_client=sdk), profile=_profile(_ALWAYS))
    return model, {
        "anthropic_cache_instructions": True,
        "anthropic_cache_tool_definitions": True,
        "anthropic_cache_messages": True,
        # Otherwise a long file is held back until it is whole, and the silence looks like a stall.
        "anthropic_eager_input_streaming": True,
    }


def _anthropic_sdk(route: Route, client: Client, environ: Mapping[str, str]) -> Any:
    import anthropic

    key = route.key or _NO_KEY
    options: dict[str, Any] = {"http_client": client, "max_retries": 0}
    match route.provider.name:
        case "bedrock":
            return anthropic.AsyncAnthropicBedrockMantle(api_key=key, base_url=f"{route.url}/anthropic", **options)
        case "azure":
            return anthropic.AsyncAnthropicFoundry(api_key=key, base_url=f"{route.url}/anthropic", **options)
        case "vertex":
            options |= {"project_id": vertex_project(environ), "region": vertex_location(environ)}
            return anthropic.AsyncAnthropicVertex(access_token=key, base_url=f"{route.url}/v1", **options)
    return anthropic.AsyncAnthropic(api_key=key, base_url=route.url, **options)


def _openai_sdk(route: Route, client: Client) -> Any:
    from openai import AsyncOpenAI

    url = route.url + {"azure": "/openai/v1", "bedrock": "/v1"}.get(route.provider.name, "")
    return AsyncOpenAI(api_key=route.key or _NO_KEY, base_url=url, http_client=client, max_retries=0)


def _openai(route: Route, client: Client) -> Built:
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    kind = AzureProvider if route.provider.name == "azure" else OpenAIProvider
    provider = kind(openai_client=_openai_sdk(route, client))
    # Only the Responses API gives summaries of reasoning, and gives some models tools and reasoning together.
    # A proxy may lack it, and so is asked for it only where nothing else works.
    known = provider.model_profile(route.model) or {}
    needs_it = known.get("openai_chat_function_tools_require_reasoning_off") or re.search("codex|-pro", route.model)
    if needs_it or (known.get("openai_supports_reasoning") and not route.redirected):
        responses = OpenAIResponsesModel(route.model, provider=provider, profile=_profile(_ALWAYS))
        return responses, {"cache": True, "openai_store": False}
    return OpenAIChatModel(route.model, provider=provider, profile=_profile(_CHAT)), {"cache": True}


def _bedrock(route: Route, client: Client) -> Built:
    if not route.model.startswith("openai.") or "safeguard" in route.model:
        return _compatible(route, client)
    from pydantic_ai.models.bedrock_mantle import BedrockMantleResponsesModel
    from pydantic_ai.providers.bedrock_mantle import BedrockMantleProvider

    provider = BedrockMantleProvider(openai_client=_openai_sdk(route, client))
    return BedrockMantleResponsesModel(route.model, provider=provider, profile=_profile(_ALWAYS)), {
        "openai_store": False
    }


def _google(route: Route, client: Client, environ: Mapping[str, str]) -> Built:
    from google.oauth2.credentials import Credentials
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    key = route.key or _NO_KEY
    provider: GoogleProvider | GoogleCloudProvider
    if route.provider.name == "vertex":
        provider = GoogleCloudProvider(
            credentials=Credentials(key),  # type: ignore[no-untyped-call]
            project=vertex_project(environ),
            location=vertex_location(environ),
            base_url=route.url,
            http_client=client,
        )
    else:
        provider = GoogleProvider(api_key=key, base_url=route.url, http_client=client)
    return GoogleModel(route.model, provider=provider, profile=_profile(_ALWAYS)), {}


def _openrouter(route: Route, client: Client) -> Built:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    provider = OpenRouterProvider(openai_client=_openai_sdk(route, client))
    return OpenRouterModel(route.model, provider=provider, profile=_profile(_CHAT)), {
        "openrouter_cache_instructions": True,
        "openrouter_cache_tool_definitions": True,
        "openrouter_cache_messages": True,
    }


def _compatible(route: Route, client: Client) -> Built:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    provider = OpenAICompatibleProvider(route.provider.name, openai_client=_openai_sdk(route, client))
    plain = {"openai_chat_supports_max_completion_tokens": False, "openai_supports_strict_tool_definition": False}
    # A model's name says nothing reliable about a self-hosted server, so no profile is inferred from it.
    return OpenAIChatModel(route.model, provider=provider, profile=lambda _: _profile(_CHAT, plain)), {}
