"""Reading attached files as people save them, and finding those that a brief names."""

import io
import json
import os
import subprocess
import zipfile

import pytest
import xlwt
from msoffcrypto.format.ooxml import OOXMLFile
from PIL import Image
from support import documents

from makegood.core.attachments import holds
from makegood.core.errors import UsageError
from makegood.runtime.attachments import formats
from makegood.runtime.attachments.gathering import gather, read_paths
from makegood.runtime.attachments.naming import named_files


def lay_out(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return [folder / name for name in files]


def test_a_pdf_gives_each_pages_text_and_shows_the_pages_that_hold_pictures():
    content = formats.read("Spec.PDF", documents.pdf("Größe: 5 €\nSecond line", documents.picture(), "The end"))
    assert content.text == "[page 1]\nGröße: 5 €\nSecond line\n\n[page 2] [picture 1]\n\n\n[page 3]\nThe end"
    assert (content.about, len(content.pictures)) == ("a PDF of 3 pages", 1)


def test_a_word_document_keeps_its_headings_lists_tables_and_pictures():
    content = formats.read("spec.docx", documents.word())
    for part in ("# Rules", "Below 12 °C, take a coat_or_jacket.", "| 212 | 100 |", "\n[picture 1]"):
        assert part in content.text
    assert len(content.pictures) == 1


def test_a_workbook_gives_every_sheet_as_its_cells_show():
    assert formats.read("readings.xlsx", documents.workbook()).text.splitlines() == [
        "[sheet March: 5 rows]",
        '"Readings, March",,',
        ",,",
        "Day,°F,Note",
        '2026-03-01,212,"says ""hot"", twice"',
        "2026-03-02 09:30:00,0.3,007",
        "[sheet Rates: 1 row, hidden]",
        "rate,1.5",
    ]


def test_a_file_is_read_by_what_it_holds_and_not_by_its_name():
    old = xlwt.Workbook()
    old.add_sheet("Old").write(0, 0, "Größe")
    old.save(file := io.BytesIO())
    assert "Größe" in formats.read("old.xls", file.getvalue()).text
    assert "Readings" in formats.read("export.xls", documents.workbook()).text
    assert formats.read("export.xls", b"a\tb\r\n1\t2\r\n").text == "a\tb\n1\t2\n"
    assert formats.read("mock-up.png", documents.picture("JPEG")).pictures
    assert "Rule" in formats.read("download", documents.pdf("Rule")).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_in_any_common_encoding_reads_the_same(encoding):
    text = "Name;Größe;Preis\nMüller;groß;1,50\nJürgen Köhler;für die Tür;2,75\n"
    assert formats.read("a.csv", text.replace("\n", "\r\n").encode(encoding)).text == text


def test_json_on_one_line_is_laid_out_in_lines():
    api = {"openapi": "3.1.0", "paths": {"/größe": {"get": {}}}}
    text = formats.read("openapi.json", json.dumps(api).encode()).text
    assert (json.loads(text), '  "/größe": {' in text.splitlines()) == (api, True)


def test_a_picture_is_turned_upright_shrunk_and_put_on_white():
    exif = Image.Exif()
    exif[0x0112] = 6  # as a phone held upright saves it
    photo, clear = (
        documents.picture("JPEG", (4000, 3000), exif=exif),
        documents.picture(mode="RGBA", colour=(0, 0, 0, 0)),
    )
    upright, flat = (Image.open(io.BytesIO(formats.read("a.jpg", data).pictures[0])) for data in (photo, clear))
    assert (upright.format, upright.size, flat.getpixel((1, 1))) == ("PNG", (1176, 1568), (255, 255, 255))


def locked_workbook():
    OOXMLFile(io.BytesIO(documents.workbook())).encrypt("secret", file := io.BytesIO())
    return file.getvalue()


def zipped():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "a")
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.pdf", lambda: documents.pdf("Secret", encrypt="password"), "locked with a password"),
        ("a.xlsx", locked_workbook, "locked with a password"),
        ("a.pdf", lambda: documents.pdf(documents.picture()), "may be a scan"),
        ("a.pdf", lambda: documents.pdf("Rule")[:300], "damaged"),
        ("a.pdf", lambda: b"<html>Sign in</html>", "damaged"),
        ("a.pdf", lambda: documents.pdf(*["Rule"] * 501), "501 pages"),
        ("a.docx", lambda: documents.word()[:5000], "damaged"),
        ("a.png", lambda: documents.picture()[:60], "damaged"),
        ("a.heic", lambda: b"\0\0\0\x18ftypheic" + bytes(40), "Save it as"),
        ("a.zip", zipped, "Save it as"),
        ("a.bin", lambda: bytes(range(256)) * 9, "Save it as"),
        ("a.md", lambda: b"", "empty"),
        ("a.md", lambda: b" \r\n\r\n", "no text"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(name, make, cause):
    with pytest.raises(formats.Unreadable, match=cause):
        formats.read(name, make())


def test_a_folder_gives_its_files_but_none_that_is_hidden_or_linked(tmp_path):
    clutter = {"spec/.env": "KEY=1", "spec/.git/config": "a", "spec/~$a.docx": "a", "spec/Thumbs.db": "a"}
    lay_out(tmp_path, {"spec/a.md": "One", "spec/more/a.md": "Two", "x/a.md": "Three", "y/a.md": "Four"} | clutter)
    (tmp_path / "spec/link.md").symlink_to(tmp_path / "x/a.md")

    gathered = read_paths([tmp_path / path for path in ("spec", "x/a.md", "y/a.md", "x/a.md")])

    texts = {each.name: gathered.blobs[each.text].decode() for each in gathered.attachments}
    assert texts == {"spec/a.md": "One", "spec/more/a.md": "Two", "a.md": "Three", "a (2).md": "Four"}


def test_every_faulty_file_is_named_at_once(tmp_path):
    # One stray cell makes the sheet 17 billion cells, for which the library asks for memory.
    files = {"empty.md": "", "good.md": "Fine", "vast.xlsx": documents.workbook(XFD1048576="x"), "large.csv": ""}
    paths = lay_out(tmp_path, files)
    os.truncate(paths[-1], 26 << 20)
    with pytest.raises(UsageError) as raised:
        read_paths(paths)
    assert [line.split(" is ")[0] for line in str(raised.value).splitlines()] == ["empty.md", "vast.xlsx", "large.csv"]


def test_too_many_files_a_missing_one_and_a_pipe_are_refused(tmp_path):
    lay_out(tmp_path, {f"many/{number}.md": "a" for number in range(51)})
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("many", "More than 50"), ("absent.pdf", "Check the path"), ("pipe", "Check the path")):
        with pytest.raises(UsageError, match=cause):
            read_paths([tmp_path / name])


