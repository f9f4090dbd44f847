"""Checks that the start command brings the app up."""

from .app import App, AppFailure
from .site_check import check_site
from .task import Task

_STAY_UP_SECONDS = 3


def main(task: Task) -> int:
    app = App(task)
    try:
        _check(task, app)
    except AppFailure as failure:
        task.report("failed", summary=str(failure))
        return app.exit_code or 1
    finally:
        app.stop()
    return 0


def _check(task: Task, app: App) -> None:
    if task.web:
        app.wait_until_up()
    elif not app.listens_within(min(_STAY_UP_SECONDS, task.wait_seconds)):
        if app.exit_code:
            raise AppFailure(f"The start command, given no input, exited with {app.exit_code}.")
        task.report("seen", detail="It exited with 0." if app.exit_code == 0 else "It stayed up.")
        return
    if task.first_address:
        task.report("seen", detail=f"It listens on {app.url.removeprefix('http://').rpartition(':')[0]}.")
        return
    is_page = check_site(app.url)
    task.report("seen", detail="/ answered 200" + (", and its scripts and styles loaded." if is_page else "."))
    if is_page and task.browser:
        _smoke_test(task, app)
        task.report("seen", detail="It loaded in Chromium with no console error.")


def _smoke_test(task: Task, app: App) -> None:
    # Playwright is there only where a browser is.
    from playwright.sync_api import Error

    from .chromium import SETTLE_MS, Profile, open_browser, save_screenshot, visible_text

    try:
        with open_browser(task) as browser:
            profile = Profile(browser, app.url)
            page = profile.context.new_page()
            page.goto("/")
            page.wait_for_timeout(SETTLE_MS)
            visible_text(page)  # a page that hangs has not come up
            save_screenshot(task, page)
    except Error as error:
        raise AppFailure(f"The page did not load in Chromium: {error.message}") from None
    if profile.errors:
        raise AppFailure("The page has console errors: " + "; ".join(profile.errors))
