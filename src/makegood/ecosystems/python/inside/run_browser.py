"""Runs a pytest file of browser tests, and keeps a picture of the page."""

import os
from collections.abc import Callable, Generator, Iterator

import pytest
from playwright.sync_api import Browser, BrowserContext, Page

from ....execution.inside.app import App
from ....execution.inside.chromium import Profile, open_browser, save_screenshot
from ....execution.inside.task import Task
from . import run_pytest


class _Fixtures:
    """For a check that was stored with no app_fixtures.py, and so does not use pytest-playwright."""

    def __init__(self, task: Task) -> None:
        self._task = task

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
        with open_browser(self._task) as browser:
            yield browser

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


class _Screenshots:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._failed = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        # The first failure's picture is the one worth keeping.
        failed_before, self._failed = self._failed, True
        try:
            result = yield
            self._failed = failed_before
            return result
        finally:
            browser = getattr(item, "funcargs", {}).get("browser")
            contexts = browser.contexts if isinstance(browser, Browser) else []
            pages = [page for context in contexts for page in context.pages if page.url != "about:blank"]
            if pages and not failed_before:
                save_screenshot(self._task, pages[-1])


def main(task: Task) -> int:
    if not any(path.endswith("app_fixtures.py") for path in task.own):
        return run_pytest.main(task, _Fixtures(task), _Screenshots(task))
    os.environ["APP_IN_PLACE"] = "1"
    return run_pytest.main(task, _Screenshots(task), with_playwright=True)
