"""Reads every stream on one event loop, while each job's thread enforces its stream's deadlines."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Coroutine, Iterable

from makegood.core.errors import Interrupted

POLL_SECONDS = 0.05
CLOSING_SECONDS = 2

Work = Coroutine[None, None, None]


class Streamer:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        # An abandoned stream fails once more as it is collected, and the text may hold a key.
        self._loop.set_exception_handler(lambda _loop, _context: None)
        self._thread = threading.Thread(target=self._loop.run_forever, name="makegood-models", daemon=True)
        self._thread.start()

    def run(self, work: Work, watch: Callable[[], None]) -> None:
        """Calls `watch` on this thread until the work is done. If that raises, the work is cancelled."""
        over = threading.Event()

        async def watched() -> None:
            try:
                await work
            finally:
                over.set()

        future = asyncio.run_coroutine_threadsafe(watched(), self._loop)
        try:
            while not concurrent.futures.wait([future], POLL_SECONDS).done:
                watch()
        except BaseException:
            # A reply that came whole at the last moment is paid for, and is kept.
            if future.cancel():
                over.wait(CLOSING_SECONDS)
                raise
        if future.cancelled():
            raise Interrupted
        future.result()

    def close(self, closers: Iterable[Work]) -> None:
        async def finish() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, *closers, return_exceptions=True)
            await self._loop.shutdown_asyncgens()

        concurrent.futures.wait([asyncio.run_coroutine_threadsafe(finish(), self._loop)], CLOSING_SECONDS)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(CLOSING_SECONDS)
        if not self._thread.is_alive():
            self._loop.close()
