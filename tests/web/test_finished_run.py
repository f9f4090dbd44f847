"""Reading a run that the command line made, in which every text is markup."""

import io
import re
import shutil
import sqlite3
import zipfile
from contextlib import closing
from html import unescape
from html.parser import HTMLParser

import pytest
from support import story
from support.dashboard import MARKUP, serving
from support.instrument import command
from support.run import Run
from support.server import Server, call, calls, write

import makegood
from makegood.core import events as ev
from makegood.runtime.project import Project

LOUD = f"print({MARKUP!r})\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projects") / "<i> météo #1"
    criteria = [criterion | {"text": MARKUP} for criterion in story.CRITERIA]
    files = {"convert.py": LOUD + story.CELSIUS, "<b>.txt": MARKUP, ".gitattributes": "convert.py export-ignore\n"}
    cast = story.cast() | {
        "interviewer": [call("submit_charter", title=MARKUP, summary=MARKUP, criteria=criteria, assumptions=[MARKUP])],
        "planner": [story.plan(story.unit("convert", ["C1"], title=MARKUP, goal=MARKUP), story.unit("wear", ["C2"]))],
        "builder/convert/1": [story.work({"convert.py": story.WRONG})],
        "builder/convert/2": [
            calls(write(files), call("submit_work", summary=MARKUP)).but(text=MARKUP, reasoning=MARKUP)
        ],
        "reviewer/convert": [call("submit_review", approve=True, findings=[MARKUP])],
    }
    with Server(cast) as server:
        run = Run(folder, server)
        run.assert_completed(run.build(brief=f"{MARKUP} in {folder}", answers={"done": MARKUP}))
    return run


@pytest.fixture(scope="module")
def dashboard(built):
    with serving(built.folder.parent) as client:
        yield client


def tags_of(html):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(html)
    return tags


def assert_inert(html):
    for tag, attributes in tags_of(html):
        assert tag != "img"
        assert tag != "script" or attributes["src"] in ("/static/early.js", "/static/main.js")
        assert not [name for name in attributes if name.startswith("on") or name == "style"]


def test_every_link_leads_to_a_page_in_which_text_stays_text(dashboard):
    due, pages = ["/"], {}
    while due:
        if (path := due.pop()) in pages:
            continue
        response = dashboard.get(path)
        assert response.status_code == 200, path
        pages[path] = html = response.text if path.startswith(("/runs", "/rounds")) or path == "/" else ""
        assert_inert(html)
        links = (attributes.get("href", "").partition("#")[0] for _, attributes in tags_of(html))
        due += filter(None, links)

    run = dashboard.only
    tabs = [f"/units/convert?tab={tab}" for tab in ("transcript", "diff", "records", "review")]
    for path in ("", "/plan", "/evidence", "/changes", "/log", *tabs):
        assert MARKUP in unescape(
            pages[run + path].partition("<main")[2].partition('id="chosen"')[2] or pages[run + path]
        )


def test_the_pages_and_the_report_hold_what_an_approving_reviewer_found(dashboard):
    for path in (dashboard.only, f"{dashboard.only}/evidence", f"/api{dashboard.only}/report"):
        assert MARKUP in unescape(dashboard.get(path).text).partition("Known defects")[2].partition("</section>")[0]


def test_the_api_gives_what_the_command_line_gives(built, dashboard):
    api = f"/api{dashboard.only}"
    assert dashboard.read(f"{api}/status") == built.status.model_dump(mode="json")
    assert dashboard.read(f"{api}/evidence") == built.evidence.model_dump(mode="json")
    newest = dashboard.read(f"{api}/log?most=3")
    assert newest[0]["text"] == "Stage: completed"
    assert dashboard.read(f"{api}/log?most=1&before={newest[1]['seq']}") == newest[2:]


def test_a_unit_shows_each_attempt_and_its_merged_change(dashboard):
    api = f"/api{dashboard.only}"
    jobs = dashboard.read(f"{api}/units/convert/jobs")
    assert [(job["role"], job["tone"] == "bad") for job in jobs] == [
        *(("builder", False), ("gate", True), ("builder", False), ("gate", False)),
        *(("reviewer", False), ("merge", False)),
    ]
    files = dashboard.read(f"{api}/units/convert/diff")
    assert [file["path"] for file in files] == [".gitattributes", "<b>.txt", "convert.py"]
    turn = dashboard.read(f"{api}/transcripts/builder/convert/2")[1]
    assert (turn["reasoning"], turn["calls"][0]["line"]) == (MARKUP, "convert.py")


def test_the_timeline_accounts_for_every_job_and_token(built, dashboard):
    timeline = dashboard.read(f"/api{dashboard.only}/timeline")
    spans = [span for lane in timeline["lanes"] for span in lane["spans"]]
    ordered = {entry.event.job.id for entry in built.entries if isinstance(entry.event, ev.JobOrdered)}
    assert {span["job"] for span in spans} == ordered
    assert [span["job"] for span in spans if span["failed"]] == ["gate/convert/1"]
    assert all(0 <= span["start"] <= span["end"] <= timeline["seconds"] for span in spans)
    assert sum(lane["tokens"] for lane in timeline["lanes"]) == built.status.spend.tokens
    assert timeline["most_at_once"] == 3  # the panel


