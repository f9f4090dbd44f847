"""Reads every stream on one event loop, while each job's thread enforces its stream's deadlines."""

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass

from makegood.core.errors import Interrupted
from makegood.models.asking import OutOfTime
from makegood.models.exchange import Exchange
from makegood.models.faults import Fault

POLL_SECONDS = 0.05
CLOSING_SECONDS = 2

Work = Coroutine[None, None, None]


@dataclass(frozen=True)
class Deadlines:
    first_token_seconds: float
    stall_seconds: float
    job_seconds: float
    # After a failure, the wait for a first token counts towards the outage, not the job's time limit.
    in_outage: bool


class Streamer:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        # An abandoned stream fails once more as it is collected, and the text may hold a key.
        self._loop.set_exception_handler(lambda _loop, _context: None)
        self._thread = threading.Thread(target=self._loop.run_forever, name="makegood-models", daemon=True)
        self._thread.start()

    def run(self, work: Work, exchange: Exchange, deadlines: Deadlines, stopped: Callable[[], bool]) -> None:
        over = threading.Event()

        async def watched() -> None:
            try:
                await work
            finally:
                over.set()

        future = asyncio.run_coroutine_threadsafe(watched(), self._loop)
        try:
            while not concurrent.futures.wait([future], POLL_SECONDS).done:
                if stopped():
                    raise Interrupted
                _check_deadlines(exchange, deadlines)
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


def _check_deadlines(exchange: Exchange, deadlines: Deadlines) -> None:
    now, began = time.monotonic(), exchange.began
    silence = now - exchange.heard_at
    if exchange.started:
        if silence > deadlines.stall_seconds:
            raise Fault("stalled_stream", f"stalled for {deadlines.stall_seconds:.3g} s in the middle of a reply")
        # Only a token that comes late shows that the stream is slow and not stalled.
        if exchange.heard_at - began > deadlines.job_seconds:
            raise OutOfTime
    elif now - began > deadlines.job_seconds and not deadlines.in_outage:
        raise OutOfTime
    elif exchange.sent and silence > deadlines.first_token_seconds:
        raise Fault("no_first_token", f"sent no token in {deadlines.first_token_seconds:.3g} s")
