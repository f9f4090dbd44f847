"""Resolves a model's name to its server and its API key."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import urlsplit

from makegood.core.errors import Halt, UsageError
from makegood.core.settings import ModelSettings
from makegood.models.local import is_local

RELAY = "relay"


@dataclass(frozen=True)
class Provider:
    name: str
    url: str
    url_variable: str
    key_variables: tuple[str, ...]
    # What `default_model` picks. A provider without one needs no key.
    usual_model: str | None = None


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",), "claude-sonnet-5-5"
        ),
        Provider("openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), "gpt-6.2-sol"),
        Provider(
            "google",
            "https://generativelanguage.googleapis.com",
            "GOOGLE_GEMINI_BASE_URL",
            ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
            "gemini-3.8-flash",
        ),
        Provider(
            "openrouter",
            "https://openrouter.ai/api/v1",
            "OPENROUTER_BASE_URL",
            ("OPENROUTER_API_KEY",),
            "anthropic/claude-sonnet-5.5",
        ),
        Provider("ollama", "http://localhost:11434/v1", "OLLAMA_BASE_URL", ("OLLAMA_API_KEY",)),
    )
}
COMPATIBLE = Provider("compatible", "", "", ("MAKEGOOD_API_KEY",))
KEY_VARIABLES = tuple(name for provider in (*PROVIDERS.values(), COMPATIBLE) for name in provider.key_variables)


@dataclass(frozen=True)
class Route:
    name: str  # as the operator wrote it
    provider: Provider
    model: str  # as the server knows it
    url: str

    @property
    def redirected(self) -> bool:
        return self.url != self.provider.url

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_private
        except ValueError:
            return "." not in host or host.endswith((".local", ".internal", ".lan"))

    def key_variable(self, environ: Mapping[str, str]) -> str:
        names = self.provider.key_variables
        return next((name for name in names if environ.get(name, "").strip()), names[0])

    def key(self, environ: Mapping[str, str]) -> str | None:
        variable = self.key_variable(environ)
        key = environ.get(variable, "").strip()
        if not key and self.provider.usual_model:
            raise Halt("provider_auth", f"{self.name} needs a key. Set {variable} in the environment.")
        if not (key.isascii() and key.isprintable()):
            raise Halt("provider_auth", f"{variable} holds characters that no key has. Copy the key again.")
        return key or None


def split_name(name: str) -> tuple[Provider, str]:
    prefix, colon, model = name.strip().partition(":")
    provider = PROVIDERS.get(prefix.strip().lower()) if colon else None
    return (provider, model.strip()) if provider else (COMPATIBLE, name.strip())


def find_route(name: str, settings: ModelSettings, environ: Mapping[str, str]) -> Route:
    check_model(name, settings)
    provider, model = split_name(name)
    redirected = provider in (COMPATIBLE, split_name(settings.default or "")[0])
    url = (redirected and settings.base_url) or environ.get(provider.url_variable, "").strip() or provider.url
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    if provider.name == "anthropic":  # its SDK adds the version
        url = url.removesuffix("/messages").removesuffix("/v1")
    elif provider.name == "ollama" and not url.endswith("/v1"):
        url += "/v1"
    if not _is_url(url):
        raise Halt(
            "provider_refused", f"{provider.url_variable} must be an address that starts with http:// or https://."
        )
    return Route(name, provider, model, url)


def check_model(name: str, settings: ModelSettings) -> None:
    if name == RELAY or is_local(name, settings):
        return
    provider, model = split_name(name)
    if not model:
        example = f"{provider.name}:{provider.usual_model or 'qwen3:8b'}" if name.strip() else "ollama:qwen3:8b"
        raise UsageError(f"{name!r} names no model. Write it like {example}.")
    if settings.base_url and not _is_url(settings.base_url.strip()):
        raise UsageError("The base URL must start with http:// or https://, like http://localhost:8080/v1.")
    if settings.base_url and "@" in urlsplit(settings.base_url).netloc:
        raise UsageError("The base URL is stored, so it must hold no password. Put the key in MAKEGOOD_API_KEY.")
    if provider is not COMPATIBLE or settings.base_url:
        return
    prefix, colon, rest = model.partition(":")
    near = get_close_matches(prefix.lower(), PROVIDERS, n=1)
    guess = f" Did you mean {near[0]}:{rest or 'NAME'}?" if near else ""
    trouble = f"{prefix!r} is not a provider." if colon else f"{name!r} names no provider."
    raise UsageError(
        f"{trouble}{guess} Use --model PROVIDER:NAME with one of {', '.join(PROVIDERS)}; "
        "or add --base-url URL for an OpenAI-compatible server; or use --model local, or --model relay."
    )


def default_model(environ: Mapping[str, str]) -> str | None:
    for provider in PROVIDERS.values():
        if provider.usual_model and any(environ.get(name, "").strip() for name in provider.key_variables):
            return f"{provider.name}:{provider.usual_model}"
    return None


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and text.isprintable()
    except ValueError:
        return False