def test_the_download_is_the_delivered_commit_whatever_its_attributes_say(built, dashboard):
    packed = zipfile.ZipFile(io.BytesIO(dashboard.get(f"/api{dashboard.only}/download").content))
    files = {name: packed.read(name) for name in packed.namelist() if not name.endswith("/")}
    assert files == {name: (built.folder / name).read_bytes() for name in built.git("ls-files", "-z").split("\0")[:-1]}


def test_what_does_not_apply_is_refused_in_words(built, dashboard):
    run, before = dashboard.only, len(built.entries)
    words = {"answers": {"answers": {"Q1": "x"}}, "approve": {}, "guide": {"text": "x"}, "cancel": {}, "resume": {}}
    for path, body in (words | {"criteria/C1/waive": {}, "criteria/C1/amend": {"text": "x"}}).items():
        assert dashboard.post(f"/api{run}/{path}", json=body).json() == {"error": "This run is completed."}
    assert len(built.entries) == before

    output = built.evidence.criteria[0].records[0].output
    for path in ("units/nobody/diff", "transcripts/", "transcripts/x", "outputs/0", f"screenshots/{output}"):
        assert dashboard.get(f"/api{run}/{path}").status_code == 404, path
    for path in ("units/nobody", "phases/nothing", "things/convert", "units/wear?job=builder/convert/1"):
        assert dashboard.get(f"{run}/{path}").status_code == 404, path

    dashboard.post(f"/api{run}/preview")
    assert "no web app" in dashboard.until(f"/api{run}/preview", lambda view: view["error"])["error"]


def test_the_report_is_one_inert_file_that_names_nothing_of_this_machine(built, tmp_path):
    code, printed = command("report", tmp_path / "r.html", "--dir", built.folder, as_json=True)

    html = (tmp_path / "r.html").read_text()
    assert (code, printed["completed"]) == (0, True)
    assert_inert(html)
    assert not [tag for tag, attributes in tags_of(html) if "src" in attributes]
    ids = {f"#{attributes['id']}" for _, attributes in tags_of(html) if "id" in attributes}
    assert {attributes["href"] for _, attributes in tags_of(html) if "href" in attributes} <= ids
    assert "url(" not in html
    assert re.search(r"Criteria met</dt><dd>2 of 2", html)
    assert built.status.commit[:10] in html
    assert f"{MARKUP} in ." in unescape(html)
    assert str(built.folder.parent) not in unescape(html)
    for wrong in (tmp_path / "missing" / "r.html", built.folder / "convert.py"):
        assert command("report", wrong, "--dir", built.folder)[0] == 2
    assert built.git("status", "--porcelain") == ""


def test_earlier_runs_copies_and_damaged_projects_are_all_listed(built, tmp_path):
    for name in ("one", "two"):
        shutil.copytree(built.folder / ".makegood", tmp_path / name / ".makegood")
    (tmp_path / "broken" / ".makegood").mkdir(parents=True)
    (tmp_path / "broken" / ".makegood" / "ledger.db").write_text("not a ledger" * 100)
    (tmp_path / "unused" / ".makegood").mkdir(parents=True)

    with serving(tmp_path) as dashboard:
        assert len({run["id"] for run in dashboard.read("/api/runs")}) == 2
        with Project(tmp_path / "two").journal() as journal:
            journal.ledger.start(ev.Started(brief="Again.", base=built.state.base, terms=built.state.terms))
        newest, *others = dashboard.read("/api/runs")
        assert (newest["title"], newest["number"], newest["headline"]) == (
            "Again.",
            2,
            "No process is driving this run",
        )
        assert [run["state"] for run in others] == ["completed", "completed"]
        for path in ("", "/plan", "/evidence", "/timeline", "/log", "/phases/contract?tab=diff"):
            assert 'form="resume"' in dashboard.read(newest["url"] + path)
        assert "Not completed: waiting at intake" in dashboard.read(f"/api{newest['url']}/report")
        assert re.findall(r"(\w+) cannot be read\.", dashboard.read("/")) == ["broken"]

        shutil.rmtree(tmp_path / "two")
        shutil.copytree(tmp_path / "one", tmp_path / "two")
        assert dashboard.get(newest["url"]).status_code == 404
        assert [run["state"] for run in dashboard.read("/api/runs")] == ["completed", "completed"]


def test_an_event_that_the_pages_know_nothing_of_is_a_line_in_the_log(built, tmp_path, monkeypatch):
    class Hummed(ev.Event):
        text: str

    monkeypatch.setitem(ev.TYPES, "Hummed", Hummed)
    shutil.copytree(built.folder / ".makegood", tmp_path / ".makegood")
    with serving(tmp_path) as dashboard:
        run = dashboard.only
        with Project(tmp_path).journal() as journal:
            journal.write([Hummed(text="Left.")], "operator")
        assert "Hummed" in dashboard.read(f"{run}/log?details=true")
        assert makegood.status(tmp_path).state == dashboard.read(f"/api{run}")["state"] == "completed"

        # One that this version cannot read at all is a newer makegood's.
        with closing(sqlite3.connect(Project(tmp_path).ledger_path)) as database, database:
            database.execute(
                "INSERT INTO events SELECT run, max(seq) + 1, time, 'Later', 1, actor, NULL, '{}' FROM events"
            )
        assert "Upgrade makegood" in dashboard.get(run).text
        assert "Upgrade makegood" in dashboard.read("/")
        assert dashboard.read("/api/runs") == []
