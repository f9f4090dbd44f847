"""Resolves a model's name to its server, its API key and its headers."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple
from urllib.parse import urlsplit

from makegood.core.errors import Halt, UsageError
from makegood.core.settings import ModelSettings, Price, ProviderName, Server
from makegood.models import clouds
from makegood.models.local import is_local

RELAY = "relay"
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)  # in a header's value


@dataclass(frozen=True)
class Provider:
    name: ProviderName
    url: str  # a cloud's depends on the account
    url_variable: str
    key_variables: tuple[str, ...]
    # What `default_model` picks. A provider without one needs no key.
    usual_model: str | None = None

    @property
    def is_cloud(self) -> bool:
        return self.name in clouds.CLOUDS

    @property
    def is_self_hosted(self) -> bool:
        return self.name in ("compatible", "ollama")


PROVIDERS: dict[str, Provider] = {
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
        Provider("bedrock", "", "AWS_BEDROCK_BASE_URL", ("AWS_BEARER_TOKEN_BEDROCK",)),
        Provider("vertex", "", "GOOGLE_VERTEX_BASE_URL", ()),
        Provider("azure", "", "AZURE_OPENAI_ENDPOINT", ("AZURE_OPENAI_API_KEY",)),
    )
}
COMPATIBLE = Provider("compatible", "", "", ("MAKEGOOD_API_KEY",))
KEY_VARIABLES = tuple(name for provider in (*PROVIDERS.values(), COMPATIBLE) for name in provider.key_variables)


class Name(NamedTuple):
    """A model's name, taken apart."""

    provider: Provider
    model: str  # as the server knows it
    server: Server | None = None  # if the operator named one

    def price(self, settings: ModelSettings) -> Price | None:
        return (self.server and self.server.price) or settings.price

    def window(self, settings: ModelSettings) -> int | None:
        return (self.server and self.server.window) or (settings.window if self.provider.is_self_hosted else None)


@dataclass(frozen=True)
class Route:
    name: str  # as the operator wrote it
    provider: Provider
    model: str  # as the server knows it
    url: str
    key_variable: str | None = None  # where its key belongs
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)

    @property
    def redirected(self) -> bool:
        return self.url != self.provider.url and not self.provider.is_cloud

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

    @property
    def speaks_anthropic(self) -> bool:
        return self.provider.name == "anthropic" or (self.provider.is_cloud and "claude" in self.model)

    @property
    def speaks_google(self) -> bool:
        return self.provider.name in ("google", "vertex") and not self.speaks_anthropic

    @property
    def signs_in(self) -> bool:
        """Whether it uses this machine's login to a cloud."""
        return self.provider.is_cloud and not self.key


def split_name(name: str, settings: ModelSettings) -> Name:
    prefix, colon, model = (part.strip() for part in name.partition(":"))
    if colon and (server := settings.servers.get(prefix.lower().replace("-", "_"))):
        return Name(PROVIDERS.get(server.provider, COMPATIBLE), model, server)
    provider = PROVIDERS.get(prefix.lower()) if colon else None
    # Gateways have models named like `azure:gpt-5`, so beside a base URL such a name is that server's.
    if not provider or (provider.is_cloud and settings.base_url):
        return Name(COMPATIBLE, name.strip())
    return Name(provider, model)


def find_route(name: str, settings: ModelSettings, environ: Mapping[str, str]) -> Route:
    """Raises Halt if the environment lacks what the server needs."""
    check_model(name, settings)
    provider, model, server = split_name(name, settings)
    if server:
        # It is sent no key of a provider's, unless it names that variable.
        url, variable, headers, needs_key = server.url, server.key_variable, server.headers, bool(server.key_variable)
    else:
        default = split_name(settings.default or "", settings)
        is_default = provider is COMPATIBLE or (provider is default.provider and not default.server)
        url = (is_default and settings.base_url) or environ.get(provider.url_variable, "").strip() or provider.url
        variables = sorted(provider.key_variables, key=lambda variable: not environ.get(variable, "").strip())
        variable, headers = next(iter(variables), None), settings.headers if is_default else {}
        needs_key = bool(provider.usual_model)
    url = _base_of(url or clouds.address(provider.name, environ), provider)
    key = _read(variable, environ, name if needs_key else None) if variable else ""
    filled = {key: VARIABLE.sub(lambda found: _read(found[1], environ, name), text) for key, text in headers.items()}
    return Route(name, provider, model, url, variable, key or None, filled)


def secret_variables(settings: ModelSettings) -> list[str]:
    """The variables that the settings name, for keys and in headers."""
    servers = settings.servers.values()
    values = [
        value for headers in (settings.headers, *(each.headers for each in servers)) for value in headers.values()
    ]
    return [*filter(None, (each.key_variable for each in servers)), *VARIABLE.findall(" ".join(values))]


def _read(variable: str, environ: Mapping[str, str], needed_by: str | None) -> str:
    key = environ.get(variable, "").strip()
    if needed_by and not key:
        raise Halt("provider_auth", f"{needed_by} needs a key. Set {variable} in the environment.")
    if not (key.isascii() and key.isprintable()):
        raise Halt("provider_auth", f"{variable} holds characters that no key has. Copy the key again.")
    return key


def _base_of(url: str, provider: Provider) -> str:
    """The address without the parts that people paste and that the SDK adds."""
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    if provider.name == "anthropic":
        url = url.removesuffix("/messages").removesuffix("/v1")
    elif provider.is_cloud:
        url = re.sub(r"(/(openai|anthropic)(/(v1|deployments|responses)\b.*)?|/v1|/api/projects/.*)$", "", url)
    elif provider.name == "ollama" and not url.endswith("/v1"):
        url += "/v1"
    if not _is_url(url):
        raise Halt(
            "provider_refused", f"{provider.url_variable} must be an address that starts with http:// or https://."
        )
    return url


def check_model(name: str, settings: ModelSettings) -> None:
    if name == RELAY or is_local(name, settings):
        return
    provider, model, server = split_name(name, settings)
    if not model:
        example = f"{name.partition(':')[0].strip()}:{provider.usual_model or 'NAME'}"
        raise UsageError(f"{name!r} names no model. Write it like {example if name.strip() else 'ollama:qwen3:8b'}.")
    if settings.base_url and not _is_url(settings.base_url.strip()):
        raise UsageError("The base URL must start with http:// or https://, like http://localhost:8080/v1.")
    if settings.base_url and "@" in urlsplit(settings.base_url).netloc:
        raise UsageError("The base URL is stored, so it must hold no password. Put the key in MAKEGOOD_API_KEY.")
    if provider is not COMPATIBLE or server or settings.base_url:
        return
    known = [*PROVIDERS, *settings.servers]
    prefix, colon, rest = model.partition(":")
    near = get_close_matches(prefix.lower(), known, n=1)
    guess = f" Did you mean {near[0]}:{rest or 'NAME'}?" if near else ""
    trouble = f"{prefix!r} is not a provider." if colon else f"{name!r} names no provider."
    raise UsageError(
        f"{trouble}{guess} Use --model PROVIDER:NAME with one of {', '.join(known)}; "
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
