"""Serves the dashboard on loopback."""

import resource
import secrets
import socket
from contextlib import suppress
from pathlib import Path

import uvicorn

from makegood.core.errors import UsageError
from makegood.runtime.project import Project
from makegood.web.app import make_app
from makegood.web.bodies import Flags
from makegood.web.projects import ServedProjects
from makegood.web.starts import Starts

USUAL_PORT = 8420
_OPEN_FILES = 8192  # each project keeps its ledger open


class Dashboard:
    """The dashboard's server. It listens as soon as it is created, and answers in `serve`."""

    def __init__(self, folder: Path, defaults: Flags, port: int | None = None) -> None:
        self._projects = ServedProjects(folder)
        if self._projects.folder.exists() and not self._projects.folder.is_dir():
            raise UsageError(f"{self._projects.folder} is not a folder. Name another with --dir.")
        starts = Starts(self._projects, defaults)
        starts.settings(Project(folder))  # raises if the settings are invalid
        self.token = secrets.token_urlsafe(24)
        app = make_app(self._projects, starts, self.token, lambda: self._server.should_exit)
        # No access log: the first request's line holds the token.
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, ws="none", proxy_headers=False, timeout_graceful_shutdown=3
        )
        self._server: uvicorn.Server = uvicorn.Server(config)
        self._listener = _listen(port)
        self.origin = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = f"{self.origin}/?token={self.token}"

    def serve(self) -> None:
        """Serves until `stop` is called or a signal arrives."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, _OPEN_FILES), hard))
        try:
            with self._listener:
                self._server.run([self._listener])
        finally:
            self._projects.close()

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", USUAL_PORT))
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except OSError:
        raise UsageError(f"Port {port} is taken, or not allowed. Give another --port, or leave it out.") from None
