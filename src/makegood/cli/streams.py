"""Wraps standard output and error, so that neither an encoding error nor a closed pipe can end a run."""

import codecs
import errno
import io
import os
import sys
from contextlib import suppress
from typing import Any, TextIO

# ASCII replacements for the symbols that makegood prints. Each has the same width, except for the ellipsis.
_STAND_INS = dict(zip("✓✗●○◐·─│├└▸—", "+x*.>--||`>-", strict=True)) | {"…": "..."}


class _Forgiving(io.FileIO):
    lost = False

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO) and not self.lost:
                self.lost = True
                with suppress(OSError):
                    os.write(2, f"makegood: output is being lost: {error.strerror}.\n".encode())
            return len(data)


def harden() -> None:
    codecs.register_error("makegood", _stand_in)
    sys.stdout, sys.stderr = _hardened(sys.stdout), _hardened(sys.stderr)


def _hardened(stream: TextIO | None) -> TextIO:
    raw = _Forgiving(stream.fileno(), "w", closefd=False) if stream else _Forgiving(os.devnull, "w")
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, errors="makegood", line_buffering=True)


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    refused = error.object[error.start : error.end]
    return "".join(_STAND_INS.get(character) or ascii(character)[1:-1] for character in refused), error.end
