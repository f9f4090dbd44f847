"""Keeps the app running, and forwards to it each connection that the host passes in over one unix socket."""

import contextlib
import os
import socket
import threading
from urllib.parse import urlsplit

from .app import App, AppFailure
from .splice import splice
from .task import Task

HOST_SOCKET = "MAKEGOOD_DOOR"  # the environment variable that holds that socket's descriptor
_POLL_SECONDS = 0.2


def main(task: Task) -> int:
    host_socket = socket.socket(fileno=int(os.environ.pop(HOST_SOCKET)))
    app = App(task)
    try:
        app.wait_until_up()
        host_socket.sendall(b"+")
        _serve(host_socket, app)
    except AppFailure as failure:
        print(failure)
        return 1
    finally:
        app.stop()
    return 0


def _serve(host_socket: socket.socket, app: App) -> None:
    """Forwards connections to the app until the host closes the socket."""
    url = urlsplit(app.url)
    host_socket.settimeout(_POLL_SECONDS)
    while True:
        try:
            message, descriptors, _, _ = socket.recv_fds(host_socket, 1, 1)
        except TimeoutError:
            if app.exit_code is not None and not app.listens_within(0):
                raise AppFailure(f"The app exited with {app.exit_code}.") from None
            continue
        if not message:
            return
        for descriptor in descriptors:
            visitor = socket.socket(fileno=descriptor)
            threading.Thread(target=_join, args=(visitor, url.hostname, url.port), daemon=True).start()


def _join(visitor: socket.socket, host: str, port: int) -> None:
    with visitor, contextlib.suppress(OSError), socket.create_connection((host, port)) as server:
        splice(visitor, server)
