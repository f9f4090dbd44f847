"""Runs a pytest file with fixtures for the started app and a browser."""

from collections.abc import Callable, Generator, Iterator

import pytest
from playwright.sync_api import Browser, BrowserContext, Page

from ....execution.inside.app import App
from ....execution.inside.chromium import Profile, open_browser, save_screenshot
from ....execution.inside.task import Task
from . import run_pytest


class _Fixtures:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._browser: Browser | None = None
        self._failed = False

    @pytest.fixture(scope="session")
    def _makegood_app(self) -> Iterator[App]:
        app = App(self._task)
        try:
            app.wait_until_up()
            yield app
        finally:
            app.stop()

    @pytest.fixture(scope="session")
    def base_url(self, _makegood_app: App) -> str:
        return _makegood_app.url

    @pytest.fixture(scope="session")
    def restart_app(self, _makegood_app: App) -> Callable[[], None]:
        return _makegood_app.restart

    @pytest.fixture(scope="session")
    def browser(self, _makegood_app: App) -> Iterator[Browser]:
        with open_browser(self._task) as self._browser:
            yield self._browser

    @pytest.fixture
    def context(self, browser: Browser, base_url: str) -> Iterator[BrowserContext]:
        profile = Profile(browser, base_url)
        yield profile.context
        profile.context.close()
        for error in profile.errors:
            print(f"Browser console: {error}")

    @pytest.fixture
    def page(self, context: BrowserContext) -> Page:
        return context.new_page()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        # The first failure's picture is the one worth keeping.
        failed_before, self._failed = self._failed, True
        try:
            result = yield
            self._failed = failed_before
            return result
        finally:
            contexts = self._browser.contexts if self._browser else []
            pages = [page for context in contexts for page in context.pages if page.url != "about:blank"]
            if pages and not failed_before:
                save_screenshot(self._task, pages[-1])


def main(task: Task) -> int:
    return run_pytest.main(task, _Fixtures(task))
