"""Copies bytes both ways between two sockets. A preview does so both inside and outside the sandbox."""

import contextlib
import socket
import threading


def splice(client: socket.socket, server: socket.socket) -> None:
    """Returns when the server has stopped sending."""
    sending = threading.Thread(target=_copy, args=(client, server, socket.SHUT_WR), daemon=True)
    sending.start()
    _copy(server, client, socket.SHUT_RDWR)
    sending.join()


def _copy(source: socket.socket, target: socket.socket, then: int) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(then)
