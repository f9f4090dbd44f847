"""A run's app, kept running in its sandbox for as long as the operator wants it."""

import threading
from contextlib import suppress
from typing import Literal
from urllib.parse import urlsplit

from makegood.core.errors import Halt, UsageError
from makegood.core.value import Value
from makegood.runtime.preview import AppEnded, Preview, preview
from makegood.runtime.project import Project

_CLOSING_SECONDS = 10


class PreviewView(Value):
    state: Literal["off", "starting", "up", "failed"] = "off"
    port: int | None = None  # on 127.0.0.1
    commit: str | None = None
    error: str | None = None


class PreviewRunner:
    def __init__(self, project: Project, run: str) -> None:
        self.view = PreviewView()
        self._project, self._run = project, run
        self._lock = threading.RLock()
        self._end = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        with self._lock:
            if self.view.state in ("off", "failed"):
                self.view, self._end = PreviewView(state="starting"), threading.Event()
                self._thread = threading.Thread(target=self._serve, args=(self._end, self._thread), daemon=True)
                self._thread.start()

    def stop(self) -> None:
        with self._lock:
            self._end.set()
            self.view = PreviewView()

    def close(self) -> None:
        self.stop()
        if self._thread:
            self._thread.join(_CLOSING_SECONDS)

    def _serve(self, end: threading.Event, earlier: threading.Thread | None) -> None:
        if earlier:
            earlier.join()  # it may still hold the port, and be saving
        try:
            with preview(self._project, run=self._run) as served:
                self._tell(end, PreviewView(state="up", port=urlsplit(served.url).port, commit=served.commit))
                threading.Thread(target=self._watch, args=(served, end), daemon=True).start()
                end.wait()
        except (UsageError, AppEnded, OSError) as error:
            self._tell(end, PreviewView(state="failed", error=str(error)))
        except Halt as halt:
            self._tell(end, PreviewView(state="failed", error=f"{halt.sentence} To put it right: {halt.next}"))
        except Exception as error:
            self._tell(end, PreviewView(state="failed", error=f"makegood has a bug: {error!r}"))
            raise

    def _watch(self, served: Preview, end: threading.Event) -> None:
        with suppress(Exception):  # any other error is raised on the thread that serves it
            try:
                served.wait()
            except AppEnded as ended:
                self._tell(end, PreviewView(state="failed", error=str(ended)))
        end.set()

    def _tell(self, end: threading.Event, view: PreviewView) -> None:
        with self._lock:
            if not end.is_set():
                self.view = view
