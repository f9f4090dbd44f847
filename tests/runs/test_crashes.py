"""A run survives whatever stops its process, and a fault of ours ends in a stop. `bin/crash` tries more moments."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from crash import blows, moments
from crash.__main__ import NO_SMALL_DISK, UNSHARE, can_mount
from crash.stage import turn_of
from support.server import call

import makegood
from makegood.core import events as ev
from makegood.runtime import driver, runs
from makegood.runtime.project import Project
from makegood.store.ledger import Ledger


@pytest.mark.slow
def test_a_run_goes_on_after_kill_and_ctrl_c_and_a_command_starts_again_from_its_snapshot(tmp_path):
    with moments.staged(tmp_path) as stage:
        for blow, reached in ((blows.kill, stage.in_shell), (blows.ctrl_c, stage.in_shell)):
            stage.launch()
            assert stage.wait_for(reached)
            blow(stage)
            stage.assert_nothing_left()
        asked, recorded = len(stage.seen()), stage.recorded()

        stage.assert_completed(stage.resume())

        assert [(stage.folder / log).read_text() for log in ("convert.log", "wear.log")] == ["begun\nended\n"] * 2
        assert all(turn_of(request) >= recorded[request.job] for request in stage.seen()[asked:])


def on_a_small_disk(folder, *argv):
    if not can_mount(folder):
        pytest.skip(NO_SMALL_DISK)
    ended = subprocess.run(argv, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.mark.slow
def test_a_full_disk_loses_no_reply(tmp_path):
    argv = [sys.executable, "-m", "crash", "--signal", "FULL", "--moments", "1", "--seed", "3"]
    assert "FULL at 1 moments" in on_a_small_disk(tmp_path, *argv)


@pytest.mark.slow
def test_a_command_that_fills_the_whole_disk_is_undone_and_the_run_goes_on(tmp_path):
    told = on_a_small_disk(tmp_path, *UNSHARE, sys.executable, "-m", "crash.greedy", tmp_path)
    assert "(No space left on device), so this call's changes were undone" in told


def test_a_second_driver_is_refused_and_cancel_ends_the_first_with_its_commands(tmp_path):
    with moments.staged(tmp_path) as stage:
        stage.cast["architect"] = [call("shell", command=f"exec -a {stage.mark} sleep 600")]
        stage.launch()
        assert stage.wait_for(stage.in_shell)
        before = stage.entries

        for second in (stage.resume, stage.build):
            with pytest.raises(makegood.UsageError, match=rf"process {stage.process.pid}\) is already running"):
                second()
        assert (stage.entries, stage.status.state, stage.in_shell()) == (before, "running", True)

        makegood.cancel(stage.folder)
        _, stdout, _ = stage.end()

        assert '"cancelled"' in stdout
        assert not stage.sandboxed()


def failing(function, when):
    def fail(*arguments):
        if when(*arguments):
            raise RuntimeError("A fault of ours.")
        return function(*arguments)

    return fail


@pytest.mark.usefixtures("one_criterion")
def test_a_fault_of_ours_ends_in_a_stop_wherever_it_is_and_the_run_goes_on(run, monkeypatch):
    def ends_a_job(ledger, run, events, *_):
        return any(isinstance(event, ev.JobEnded) for event in events)

    class Observer:
        look = failing(lambda *_: False, lambda _, journal: journal.state.stage == "planning")

    def assert_bug(status, stage):
        assert "A fault of ours." in status.stop.sentence
        run.assert_waits(status, "bug", stage)
        assert status == run.status
        assert "RuntimeError: A fault of ours." in run.state.faults[-1].evidence

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "append", failing(Ledger.append, ends_a_job))
        assert_bug(run.build(), "intake")
    with monkeypatch.context() as patch:
        patch.setattr(driver, "decide", failing(driver.decide, lambda state: state.stage == "planning"))
        assert_bug(run.resume(), "planning")
    assert_bug(runs.resume(Project(run.folder), runs.Options(), Observer()), "planning")

    run.assert_completed(run.resume())
    assert [len(run.seen(role)) for role in ("interviewer", "architect")] == [2, 1]


def test_a_local_run_does_not_import_dbos(run, one_criterion):
    ended = run.command(*run.build_words("--yes"), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})

    assert ended.returncode == 0
    assert " makegood.runtime.driver\n" in ended.stderr
    assert "dbos" not in ended.stderr
