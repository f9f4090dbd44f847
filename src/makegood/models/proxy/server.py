"""Serves one HTTP request from a sandbox, on a socket that is already connected. No port is opened on the host."""

import json
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from makegood.core.messages import Reply, Request, Usage
from makegood.core.text import one_line
from makegood.models.proxy import chat, gemini, messages, responses
from makegood.models.proxy.protocol import TOO_LONG, Asked, Json, Protocol, Rejected
from makegood.models.tokens import estimate_tokens

Answering = Callable[[Asked], tuple[Reply, Usage]]
Calling = Callable[[str, Json], str]  # calls one of the job's own tools by name

_LONGEST_BYTES = 32 * 1024 * 1024
_EVENTS = "text/event-stream"
_PROTOCOLS: dict[str, Protocol] = {
    "/chat/completions": chat,
    "/messages": messages,
    "/responses": responses,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}
_COUNTERS: dict[str, tuple[Protocol, Callable[[int], Json]]] = {
    "/messages/count_tokens": (messages, messages.count),
    "/responses/input_tokens": (responses, responses.count),
    ":countTokens": (gemini, gemini.count),
}
# The API's version, and the model, which Gemini's format names before the colon.
_PREFIX = re.compile(r"^/v1(alpha|beta)?(/models/.+(?=:))?")


def serve(connection: socket.socket, answer: Answering, call: Calling) -> None:
    with connection, suppress(OSError):  # the agent may disconnect at any moment
        _Handler(connection, answer, call)


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, connection: socket.socket, answer: Answering, call: Calling) -> None:
        self._answer, self._call = answer, call
        super().__init__(connection, ("sandbox", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._not_found()

    def do_POST(self) -> None:
        path = _PREFIX.sub("", urlsplit(self.path).path)
        protocol, count = _COUNTERS.get(path, (_PROTOCOLS.get(path, chat), None))
        streamed = False
        try:
            body = self._body()
            streamed = bool(body.get("stream")) or path == ":streamGenerateContent"
            if path.startswith("/tools/"):
                self._send(200, json.dumps({"text": self._call(path.removeprefix("/tools/"), body)}))
            elif count:
                self._send(200, json.dumps(count(_estimate(_read(protocol, body)))))
            elif path not in _PROTOCOLS:
                self._not_found()
            elif streamed:
                self._send(200, "".join(protocol.stream(body, *self._answer(_read(protocol, body)))), _EVENTS)
            else:
                self._send(200, json.dumps(protocol.whole(body, *self._answer(_read(protocol, body)))))
        except Rejected as rejected:
            if protocol is responses and streamed and rejected.code == TOO_LONG:
                # Codex recognizes this error only inside a stream.
                self._send(200, "".join(responses.failure(rejected.code, str(rejected))), _EVENTS)
            else:
                self._send(400, json.dumps(protocol.error(rejected.code, str(rejected))))

    def _not_found(self) -> None:
        told = (
            f"There is no {self.command} {self.path} here. POST to /v1/chat/completions, /v1/responses, "
            "/v1/messages or /v1beta/models/NAME:generateContent."
        )
        self._send(404, json.dumps(chat.error("not_found", told)))

    def _body(self) -> Json:
        try:
            size = int(self.headers.get("Content-Length", ""))
            body = json.loads(self.rfile.read(size)) if 0 <= size <= _LONGEST_BYTES else None
            # An agent that clips its output can split a surrogate pair, which no provider would take.
            body = json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise Rejected("invalid_request", "Send one JSON object of at most 32 MB, with a Content-Length.")
        return body

    def _send(self, status: int, text: str, kind: str = "application/json") -> None:
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data)


def _read(protocol: Protocol, body: Json) -> Asked:
    try:
        return protocol.read(body)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Rejected("invalid_request", f"The request cannot be read: {one_line(repr(error))}") from error


def _estimate(asked: Asked) -> int:
    return estimate_tokens(Request(job="", turn=0, system=asked.system, messages=asked.messages, tools=asked.tools))
