"""Opens a page of the app, does a few steps on it, and says what is there."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Error, Page

from .app import App, AppFailure
from .chromium import SETTLE_MS, Profile, open_browser, save_screenshot, visible_text
from .task import Task

_STEPS = (
    'a step is "click SELECTOR", "fill SELECTOR TEXT", "select SELECTOR OPTION", "check SELECTOR", "uncheck SELECTOR",'
    ' "press KEY", "press KEY TIMES", "goto PATH", "as NAME", "restart", "size WIDTH HEIGHT" or "wait MS"; quote a'
    " selector that has spaces"
)
_FILL = re.compile(r"""("[^"]+"|'[^']+'|(?:\[[^\]]*\]|\([^)]*\)|\S)+) ?(.*)""", re.DOTALL)
# A line of an access log for a request that went well, as most servers write it, in colour or not.
_SERVED = re.compile(
    rb"(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +/\S*(?: HTTP/\S+)?"
    rb" +(?:-+> +|- +)?(?:\x1b\[\d+m)*[123]\d\d\b(?!\.| ?ms)"
)
_LONGEST_WAIT_MS = 10_000
_TEXT_LIMIT = 4_000
_LAST_LINES_SECONDS = 1  # a process that the app left behind may hold the pipe open


def main(task: Task) -> int:
    with _without_access_log():
        app = App(task)
        try:
            app.wait_until_up()
            with open_browser(task) as browser:
                _look(task, _Visit(task, app, browser))
        except (AppFailure, Error) as error:
            task.report("failed", summary=str(error))
            return 1
        finally:
            app.stop()
    return 0


@contextmanager
def _without_access_log() -> Iterator[None]:
    """Drops successful requests' log lines. A model reads the output, and they cost tokens and crowd out errors."""
    reading, writing = os.pipe()
    streams = (sys.stdout.fileno(), sys.stderr.fileno())
    real = os.dup(streams[0])

    def pass_on() -> None:
        with os.fdopen(reading, "rb") as printed:
            while line := printed.readline(_TEXT_LIMIT):
                if not _SERVED.search(line):
                    os.write(real, line)

    passing = threading.Thread(target=pass_on, daemon=True)
    passing.start()
    for stream in streams:
        os.dup2(writing, stream)
    os.close(writing)
    try:
        yield
    finally:
        for stream in streams:
            os.dup2(real, stream)
        passing.join(_LAST_LINES_SECONDS)


class _Visit:
    """Each user has a browser profile of their own, and so their own cookies."""

    def __init__(self, task: Task, app: App, browser: Browser) -> None:
        self._task, self._app, self._browser = task, app, browser
        self._users: dict[str, tuple[Profile, Page]] = {}
        self._name = ""
        self._begin()

    def do(self, step: str) -> None:
        verb, _, rest = step.strip().partition(" ")
        page, rest = self._users[self._name][1], rest.strip()
        match verb.lower():
            case "as" if rest:
                self._change_to(_unquote(rest))
            case "goto" if rest:
                self._open(page, _unquote(rest))
            case "restart" if not rest:
                self._app.restart()
                page.goto(page.url)
            case other:
                _do(page, other, rest)

    def show(self) -> None:
        profile, page = self._users[self._name]
        page.wait_for_timeout(SETTLE_MS)
        text = visible_text(page)
        save_screenshot(self._task, page)
        lines = [f"As {self._name}:"] * bool(self._name) + [f"Title: {page.title()}"]
        for heading, notes in (("Console errors", profile.errors), ("Failed requests", profile.failed_requests)):
            lines.append(f"{heading}:" + ("".join(f"\n- {note}" for note in notes) or " none"))
        self._task.report("seen", detail="\n".join([*lines, "Visible text:", text[:_TEXT_LIMIT].strip() or "(none)"]))

    def _change_to(self, name: str) -> None:
        if not self._name:  # the first name is that of the user so far
            self._users[name] = self._users.pop("")
        elif name != self._name:
            self.show()
        self._name = name
        if name not in self._users:
            self._begin()

    def _begin(self) -> None:
        profile = Profile(self._browser, self._app.url)
        self._users[self._name] = profile, profile.context.new_page()
        self._open(self._users[self._name][1], self._task.path)

    def _open(self, page: Page, path: str) -> None:
        response = page.goto(f"{self._app.url}/{path.lstrip('/')}")
        self._task.report("seen", detail=f"Status: {response.status if response else 'none'}")


def _look(task: Task, visit: _Visit) -> None:
    for step in task.steps:
        try:
            visit.do(step)
        except (ValueError, Error) as error:
            task.report("seen", detail=f"The step {step!r} failed, and ended the steps: {str(error)[:600]}")
            break
    visit.show()


def _do(page: Page, verb: str, rest: str) -> None:
    match verb:
        case "click" if rest:
            page.click(_unquote(rest))
        case "fill" if parts := _FILL.fullmatch(rest):
            page.fill(_unquote(parts[1]), _unquote(parts[2]))
        case "select" if parts := _FILL.fullmatch(rest):
            page.select_option(_unquote(parts[1]), _unquote(parts[2]))
        case "check" | "uncheck" if rest:
            page.set_checked(_unquote(rest), verb == "check")
        case "press" if parts := re.fullmatch(r"(\S+)(?: +(\d{1,3}))?", rest):
            for _time in range(int(parts[2] or 1)):
                page.keyboard.press(parts[1])
        case "size" if parts := re.fullmatch(r"([1-3]?\d{3})[ x]+([1-3]?\d{3})", rest):
            page.set_viewport_size({"width": int(parts[1]), "height": int(parts[2])})
        case "wait" if rest.isdecimal():
            page.wait_for_timeout(min(int(rest), _LONGEST_WAIT_MS))
        case _:
            raise ValueError(_STEPS)


def _unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
