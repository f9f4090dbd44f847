"""Prices tokens from the table that ships in genai-prices. Nothing is fetched."""

from functools import cache
from typing import TYPE_CHECKING

from makegood.core.settings import ModelSettings
from makegood.models.local import is_local
from makegood.models.providers import RELAY, Name, Provider, split_name
from makegood.views.charter import RoughCost

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo


_LISTED_UNDER = {"bedrock": "aws", "vertex": "google"}


def is_priced(name: str, settings: ModelSettings) -> bool:
    return reports_cost(split_name(name, settings).provider) or estimate_usd(name, settings, 1, 0, 1) is not None


def reports_cost(provider: Provider) -> bool:
    return provider.name == "openrouter"


def rough_usd(rough: RoughCost, settings: ModelSettings) -> float | None:
    # A thousandth is priced and scaled up: some models charge more for a very long request, and a run is many short.
    parts = (rough.input_tokens // 1000, rough.cached_tokens // 1000, rough.output_tokens // 1000)
    usd = estimate_usd(settings.for_role("builder"), settings, *parts)
    return None if usd is None else usd * 1000


def estimate_usd(
    name: str,
    settings: ModelSettings,
    input_tokens: int,
    cached_tokens: int,
    output_tokens: int,
    written_tokens: int = 0,
) -> float | None:
    """The input includes the tokens that were read from the cache, and those written to it."""
    if name == RELAY:
        return None
    if is_local(name, settings):
        return 0.0
    split = split_name(name, settings)
    cached_tokens = min(cached_tokens, input_tokens)
    if not (split.server and split.server.price) and _listing(split.provider, split.model):
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=input_tokens,
            cache_read_tokens=cached_tokens,
            cache_write_tokens=min(written_tokens, input_tokens - cached_tokens),
            output_tokens=output_tokens,
        )
        return float(calc_price(usage, split.model, provider_id=_listed_under(split.provider)).total_price)
    if price := split.price(settings):
        cached_price = price.input if price.cached is None else price.cached
        fresh_tokens = input_tokens - cached_tokens
        return (fresh_tokens * price.input + cached_tokens * cached_price + output_tokens * price.output) / 1e6
    return 0.0 if split.provider.name == "ollama" else None


def listed_window(name: Name) -> int | None:
    listing = _listing(name.provider, name.model)
    return listing.context_window if listing else None


@cache
def _listing(provider: Provider, model: str) -> "ModelInfo | None":
    if provider.is_self_hosted:
        return None  # there, a name may be any model at any price
    from genai_prices import Usage, calc_price

    try:
        return calc_price(Usage(input_tokens=1, output_tokens=1), model, provider_id=_listed_under(provider)).model
    except LookupError:
        return None


def _listed_under(provider: Provider) -> str:
    return _LISTED_UNDER.get(provider.name, provider.name)
