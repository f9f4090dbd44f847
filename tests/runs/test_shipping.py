"""A new project's workflow and Dockerfile, and the check that stored data outlives a change."""

import os
import subprocess

import pytest
import yaml
from support import story
from support.server import call, calls, write

import makegood
from makegood.checks.shipping import WORKFLOW, shipping_of
from makegood.core.checks import Check
from makegood.ecosystems.files import Files

SERVER = """\
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

TITLE = os.environ.get("TITLE", "Notes")
SIGNING = os.environ.get("SECRET_KEY", "made-up")


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()


HTTPServer((os.environ.get("HOST", "127.0.0.1"), int(os.environ["PORT"])), Page).serve_forever()
"""
ON_LOOPBACK = SERVER.replace('os.environ.get("HOST", "127.0.0.1")', '"127.0.0.1"')
NOTES = """\
import os
import sqlite3

FOLDER = os.environ.get("DATA_DIR", "data")
os.makedirs(FOLDER, exist_ok=True)
db = sqlite3.connect(f"{FOLDER}/notes.db", isolation_level=None)
db.execute("create table if not exists notes (text)")


def add(text):
    db.execute("insert into notes (text) values (?)", [text])


def texts():
    return [text for (text,) in db.execute("select text from notes")]
"""
KEEPS = """\
import os
import sys

sys.path.insert(0, ".")
import notes

if os.environ["STEP"] == "write":
    notes.add("Milk")
else:
    assert notes.texts() == ["Milk"], notes.texts()
"""
README = "# Notes\n\nIt obeys HOST.\n\n## Start\n\n```sh\nPORT=8123 python3 server.py\n```\n"
DATA_CHECK = {"criterion": "C1", "kind": "data", "command": "python3 acceptance/keeps.py"}
START = "PORT=$PORT python3 server.py"


def notes_app(run, *, server=SERVER, notes=NOTES, readme=README):
    skeleton = {"README.md": readme, ".gitignore": "data/\n", "server.py": server, "acceptance/keeps.py": KEEPS}
    skeleton["notes.py"] = "import sqlite3\n\n\ndef add(text):\n    raise NotImplementedError\n"
    contract = call("submit_contract", checks=[DATA_CHECK], start=START, one_unit=True)
    run.cast["interviewer"] = [story.charter([{"id": "C1", "text": "Notes outlive a restart."}])]
    run.cast["architect"] = [calls(write(skeleton), contract)]
    run.cast["builder"] = [story.work({"notes.py": notes})]
    run.cast["seeder"], run.cast["evaluator"] = [story.NO_BUGS], [story.verdicts("C1")]


def run_steps(folder, workflow):
    """The workflow's commands, as GitHub's runner gives them to bash. Returns whether all passed."""
    steps = [step["run"] for step in yaml.safe_load(workflow)["jobs"]["checks"]["steps"] if "run" in step]
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "TMPDIR": str(folder.parent)}
    return all(subprocess.run(["bash", "-e", "-c", step], cwd=folder, env=env).returncode == 0 for step in steps)


def quick_change(run, *attempts):
    for number, notes in enumerate(attempts, 1):
        run.cast[f"builder/all/{number}"] = [story.work({"notes.py": notes})]
    return makegood.change("Give each note a colour.", run.folder, settings={"run.mode": "quick"})


@pytest.mark.slow
def test_a_server_is_delivered_ready_to_ship_and_a_change_that_loses_its_data_is_refused(run):
    notes_app(run, server=ON_LOOPBACK)
    run.cast["integrator"] = [story.work({"server.py": SERVER})]

    run.assert_completed(run.build())

    assert "listens on 127.0.0.1 whatever HOST is" in run.seen("integrator")[0].text
    dockerfile = (run.folder / "Dockerfile").read_text()
    for line in ("ENV HOST=0.0.0.0 PORT=8000 DATA_DIR=/data", "VOLUME /data", "USER app", f'"exec env {START}"'):
        assert line in dockerfile
    variables = [line for line in (run.folder / ".env.example").read_text().splitlines() if line[0] != "#"]
    assert sorted(variables) == ["DATA_DIR=data", "HOST=127.0.0.1", "PORT=8000", "SECRET_KEY=", "TITLE=Notes"]
    assert run_steps(run.folder, (run.folder / WORKFLOW).read_text())
    assert any(record.check.startswith("container") and record.passed for record in run.evidence.other_records)
    assert any("That the image builds" in item for item in run.evidence.not_verified)

    (run.folder / "Dockerfile").write_text(mine := f"{dockerfile}LABEL owner=me\n")
    run.git("-c", "user.name=Me", "-c", "user.email=me@example.com", "commit", "-qam", "Label the image")
    renamed = NOTES.replace("notes.db", "coloured.db")
    migrated = NOTES.replace("\n\ndef add", 'COLOUR = os.getenv("COLOUR", "red")\n\n\ndef add')
    run.assert_completed(quick_change(run, renamed, migrated))

    assert "Data that the version from before the change stored is lost" in run.seen("builder")[-1].last
    assert (run.folder / "notes.py").read_text() == migrated
    assert (run.folder / "Dockerfile").read_text() == mine
    assert "COLOUR=red" in (run.folder / ".env.example").read_text()
    assert any("it is not makegood's" in item for item in run.evidence.not_verified)
    assert run.command("check").returncode == 0


