import io
import random
import sys
from pathlib import Path

import pytest

from makegood.core.decode import decode
from makegood.core.errors import UsageError
from makegood.runtime.folders import folder_name
from makegood.runtime.inputs import clean_brief, read_answers, read_brief

TEXTS = [
    "a game\nof two lines",
    "Größe des Cafés",
    "тетрис",
    "我想要一个俄罗斯方块游戏",
    "テトリスを作って",
    "لعبة تتريس 🎮",
]
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_any_unicode_encoding_gives_the_same_text(encoding, mark):
    # With no mark, a few words of UTF-16 in another script than Latin cannot be told from other bytes.
    texts = TEXTS if mark or "16" not in encoding else TEXTS[:2]
    assert [decode((mark + text).replace("\n", "\r\n").encode(encoding), "x") for text in texts] == texts


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("„groß“ café, 5 €", "cp1252"),
        ("Chcę widzieć, kto prowadzi: Paweł czy Michał.", "cp1250"),
        ("build тетрис for the browser, please", "cp1251"),
        ("Türkçe bir oyun istiyorum, şimdi", "cp1254"),
        ("Un jeu de Tetris pour Zoë, très rapide", "mac-roman"),
        ("テトリスを作って", "cp932"),
        ("我想要一个俄罗斯方块游戏", "gbk"),
        ("x = '+AGE-'; y = '+ZeVnLIqe-'", "ascii"),
        ("x" * 300_000 + "é", "utf-8"),
    ],
    ids=range(9),
)
def test_a_legacy_encoding_gives_the_same_text(text, encoding):
    assert decode(text.encode(encoding), "x") == text


def test_a_mix_of_encodings_is_refused():
    with pytest.raises(UsageError, match="mixes encodings"):
        decode("déjà vu, été ".encode() + b"caf\xe9", "x")


@pytest.mark.parametrize("data", [b"\0" * 64, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", random.Random(1).randbytes(4000)])
def test_binary_is_refused(data):
    with pytest.raises(UsageError, match=r"brief\.png is not text"):
        decode(data, "brief.png")


def test_a_brief_is_text_a_file_or_standard_input(tmp_path, monkeypatch):
    data = " café\r\nmenu\r\n".encode("utf-16")
    (tmp_path / "my brief").write_bytes(data)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert {read_brief(given) for given in ("caf\udce9\r\nmenu ", f"@{tmp_path}/my brief", "-")} == {"café\nmenu"}


@pytest.mark.parametrize(
    ("argument", "reason"),
    [("", "empty"), ("\ufeff \u200b\n", "empty"), ("é" * 100_001, "200 kB"), ("@/dev/zero", "200 kB"), ("@no", "no:")],
    ids=range(5),
)
def test_an_unusable_brief_is_refused(argument, reason):
    with pytest.raises(UsageError, match=reason):
        read_brief(argument)


def test_the_longest_brief_is_taken_in_any_encoding(tmp_path):
    (tmp_path / "b").write_text("x" * 200_000, encoding="utf-32")
    assert read_brief(f"@{tmp_path}/b") == clean_brief("x" * 200_000) == "x" * 200_000


@pytest.fixture
def answers(tmp_path):
    def read(text):
        (tmp_path / "answers.toml").write_text(text, encoding="utf-16", newline="\r\n")
        return read_answers(tmp_path / "answers.toml")

    return read


def test_answers_are_verbatim_under_any_spelling_of_the_topic(answers):
    text = '" USERS " = " Me  and “Zoë” "\nDone\u00a0=\u00a0“it runs”\nscope = """\nA\u00a0= b\n C\n"""\ndata = ""'
    assert answers(text) == {"users": "Me  and “Zoë”", "done": "it runs", "scope": "A\u00a0= b\n C"}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('platfrom = "a"\ndone = true', "(?s)answers.toml.*Did you mean `platform`.*`done` must be text"),
        ('users = me\ndone = "a"\ndata = "C:\\my"', "(?s)line 1.*line 3.*backslash"),
        ('done = "a"\nDONE = "b"', "twice"),
        ('[answers]\ndone = "a"', "Remove that line"),
        ('done = """a', "closed"),
    ],
)
def test_every_fault_of_an_answers_file_is_named(answers, text, reason):
    with pytest.raises(UsageError, match=reason):
        answers(text)


def test_a_missing_answers_file_is_named():
    with pytest.raises(UsageError, match=r"Cannot read nowhere\.toml"):
        read_answers(Path("nowhere.toml"))


@pytest.mark.parametrize(
    ("brief", "name"),
    [
        ("I want a Tetris game I can play in the browser.", "tetris-game"),
        ("Cafe\u0301 menu", "café-menu"),
        ("हिंदी खेल", "हिंदी-खेल"),
        ("../../-rf *", "rf"),
        ("方" * 300, "方" * 40),
        ("🎮!", "project"),
    ],
    ids=range(6),
)
def test_folder_names(brief, name):
    assert folder_name(brief) == name


def test_a_code_fence_around_the_file_is_dropped_and_one_in_an_answer_is_kept(answers):
    assert answers('```toml\ndone = """\n```\nx\n```\n"""\n```\n') == {"done": "```\nx\n```"}


@pytest.mark.parametrize(
    "value",
    [
        r'"it saves to D:\temp\new\files.db"',
        r"“in C:\new”",
        r'"""see .\tests"""',
        r'["a", "data\new.db"]',
        r'"%APPDATA%\tool"',
        r'"on \\nas\team"',
        r'"src\backup"',
    ],
)
def test_a_windows_path_that_toml_would_alter_is_refused(answers, value):
    with pytest.raises(UsageError, match=r"`done` seems to hold a Windows path.*single quotes"):
        answers(f"done = {value}")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (r"'D:\temp\new'", r"D:\temp\new"),
        ("\u2018D:\\temp\\new\u2019", r"D:\temp\new"),
        (r'"D:\\temp\\new"', r"D:\temp\new"),
        (r'"Steps:\nfirst\tthen.\r\nnext...\nlast" # C:\temp', "Steps:\nfirst\tthen.\r\nnext...\nlast"),
        ("+4412", "+4412"),
        ("3.10", "3.10"),
        ("2027-01-31", "2027-01-31"),
    ],
)
def test_an_answer_arrives_as_it_was_meant(answers, value, text):
    assert answers(f"done = {value}") == {"done": text}
