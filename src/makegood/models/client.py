"""The HTTP client under every SDK. It sees each request and reply as bytes, whoever the provider is."""

import json
import ssl
import time
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from pydantic_core import to_json

from makegood.models.errors import error_in, parse, read_error
from makegood.models.exchange import Exchange, current
from makegood.models.faults import Fault
from makegood.models.providers import Route
from makegood.models.quirks import Quirks
from makegood.models.streams import StreamRepair, as_events

CONNECT_SECONDS = 10
# Many servers close an idle connection after 5 s, and a request sent just as it closed would be lost.
IDLE_SECONDS = 4
LONGEST_ERROR_BYTES = 100_000
LONGEST_LINE_BYTES = 20_000_000
# OpenAI's SDK adds headers from OpenAI's environment variables to every request. Other servers get only these.
_PLAIN_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent", "x-makegood-job")
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


def connecting(route: Route) -> dict[str, Any]:
    """httpx's options for this server."""
    # Loading the system's certificates is slow. Plain HTTP needs none, and gets a context that trusts nobody.
    plain = route.url.startswith("http://")
    # The environment's proxy settings are not used for a server on this machine or a private network.
    return {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else True, "trust_env": not route.local}


class Client(httpx2.AsyncClient):
    def __init__(self, route: Route, quirks: Quirks) -> None:
        # The gateway enforces every other deadline.
        timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
        limits = httpx2.Limits(max_connections=None, keepalive_expiry=IDLE_SECONDS)
        super().__init__(timeout=timeout, limits=limits, **connecting(route))
        self._quirks = quirks
        self._route = route

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        exchange = current.get()
        request = self._adapted(request, exchange)
        exchange.sent, exchange.heard_at = request.content, time.monotonic()
        try:
            # A redirect would take the request, and its key, to a server that we were not given.
            response = await super().send(request, stream=True, follow_redirects=False)
        except httpx2.HTTPError as error:
            unreachable = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            exchange.fault = (
                Fault("unreachable", f"could not be reached at {request.url.netloc.decode()}", str(error))
                if unreachable
                else Fault("cut_stream", "dropped the connection", str(error))
            )
            raise
        if not response.is_success:
            exchange.fault = read_error(response.status_code, response.headers, await _error_body(response))
            raise exchange.fault
        headers = {"content-type": "text/event-stream"}
        return httpx2.Response(200, headers=headers, stream=_Events(response, exchange), request=request)

    def _adapted(self, request: httpx2.Request, exchange: Exchange) -> httpx2.Request:
        request.headers = self._authorized(request.headers, exchange.token)
        request.extensions["timeout"] = self.timeout.as_dict()  # an SDK's own would cut off a long thought
        if not (self._quirks.learned or exchange.earlier_details):
            return request
        body = json.loads(request.content)
        for message in body["messages"] if exchange.earlier_details else ():
            if (calls := message.get("tool_calls")) and calls[0]["id"] in exchange.earlier_details:
                message["reasoning_details"] = exchange.earlier_details[calls[0]["id"]]
        self._quirks.rewrite(body)
        del request.headers["content-length"]
        return httpx2.Request(
            "POST", request.url, headers=request.headers, content=to_json(body), extensions=request.extensions
        )

    def _authorized(self, headers: httpx2.Headers, token: str | None) -> httpx2.Headers:
        route = self._route
        borrows_sdk = not (route.provider.name == "openai" or route.speaks_anthropic or route.speaks_google)
        if borrows_sdk:
            headers = httpx2.Headers({name: value for name, value in headers.items() if name in _PLAIN_HEADERS})
        for name in () if route.key else _KEY_HEADERS:
            headers.pop(name, None)
        if bearer := token or (borrows_sdk and route.key):
            headers["authorization"] = f"Bearer {bearer}"
        headers.update(route.headers)
        return headers


async def _error_body(response: httpx2.Response) -> str:
    body = b""
    try:
        async for piece in response.aiter_bytes():
            body += piece
            if len(body) > LONGEST_ERROR_BYTES:
                break
    except httpx2.HTTPError:
        pass  # the status says enough
    finally:
        await response.aclose()
    return body.decode(errors="replace")


class _Events(httpx2.AsyncByteStream):
    """Yields well-formed events from a response of any content type, or raises a fault."""

    def __init__(self, response: httpx2.Response, exchange: Exchange) -> None:
        self._response = response
        self._pieces = response.aiter_bytes()
        self._exchange = exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self._exchange.ended:  # the SDK reads past the end, so that the connection can be reused
            async for piece in self._pieces:
                yield piece
            return
        try:
            async for event in self._events():
                yield event
        except Fault as fault:
            self._exchange.fault = fault
            raise
        except httpx2.HTTPError as error:
            self._exchange.fault = Fault("cut_stream", "dropped the connection", str(error))
            raise

    async def _events(self) -> AsyncIterator[bytes]:
        repair = StreamRepair(self._exchange)
        other = bytearray()
        streamed = False
        async for line in self._lines():
            field, _, data = line.partition(b":")
            if field in (b"data", b"error") and (text := data.decode(errors="replace").strip()):
                streamed = True
                yield repair.mend(text if field == b"data" else json.dumps({"error": parse(text) or text}))
            elif field not in (b"", b"data", b"event", b"id", b"retry"):
                other += line
                if len(other) > LONGEST_LINE_BYTES:
                    raise Fault("endless", "sent a reply without end")
        body = other.decode(errors="replace").strip()
        whole = parse(body)
        if error_in(whole) and not (isinstance(whole, dict) and whole.get("choices")):
            raise read_error(200, self._response.headers, body)
        if body and not streamed:
            if not (events := as_events(whole)):
                raise Fault("unreadable_reply", "sent something that is not a reply", read_error(200, {}, body).detail)
            self._exchange.mended["not_streamed"] = "the reply came in one piece"
            for event in events:
                yield repair.mend(json.dumps(event))

    async def _lines(self) -> AsyncIterator[bytes]:
        """Splits bytes, not text: Unicode has line breaks that the protocol does not, and JSON may hold them."""
        pending = bytearray()
        async for piece in self._pieces:
            self._exchange.pinged_at = time.monotonic()
            pending += piece
            if b"\n" in piece:
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    yield bytes(line).removeprefix(b"\xef\xbb\xbf").rstrip(b"\r")
            if len(pending) > LONGEST_LINE_BYTES:
                raise Fault("endless", "sent a line without end")
        yield bytes(pending)

    async def aclose(self) -> None:
        await self._response.aclose()
