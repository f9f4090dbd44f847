"""Reads lines from the terminal. While a run is going, reading never blocks."""

import os
import re
import select
import sys
import termios
import time
from contextlib import suppress

from makegood.cli.screen import Screen, styled

_ARROW_KEYS = re.compile(rb"\x1b(\[[\d;]*[A-Z~]|O[A-Z])")  # a terminal with no line editor passes them on


class Keyboard:
    def __init__(self) -> None:
        self._fd = sys.stdin.fileno()

    @staticmethod
    def is_available() -> bool:
        if not (sys.stdin and sys.stdin.isatty()):
            return False
        try:  # a job in the background would be stopped for reading
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
        except OSError:
            return True

    def forget(self) -> None:
        """Discards pending input, so that an earlier Enter cannot approve what has not been shown yet."""
        with suppress(termios.error):
            termios.tcflush(self._fd, termios.TCIFLUSH)

    def echo(self, on: bool) -> None:
        with suppress(termios.error):
            if self.is_available():
                modes = termios.tcgetattr(self._fd)
                modes[3] = modes[3] | termios.ECHO if on else modes[3] & ~termios.ECHO
                termios.tcsetattr(self._fd, termios.TCSANOW, modes)

    def ask(self, screen: Screen, choices: str) -> str:
        """Waits for a line, so it is only for before a run. Raises EOFError."""
        screen.console.print(styled((f"{choices} > ", "bold cyan")), end="")
        while (line := self.line()) is None:
            time.sleep(0.05)
        return line

    def line(self) -> str | None:
        """What was entered, if anything. Lines that were pasted together count as one. Raises EOFError."""
        data = b""
        while self.is_available() and select.select([self._fd], [], [], 0.02 if data else 0)[0]:
            try:
                piece = os.read(self._fd, 65536)
            except OSError:
                piece = b""
            if not piece:
                break
            data += piece
        else:
            if not data and sys.stdin.isatty():
                return None
        if not data:
            raise EOFError
        encoding = "utf-8" if sys.stdin.encoding == "ascii" else sys.stdin.encoding
        return _ARROW_KEYS.sub(b"", data).decode(encoding, "replace").strip()
