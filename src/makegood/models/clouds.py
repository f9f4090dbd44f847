"""Finds the address of Bedrock, Vertex or Azure, and gets a short-lived token from this machine's login to it."""

import logging
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from makegood.core.errors import Halt
from makegood.models.extras import install_command
from makegood.models.faults import Fault

Environ = Mapping[str, str]
Token = Callable[[], str]  # gives one that is valid now


def address(cloud: str, environ: Environ) -> str:
    if cloud == "bedrock":
        return f"https://bedrock-mantle.{_aws_region(environ)}.api.aws"
    if cloud == "vertex":
        location = vertex_location(environ)
        if location in ("us", "eu"):
            return f"https://aiplatform.{location}.rep.googleapis.com"
        return f"https://{'' if location == 'global' else f'{location}-'}aiplatform.googleapis.com"
    example = "https://NAME.openai.azure.com"
    raise Halt("provider_refused", f"Set AZURE_OPENAI_ENDPOINT to your resource's address, such as {example}.")


def vertex_project(environ: Environ) -> str:
    return _setting(environ, "GOOGLE_CLOUD_PROJECT")


def vertex_location(environ: Environ) -> str:
    return _setting(environ, "GOOGLE_CLOUD_LOCATION", default="global")


def _aws_region(environ: Environ) -> str:
    return _setting(environ, "AWS_REGION", default=environ.get("AWS_DEFAULT_REGION", ""))


def _setting(environ: Environ, variable: str, default: str = "") -> str:
    value = environ.get(variable, "").strip() or default.strip()
    if not re.fullmatch(r"[a-z0-9:-]+(\.[a-z]+:[a-z0-9-]+)?", value):  # it becomes part of an address
        raise Halt("provider_refused", f"Set {variable} in the environment, in lower-case letters, digits and dashes.")
    return value


def _aws(environ: Environ) -> Token:
    from aws_bedrock_token_generator import provide_token

    region = _aws_region(environ)
    return lambda: str(provide_token(region))


def _google(environ: Environ) -> Token:
    import google.auth
    from google.auth.transport.requests import Request

    credentials, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])

    def token() -> str:
        if not credentials.valid:
            credentials.refresh(Request())  # type: ignore[no-untyped-call]
        return str(credentials.token)

    return token


def _azure(environ: Environ) -> Token:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    logging.getLogger("azure").addHandler(logging.NullHandler())  # or it would print over the live view
    return get_bearer_token_provider(DefaultAzureCredential(), "https://ai.azure.com/.default")


@dataclass(frozen=True)
class _Cloud:
    open: Callable[[Environ], Token]
    advice: str


CLOUDS = {
    "bedrock": _Cloud(_aws, "Sign in with `aws sso login`, or put a Bedrock key in AWS_BEARER_TOKEN_BEDROCK."),
    "vertex": _Cloud(_google, "Sign in with `gcloud auth application-default login`."),
    "azure": _Cloud(_azure, "Sign in with `az login`, or put the resource's key in AZURE_OPENAI_API_KEY."),
}


class Login:
    def __init__(self, cloud: str, environ: Environ) -> None:
        self._cloud = cloud
        self._environ = environ
        self._token: Token | None = None
        self._lock = threading.Lock()

    def token(self) -> str:
        """May block, so it is called on a job's thread. Raises Fault or Halt."""
        with self._lock:
            try:
                self._token = self._token or CLOUDS[self._cloud].open(self._environ)
                return self._token()
            except Halt:
                raise
            except ImportError:
                sentence = f"With no key, makegood uses this machine's login to {self._cloud}, which needs an extra"
                raise Halt("provider_auth", f"{sentence}: {install_command(self._cloud)}") from None
            except Exception as error:  # each library has many exceptions, with no common base
                raise Fault("auth", "could not sign in", str(error)) from None
