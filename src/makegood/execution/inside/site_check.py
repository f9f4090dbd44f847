"""Fetches an app's front page, and the scripts and styles that it names."""

import http.client
import urllib.error
import urllib.request
from email.message import Message
from html.parser import HTMLParser
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from .app import AppFailure

_SECONDS = 15
_BYTES = 5_000_000


class _Assets(HTMLParser):
    def __init__(self, base: str) -> None:
        super().__init__()
        self._base = base
        self.urls: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: (value or "").strip() for name, value in attrs}
        is_linked = tag == "link" and {"stylesheet", "modulepreload"} & set(values.get("rel", "").lower().split())
        if tag == "base":
            self._base = urljoin(self._base, values.get("href", ""))
        elif address := values.get("src" if tag == "script" else "href" if is_linked else ""):
            self.urls.append(urljoin(self._base, address))


class _Client(urllib.request.HTTPRedirectHandler):
    """Talks to the app and to nothing else, wherever a page or a redirect points."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._opener = urllib.request.build_opener(
            self, urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )

    def redirect_request(self, req: Any, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        self._require_local(newurl)
        return super().redirect_request(req, fp, code, msg, headers, newurl)

    def get(self, url: str) -> tuple[str, Message, bytes]:
        self._require_local(url)
        path = url.removeprefix(self._origin)
        request = urllib.request.Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers={"Accept": "text/html,*/*"})
        try:
            with self._opener.open(request, timeout=_SECONDS) as response:
                if response.status != 200:
                    raise AppFailure(f"{path} answered {response.status}, not 200.")
                return response.url, response.headers, response.read(_BYTES)
        except urllib.error.HTTPError as error:
            raise AppFailure(f"{path} answered {error.code}, not 200.") from None
        except (OSError, http.client.HTTPException) as error:
            raise AppFailure(f"{path} gave no HTTP answer: {error}.") from None

    def _require_local(self, url: str) -> None:
        port = urlsplit(self._origin).port
        if urlsplit(url)[:2] not in [("http", f"{host}:{port}") for host in ("127.0.0.1", "localhost", "[::1]")]:
            raise AppFailure(f"The page needs {url}, but there is no network: serve it from the app itself.")


def check_site(origin: str) -> bool:
    """Raise AppFailure with everything that does not load. Return whether the front page is HTML."""
    client = _Client(origin)
    url, headers, body = client.get(origin + "/")
    if "Content-Type" in headers and headers.get_content_type() != "text/html":
        return False
    assets = _Assets(url)
    try:
        assets.feed(body.decode(errors="replace"))
    except ValueError as error:
        raise AppFailure(f"The page names an address that is not valid: {error}.") from None
    failures = []
    for asset in dict.fromkeys(url for url in assets.urls if not url.startswith("data:")):
        try:
            if client.get(asset)[1].get_content_type() == "text/html":
                failures.append(f"{asset.removeprefix(origin)} answered with an HTML page, not a script or a style.")
        except AppFailure as failure:
            failures.append(str(failure))
    if failures:
        raise AppFailure(" ".join(failures))
    return True
