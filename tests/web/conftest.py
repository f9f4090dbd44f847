import shutil

import pytest
from support.dashboard import PATIENCE_SECONDS, end_drivers, serving


@pytest.fixture
def dashboard(run, tmp_path):
    """It serves the folder that holds the run's project."""
    with serving(tmp_path, run.server) as client:
        yield client
    end_drivers(tmp_path)


@pytest.fixture
def launches(monkeypatch):
    """What would have been launched, for tests of when that happens."""
    seen = []

    class Launch:
        alive, refusal, progress = True, None, None

        def __init__(self, project, words):
            seen.append(words)

    monkeypatch.setattr("makegood.web.run.Launch", Launch)
    return seen


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-sync"]
    playwright.expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=[*quiet, "--no-proxy-server"])


@pytest.fixture
def page(browser):
    """No script may throw in it, and nothing may break the content security policy."""
    troubles = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.on("weberror", lambda event: troubles.append(event.error))
        context.on("console", lambda message: "Security Policy" in message.text and troubles.append(message.text))
        yield context.new_page()
    assert troubles == []
