import json
import queue
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

import makegood
from makegood.cli.relay import app
from makegood.core.errors import Interrupted, UsageError
from makegood.core.messages import Prompt, Request, Result, ToolSpec
from makegood.models.relay import Inbox, Relay

SHELL = ToolSpec(name="shell", description="Runs it.", parameters={"properties": {"command": {"type": "string"}}})
SUBMIT = ToolSpec(name="submit", description="Ends the job.", parameters={})
LS = "@call shell\n@arg command: ls"


def first(job="builder/a/1", text="THE TASK", **prompt):
    return Request(job=job, turn=0, system="THE RULES", messages=(Prompt(text=text, **prompt),), tools=(SHELL,))


def following(request, reply, **changes):
    messages = (*request.messages, reply, Result(call="c", name="shell", text="THE OUTPUT"))
    return request.model_copy(update={"turn": request.turn + 1, "messages": messages} | changes)


class Run:
    """A driver, and the recorder of its requests."""

    def __init__(self, project):
        self.project, self.folder = project, project / ".makegood" / "relay"
        self.start()

    def start(self):
        self.relay, self.stopping, self.pool = Relay(self.folder), threading.Event(), ThreadPoolExecutor(8)
        self.notes = queue.Queue()

    def stop(self):
        self.stopping.set()
        self.pool.shutdown()
        self.relay.close()

    def waiting(self, text):
        self.notes.put(text)

    def image(self, digest):
        return b"PNG " + digest.encode()

    def ask(self, request):
        future = self.pool.submit(self.relay.answer, request, self, self.stopping)
        assert request.job in self.notes.get(timeout=20)
        return future

    def cli(self, *arguments, answer=None):
        return CliRunner().invoke(app, [*arguments, "--dir", str(self.project)], input=answer)

    def turn(self, request, *options):
        future = self.ask(request)
        assert self.cli("reply", *options, answer=LS).exit_code == 0
        return future.result(20)


@pytest.fixture
def run(tmp_path):
    run = Run(tmp_path / "my projéct")
    yield run
    run.stop()


def test_a_first_turn_is_shown_whole_and_as_text(run):
    run.ask(first(text="THE TASK \x1b[2J[bold]", images=("abc",)))
    shown = run.cli()
    assert shown.exit_code == 0
    assert all(part in shown.stdout for part in ("THE RULES", "THE TASK \\x1b[2J[bold]", "Runs it.", "@call TOOL"))
    assert Path(re.search(r"\[image: (.*)\]", shown.stdout)[1]).read_bytes() == b"PNG abc"


def test_a_later_turn_shows_only_what_is_new_to_the_reader(run):
    reply = run.turn(first(), "--as", "ann")
    assert reply.calls[0].arguments == {"command": "ls"}
    run.ask(following(first(), reply, tools=(SUBMIT,)))
    new = run.cli("next", "--as", "ann").stdout
    assert "THE OUTPUT" in new and "Withdrawn: shell" in new and "Ends the job." in new
    assert "THE RULES" not in new and "THE TASK" not in new and '"ls"' not in new
    assert "THE TASK" in run.cli("next", "--as", "ann", "--full").stdout
    assert "THE TASK" in run.cli("next", "--as", "bob", "--job", "builder/a/1").stdout


def test_condensed_history_is_shown_whole(run):
    run.ask(following(first(), run.turn(first()), messages=(Prompt(text="A SUMMARY"),)))
    shown = run.cli("next").stdout
    assert "condensed" in shown and "THE RULES" in shown and "A SUMMARY" in shown


def test_a_job_stays_with_who_took_it_until_it_ends(run):
    reply = run.turn(first(), "--as", "ann")
    run.ask(first("builder/b/1"))
    busy = run.cli("next", "--as", "ann")
    assert busy.exit_code == 3 and "still going" in busy.stdout
    assert run.cli("reply", "--as", "ann", answer=LS).exit_code == 2
    run.ask(following(first(), reply))
    assert "builder/a/1" in run.cli("next", "--as", "ann").stdout
    assert run.cli("reply", "--as", "ann", answer=LS).exit_code == 0
    run.relay.ended("builder/a/1")
    assert "=== builder/b/1" in run.cli("next", "--as", "ann").stdout
    assert run.cli("next", "--as", "bob").exit_code == run.cli("next").exit_code == 3


def test_no_job_is_given_to_two(run):
    for number in range(3):
        run.ask(first(f"builder/u{number}/1"))
    with ThreadPoolExecutor(8) as pool:
        offers = list(pool.map(lambda name: Inbox(run.folder, name).next(), "abcdefgh"))
    assert sorted(offer.view.job for offer in offers if offer.view) == [f"builder/u{n}/1" for n in range(3)]


def test_a_refused_reply_leaves_the_request_waiting(run):
    future = run.ask(first())
    run.ask(first("builder/b/1"))
    for options, answer, reason in [((), LS, "--job"), (("--job", "builder/a/1"), "@call rm", "no tool")]:
        refused = run.cli("reply", *options, answer=answer)
        assert refused.exit_code == 2 and reason in refused.stderr
    assert run.cli("reply", "--job", "builder/a/1", "~no-such-user/answer.txt").exit_code == 2
    assert CliRunner().invoke(app, ["next", "--dir", "~no-such-user"]).exit_code == 3
    taken = run.cli("--json", "reply", "--job", "builder/a/1", "--next", answer=LS.encode("utf-16"))
    assert json.loads(taken.stdout)["request"]["job"] == "builder/b/1"
    assert future.result(20).calls[0].name == "shell"


def test_a_reply_given_while_the_run_is_stopped_is_used_after_every_resume(run):
    future = run.ask(first())
    run.stop()
    assert isinstance(future.exception(), Interrupted)
    run.relay.ended("builder/a/1")
    assert "makegood resume" in run.cli("next").stdout
    assert run.cli("reply", answer="paid for").exit_code == 0
    nothing = run.cli("next")
    assert nothing.exit_code == 3 and "not going" in nothing.stdout
    for _ in range(2):
        run.start()
        assert run.relay.answer(first(), run, run.stopping).text == "paid for"
        run.stop()


def test_another_run_is_not_given_an_old_reply(run):
    run.turn(first())
    assert not run.ask(first(text="ANOTHER TASK")).done()


def test_a_folder_with_no_run_is_left_alone(tmp_path):
    shown = CliRunner().invoke(app, ["--dir", str(tmp_path)])
    assert shown.exit_code == 3 and "--model relay" in shown.stdout
    assert list(tmp_path.iterdir()) == []


def test_the_commands_load_nothing_heavy():
    code = "import sys, makegood.cli.relay, makegood.models.relay; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sqlalchemy", "dbos", "pydantic_ai", "openai", "anthropic"} & set(loaded)


@pytest.mark.parametrize("going", [True, False])
def test_a_cancelled_run_withdraws_its_requests(tmp_path, going):
    argv = [sys.executable, "-m", "makegood", "build", "A game.", "--model=relay", f"--dir={tmp_path}"]
    inbox = Inbox(tmp_path / ".makegood" / "relay")
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as driver:
        assert inbox.next(wait=60).view
        if not going:
            driver.kill()
            driver.wait()
        makegood.cancel(tmp_path)

    assert inbox.next().view is None
    with pytest.raises(UsageError, match="No request is waiting"):
        inbox.reply("Hello.")
