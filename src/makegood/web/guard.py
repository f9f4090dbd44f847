"""Admits a request only at a loopback name, from no other site's page, and (except for /static) with the token."""

import re
import secrets
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "frame-src http://localhost:* http://127.0.0.1:*; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NO_TOKEN = (
    "This needs the token in the link that `makegood serve` printed. Open that link; each start prints a new one. "
    "A program sends it as `Authorization: Bearer TOKEN`."
)


class Guard:
    def __init__(self, app: ASGIApp, token: str, refuse: Callable[[Request, int, str], Response]) -> None:
        self._app = app
        self._token = token
        self._refuse = refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        cookie = f"makegood-{scope['server'][1]}"  # a browser shares cookies among a host's ports
        refusal = self._refusal(request, cookie)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if not refusal and self._is_token(request.query_params.get("token")):
                    headers.append("Set-Cookie", f"{cookie}={self._token}; Path=/; HttpOnly; SameSite=Lax")
            await send(message)

        await (self._refuse(request, *refusal) if refusal else self._app)(scope, receive, send_guarded)

    def _refusal(self, request: Request, cookie: str) -> tuple[int, str] | None:
        headers = request.headers
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not _LOOPBACK.fullmatch(host):
            return 403, "The dashboard answers only at 127.0.0.1 and localhost."
        # An app in a preview is on another port, which a browser counts as the same site.
        foreign = headers.get("sec-fetch-site") in ("same-site", "cross-site")
        if origin not in (None, f"http://{host}") or (foreign and headers.get("sec-fetch-dest") != "document"):
            return 403, "The dashboard takes no requests from other sites' pages."
        if request.scope["path"].startswith("/static/"):
            return None
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if self._is_token(bearer.strip() if scheme.lower() == "bearer" else request.query_params.get("token")):
            return None
        if not self._is_token(request.cookies.get(cookie)):
            return 401, _NO_TOKEN
        if request.method not in ("GET", "HEAD") and not origin:
            return 403, "A change needs the dashboard's own Origin, or the token as `Authorization: Bearer TOKEN`."
        return None

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self._token.encode())
