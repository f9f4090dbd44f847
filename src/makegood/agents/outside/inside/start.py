"""`start.py CONTROL TALK SPLICE_FOLDER COMMAND...` runs the agent, and forwards its HTTP requests to the host.

CONTROL and TALK are descriptors of sockets. TALK becomes the agent's stdin and stdout. For each byte sent on
CONTROL, the host sends back a unix socket that is connected to its proxy.
"""

import contextlib
import importlib
import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

URL = "@MAKEGOOD_URL@"  # a placeholder in the environment for the proxy's address, which is known only here
HOME_FILES = "MAKEGOOD_HOME_FILES"  # a variable that holds files for the home folder: JSON, from path to text

_Splice = Callable[[socket.socket, socket.socket], None]


def main(control: str, talk: str, splice_folder: str, *argv: str) -> int:
    sys.path.append(splice_folder)
    splice = importlib.import_module("splice").splice
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    threading.Thread(target=_admit, args=(listener, socket.socket(fileno=int(control)), splice), daemon=True).start()
    env = {name: value.replace(URL, f"http://127.0.0.1:{port}") for name, value in os.environ.items()}
    for name, text in json.loads(env.pop(HOME_FILES, "{}")).items():
        file = Path(env["HOME"], name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    env["PATH"] = os.pathsep.join([_launcher(port), env["PATH"]])
    try:
        code = subprocess.call(argv, stdin=int(talk), stdout=int(talk), env=env)
    except OSError as error:
        print(error, file=sys.stderr)
        return 127
    return code if code >= 0 else 128 - code


def _launcher(port: int) -> str:
    folder = tempfile.mkdtemp()
    words = [sys.executable, "-I", "-S", str(Path(__file__).with_name("tool.py")), str(port)]
    launcher = Path(folder, "makegood")
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n', encoding="utf-8")
    launcher.chmod(0o755)
    return folder


def _admit(listener: socket.socket, control: socket.socket, splice: _Splice) -> None:
    with contextlib.suppress(OSError):
        while True:
            client = listener.accept()[0]
            control.sendall(b"+")
            descriptors = socket.recv_fds(control, 1, 1)[1]
            if not descriptors:
                return
            proxy = socket.socket(fileno=descriptors[0])
            threading.Thread(target=_join, args=(client, proxy, splice), daemon=True).start()


def _join(client: socket.socket, proxy: socket.socket, splice: _Splice) -> None:
    with client, proxy:
        splice(client, proxy)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
