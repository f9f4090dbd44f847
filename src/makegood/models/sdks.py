"""Builds the pydantic-ai model for each provider. Each import takes about a second, so it is done only when needed."""

from typing import Any, cast

from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile

from makegood.models.client import Client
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


def build_model(route: Route, key: str | None, client: Client) -> Built:
    build = {"anthropic": _anthropic, "openai": _openai, "google": _google, "openrouter": _openrouter}
    return build.get(route.provider.name, _compatible)(route, key or _NO_KEY, client)


def _profile(*layers: Any) -> ModelProfile:
    return cast(ModelProfile, {name: value for layer in layers for name, value in (layer or {}).items()})


def _anthropic(route: Route, key: str, client: Client) -> Built:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    sdk = AsyncAnthropic(api_key=key, base_url=route.url, http_client=client, max_retries=0)
    model = AnthropicModel(route.model, provider=AnthropicProvider(anthropic_client=sdk), profile=_profile(_ALWAYS))
    return model, {
        "anthropic_cache_instructions": True,
        "anthropic_cache_tool_definitions": True,
        "anthropic_cache_messages": True,
        # Otherwise a long file is held back until it is whole, and the silence looks like a stall.
        "anthropic_eager_input_streaming": True,
    }


def _openai_sdk(route: Route, key: str, client: Client) -> Any:
    from openai import AsyncOpenAI

    return AsyncOpenAI(api_key=key, base_url=route.url, http_client=client, max_retries=0)


def _openai(route: Route, key: str, client: Client) -> Built:
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=_openai_sdk(route, key, client))
    # OpenAI gives these models tools and reasoning together only through its Responses API.
    known = provider.model_profile(route.model) or {}
    if known.get("openai_chat_function_tools_require_reasoning_off") or "codex" in route.model or "-pro" in route.model:
        responses = OpenAIResponsesModel(route.model, provider=provider, profile=_profile(_ALWAYS))
        return responses, {"cache": True, "openai_store": False}
    return OpenAIChatModel(route.model, provider=provider, profile=_profile(_CHAT)), {"cache": True}


def _google(route: Route, key: str, client: Client) -> Built:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(api_key=key, base_url=route.url, http_client=client)
    return GoogleModel(route.model, provider=provider, profile=_profile(_ALWAYS)), {}


def _openrouter(route: Route, key: str, client: Client) -> Built:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    provider = OpenRouterProvider(openai_client=_openai_sdk(route, key, client))
    return OpenRouterModel(route.model, provider=provider, profile=_profile(_CHAT)), {
        "openrouter_cache_instructions": True,
        "openrouter_cache_tool_definitions": True,
        "openrouter_cache_messages": True,
    }


def _compatible(route: Route, key: str, client: Client) -> Built:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    provider = OpenAICompatibleProvider(route.provider.name, openai_client=_openai_sdk(route, key, client))
    plain = {"openai_chat_supports_max_completion_tokens": False, "openai_supports_strict_tool_definition": False}
    # A model's name says nothing reliable about a self-hosted server, so no profile is inferred from it.
    return OpenAIChatModel(route.model, provider=provider, profile=lambda _: _profile(_CHAT, plain)), {}
