"""`python -I services.py SECONDS SERVICES COMMAND…` starts each service, waits for it, and executes the command.

Nothing here stops a service: the sandbox ends whatever a command leaves.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

FAILED = 125
MARK = "A service of project.services "
_POLL_SECONDS = 0.03


def main(seconds: str, services: str, *argv: str) -> NoReturn:
    for service in json.loads(services):
        with tempfile.TemporaryFile("a+b") as log:
            process = subprocess.Popen(
                ["sh", "-c", service], stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
            if fault := _wait(process, float(seconds)):
                log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
                printed = log.read().decode(errors="replace").strip()
                print(f"{printed}\n{MARK}{fault}: {' '.join(service.split())}".lstrip(), file=sys.stderr)
                sys.exit(FAILED)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execvp(argv[0], argv)


def _wait(process: subprocess.Popen[bytes], seconds: float) -> str:
    deadline = time.monotonic() + seconds
    while process.poll() is None:
        if _listening() & _open_in_session(process.pid):
            return ""
        if time.monotonic() > deadline:
            return f"neither listened nor exited within {seconds:g} s"
        time.sleep(_POLL_SECONDS)
    return f"exited with {process.returncode}" if process.returncode else ""


def _listening() -> set[str]:
    found = set()
    for table, listens, inode in (("tcp", "0A", 9), ("tcp6", "0A", 9), ("unix", "00010000", 6)):
        with suppress(OSError):
            rows = map(str.split, Path("/proc/net", table).read_text(errors="replace").splitlines())
            found |= {f"socket:[{row[inode]}]" for row in rows if row[3:4] == [listens]}
    return found


def _open_in_session(leader: int) -> set[str]:
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(process.name)) == leader:
                found |= {str(descriptor.readlink()) for descriptor in (process / "fd").iterdir()}
    return found


if __name__ == "__main__":
    main(*sys.argv[1:])
