"""Turns Ctrl-C, SIGTERM and SIGHUP into a call. An exception at any line could separate a write from its fold."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def catching_signals(interrupt: Callable[[], None]) -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    on_main = threading.current_thread() is threading.main_thread()
    # Under nohup a hang-up is ignored, and must stay so.
    caught = [n for n in numbers if on_main and not (n == signal.SIGHUP and signal.getsignal(n) == signal.SIG_IGN)]
    before = {number: signal.signal(number, lambda *_: interrupt()) for number in caught}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
