"""A scripted model behind real HTTP on loopback, in OpenAI's chat format and Anthropic's.

    with Server({"builder/game": [write({"game.py": "..."}), call("submit_work", summary="Done.")]}) as server:
        ...  # --model scripted --base-url {server.url}

The cast maps `role/subject/n`, `role/subject` or `role` to steps. Each job goes through its steps by itself, and
the last one repeats. The same request after a good reply gets the same reply, as after a crash; a faulty step is
used once. A step may be a function of the request. Options go on with `but`: `say("hi").but(delay=2)`.
"""

import json
import socket
import struct
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support import formats


@dataclass(frozen=True)
class Step:
    text: str = ""
    reasoning: str = ""
    calls: tuple = ()  # of (name, arguments); arguments that are text are sent as they are
    signature: str = ""  # of the thinking block; in OpenAI's format, a thought signature on the first call
    redacted: str = ""  # a redacted thinking block, in Anthropic's format
    ids: tuple | None = None  # in place of the calls' own; None among them leaves the field out
    finish: str | None = None  # "stop", "length" or "tool_calls", in either format; "" sends none
    usage: Any = True  # None for no usage, or some of input, cached, written and output
    streamed: bool = True  # False answers in one piece, whatever was asked

    delay: float = 0  # seconds before the first byte
    pace: float = 0  # seconds between events
    thinks: float = 0  # seconds with no token, after the first piece
    pings: bool = False  # during those
    hold: threading.Event | None = None  # nothing is sent until it is set
    reached: threading.Event | None = None  # set when the request comes

    # The rest make a step faulty.
    status: int = 200
    body: Any = None  # in place of a reply: text, or anything that JSON holds
    error: tuple | None = None  # code, message and further fields, in the shape of the format that was asked for
    headers: dict = field(default_factory=dict)
    # How the stream breaks halfway: "close", "reset", "stall" or "error". With nothing to say, it does so at once.
    breaks: str | None = None

    def but(self, **options):
        return replace(self, **options)

    @property
    def faulty(self):
        return self.body is not None or self.error is not None or self.breaks is not None


def say(text):
    return Step(text=text)


def call(name, /, **arguments):
    return Step(calls=((name, arguments),))


def raw_call(name, arguments):
    return Step(calls=((name, arguments),))


def calls(*steps):
    """One reply with the calls of all these steps."""
    return Step(calls=tuple(each for step in steps for each in step.calls))


def write(files):
    return calls(*(call("write_file", path=path, content=content) for path, content in files.items()))


def error(status, code, message, *, headers=None, **fields):
    return Step(status=status, error=(code, message, fields), headers=headers or {})


def raw(body, status=200, content_type="application/json"):
    return Step(status=status, body=body, headers={"Content-Type": content_type})


def events(*chunks):
    """A stream of exactly these chunks, in OpenAI's format."""
    lines = [f"data: {json.dumps(chunk)}\n\n" for chunk in chunks]
    return raw("".join(lines) + "data: [DONE]\n\n", content_type="text/event-stream")


def stream(*events):
    """A stream of exactly these events, with no closing line, as Google and OpenAI's Responses API send."""
    return raw("".join(f"data: {json.dumps(event)}\n\n" for event in events), content_type="text/event-stream")


def error_in_stream(step, code="overloaded_error", message="Overloaded"):
    return step.but(breaks="error", error=(code, message, {}))


def keep_alive():
    """Comments or pings for ever, and no token."""
    return Step(breaks="stall")


def reset():
    return Step(breaks="reset")


@dataclass(frozen=True)
class Seen:
    job: str
    path: str
    body: dict
    headers: Any  # of any letter case

    @property
    def text(self):
        """The system prompt and every message's text, results included."""
        return "\n".join(_texts([self.body.get("system"), self.body.get("messages")]))

    @property
    def last(self):
        """The text of all that follows the model's latest reply."""
        messages = self.body["messages"]
        replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        return "\n".join(_texts(messages[replies[-1] + 1 :] if replies else messages))

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts([value.get("text"), value.get("content")])


