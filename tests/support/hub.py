"""A stand-in for the Hugging Face hub on loopback. It gives the files that it holds, and refuses any other."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub:
    def __init__(self):
        self.repos = {}  # name: {file: bytes}
        self.refusal = 403
        self.requests = []
        self.sending = threading.Event()  # while it is clear, a download waits
        self.sending.set()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.hub = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.sending.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def downloads(self):
        return [path for method, path in self.requests if method == "GET" and "/resolve/" in path]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server.hub
        hub.requests.append((self.command, self.path))
        owner, name, verb, *rest = [*self.path.removeprefix("/api/models").strip("/").split("/"), "", ""]
        files = hub.repos.get(f"{owner}/{name}", {})
        body = files.get(rest[1]) if verb == "resolve" else None
        if verb == "tree" and files:
            body = json.dumps([{"type": "file", "path": file, "size": 1, "oid": "0"} for file in files]).encode()
        self.send_response(hub.refusal if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        if self.command == "GET":
            hub.sending.wait()
            self.wfile.write(body or b"")

    do_HEAD = do_GET
