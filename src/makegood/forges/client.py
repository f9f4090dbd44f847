"""Calls a forge's API. The token goes to that server alone, and every fault becomes a sentence."""

import json
import time
from collections.abc import Iterator
from typing import Any, TypeVar

import httpx2
from pydantic import TypeAdapter, ValidationError

from makegood.core.errors import UsageError
from makegood.core.text import count, one_line, printable
from makegood.forges.logins import Login, how_to_log_in

T = TypeVar("T")

_SECONDS = 30
_MOST_BYTES = 50_000_000
_MOST_REDIRECTS = 3
_MOST_PAGES = 100


class ForgeError(UsageError):
    def __init__(self, sentence: str, status: int | None = None) -> None:
        super().__init__(printable(sentence))
        self.status = status  # None if no answer came


class Client:
    def __init__(self, login: Login, api: str) -> None:
        self._login = login
        self._api = api
        self._host = login.root.host

    def call(self, shape: type[T], method: str, path: str, body: dict[str, str] | None = None) -> T:
        return self._read(shape, self._send(method, httpx2.URL(self._api + path), body)[1])

    def pages(self, shape: type[list[T]], path: str, **query: str | int) -> Iterator[T]:
        """Reads each page when it is needed. The server says whether there is another, but not where it is."""
        for page in range(1, _MOST_PAGES + 1):
            response, data = self._send("GET", httpx2.URL(self._api + path, params={**query, "page": page}), None)
            yield from self._read(shape, data)
            if not ("next" in response.links or response.headers.get("x-next-page")):
                return
        raise ForgeError(f"{self._host} has more than {_MOST_PAGES} pages of {path}, which is too many to read.")

    def _send(self, method: str, url: httpx2.URL, body: dict[str, str] | None) -> tuple[httpx2.Response, bytes]:
        for _ in range(_MOST_REDIRECTS + 1):
            response, data = self._exchange(method, url, body)
            if response.is_success:
                return response, data
            if not (moved := response.next_request):
                raise self._refusal(response, data)
            # A renamed repository is found by a redirect, but only on the same server.
            if (moved.url.scheme, moved.url.netloc) != (url.scheme, url.netloc) or moved.method != method:
                there = self._hidden(f"{moved.url.scheme}://{moved.url.netloc.decode()}")
                sentence = f"{self._host} redirects to {there}, which makegood does not follow. Use the new address."
                raise ForgeError(sentence, response.status_code)
            url = moved.url
        raise ForgeError(f"{self._host} redirects too many times.", response.status_code)

    def _exchange(self, method: str, url: httpx2.URL, body: dict[str, str] | None) -> tuple[httpx2.Response, bytes]:
        headers = {"Accept": "application/json", "User-Agent": "makegood"}
        if self._login.token:
            headers["Authorization"] = f"Bearer {self._login.token}"
        data = bytearray()
        try:
            with httpx2.stream(method, url, headers=headers, json=body, timeout=_SECONDS) as response:
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > _MOST_BYTES:
                        raise ForgeError(f"{self._host} sent an answer that is too large.", response.status_code)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            reason = self._hidden(str(error)) or type(error).__name__
            raise ForgeError(f"{self._host} cannot be reached: {reason.rstrip('.')}.") from None
        return response, bytes(data)

    def _read(self, shape: type[T], data: bytes) -> T:
        try:
            return TypeAdapter(shape).validate_json(data)
        except ValidationError:
            raise ForgeError(f"{self._host} did not answer as its API should. Is the address right?", 200) from None

    def _refusal(self, response: httpx2.Response, data: bytes) -> ForgeError:
        status, login, said = response.status_code, self._login, self._hidden(_message(data))
        log_in = how_to_log_in(login.kind, login.root)
        if status == 429 or (status == 403 and "rate limit" in said.lower()):
            higher = "" if login.token else f" The limit is higher with a login. {log_in}"
            sentence = f"{self._host}'s rate limit is reached. Try again {_when(response.headers)}.{higher}"
        elif status in (401, 403) and not login.token:
            sentence = f"{self._host} needs a login. {log_in}"
        elif status == 401:
            sentence = f"{self._host} refused the token from {login.source}. {log_in}"
        elif status in (404, 410):
            unseen = f"the token from {login.source} cannot see it." if login.token else f"it needs a login. {log_in}"
            sentence = f"{self._host} did not find it ({status}): it does not exist, or {unseen}"
        else:
            sentence = f"{self._host} answered {status}: {said.rstrip('.') or response.reason_phrase}."
        return ForgeError(sentence, status)

    def _hidden(self, text: str) -> str:
        return one_line(text.replace(self._login.token, "[token]") if self._login.token else text, 300)


def _message(data: bytes) -> str:
    try:
        body = json.loads(data)
    except ValueError:
        return ""
    parts = [body.get(key) for key in ("message", "error", "errors")] if isinstance(body, dict) else []
    return ": ".join(map(_words, filter(None, parts)))


def _words(part: Any) -> str:
    if isinstance(part, list):
        return "; ".join(map(_words, part))
    return str(part.get("message", part) if isinstance(part, dict) else part)


def _when(headers: httpx2.Headers) -> str:
    wait, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", headers.get("ratelimit-reset", ""))
    if not (wait.isdecimal() or reset.isdecimal()):
        return "later"
    seconds = int(wait) if wait.isdecimal() else int(reset) - int(time.time())
    return f"in {count(max(1, -(-seconds // 60)), 'minute')}"
