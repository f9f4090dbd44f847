"""An operator's hands and eyes, in real Chromium."""

import os
import warnings
from pathlib import Path

import pytest

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

AXE = os.environ.get("MAKEGOOD_TESTS_AXE")  # the path of axe.min.js, which .ci/run installs
PHONE = {"width": 360, "height": 740}
_MOST_TABS = 80
_VIOLATIONS = """async () => (await axe.run({resultTypes: ["violations"], iframes: false})).violations
    .filter(({impact}) => impact === "serious" || impact === "critical")
    .map(({id, nodes}) => `${id}: ${nodes.map(({html, failureSummary}) => html + failureSummary).slice(0, 3)}`)"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def visit(page, dashboard, path=None):
    """By default, the one run's page."""
    page.goto(f"{dashboard.origin}{dashboard.only if path is None else path}?token={dashboard.token}")


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(_MOST_TABS):
        if target.evaluate("target => target === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}")


def turning(page):
    return page.evaluate("document.getAnimations().filter(each => each.playState === 'running').length")


def _violations(page):
    if not AXE:
        warnings.warn("axe-core was not run, since MAKEGOOD_TESTS_AXE is not set", stacklevel=2)
        return []
    page.evaluate(Path(AXE).read_text("utf-8"))
    return page.evaluate(_VIOLATIONS)


def assert_usable(page):
    """axe-core finds nothing serious, light and wide or dark and at a phone's width; and there, nothing sticks out."""
    wide = page.viewport_size
    assert _violations(page) == [], page.url
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    assert _violations(page) == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], page.url
    page.set_viewport_size(wide)
    page.emulate_media(color_scheme="light")