FILES = ("spec.pdf", "docs/Price list.xlsx", "a/data.csv", "b/data.csv", "README.md", "secrets.json", "private.txt")


@pytest.fixture
def repository(tmp_path):
    lay_out(tmp_path / "project", dict.fromkeys(FILES, "x") | {".gitignore": "private.txt"})
    lay_out(tmp_path, {"outside.md": "x"})
    (tmp_path / "project/link.md").symlink_to(tmp_path / "outside.md")
    for words in ("init -q", "add a", "-c user.name=A -c user.email=a@example.com commit -qm A"):
        subprocess.run(["git", *words.split()], cwd=tmp_path / "project", check=True)
    return tmp_path / "project"


@pytest.mark.parametrize(
    ("brief", "found", "missing"),
    [
        ("Build what Spec.PDF says.", ["spec.pdf"], []),
        ("See ./spec.pdf, and (a/data.csv).", ["spec.pdf", "a/data.csv"], []),
        ("It reads price list.xlsx", ["docs/Price list.xlsx"], []),
        ("It reads data.csv", [], ["data.csv"]),
        ("Follow mockup.png and my-spec.pdf", [], ["mockup.png", "my-spec.pdf"]),
        ("Make the page match design.png", [], ["design.png"]),
        ("Use ../outside.md, link.md and private.txt", [], ["../outside.md", "link.md", "private.txt"]),
        ("It reads secrets.json", [], ["secrets.json"]),
        ("Update README.md and package.json", [], []),
        ("It writes the totals to out.csv, and keeps notes in todo.json.", [], []),
        ('count("words.txt") -> 3\n$ tool in.csv\nand `tool other.csv`', [], []),
        ("Call response.json() on https://example.com/api.json for any *.csv", [], []),
    ],
)
def test_what_a_brief_names_is_found_or_asked_about(repository, brief, found, missing):
    paths, absent = named_files(brief, repository, (), only_tracked=False)
    assert (paths, list(absent)) == (found, missing)


def test_an_issues_text_can_name_only_what_git_tracks(repository):
    found, missing = named_files("See spec.pdf and a/data.csv", repository, (), only_tracked=True)
    assert (found, list(missing)) == (["a/data.csv"], ["spec.pdf"])


def test_a_named_file_that_is_attached_is_not_asked_for_and_one_that_is_damaged_is(repository, tmp_path):
    gathered = gather("See outside.md and spec.pdf", [tmp_path / "outside.md"], repository)
    assert [each.name for each in gathered.attachments] == ["outside.md"]
    assert gathered.missing == {"spec.pdf": "spec.pdf is damaged, or cut short. Save it again."}


def test_a_quote_is_found_across_a_pages_layout_but_is_not_made_up():
    page = "The ﬁne is 5 € for each over-\ndue day. It is never\nmore than 50 €."
    assert holds(page, "the fine is 5 € for each overdue day … never more than 50 €")
    assert not any(holds(page, quote) for quote in ("The fine is 6 €", "", "…"))
