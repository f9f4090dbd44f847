"""Starting a run from the first page, in real Chromium, with real processes."""

import base64

import pytest
from support import existing, forges, story
from support.browsing import assert_usable, expect, follow, press
from support.dashboard import end_drivers, serving
from support.hub import Hub

from makegood.models.local import catalog
from makegood.models.providers import KEY_VARIABLES
from makegood.runtime.project import Project

DROP = """(form, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
    form.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def ask(page, brief, *, yes=False):
    page.get_by_label("What shall we build?").fill(brief)
    if yes:
        page.get_by_text("More settings").click()
        page.get_by_label("Take every suggestion").check()
    press(page, "Start")


@pytest.fixture
def repository(run, tmp_path):
    """The dashboard of somebody's repository."""
    existing.commit(run.folder, existing.FILES)
    run.cast |= existing.cast()
    with serving(run.folder, run.server) as client:
        yield client
    end_drivers(tmp_path)


@pytest.mark.slow
def test_a_feature_in_the_served_repository_becomes_a_branch_with_its_diff_and_description(run, repository, page):
    page.goto(repository.link)
    expect(page.get_by_label("Where")).to_have_value(".")
    ask(page, existing.BRIEF, yes=True)

    expect(page.locator("#result")).to_contain_text("on the new branch makegood/add-kelvin")
    follow(page, "2 of them had to go on passing.")
    expect(page.locator("#guarded:target")).to_contain_text("2 tests must go on passing")
    follow(page, "Changes")
    expect(page.locator("#files summary .mono")).to_have_text(["src/weather/convert.py", "tests/test_kelvin.py"])
    expect(page.locator("#files")).to_contain_text("def kelvin(celsius):")
    assert page.locator("#description pre").text_content() == (run.folder / run.status.pull_request).read_text()
    assert_usable(page)

    changed = existing.git(run.folder, "diff", "--numstat", "trunk", "makegood/add-kelvin").splitlines()
    files = repository.read(f"/api{repository.only}/diff")
    assert [f"{file['added']}\t{file['removed']}\t{file['path']}" for file in files] == changed
    assert existing.git(run.folder, "status", "--porcelain") == ""


@pytest.mark.slow
def test_a_quick_run_from_an_issue_opens_its_pull_request_only_when_told_to(run, page, tmp_path, monkeypatch):
    run.cast["builder"] = [story.work({"kelvin.py": "KELVIN = 273\n"})]
    with forges.GitHub(tmp_path / "github") as forge, serving(tmp_path, run.server) as dashboard:
        forge.host(run.folder)
        for name, value in forge.variables.items():
            monkeypatch.setenv(name, value)
        page.goto(dashboard.link)
        page.get_by_label("Where").select_option(run.folder.name)
        page.get_by_label("Quick").check()
        ask(page, forge.issue_url)

        expect(page.locator("#trust")).to_contain_text("None was agreed, since this was a quick run.")
        assert (run.status.mode, run.jobs("interviewer"), forge.pulls) == ("quick", [], [])
        page.on("dialog", lambda dialog: dialog.accept())
        press(page, "Open a pull request")
        expect(page.locator("#pull-request a")).to_be_visible()

        assert page.locator("#pull-request a").get_attribute("href") == run.status.pull_request_url
        assert len(forge.pulls) == 1
        assert run.status.branch in forge.branches()


def test_a_repositorys_settings_are_allowed_only_as_they_were_shown(run, page, tmp_path):
    existing.commit(run.folder, existing.FILES | {"makegood.toml": "[bounds]\nusd = 500\n"})
    with serving(run.folder, run.server) as dashboard:
        page.goto(dashboard.link)
        expect(page.get_by_label("Budget, in dollars")).to_have_value("20")
        ask(page, existing.BRIEF)
        expect(page.locator("#start .refusal")).to_contain_text("bounds.usd = 500.0 (raises the limit from 20)")
        assert_usable(page)

        existing.commit(run.folder, {"makegood.toml": "[bounds]\nusd = 900\n"})
        press(page, "Allow that and go on")
        expect(page.locator("#start .refusal")).to_contain_text("bounds.usd = 900")
        assert not Project(run.folder).has_ledger

        press(page, "Allow that and go on")
        expect(page.locator("#questions")).to_be_visible()
        assert run.state.bounds.usd == 900
    end_drivers(tmp_path)


