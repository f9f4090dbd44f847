"""Connects to each model's server when it is first needed, and keeps what is known about it."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from makegood.core.errors import Interrupted
from makegood.core.settings import Settings
from makegood.models import description, ollama
from makegood.models.clouds import Login
from makegood.models.description import Description, Pages
from makegood.models.local import LOCAL, Engine, is_local
from makegood.models.prices import listed_window
from makegood.models.providers import COMPATIBLE, Route, find_route, split_name
from makegood.models.quirks import Quirks
from makegood.models.streamer import POLL_SECONDS, Streamer

if TYPE_CHECKING:
    from makegood.models.endpoint import Endpoint


@dataclass(frozen=True)
class Connection:
    endpoint: "Endpoint"
    streamer: Streamer
    login: Login | None


class Connections:
    def __init__(self, settings: Settings, environ: Mapping[str, str], stop: threading.Event) -> None:
        self.quirks: dict[str, Quirks] = defaultdict(Quirks)
        self._settings = settings
        self._environ = environ
        self._stop = stop
        self._lock = threading.Lock()
        self._engines: dict[str, Engine] = {}
        self._descriptions: dict[str, Future[Description]] = {}
        self._connections: dict[str, Connection] = {}
        self._streamer: Streamer | None = None
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            streamer, self._streamer = self._streamer, None
        if streamer:
            streamer.close([connection.endpoint.close() for connection in self._connections.values()])
        for engine in self._engines.values():
            engine.close()

    def stopped(self) -> bool:
        return self._stop.is_set() or self._closed

    def route(self, model: str) -> Route:
        """For a local model, this starts its engine."""
        if not is_local(model, self._settings.models):
            return find_route(model, self._settings.models, self._environ)
        with self._lock:
            if self._closed:
                raise Interrupted
            if model not in self._engines:
                self._engines[model] = Engine(model, self.stopped)
        engine = self._engines[model]
        engine.require_running()
        return Route(model, COMPATIBLE, LOCAL, engine.url, key=engine.key)

    def window(self, model: str) -> int | None:
        """As the server's refusals have shown it; else as the server or the operator gave it; else from a table."""
        name, asking = split_name(model, self._settings.models), self._descriptions.get(model)
        said = asking.result().window if asking and asking.done() and not asking.exception() else None
        known = [size for size in (said, name.window(self._settings.models)) if size]
        return self.quirks[model].window or min(known, default=None) or listed_window(name)

    def describe(self, route: Route) -> Description:
        """Asks the server once. Raises Fault if it cannot say yet, and asks again the next time."""
        if not route.provider.is_self_hosted:
            return Description()
        with self._lock:
            asking = self._descriptions.get(route.name)
            if not asking or (asking.done() and asking.exception()):
                asking = self._descriptions[route.name] = _in_background(lambda: self._ask_about(route))
        while not wait([asking], POLL_SECONDS).done:  # Ollama may be loading the model
            if self.stopped():
                raise Interrupted
        return asking.result()

    def _ask_about(self, route: Route) -> Description:
        chosen = split_name(route.name, self._settings.models).window(self._settings.models)
        with closing(Pages(route)) as pages:
            return (
                description.llama_cpp(pages)
                or ollama.describe(pages, chosen, self._settings.bounds.outage_seconds)
                or description.listed(pages)
            )

    def connect(self, route: Route) -> Connection:
        """Raises Fault."""
        route = replace(route, model=self.describe(route).model or route.model)
        with self._lock:
            if self._closed:
                raise Interrupted
            if route.name not in self._connections:
                os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
                from makegood.models.endpoint import Endpoint

                endpoint = Endpoint(route, self.quirks[route.name], self._environ)
                login = Login(route.provider.name, self._environ) if route.signs_in else None
                self._streamer = self._streamer or Streamer()
                self._connections[route.name] = Connection(endpoint, self._streamer, login)
            return self._connections[route.name]


def _in_background(work: Callable[[], Description]) -> Future[Description]:
    """Unlike an executor's thread, this one does not hold up the program's exit."""
    future: Future[Description] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
