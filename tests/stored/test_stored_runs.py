"""Runs that earlier versions stored. Every later version must open them whole, and go on with them."""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
from support import story
from support.postgres import ask

import makegood
from makegood.core import events as ev
from makegood.core.existing import BaseProject
from makegood.core.fold import fold
from makegood.core.policy import NEW_PROJECT
from makegood.runtime.project import Project
from makegood.store.migrations import FORMAT
from makegood.store.transcript import Transcript

each_format = pytest.mark.parametrize("number", range(1, FORMAT + 1))


def unpack(name, run):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # early 3.11 has none
        archive.extractall(run.folder)


@each_format
def test_a_finished_run_opens_whole(run, number):
    unpack(f"format-{number}-finished", run)

    status, evidence = run.status, run.evidence
    assert (status.state, status.spend.requests) == ("completed", 15)
    assert {unit.address: (unit.state, unit.failures) for unit in status.units} == {
        "convert": ("merged", 1),
        "wear": ("merged", 0),
    }
    assert [(c.id, c.met, c.records[0].commit) for c in evidence.criteria] == [
        ("C1", True, status.commit),
        ("C2", True, status.commit),
    ]
    with Project(run.folder).journal() as journal:
        reply = Transcript(journal, "builder/convert/2").messages[1]
    assert reply.calls[0].arguments == {"path": "convert.py", "content": story.CELSIUS}
    assert makegood.resume(run.folder).state == "completed"
    assert not run.seen()


@each_format
@pytest.mark.parametrize("kind", ["unfinished", "postgres"])
def test_an_unfinished_run_goes_on_from_its_last_stored_word(run, number, kind, request):
    unpack(f"format-{number}-{kind}", run)
    if kind == "postgres":
        pointer, dump = Project(run.folder).pointer_path, run.folder / "ledger.sql"
        ask(url := request.getfixturevalue("database"), dump.read_text())
        dump.unlink()
        pointer.write_text(pointer.read_text().replace("URL", url))
    run.assert_waits(run.status, "provider_auth", "executing")
    run.cast["builder/wear"] = [story.SUBMIT]  # the file comes from the stored snapshot

    run.assert_completed(makegood.resume(run.folder, base_url=run.server.url))

    assert run.jobs() == ["probe/root/1", "builder/wear/1", "reviewer/wear/1", "evaluator/root/1"]
    assert (run.folder / "wear.py").read_text() == story.ADVICE


def test_a_run_stored_without_a_policy_has_the_one_that_it_ran_by(run):
    unpack("format-1-finished", run)
    started = run.entries[0]
    assert (started.event.policy, run.state.policy) == (None, NEW_PROJECT)

    for ours, delivery in ((True, "main"), (False, "branch")):
        found = BaseProject(branch="main", ours=ours)
        policy = fold([replace(started, event=started.event.model_copy(update={"base_project": found}))]).policy
        assert (policy.survey, policy.skeleton, policy.delivery) == (True, False, delivery)
        assert policy.project_conventions != ours


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("shell", "Refused: no.", "refused"),
        ("look", "Refused: look is not on offer.", "not_offered"),
        ("run_examples", "It gave 3.", "failed"),
        ("run_examples", "The examples pass.", "ok"),
    ],
)
def test_a_tool_result_stored_without_a_status_gets_one(run, name, text, status):
    unpack("format-1-unfinished", run)
    with Project(run.folder).journal() as journal:
        stored = json.dumps({"kind": "result", "call": "1", "name": name, "text": text}).encode()
        Transcript(journal, "builder/wear/1").write(ev.Said(message=journal.ledger.keep(stored)))
        assert Transcript(journal, "builder/wear/1").messages[-1].status == status
