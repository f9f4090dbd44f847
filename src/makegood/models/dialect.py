"""Detects a server with a small context or no tool support, whose model needs the compact dialect."""

import re
from collections.abc import Mapping

from makegood.models.faults import Fault
from makegood.models.providers import Route

# The tool dialect's prompts and schemas alone would take a third of this.
SMALL_CONTEXT_TOKENS = 8192
_ANSWER_SECONDS = 3
_NO_TOOLS = re.compile(
    r"(not|n't) support (tools|tool[ _](use|call)|function[ _]call)|support tool use|--jinja|enable-auto-tool-choice"
    r"|\b(tools|tool[ _](use|call\w*)|function[ _]call\w*)\W{1,3}((is|are) )?(not (supported|enabled)|unsupported)"
    r"|unsupported param(eter)?\W+tools\b"
)


def is_refusal_of_tools(fault: Fault) -> bool:
    return bool(_NO_TOOLS.search(fault.body))


def describes_itself_as_small(route: Route, key: str | None) -> bool:
    """Reads llama.cpp's /props page. Other servers have no such page, so the answer for them is False."""
    import httpx2

    from makegood.models.client import connecting

    headers = {"authorization": f"Bearer {key}"} if key else {}
    url = f"{route.url.removesuffix('/v1')}/props"
    try:
        props = httpx2.get(url, headers=headers, timeout=_ANSWER_SECONDS, **connecting(route)).json()
    except (httpx2.HTTPError, ValueError):
        return False
    context = _field(props, "default_generation_settings", "n_ctx")
    is_small = isinstance(context, int) and 0 < context <= SMALL_CONTEXT_TOKENS
    return is_small or _field(props, "chat_template_caps", "supports_tools") is False


def _field(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else None
    return value
