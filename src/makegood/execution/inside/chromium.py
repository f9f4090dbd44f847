"""Opens Chromium, and notes what goes wrong on its pages."""

import contextlib
from collections.abc import Iterator
from urllib.parse import urlsplit

from playwright.sync_api import Browser, BrowserContext, ConsoleMessage, Error, Page, Response, sync_playwright

from .task import Task

_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1",
]
_ACTION_MS = 5_000
_LOAD_MS = 20_000
SETTLE_MS = 400  # for what a page does just after it loads


@contextlib.contextmanager
def open_browser(task: Task) -> Iterator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=task.browser, args=_ARGUMENTS)
        with contextlib.closing(browser):
            yield browser


class Profile:
    """A browser context, and its pages' console errors and failed requests."""

    def __init__(self, browser: Browser, origin: str) -> None:
        self._origin = origin
        self.errors: list[str] = []
        self.failed_requests: list[str] = []
        self.context: BrowserContext = browser.new_context(base_url=origin, viewport={"width": 1280, "height": 800})
        self.context.set_default_timeout(_ACTION_MS)
        self.context.set_default_navigation_timeout(_LOAD_MS)
        self.context.on("console", self._on_console)
        self.context.on("weberror", lambda event: self._on_exception(event.error))
        self.context.on("response", self._on_response)
        self.context.on("requestfailed", lambda request: self._on_failed(request.url, request.failure))

    def _on_console(self, message: ConsoleMessage) -> None:
        url = message.location["url"]
        if message.type == "error" and not _is_favicon(url):
            self._note(self.errors, f"{message.text} ({url})" if url else message.text)

    def _on_exception(self, error: Error) -> None:
        lines = (error.stack or error.message).splitlines()[:3]
        self._note(self.errors, "Uncaught " + " ".join(line.strip() for line in lines))

    def _on_response(self, response: Response) -> None:
        if response.status >= 400:
            self._on_failed(response.url, response.status)

    def _on_failed(self, url: str, why: object) -> None:
        if not _is_favicon(url):
            self._note(self.failed_requests, f"{url}: {why}")

    def _note(self, notes: list[str], text: str) -> None:
        text = text.replace(self._origin, "")[:500]
        if text not in notes and len(notes) < 20:
            notes.append(text)


def _is_favicon(url: str) -> bool:
    return urlsplit(url).path.rpartition("/")[2].startswith("favicon.")


def visible_text(page: Page) -> str:
    """Reads the page's text through a locator, which times out on a page whose script never ends."""
    return str(page.locator(":root").evaluate("root => root.innerText ?? root.textContent"))


def save_screenshot(task: Task, page: Page) -> None:
    with contextlib.suppress(Error):  # a page that hangs or crashed has no picture
        page.screenshot(path=task.screenshot, timeout=_LOAD_MS / 2)
