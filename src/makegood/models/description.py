"""Asks a self-hosted server about its model: the size of its context window, and whether it takes tools."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from makegood.models.errors import parse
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


@dataclass(frozen=True)
class Description:
    window: int | None = None
    takes_tools: bool = True  # and has room for them
    model: str | None = None  # the name to ask for, if it is another


def is_refusal_of_tools(fault: Fault) -> bool:
    return bool(_NO_TOOLS.search(fault.words))


class Pages:
    """The pages of a server that lie beside its chat API."""

    def __init__(self, route: Route) -> None:
        import httpx2

        from makegood.models.client import connecting

        self.route = route
        headers = httpx2.Headers({"authorization": f"Bearer {route.key}"} if route.key else {})
        headers.update(route.headers)
        self._client = httpx2.Client(base_url=route.url.removesuffix("/v1"), headers=headers, **connecting(route))

    def close(self) -> None:
        self._client.close()

    def read(self, path: str, body: Mapping[str, Any] | None = None, seconds: float = _ANSWER_SECONDS) -> Any:
        """The page's JSON, also that of an error; None if it has none. Raises Fault if the server is not there."""
        import httpx2

        try:
            return parse(self._client.request("POST" if body else "GET", path, json=body, timeout=seconds).content)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise Fault("unreachable", f"could not be reached at {self.route.host}", str(error)) from None
        except httpx2.HTTPError:
            return None


def llama_cpp(pages: Pages) -> Description | None:
    props = pages.read("/props")
    if value_at(props, "error", "type") == "unavailable_error":
        raise Fault("server_error", "is loading its model")
    window = number_at(props, "default_generation_settings", "n_ctx")
    has_tools = value_at(props, "chat_template_caps", "supports_tools") is not False
    if not window:
        return None if has_tools else Description(takes_tools=False)
    return Description(window, has_tools and window > SMALL_CONTEXT_TOKENS)


def listed(pages: Pages) -> Description:
    """vLLM and SGLang give each model's window in their list of models."""
    models = value_at(pages.read("/v1/models"), "data")
    own = [each for each in models if value_at(each, "id") == pages.route.model] if isinstance(models, list) else []
    return Description(number_at(own[0], "max_model_len") if own else None)


def value_at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def number_at(value: Any, *path: str) -> int | None:
    number = value_at(value, *path)
    return number if isinstance(number, int) and number > 0 else None
