"""What an operator does to a run that has begun, in real Chromium, with real processes."""

import re
import threading

import pytest
from support import story
from support.browsing import assert_usable, expect, follow, press, tab_to, turning, visit
from support.dashboard import end_drivers, serving, stuck
from support.server import Server, call, error

from makegood.runtime.project import Project

MINE = "Under 12 degrees, and not at 12, it advises a coat."


def settle(dashboard):
    dashboard.until("/api/runs", lambda runs: not any(each["driven"] for each in runs))


@pytest.mark.slow
@pytest.mark.usefixtures("one_criterion")
def test_a_run_goes_from_brief_to_evidence_by_keyboard_alone_and_each_step_can_be_read(run, dashboard, page):
    def enter(name, role="button"):
        tab_to(page, page.get_by_role(role, name=name, exact=True))
        page.keyboard.press("Enter")

    go_on = threading.Event()
    run.cast["builder/convert"] = [story.work({"convert.py": story.CELSIUS}).but(hold=go_on)]
    page.goto(dashboard.link)
    tab_to(page, page.get_by_label("What shall we build?"))
    page.keyboard.type(story.BRIEF)
    tab_to(page, page.get_by_label("Standard"))
    assert_usable(page)
    enter("Start")
    for form, button in (("questions", "Send answer"), ("approve-charter", "Approve the charter")):
        expect(page.locator(f"#{form}")).to_be_visible()
        assert_usable(page)
        enter(button)
    expect(page.locator("#approve-plan")).to_be_visible()
    assert_usable(page)
    enter("Approve the plan")
    expect(page.locator("#working")).to_contain_text("Add convert")
    assert turning(page)
    assert_usable(page)
    go_on.set()

    expect(page.locator("#result")).to_be_visible()
    enter("1 of 1 met. makegood itself ran their 2 tests.", "link")
    expect(page.locator("#criteria:target")).to_contain_text("Fahrenheit becomes Celsius.")
    assert not turning(page)


@pytest.mark.slow
@pytest.mark.usefixtures("one_criterion")
def test_a_change_uses_the_served_model_and_cancelling_it_leads_back_to_the_project(run, page, tmp_path):
    run.assert_completed(run.build())
    kelvin = {"interviewer": [story.charter([{"id": "C2", "text": "It knows Kelvin."}])]}
    page.on("dialog", lambda dialog: dialog.accept())
    with Server(kelvin) as other, serving(tmp_path, other, model="another") as dashboard:
        completed = dashboard.origin + dashboard.only
        visit(page, dashboard)
        page.get_by_label("What should change next?").fill("Add Kelvin.")
        press(page, "Start the change")
        expect(page.locator("#approve-charter")).to_contain_text("It knows Kelvin.")
        assert {request.body["model"] for request in other.seen("interviewer")} == {"another"}

        press(page, "Cancel this run")
        expect(page).to_have_url(completed)
        settle(dashboard)
        other.cast["interviewer"] = [story.charter([{"id": "C3", "text": "It knows Rankine."}])]
        page.get_by_label("What should change next?").fill("Add Rankine.")
        press(page, "Start the change")
        expect(page.locator("#about")).to_contain_text("Add Rankine.")
        expect(page.locator("#approve-charter")).to_be_visible()

        follow(page, "makegood: all projects")
        expect(page.locator(".project h3")).to_have_text([f"{run.folder.name} 3 runs, the newest first"])
        expect(page.locator(".project .mood")).to_contain_text(["waits for your approval", "Cancelled", "Completed"])
        assert_usable(page)
        page.get_by_role("link", name="Cancelled").click()
        assert_usable(page)
    end_drivers(tmp_path)


def test_resume_in_the_header_asks_for_the_new_cap(run, dashboard, page, launches):
    run.assert_waits(run.build(tokens=100), "budget")
    visit(page, dashboard, f"{dashboard.only}/log")

    page.locator("#top").get_by_role("button", name="Resume").click()

    expect(page.get_by_label("New budget, in tokens")).to_be_focused()
    assert launches == []
    assert_usable(page)
    page.get_by_label("New budget, in tokens").fill("4321")
    press(page, "Raise it and resume")
    expect(page.locator("#resume")).to_have_count(0)
    assert launches == [["resume", "--set=bounds.tokens=4321"]]


