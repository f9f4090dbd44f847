"""Whole runs with attachments."""

import json
import shutil

import pytest
from support import documents, story
from support.server import call, calls, error, write

import makegood

RULE = "Below 12 degrees, advise a coat."
FAR_IN = "Rule 2999: the last of them."
CITED = [
    story.CRITERIA[0] | {"source": {"file": "readings.xlsx", "quote": "2026-03-01,212"}},
    story.CRITERIA[1] | {"source": {"file": "spec.pdf", "quote": RULE}},
]


@pytest.fixture
def files(tmp_path):
    folder = tmp_path / "given"
    folder.mkdir()
    (folder / "spec.pdf").write_bytes(documents.pdf("Weather\nIt also forecasts rain.", RULE))
    (folder / "readings.xlsx").write_bytes(documents.workbook())
    (folder / "mock-up.png").write_bytes(documents.picture())
    return folder


def attaching(*paths):
    return [word for path in paths for word in ("--attach", path)]


def pictures(seen):
    return json.dumps(seen.body).count("image/png")


def test_attachments_reach_each_role_as_it_needs_them_and_outlive_their_originals(run, cli, here, files, tmp_path):
    sample = (files / "readings.xlsx").read_bytes()
    invented = [CITED[0], CITED[1] | {"source": {"file": "spec.pdf", "quote": "Below 10 degrees"}}]
    agreed = {"left_out": ["The forecast of rain."], "commit": ["readings.xlsx"]}
    run.cast["interviewer"] = [story.charter(invented, **agreed), story.charter(CITED, **agreed)]
    copies = [call("copy_attachment", name=name, path=f"acceptance/{name}") for name in ("spec.pdf", "readings.xlsx")]
    run.cast["architect"] = [calls(*copies, story.contract())]
    run.cast["builder/wear"].insert(0, call("read_attachment", name="spec.pdf", find="coat"))
    (answers := tmp_path / "answers.toml").write_text(f'done = "{story.DONE}"')

    asked = cli(*run.build_words("--answers", answers, *attaching(*sorted(files.iterdir()))))
    shutil.rmtree(files)

    assert "The `source` of C2 is missing, or its quote is not in that file" in run.seen("interviewer")[1].last
    for words in (
        f"From spec.pdf: “{RULE}”",
        "readings.xlsx: a workbook of 2 sheets. A copy will be committed",
        "spec.pdf: a PDF of 2 pages. It will not be committed",
        "The forecast of rain.",
    ):
        assert words in asked.out
    assert cli("resume", "--yes").code == 0
    run.assert_completed(run.status)

    for role in ("interviewer", "architect"):
        first = run.seen(role)[0]
        assert ("It also forecasts rain." in first.text, "Readings, March" in first.text, pictures(first)) == (
            True,
            True,
            1,
        )
    opening, reading = run.seen("builder/wear")[:2]
    assert ("It also forecasts rain." in opening.text, pictures(opening)) == (False, 0)
    assert RULE in reading.last
    assert pictures(run.seen("evaluator")[0]) == 1
    assert (run.folder / "acceptance/readings.xlsx").read_bytes() == sample
    assert "spec.pdf" not in run.git("ls-files")
    assert run.evidence.criteria[1].source == f"spec.pdf: “{RULE}”"
    assert "Left out: The forecast of rain." in run.evidence.not_verified

    assert cli("export", tmp_path / "run.jsonl").code == 0
    assert here("replay", tmp_path / "run.jsonl", "--dir", tmp_path / "again").code == 0
    assert (tmp_path / "again/acceptance/readings.xlsx").read_bytes() == sample


def until_the_charter(run, brief=story.BRIEF, **options):
    given = {"model": "scripted", "base_url": run.server.url, "answers": {"done": story.DONE}}
    return makegood.build(brief, run.folder, settings={"sandbox.browser": "off"}, **given, **options)


def test_a_builder_sees_the_mock_up_that_its_criterion_cites(run, cli, files):
    cited = [story.CRITERIA[0] | {"source": {"file": "mock-up.png", "quote": "The top."}}, CITED[1]]
    run.cast["interviewer"] = [story.charter(cited)]

    assert cli(*run.build_words("--yes", *attaching(files / "mock-up.png", files / "spec.pdf"))).code == 0

    assert [pictures(run.seen(f"builder/{unit}")[0]) for unit in ("convert", "wear")] == [1, 0]


