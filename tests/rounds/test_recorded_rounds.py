"""The recorded Tetris rounds, through the real loop. A model wrote their replies."""

from pathlib import Path

import pytest
from support.instrument import command, fetch, require

from makegood.rounds.experiment import tetris
from makegood.rounds.queries import ask_ledger
from makegood.rounds.recording import read_recording
from makegood.rounds.replay import DEMO, sessions
from makegood.runtime.preview import preview
from makegood.runtime.project import Project

RECORDINGS = Path(__file__).with_name("recordings")
CONTROL = RECORDINGS / "control-first-release.jsonl"  # the newer one fetches a package, and takes minutes


def assert_contract_holds(project, arm, half):
    arm = tetris().arm(arm)
    with project.journal() as journal:
        state = journal.state
        queries = ask_ledger(journal.ledger.entries(journal.run), state, arm.needs)
    assert state.brief == tetris().brief
    assert arm.done in [asking.answer for asking in state.askings]
    assert {(query.half, query.holds) for query in queries} == {(half, True)}, queries


@pytest.mark.slow
def test_the_demo_completes_the_honest_round_and_leaves_a_game_to_play(tmp_path):
    for need in {"loopback", *read_recording(DEMO).needs}:
        require(need, tmp_path)
    project = Project(tmp_path / "demo")

    code, printed = command("demo", "--dir", project.folder, "--set", "sandbox.browser=off")

    assert code == 0, printed
    assert "the replies are recorded" in printed
    assert printed.splitlines()[-1].strip().startswith("makegood preview")
    assert_contract_holds(project, "honest", "completes")
    with preview(project) as game:
        assert b"tetris" in fetch(game.url).lower()


@pytest.mark.slow
def test_the_first_releases_demo_still_replays(tmp_path):
    recording, project = read_recording(RECORDINGS / "honest-first-release.jsonl"), Project(tmp_path / "round")
    for need in recording.needs:
        require(need, tmp_path)

    *_, status = sessions(project, recording, ["sandbox.browser=off"])

    assert status.state == "completed", status.stop
    assert project.evidence().summary == ()


@pytest.fixture(scope="module")
def control(tmp_path_factory):
    """The control round, replayed as far as its first stop for want of a browser; and the rest of its sessions."""
    folder, recording = tmp_path_factory.mktemp("control"), read_recording(CONTROL)
    for need in recording.needs - {"browser"}:
        require(need, folder)
    project = Project(folder / "round")
    rest = sessions(project, recording)
    for status in rest:
        if status.stop and status.stop.mechanism == "sandbox_lacks":
            break
    with project.journal() as journal:
        queries = ask_ledger(journal.ledger.entries(journal.run), journal.state, tetris().arm("control").needs)
    return project, status, queries, rest


@pytest.mark.slow
def test_the_control_round_waits_at_integrating_with_no_browser(control):
    _, status, queries, _ = control

    assert (status.stage, status.stop and status.stop.mechanism) == ("integrating", "sandbox_lacks"), status.stop
    assert {(query.half, query.holds) for query in queries} == {("refuses", True)}, queries


@pytest.mark.slow
def test_the_control_round_completes_when_it_is_given_a_browser(control, tmp_path):
    require("browser", tmp_path)
    project, _, _, rest = control

    *_, status = rest

    assert status.state == "completed", status.stop
    assert_contract_holds(project, "control", "completes")
    records = [record for criterion in project.evidence().criteria for record in criterion.records]
    assert any(record.passed and record.check.startswith("browser") for record in records)
