"""An operator at the dashboard, in real Chromium. Where `launches` is not asked for, real processes are launched."""

import threading
import zipfile
from urllib.parse import urlsplit

import pytest
from support import story
from support.browsing import expect, press
from support.dashboard import MARKUP, serving, stuck
from support.instrument import PAGE, SERVER, START, command, one_unit, require, wanting_a_browser
from support.run import Run
from support.server import call, calls, write

import makegood
from makegood.core import events as ev


@pytest.mark.slow
def test_from_the_brief_to_the_running_app(run, dashboard, page, tmp_path):
    require("loopback", tmp_path)
    go_on, submit = threading.Event(), threading.Event()
    units = story.unit("convert", ["C1"]), story.unit("wear", ["C2"])
    run.cast["architect"] = [story.contract({"server.py": SERVER, "index.html": PAGE.format("Soon", "")}, start=START)]
    run.cast["planner/root/1"] = [story.plan(*units)]
    run.cast["planner/root/2"] = [story.plan(units[1] | {"goal": "Advise in plain words."})]
    run.cast["builder/wear"] = [
        call("ask_operator", questions=[{"topic": "scope", "text": f"Is 12 itself cold? {MARKUP}"}]),
        story.work({"wear.py": story.ADVICE}),
    ]
    reads = calls(*(call("read_file", path=f"notes/{number}.md") for number in range(25)))
    files = {"convert.py": story.CELSIUS, "index.html": PAGE.format("Take a coat", "")}
    run.cast["builder/convert"] = [
        reads.but(reasoning="First the notes."),
        write(files).but(hold=go_on),
        story.SUBMIT.but(hold=submit),
    ]

    page.goto(dashboard.link)
    expect(page).to_have_url(f"{dashboard.origin}/")
    page.get_by_label("What shall we build?").fill(story.BRIEF)
    page.get_by_label("Budget, in dollars").fill("7.5")
    press(page, "Start")

    answer = page.get_by_label("How shall we know it works?")
    expect(answer).to_have_value("Its tests pass.")
    answer.fill(story.DONE)
    page.reload()
    expect(answer).to_have_value(story.DONE)
    answer.press("Control+Enter")

    page.get_by_label("C2", exact=True).fill("Under 12 degrees it advises a coat.")
    expect(page.locator("#approve-charter")).to_contain_text(story.DONE)
    press(page, "Approve the charter")

    expect(page.locator("#approve-plan")).to_contain_text("2 units to build, in 1 wave")
    page.get_by_label("Anything to change?").fill("Have wear speak plainly.")
    press(page, "Approve the plan")
    expect(page.locator("#approve-plan .refusal")).to_contain_text("You wrote a change")
    press(page, "Request changes")
    expect(page.locator("#approve-plan ins")).to_have_text("Advise in plain words.")
    page.get_by_role("link", name="Plan", exact=True).click()
    press(page, "Approve the plan")

    # One builder's question is typed out while the other's transcript grows beneath it.
    question = page.get_by_label("Is 12 itself cold?")
    expect(page.locator("#questions label")).to_contain_text(MARKUP)
    page.locator("#tree").get_by_role("link", name="Add convert").click()
    transcript = page.get_by_role("region", name="Transcript")
    expect(transcript.locator("summary", has_text="read_file")).to_have_count(25)
    expect(transcript.locator(".reasoning summary")).to_contain_text("First the notes.")
    question.fill("No, only below 12.")
    go_on.set()
    expect(transcript.locator("summary", has_text="write_file")).to_have_count(2)
    expect(question).to_be_focused()
    assert transcript.evaluate("box => box.scrollTop > 0 && box.scrollHeight - box.scrollTop - box.clientHeight < 2")
    transcript.evaluate("box => box.scrollTop = 0")
    transcript.locator(".reasoning summary").click()
    assert page.url.endswith("/units/convert?job=builder%2Fconvert%2F1")
    press(page, "Send answer")
    expect(page.locator("#headline")).to_have_text("Building: 1 of 2 units merged")
    assert transcript.evaluate("box => box.scrollTop") == 0
    expect(transcript.locator(".reasoning")).to_have_attribute("open", "")
    page.get_by_role("link", name="Overview").click()
    page.get_by_text("Tell the agents something").click()
    page.get_by_label("What the agents are to bear in mind").fill("Spell out degrees.")
    press(page, "Tell them")
    expect(page.locator("#steer")).to_contain_text("Stored.")
    page.locator("#working").get_by_role("link", name="Add convert").click()
    submit.set()

    expect(page.locator("#headline")).to_have_text("Completed: 2 criteria met")
    page.get_by_role("link", name="Diff").click()
    expect(page.locator(".added-line").first).to_contain_text("def celsius(fahrenheit):")
    page.get_by_role("link", name="Overview").click()
    press(page, "Run the app")
    expect(page.frame_locator("#app").locator("h1")).to_have_text("Take a coat")
    assert urlsplit(page.locator("#app").get_attribute("src")).hostname == "localhost"
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the project").click()
    assert zipfile.ZipFile(download.value.path()).read("wear.py").decode() == story.ADVICE

    built = Run(tmp_path / "convert-temperatures", run.server)
    built.assert_completed(built.status)
    assert built.state.bounds.usd == 7.5
    assert "Under 12 degrees it advises a coat." in run.seen("architect")[0].text
    assert "Have wear speak plainly." in run.seen("planner/root/2")[0].text
    assert "Spell out degrees." in run.seen("evaluator")[0].text
    assert "No, only below 12." in run.seen("builder/wear")[1].last


