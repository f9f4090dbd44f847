"""Formats costs, counts and times for people to read."""

import time
from collections.abc import Mapping

from makegood.core.messages import Spend
from makegood.core.text import count


def dollars(usd: float) -> str:
    return "under $0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def short(number: int) -> str:
    if number >= 999_500:
        return f"{number / 1e6:.1f}".removesuffix(".0") + "M"
    return f"{number / 1e3:.0f}k" if number >= 10_000 else f"{number:,}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


def cost(spend: Spend, seconds: float) -> str:
    money = "price unknown" if spend.usd is None else f"{dollars(spend.usd)} at list prices"
    fresh = spend.input_tokens - spend.cached_tokens
    tokens = f"{fresh:,} fresh, {spend.cached_tokens:,} cached and {spend.output_tokens:,} output tokens"
    estimated = " (estimated: not every reply came with a count)" if spend.estimated else ""
    return f"{count(spend.requests, 'request')} in {duration(seconds)}; {money}\n{tokens}{estimated}"


def cost_by_role(by_role: Mapping[str, Spend]) -> list[str]:
    width = max(map(len, by_role), default=0)
    return [
        f"{role:<{width}}  {count(spend.requests, 'request'):>12}  {short(spend.tokens):>6} tokens"
        + ("" if spend.usd is None else f"  {dollars(spend.usd)}")
        for role, spend in by_role.items()
    ]
