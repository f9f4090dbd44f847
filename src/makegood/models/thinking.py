"""Says how a model is to think, in each provider's own terms."""

from collections.abc import Mapping
from typing import Any

from makegood.core.messages import Request
from makegood.models.exchange import Exchange
from makegood.models.providers import Route

Settings = dict[str, Any]  # pydantic-ai's

# Older Claude models take a budget of up to 16,384 tokens for their thinking, which the reply's limit must exceed.
_ROOM_FOR_A_BUDGET = 20_000


def thinking_settings(
    route: Route, profile: Mapping[str, Any], request: Request, exchange: Exchange
) -> dict[str, Settings]:
    """The settings, each under the name by which `Quirks` learns that a server refuses it."""
    effort, refused = exchange.effort, exchange.learned
    takes_a_budget = route.speaks_anthropic and not profile.get("anthropic_supports_adaptive_thinking")
    asked: dict[str, Settings] = {}
    if effort and not (takes_a_budget and exchange.reply_tokens < _ROOM_FOR_A_BUDGET):
        # pydantic-ai leaves the setting out for a model that it does not know, such as an Azure deployment.
        is_unknown = route.provider.is_self_hosted or (route.provider.is_cloud and not profile.get("supports_thinking"))
        asked["effort"] = {"openai_reasoning_effort" if is_unknown else "thinking": effort}
    if route.provider.is_self_hosted and request.form and not effort:
        # The compact dialect's replies are short, and thinking would use them up.
        off = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
        asked["effort"] = {"extra_body": off}
    elif profile.get("supports_thinking"):
        asked["summary"] = {"thinking_summary": True}  # so that a thinking model is heard from
    if route.speaks_anthropic and profile.get("anthropic_binds_thinking_blocks"):
        # Condensing and a change of tools make earlier thinking stale. Anthropic then drops those blocks alone.
        config = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        asked["binding"] = {"anthropic_thinking": config | ({} if "summary" in refused else {"display": "summarized"})}
    asked = {name: settings for name, settings in asked.items() if refused.isdisjoint({name, "thinking"})}
    return asked and asked | {"thinking": {}}