def test_a_long_text_is_cut_for_the_interviewer_who_can_read_the_rest(run, tmp_path):
    (spec := tmp_path / "long.md").write_text("".join(f"Rule {n}: {'and so on ' * 12}\n" for n in range(2999)) + FAR_IN)
    run.cast["interviewer"] = [call("read_attachment", name="long.md", from_line=3000), story.charter()]

    status = until_the_charter(run, attach=[spec])

    first, second, *_ = run.seen("interviewer")
    assert ("its start only" in first.text, FAR_IN in first.text, second.last) == (True, False, f"3000\t{FAR_IN}")
    assert status.charter.criteria[0].source == "no passage that makegood could find"


def test_a_model_that_cannot_see_is_said_not_to_have_seen_the_pictures(run, files):
    blind = error(400, "invalid_request_error", "This model does not support image input.")
    run.cast["interviewer"] = [lambda seen: blind if pictures(seen) else story.charter()]

    status = until_the_charter(run, attach=[files / "mock-up.png"])

    assert status.charter.unseen == (
        "The model of the interviewer cannot see pictures, so it did not see those of mock-up.png.",
    )


def test_a_bad_attachment_is_refused_before_anything_is_made_or_paid_for(run, cli, files):
    (files / "spec.pdf").write_bytes(documents.pdf(RULE, encrypt="password"))

    refused = cli(*run.build_words(*attaching(files)))

    assert (refused.code, "given/spec.pdf is locked" in refused.err) == (2, True)
    assert (run.seen(), run.folder.exists()) == ([], False)


def test_a_file_that_the_brief_names_goes_with_it_into_a_new_subfolder(run, here, files, monkeypatch):
    monkeypatch.chdir(files)
    _, _, *words = run.build_words()

    here("build", "Weather advice, as spec.pdf has it.", *words)

    assert RULE in run.seen("interviewer")[0].text
    assert "Readings" not in run.seen("interviewer")[0].text


@pytest.mark.usefixtures("one_criterion")
def test_a_file_that_cannot_be_found_is_asked_for_until_it_can_be_read(run, cli, here, files, tmp_path):
    (files / "my spec.pdf").write_bytes((files / "spec.pdf").read_bytes())
    status = until_the_charter(run, "Convert temperatures as in spec.pdf, with the look of sketch.png.")
    run.assert_waits(status, "needs_answer", "intake")
    assert [question.id for question in status.questions] == ["A1", "A2"]
    assert not run.seen("interviewer")

    cli("answer", "A1", "/no/such/spec.pdf")
    cli("answer", "A2", "There is none, so keep it plain.")
    (again,) = run.resume().questions
    assert "/no/such/spec.pdf is not a file" in again.text
    cli("answer", f"'{files / 'my spec.pdf'}' ")
    run.resume()
    cli("answer", "Q1", "Yes.")
    assert cli("resume", "--yes").code == 0

    assert all(words in run.seen("interviewer")[0].text for words in (RULE, "keep it plain"))
    shutil.rmtree(files)
    cli("export", tmp_path / "run.jsonl")
    assert here("replay", tmp_path / "run.jsonl", "--dir", tmp_path / "again").code == 0


@pytest.mark.usefixtures("one_criterion")
def test_with_yes_a_missing_file_is_told_and_a_quick_change_gets_its_own_attachment(run, cli, files):
    run.assert_completed(run.build(brief="Convert temperatures as in spec.pdf."))
    assert any("spec.pdf" in item and "went on without it" in item for item in run.evidence.not_verified)

    run.cast["builder/change"] = run.cast["builder"] = [calls(write({"wear.py": story.ADVICE}), story.SUBMIT)]
    assert cli("change", "Add the advice.", "--mode", "quick", *attaching(files / "spec.pdf")).code == 0

    assert RULE in run.seen("builder")[-1].text
    assert "read_attachment" in run.seen("reviewer")[-1].tools
