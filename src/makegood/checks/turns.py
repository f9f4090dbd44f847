"""Makes gates that fall due together take turns on the machine's cores.

If they shared the cores, all would end late. This way, the first units are reviewed while the rest are checked.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    def __init__(self, cores: int, seconds: float = 0.5) -> None:
        self._free = threading.Semaphore(cores)
        self._seconds = seconds

    @contextmanager
    def take(self) -> Iterator[None]:
        """Waits for a turn. Work that outlasts its turn goes on beside the next, so a slow check holds nobody up."""
        done = threading.Event()

        def pass_on() -> None:
            done.wait(self._seconds)
            self._free.release()

        self._free.acquire()
        threading.Thread(target=pass_on, daemon=True).start()
        try:
            yield
        finally:
            done.set()