def test_with_no_key_a_model_is_chosen_and_nothing_is_downloaded_before_consent(page, tmp_path, monkeypatch):
    for variable in (*KEY_VARIABLES, "HF_TOKEN", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    small = catalog.LISTINGS[2]
    with Hub() as hub, serving(tmp_path / "projects") as dashboard:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        hub.repos[small.repo] = {small.file: b"GGUF" + bytes(3_000_000)}
        page.goto(dashboard.link)
        ask(page, "A function f(n): f(1) -> 2")
        expect(page.get_by_label("On this machine")).to_be_focused()
        assert_usable(page)

        page.get_by_label("On this machine").check()
        press(page, "Start")
        expect(page.locator("#start .refusal")).to_contain_text(f"This needs a download: {small.repo} (3 MB)")
        assert (hub.downloads, dashboard.read("/api/runs")) == ([], [])

        hub.sending.clear()
        press(page, "Download it and go on")
        expect(page.locator("#progress")).to_contain_text(f"Downloading {small.repo}")
        hub.sending.set()
        expect(page.locator("#resume")).to_contain_text("The engine could not load")


def test_no_dollars_for_a_model_of_unknown_price_is_warned_of_before_any_request(run, dashboard, page, tmp_path):
    page.goto(dashboard.link)
    page.get_by_label("Budget, in dollars").fill("0")
    ask(page, story.BRIEF)

    expect(page.locator("#start .refusal")).to_contain_text("a budget in dollars cannot bind it")
    assert (run.server.requests, list(tmp_path.iterdir())) == ([], [])

    press(page, "Go on all the same")
    expect(page.locator("#unpriced")).to_contain_text("It stops at 5,000,000 tokens.")


def test_dropped_and_chosen_files_reach_the_interviewer(run, dashboard, page):
    page.goto(dashboard.link)
    page.locator("#start").evaluate(DROP, [["règles.md", "Coats are for 11 degrees."], ["wrong.txt", "Not this."]])
    sample = {"name": "days.csv", "mimeType": "text/csv", "buffer": "day;°F\nMonday;41\n".encode("utf-16")}
    page.get_by_label("Attach files").set_input_files(sample)
    press(page, "Remove wrong.txt")
    page.locator("#start").evaluate(DROP, [[f"{number}.txt", "One of too many."] for number in range(49)])
    expect(page.locator("#start .refusal")).to_contain_text("at most 50 files")
    ask(page, story.BRIEF)

    expect(page.locator("#questions")).to_be_visible()
    told = run.seen("interviewer")[0].text
    assert ("Coats are for 11 degrees." in told, "Monday" in told, "Not this." in told) == (True, True, False)


@pytest.mark.parametrize("name", ["../out.md", "/out.md", "..", "", "a\0b.md", "n" * 300])
def test_an_upload_cannot_name_a_path(dashboard, tmp_path, name):
    upload = {"name": name, "data": base64.b64encode(b"Text.").decode()}

    refused = dashboard.post("/api/runs", json={"brief": story.BRIEF, "attachments": [upload]})

    assert "cannot be the name of an attached file" in refused.json()["error"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("project", ["..", "/", "missing", "plain", "deep/inside", "."])
def test_only_a_served_repository_can_be_named(dashboard, tmp_path, project):
    (tmp_path / "plain").mkdir()
    existing.commit(tmp_path / "deep" / "inside", {"a.txt": "A."})

    refused = dashboard.post("/api/runs", json={"brief": existing.BRIEF, "project": project})

    assert (refused.status_code, "is not a git repository that is served" in refused.json()["error"]) == (400, True)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"model": "nosuch", "base_url": ""}, "Use the model PROVIDER:NAME"),
        ({"model": ""}, "Say which of that server's models to use, with the model NAME."),
        ({"overrides": ["plenty"]}, "Other settings takes section.key=value"),
        ({"settings": {"bounds.usd": "plenty"}}, "`bounds.usd`"),
        ({"checks": ["echo 'open"]}, "The check"),
    ],
)
def test_a_refusal_names_no_flag(dashboard, given, said):
    start = dashboard.post("/api/runs", json={"brief": story.BRIEF, **given}).json()

    refusal = dashboard.until(start["poll"], lambda start: start["error"])["error"]

    assert (said in refusal, "--" in refusal) == (True, False), refusal
