"""Checks models.headers and models.servers. Their values are stored, so a key can only be named by its variable."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from makegood.core.errors import UsageError
from makegood.models.providers import PROVIDERS, VARIABLE
from makegood.runtime.project_settings import looks_like_a_key

USE_ENVIRONMENT = (
    "Settings are stored, so they never hold a key. Put it in the environment: "
    "MAKEGOOD_API_KEY for a base_url, or the provider's own variable."
)
SERVER = re.compile(r"models\.servers\.([^.]+)\.(.+)")
HEADER = re.compile(r"models\.(?:servers\.[^.]+\.)?headers\.(.+)")

_TAKEN = {*PROVIDERS, "compatible", "local", "relay", "acp"}
_OURS = ("host", "content-length", "content-type", "transfer-encoding", "connection", "x-makegood-job")
_SECRET_HEADER = re.compile(r"key|secret|token|passw|credential|auth|cookie")


def header(name: str, value: object) -> str | None:
    """Checks the header and returns its value, or None to unset it."""
    if not re.fullmatch(r"[a-z0-9_-]+", name):
        raise UsageError("is no name for a header. Use letters, digits and dashes.")
    if name in _OURS:
        raise UsageError("is set by makegood itself.")
    if not isinstance(value, str | int | float):
        raise UsageError("should be text.")
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    if text == "none":
        return None
    if not (text and text.isascii() and text.isprintable()):
        raise UsageError("should be one line of plain ASCII text.")
    if re.search(r"\$[{A-Z_]", VARIABLE.sub("", text)):
        raise UsageError("names a variable in a way that makegood does not read. Write it like ${GATEWAY_KEY}.")
    is_named_a_key = _SECRET_HEADER.search(name) and not VARIABLE.search(text)
    if is_named_a_key or looks_like_a_key(VARIABLE.sub("", text)):
        raise UsageError('looks like a key. Settings are stored, so name its variable: "Bearer ${GATEWAY_KEY}".')
    return text


def checked(server: str, setting: str, value: object) -> object:
    if server in _TAKEN or not re.fullmatch(r"[a-z]\w*", server, re.ASCII):
        raise UsageError("needs another name for its server: a word that is not a provider's, such as `gpu`.")
    if setting == "key_variable" and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(value)):
        raise UsageError("should be the name of a variable in capitals, such as GPU_KEY, and not the key itself.")
    return url(str(value)) if setting == "url" else value


def url(text: str) -> str:
    if re.search("[@?#]", text):
        raise UsageError(f"must have no user name, password or query. {USE_ENVIRONMENT}")
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", text):
            return text
    raise UsageError("should be a URL such as http://localhost:8080/v1.")