def test_data_in_a_temporary_folder_fails_its_check(run):
    notes_app(run, notes=NOTES.replace('os.environ.get("DATA_DIR", "data")', 'os.environ["TMPDIR"]'))
    run.cast["planner"] = [call("give_up", reason="No.")]

    status = run.build(unit_attempts=1, replans=0)

    run.assert_waits(status, "replan_cap")
    assert "Data that this version stored is lost" in status.stop.sentence


@pytest.mark.slow
def test_an_app_with_no_check_of_its_data_is_asked_for_one_and_a_change_says_what_was_not_tried(run):
    beside_its_code = NOTES.replace('os.environ.get("DATA_DIR", "data")', '"data"')
    notes_app(run, server=ON_LOOPBACK, notes=beside_its_code, readme="# Notes\n")
    example = {"criterion": "C1", "kind": "example", "command": "python3 -c 'import notes; print(notes.texts())'"}
    checks = call("submit_contract", checks=[example | {"stdout": "[]"}], start=START, one_unit=True)
    run.cast["architect"] = [calls(run.cast["architect"][0].but(calls=run.cast["architect"][0].calls[:-1]), checks)]

    run.assert_completed(run.build())

    assert "needs a check of kind `data`" in run.seen("architect")[1].last
    told = " ".join(run.evidence.not_verified)
    assert "nothing outside its container can reach it" in told
    assert "the Dockerfile has no volume" in told
    run.assert_completed(quick_change(run, f"{beside_its_code}\n# Coloured.\n"))
    assert any("survives this change: no check tries that" in item for item in run.evidence.not_verified)


def test_a_library_gets_a_workflow_that_runs_its_checks_and_nothing_more(run):
    run.assert_completed(run.build())

    assert [path for path in run.git("ls-files").split() if "ocker" in path or path[0] == "."] == [WORKFLOW]
    assert len(run.git("log", "--oneline").splitlines()) == 3
    workflow = (run.folder / WORKFLOW).read_text()
    assert run_steps(run.folder, workflow)
    (run.folder / "convert.py").write_text(story.WRONG)
    assert not run_steps(run.folder, workflow)


def files(texts):
    def mentioning(words):
        return [name for name, text in texts.items() if any(word in text for word in words)]

    return Files(texts, lambda name: texts[name].encode() if name in texts else None, mentioning)


FULL_STACK = {
    "README.md": "# A\n\n## Install\n\n```sh\npip install -r requirements.txt\nnpm ci\nnpm run build\n```\n\n"
    "## Test\n\n```sh\npytest acceptance\n```\n",
    "app.py": "",
    "requirements.txt": "flask==3.1.0\n",
    "requirements.lock": "flask==3.1.0\npytest-playwright==0.7.0\n",
    "package.json": '{"devDependencies": {"vite": "7.0.0"}}',
    "package-lock.json": '{"lockfileVersion": 3, "packages": {}}',
    ".gitignore": "# Built\ndist/\n/uploads\n",
}
ODD = "echo '${{ secrets.TOKEN }}' 'it: #1'"
CHECKS = [
    Check(kind="browser", origin="architect", path="acceptance/test_page.py"),
    Check(
        kind="example",
        origin="architect",
        command=f"{ODD}; cat; exit 3",
        stdin="é\n",
        stdout="${{ secrets.TOKEN }} it: #1\né\n",
        exit_code=3,
    ),
]


def test_a_server_in_two_languages_gets_both_and_its_build():
    written = shipping_of(files(FULL_STACK), CHECKS, "flask run --port $PORT", web=True, is_new=True).files

    lines = written["Dockerfile"].splitlines()
    assert [line.split(":")[0] for line in lines if "-slim" in line] == ["FROM python", "COPY --from=node"]
    assert [line.split('"')[-2] for line in lines if line.startswith("RUN [")] == [
        "pip install --no-cache-dir -r requirements.txt -c requirements.lock",
        "npm ci",
        "npm run build",
    ]
    assert {".env", "**/dist", "uploads"} <= set(written[".dockerignore"].splitlines())
    job = yaml.safe_load(written[WORKFLOW])["jobs"]["checks"]
    commands = [step.get("run") for step in job["steps"]]
    assert (
        commands.index("pip install -r requirements.lock")
        < commands.index("npm run build")
        < commands.index("pytest acceptance")
    )
    assert "CHROMIUM_PATH" in job["env"]


def test_a_checks_text_stays_text_in_the_workflow(tmp_path):
    workflow = shipping_of(files({"a.sh": ""}), CHECKS[1:], None, web=False, is_new=True).files[WORKFLOW]
    assert "${{" not in workflow
    assert run_steps(tmp_path, workflow)
    assert not run_steps(tmp_path, workflow.replace("exit 3", "exit 4"))


def test_a_file_that_the_owner_deleted_is_not_written_again():
    assert shipping_of(files(FULL_STACK), CHECKS, "flask run --port $PORT", web=True, is_new=False).files == {}


@pytest.mark.parametrize("more", [{}, {"go.mod": "module a\n", "Cargo.toml": ""}])
def test_actionlint_finds_no_fault_in_the_workflow(needs, more):
    needs("actionlint")
    checks = [*CHECKS, Check(origin="architect", **DATA_CHECK)]
    workflow = shipping_of(files(FULL_STACK | more), checks, None, web=False, is_new=True).files[WORKFLOW]
    linted = subprocess.run(["actionlint", "-shellcheck=", "-"], input=workflow, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")