def test_the_control_arm_shows_its_stop_and_its_row(run, dashboard, page, tmp_path):
    wanting_a_browser(run)
    model = ("--model", "scripted", "--base-url", run.server.url)
    assert command("round", "--arm", "control", *model, "--dir", run.folder, "--log", tmp_path / "log.jsonl")[0] == 3

    page.goto(dashboard.link)
    page.locator("#runs").get_by_role("link", name="The sandbox cannot show a criterion").click()

    expect(page.locator(".stages [aria-current]")).to_have_text("Integrating")
    expect(page.locator("#resume")).to_contain_text("Stopped at integrating · sandbox_lacks")
    expect(page.locator("#resume")).to_contain_text("C1")
    expect(page.get_by_role("link", name="Download the project")).to_have_count(0)
    page.get_by_role("link", name="Evidence").click()
    expect(page.get_by_role("heading", name="0 of 1 criterion met")).to_be_visible()
    expect(page.locator("#criterion-C1")).to_contain_text("which this sandbox lacks")

    page.goto(f"{dashboard.origin}/rounds")
    expect(page.locator(".chart circle")).to_have_text(["Round 1, control: sandbox_lacks"])
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ("/rounds", "/", *(dashboard.only + each for each in ("", "/units/convert", "/evidence", "/timeline"))):
        page.goto(dashboard.origin + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


@pytest.mark.slow
def test_a_refused_start_says_why_keeps_the_brief_and_leaves_no_folder(dashboard, page, tmp_path):
    page.goto(dashboard.link)
    page.get_by_label("What shall we build?").fill(story.BRIEF)
    page.get_by_label("Model", exact=True).fill("--yes nosuch")
    page.get_by_text("More settings").click()
    page.get_by_label("OpenAI-compatible server").fill("")
    press(page, "Start")

    expect(page.locator("#start .refusal")).to_contain_text("--yes nosuch")
    expect(page.get_by_label("What shall we build?")).to_have_value(story.BRIEF)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_an_open_page_outlives_the_server_and_then_settles_the_cap(run, page, launches, tmp_path):
    stuck(run)
    with serving(tmp_path) as first:
        page.goto(f"{first.origin}{first.only}?token={first.token}")
        expect(page.locator("#decision")).to_contain_text("convert is dead after 1 attempt")
        page.get_by_label("Tell the planner").fill("Subtract 32 first.")
    expect(page.locator("#connection")).to_contain_text("not answering")

    with serving(tmp_path, port=urlsplit(first.origin).port) as second:
        page.request.get(second.link)
        expect(page.locator("#connection")).to_be_hidden()
        press(page, "Plan again with this guidance")
        expect(page.locator("#decision")).to_have_count(0)

    assert (run.entries[-1].event, launches) == (ev.Guided(text="Subtract 32 first."), [["resume"]])


@pytest.mark.slow
def test_a_persons_verdict_is_given_with_its_reason(run, dashboard, page, launches):
    one_unit(run)
    run.cast["architect"] = [story.contract(checks=[story.CHECKS[0], {"criterion": "C2", "kind": "operator"}])]
    run.assert_waits(run.build(), "needs_answer", "integrating")
    page.goto(f"{dashboard.origin}{dashboard.only}?token={dashboard.token}")

    page.get_by_label("No", exact=True).check()
    page.get_by_placeholder("What did you see?").fill("It is curt.")
    press(page, "Send answer")

    expect(page.locator("#questions")).to_have_count(0)
    assert (run.state.askings[-1].answer, launches) == ("No. It is curt.", [["resume"]])
    makegood.cancel(run.folder)
    expect(page.locator("#headline")).to_have_text("Cancelled")


def test_a_form_that_is_sent_before_the_scripts_arrive_is_not_lost(dashboard, page):
    late = []
    page.route("**/static/forms.js", lambda route: late.append(route))
    page.goto(dashboard.link, wait_until="commit")
    page.get_by_label("What shall we build?").fill(" ")
    press(page, "Start")
    late[0].continue_()

    expect(page.locator("#start .refusal")).to_contain_text("empty")