class Server:
    def __init__(self, cast=None):
        self.cast = {} if cast is None else cast
        self.requests = []
        self.pages = {}  # beside the chat API, by path: JSON, or a function of the request's JSON
        self.closing = threading.Event()
        self._progress = {}  # job: steps taken, the latest request's messages, its step and its serial
        self._lock = threading.RLock()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.anthropic_url = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.anthropic_url}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def seen(self, prefix=""):
        return [request for request in self.requests if request.job.startswith(prefix)]

    def step_for(self, request):
        job, messages = request.job, (request.body.get("model"), request.body.get("messages"))
        with self._lock:
            self.requests.append(request)
            taken, asked, step, serial = self._progress.get(job, (0, None, None, 0))
            if step is not None and not step.faulty and asked == messages:
                return step, serial
            keys = (job, job.rpartition("/")[0], job.partition("/")[0])
            steps = next((self.cast[key] for key in keys if key in self.cast), [say("ok")])
            step, serial = steps[min(taken, len(steps) - 1)], len(self.requests)
        step = step(request) if callable(step) else step  # outside the lock, since it may block
        self._progress[job] = (taken + 1, messages, step, serial)
        return step, serial


class _Listener(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # the client gave up, or was killed

    def do_GET(self):
        self._page(None)

    def _page(self, body):
        page = self.server.script.pages.get(self.path.partition("?")[0], Step(status=404, body="404 page not found"))
        page = page(body) if callable(page) else page
        self._send(*((page, page.body) if isinstance(page, Step) else (Step(), page)))

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        sent = self.rfile.read(size)
        if len(sent) < size:
            raise ConnectionResetError
        if self.path in self.server.script.pages:
            self._page(json.loads(sent) if sent.startswith(b"{") else sent)
            return
        request = Seen(self.headers.get("X-Makegood-Job", ""), self.path, json.loads(sent), self.headers)
        step, serial = self.server.script.step_for(request)
        self._wait(step)
        format = formats.Anthropic if "/messages" in self.path or "RawPredict" in self.path else formats.OpenAI
        reply = format(step, serial, request.body.get("model", ""), size // 4)
        if step.body is not None:
            self._send(step, step.body)
        elif step.error and not step.breaks:
            self._send(step, reply.error())
        elif step.breaks == "reset" and not (step.text or step.calls):
            self._reset()
        elif step.streamed and request.body.get("stream"):
            self._stream(step, reply)
        else:
            self._send(step, reply.whole())

    def _wait(self, step):
        closing = self.server.script.closing
        if step.reached:
            step.reached.set()
        while step.hold and not step.hold.wait(0.02) and not closing.is_set():
            pass
        if closing.wait(step.delay):
            raise ConnectionAbortedError

    def _send(self, step, body):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self._head(step, {"Content-Type": "application/json", "Content-Length": str(len(data))})
        self.wfile.write(data)

    def _head(self, step, headers):
        self.send_response(step.status)
        for name, value in (headers | step.headers).items():
            self.send_header(name, value)
        self.end_headers()

    def _stream(self, step, reply):
        closing = self.server.script.closing
        self._head(step, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        opening, pieces, ending = reply.stream()
        # Arguments come in two pieces, so a stream that breaks does so in the middle of the last call.
        for number, event in enumerate(opening + (pieces[:-1] if step.breaks else pieces + ending)):
            for _ in range(round(step.thinks / 0.05) if number == 2 else 0):
                closing.wait(0.05)
                if step.pings:
                    self._chunk(reply.keep_alive)
            self._chunk(event)
            closing.wait(step.pace)
        if step.breaks == "reset":
            closing.wait(0.05)  # a reset discards what the client has not read yet
            self._reset()
        while step.breaks == "stall" and not closing.wait(0.05):
            self._chunk(reply.keep_alive)
        if step.breaks == "error":
            self._chunk(reply.event(reply.error()))
        self._chunk("")

    def _chunk(self, text):
        data = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()
        raise ConnectionResetError
