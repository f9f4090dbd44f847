"""Serves one HTTP request from a sandbox, on a socket that is already connected. No port is opened on the host."""

import json
import socket
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from makegood.core.messages import Reply, Usage
from makegood.core.text import one_line
from makegood.models.proxy import chat, messages
from makegood.models.proxy.protocol import Asked, Json, Protocol

Answering = Callable[[Asked], tuple[Reply, Usage]]
Calling = Callable[[str, Json], str]  # calls one of the job's own tools by name

_LONGEST_BYTES = 32 * 1024 * 1024
_PROTOCOLS: dict[str, Protocol] = {"/chat/completions": chat, "/messages": messages}


class Rejected(Exception):
    """An error that is sent to the agent with status 400, which no client retries."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def serve(connection: socket.socket, answer: Answering, call: Calling) -> None:
    with connection, suppress(OSError):  # the agent may disconnect at any moment
        _Handler(connection, answer, call)


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, connection: socket.socket, answer: Answering, call: Calling) -> None:
        self._answer, self._call = answer, call
        super().__init__(connection, ("sandbox", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        path = urlsplit(self.path).path.removeprefix("/v1")
        protocol = _PROTOCOLS.get(path, chat)
        try:
            body = self._body()
            if path.startswith("/tools/"):
                self._send(200, json.dumps({"text": self._call(path.removeprefix("/tools/"), body)}))
            elif path not in _PROTOCOLS:
                told = f"There is no {self.path} here, only /v1/chat/completions and /v1/messages."
                self._send(404, json.dumps(protocol.error("not_found", told)))
            elif body.get("stream"):
                self._send(200, "".join(protocol.stream(*self._answer(_read(protocol, body)))), "text/event-stream")
            else:
                self._send(200, json.dumps(protocol.whole(*self._answer(_read(protocol, body)))))
        except Rejected as rejected:
            self._send(400, json.dumps(protocol.error(rejected.code, str(rejected))))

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
