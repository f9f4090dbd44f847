"""Reading why a finished web app can be trusted, in real Chromium."""

import pytest
from support import story
from support.browsing import assert_usable, expect, follow, press, visit
from support.dashboard import end_drivers, serving
from support.instrument import as_web_app, require
from support.run import Run
from support.server import Server, call, calls, write

pytestmark = pytest.mark.slow

DEFECT = "36.5 gives 2.2, and should give 2.5."
REMARK = "A temperature below absolute zero is accepted."
UNSEEN = "How the page looks on paper."


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """One defect is found and mended, one is known, and one of two seeded bugs is caught."""
    require("browser", tmp_path_factory.mktemp("probe"))
    with Server(story.cast()) as server:
        run = Run(tmp_path_factory.mktemp("projects") / "weather", server)
        as_web_app(run)
        check = {"kind": "unittest", "path": "acceptance/test_fractions.py"}
        found = call("submit_findings", findings=[{"text": DEFECT, "check": check}], tried=["fractions"])
        bugs = [story.bug("C1", "convert.py", "- 32", "- 31"), story.bug("C1", "convert.py", "return ", "return abs")]
        rounded = story.CELSIUS.replace("(fahrenheit - 32)", "(int(fahrenheit) - 32)")
        run.cast |= {
            "interviewer": [story.charter(story.CRITERIA[:1], not_verified=[UNSEEN])],
            "builder/convert": [story.work({"convert.py": rounded})],
            "reviewer/convert": [call("submit_review", approve=True, findings=[REMARK])],
            "tester/root/1": [
                calls(write({check["path"]: story.acceptance("convert", ("celsius(36.5)", 2.5))}), found)
            ],
            "integrator": [story.work({"convert.py": story.CELSIUS})],
            "seeder": [call("submit_bugs", bugs=bugs)],
        }
        run.assert_completed(run.build(settings={"sandbox.browser": "auto"}))
    return run


@pytest.fixture(scope="module")
def dashboard(built):
    with serving(built.folder.parent) as client:
        yield client


@pytest.mark.parametrize("is_report", [False, True])
def test_it_opens_with_why_to_trust_it_and_each_line_leads_to_its_evidence(dashboard, page, tmp_path, is_report):
    (tmp_path / "report.html").write_text(dashboard.read(f"/api{dashboard.only}/report"))
    page.goto((tmp_path / "report.html").as_uri()) if is_report else visit(page, dashboard)

    opening = page.locator(".card").first
    expect(opening.locator("blockquote")).to_have_text(story.BRIEF)
    expect(opening).to_contain_text("Converts and advises.")
    assert opening.locator("img").evaluate("picture => picture.decode().then(() => picture.naturalWidth)") == 1280
    leads_to = {
        "1 of 1 met.": "Test.test_0",
        "A tester found 1 defect: 1 mended.": "fractions",
        f"Mended: {DEFECT}": "acceptance/test_fractions.py",
        "Of 2 seeded bugs, the checks caught 1.": "It has - 31 for - 32.",
        "Not caught: It has return abs": "not caught",
        "1 remains.": REMARK,
        REMARK: "From the reviewer.",
        UNSEEN: UNSEEN,
    }
    for line, evidence in leads_to.items():
        page.locator("#trust").get_by_role("link", name=line).first.click()
        expect(page.locator(":target")).to_contain_text(evidence)
        expect(page.locator(":target")).to_be_in_viewport()
        page.go_back()


def test_every_page_can_be_read(dashboard, page, tmp_path):
    tabs = [f"/units/convert?tab={tab}" for tab in ("transcript", "diff", "records", "review")]
    of_the_run = ["", "/evidence", "/changes", "/plan", "/timeline", "/log", "/phases/contract?tab=records", *tabs]
    (tmp_path / "report.html").write_text(dashboard.read(f"/api{dashboard.only}/report"))
    page.goto(dashboard.link)
    paths = ["/", "/rounds", "/nothing", *(dashboard.only + path for path in of_the_run)]
    for url in (*(dashboard.origin + path for path in paths), (tmp_path / "report.html").as_uri()):
        page.goto(url)
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert_usable(page)


def test_a_criterion_that_is_picked_shows_its_output(dashboard, page):
    visit(page, dashboard)
    follow(page, "C1")

    expect(page.locator("#criterion-C1 pre")).to_be_visible()


def test_a_check_that_must_fail_before_the_work_is_not_shown_as_a_fault(dashboard, page):
    visit(page, dashboard, f"{dashboard.only}/phases/contract")
    follow(page, "Records")

    expect(page.locator(".record", has_text="C1").locator(".tag")).to_have_text("fails, as it should")
    expect(page.locator(".pane .bad")).to_have_count(0)


def test_back_returns_to_the_same_place(dashboard, page):
    page.set_viewport_size({"width": 900, "height": 500})
    visit(page, dashboard, f"{dashboard.only}/evidence")
    page.locator("#record-C1-1 summary").click()
    link = page.get_by_role("link", name="The tester's transcript")
    link.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    link.click()
    expect(page.get_by_role("region", name="Transcript")).to_contain_text("submit_findings")

    page.go_back()

    expect(page.locator("#record-C1-1")).to_have_attribute("open", "")
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == top > 0


def test_spend_is_shown_by_role(built, dashboard, page):
    visit(page, dashboard)

    for role, spend in built.status.spend.by_role.items():
        row = page.get_by_role("row", name=role.capitalize())
        expect(row.get_by_role("cell")).to_have_text([str(spend.requests), f"{spend.tokens:,}"])


def test_the_owners_edits_are_checked(built, dashboard, page):
    visit(page, dashboard)
    (built.folder / "convert.py").write_text(story.WRONG)
    try:
        press(page, "Check my files")
        expect(page.locator("#checked")).to_have_text("1 of 3 checks passed.")
    finally:
        built.git("checkout", "convert.py")

    expect(page.locator("#rerun-1")).to_contain_text("0 != 100")


def test_the_demo_says_that_it_is_a_replay_and_shows_why_a_criterion_is_met(page, tmp_path, needs):
    needs("node")
    require("browser", tmp_path)
    page.set_default_timeout(900_000)
    with serving(tmp_path / "projects", browser="auto") as dashboard:
        try:
            page.goto(dashboard.link)
            press(page, "Watch the demo")
            expect(page.locator("#replay")).to_contain_text("This is a replay.")
            page.locator("#result").wait_for()
            page.locator("#criteria").get_by_role("link", name="C1").click()
        finally:
            end_drivers(tmp_path / "projects")

        criterion = page.locator("#criterion-C1:target")
        expect(criterion.locator(".record > .tests li").first).to_be_visible()
        expect(criterion.locator("pre").first).to_be_visible()
        assert criterion.locator("img").first.evaluate("picture => picture.decode().then(() => picture.naturalWidth)")
        criterion.locator("a[href*='/units/']").first.click()
        expect(page.locator(".unit .facts")).to_contain_text("C1")