@pytest.mark.slow
def test_a_criterion_that_was_edited_by_hand_keeps_its_wording(run, dashboard, page):
    third = {"id": "C3", "text": "It knows Kelvin."}
    run.assert_waits(run.build(yes=False), "needs_approval")
    run.cast["interviewer"] = [story.charter([*story.CRITERIA, third])]
    visit(page, dashboard)
    page.get_by_label("C2", exact=True).fill(MINE)
    follow(page, "Evidence")
    follow(page, "Overview")
    page.get_by_label("Anything to change?").fill("Add Kelvin.")
    press(page, "Request changes")

    expect(page.get_by_label("C3", exact=True)).to_be_visible()
    expect(page.locator("#wording-C2")).to_contain_text("In your words")
    assert [c.text for c in run.state.criteria] == [story.CRITERIA[0]["text"], MINE, third["text"]]

    # An edit that is not sent yet outlives a rewrite that was asked for elsewhere.
    page.get_by_label("C1", exact=True).fill("Not sent yet.")
    run.cast["interviewer"] = [story.charter(story.CRITERIA[:1])]
    dashboard.post(f"/api{dashboard.only}/approve", json={"changes": "Make it smaller."})
    expect(page.locator("#wording label")).to_have_text(["C1", "C2"])
    expect(page.get_by_label("C1", exact=True)).to_have_value("Not sent yet.")
    expect(page.get_by_label("C2", exact=True)).to_have_value(MINE)

    page.get_by_label("Anything to change?").fill("Drop c2.")
    press(page, "Request changes")
    expect(page.locator("#wording label")).to_have_text(["C1"])
    assert [c.text for c in run.state.criteria] == ["Not sent yet."]


@pytest.mark.slow
def test_the_model_is_switched_during_an_outage_and_a_run_is_paused(run, dashboard, page):
    asks = run.cast["interviewer"][0]
    run.cast["interviewer"] = [error(503, "server_error", "Down.", headers={"Retry-After": "100"})]
    start = dashboard.post("/api/runs", json={"brief": story.BRIEF}).json()
    visit(page, dashboard, dashboard.until(start["poll"], lambda start: start["url"])["url"])

    follow(page, "Switch the model, or pause")
    assert not turning(page)
    page.get_by_label("Model", exact=True).fill("nosuch")
    page.get_by_label("OpenAI-compatible server").fill("not an address")
    press(page, "Switch and go on")
    expect(page.locator("#switch-form .refusal")).to_contain_text("OpenAI-compatible server")
    assert dashboard.read(f"/api{dashboard.only}")["driven"]

    reached, never = threading.Event(), threading.Event()
    with Server({"interviewer": [asks.but(reached=reached, hold=never)]}) as other:
        page.get_by_label("Model", exact=True).fill("another")
        page.get_by_label("OpenAI-compatible server").fill(other.url)
        press(page, "Switch and go on")
        assert reached.wait(120)
        assert other.seen("interviewer")[0].body["model"] == "another"

        page.reload()
        page.locator("#switch").evaluate("fold => fold.open = true")
        press(page, "Pause")
        expect(page.locator("#resume")).to_contain_text("The run was interrupted. Its work is kept.")
        never.set()


@pytest.mark.slow
def test_nothing_turns_on_a_run_that_is_not_moving(run, dashboard, page):
    run.cast["planner"] = [story.plan(story.unit("convert", ["C1"]), story.unit("wear", ["C2"]))]
    run.cast["builder/wear"] = [call("ask_operator", questions=[{"topic": "scope", "text": "Is 12 cold?"}])]
    run.cast["reviewer/convert"] = [error(401, "invalid_api_key", "No.")]
    assert run.build(yes=True).state == "waiting"
    assert {unit.state for unit in run.status.units} & {"building", "reviewing"}

    for path in ("", "/plan", "/units/convert", "/units/wear", "/evidence"):
        visit(page, dashboard, dashboard.only + path)
        assert not turning(page), path
    assert_usable(page)
    visit(page, dashboard, "/")
    assert not turning(page)
    assert not re.search(r"class=.mark (running|building|reviewing)", dashboard.read(f"/api{dashboard.only}/report"))


@pytest.mark.slow
def test_the_choices_at_the_cap_can_be_read(run, dashboard, page):
    stuck(run)
    visit(page, dashboard)
    expect(page.locator("#decision")).to_be_visible()
    assert_usable(page)


def test_a_request_to_pause_that_was_left_behind_stops_no_later_run(run):
    run.assert_waits(run.build(yes=False, answers={}), "needs_answer")
    Project(run.folder).pause_path.touch()

    run.assert_waits(run.resume(settings={"bounds.parallel": 1}), "needs_answer")
