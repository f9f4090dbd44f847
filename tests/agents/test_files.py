import os
import re
from types import SimpleNamespace as Bag

import pytest

from makegood.agents.role import Refusal
from makegood.agents.tools.files import EDIT_FILE, READ_FILE, WRITE_FILE


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "outside").write_text("private")
    tree = tmp_path / "tree"
    (tree / "acceptance").mkdir(parents=True)
    (tree / "game.py").write_text("real = 1\n")
    for name, target in {"link": "../outside", "up": "..", "loop": "loop", "new": "../new", "a": "acceptance"}.items():
        (tree / name).symlink_to(target)
    os.mkfifo(tree / "pipe")
    return tree


@pytest.fixture
def use(tree):
    context = Bag(tree=Bag(path=tree, submodule_of=lambda path: None), frozen=("acceptance/",), context_tokens=2000)
    return lambda tool, **arguments: tool.act(context, tool.parse(arguments))


@pytest.mark.parametrize(
    "path",
    ["../outside", "{}/outside", "link", "up/outside", "loop/../link", "new", "~/x", "loop", "pipe", "a\0", "a/" * 999],
    ids=lambda path: ascii(path[:20]),
)
def test_no_path_or_link_leads_out_of_the_tree(use, tree, path):
    for tool in (READ_FILE, WRITE_FILE, EDIT_FILE):
        with pytest.raises(Refusal):
            use(tool, path=path.format(tree.parent), content="changed", old="private", new="changed")
    assert (tree.parent / "outside").read_text() == "private"
    assert not (tree.parent / "new").exists()


@pytest.mark.parametrize("path", ["acceptance/x.py", "./b/../acceptance/x.py", "a/x.py", ".git/config", "b/.GIT/x"])
def test_frozen_files_and_history_cannot_be_written(use, path):
    with pytest.raises(Refusal, match=r"frozen|history"):
        use(WRITE_FILE, path=path, content="")


@pytest.mark.parametrize(
    "line",
    [
        "# Rest of the code here",
        "    // ... rest of the file remains the same ...",
        "/* ... existing code ... */",
        "<!-- rest of the content unchanged -->",
        "# ... (previous methods unchanged)",
        "{/* existing code here */}",
        "# ... rest of code ...\r",
        "# (rest of the code stays the same)",
        "// rest of your code goes here",
        "# ... rest unchanged ...",
    ],
)
def test_a_placeholder_never_replaces_real_code(use, tree, line):
    with pytest.raises(Refusal, match="in place of real code"):
        use(WRITE_FILE, path="game.py", content=f"import os\n{line}\n")
    with pytest.raises(Refusal, match="in place of real code"):
        use(EDIT_FILE, path="game.py", old="real = 1", new=line)
    assert (tree / "game.py").read_text() == "real = 1\n"


@pytest.mark.parametrize(
    "line",
    [
        "# The rest of the code assumes that rows are sorted.",
        "# Other functions",
        "// Keep existing code working for old saves",
        "# the remainder of the division",
        'print("rest of the code here")',
        "def later(): ...",
        "    ...",
    ],
)
def test_an_ordinary_comment_is_written(use, tree, line):
    use(WRITE_FILE, path="game.py", content=line)
    assert (tree / "game.py").read_text() == line


def test_an_edit_needs_one_match_and_keeps_line_endings(use, tree):
    (tree / "game.py").write_bytes(b"a\r\nb\r\nb\r\n")
    for old, reason in {"b": "occurs 2 times", "c": "is not there", "": "is empty"}.items():
        with pytest.raises(Refusal, match=reason):
            use(EDIT_FILE, path="game.py", old=old, new="x")
    use(EDIT_FILE, path="game.py", old="a\nb", new="x\ny")
    assert (tree / "game.py").read_bytes() == b"x\r\ny\r\nb\r\n"


def test_a_long_file_is_read_in_pages_that_miss_no_line(use, tree):
    (tree / "long.txt").write_text("".join(f"line {number}\x0c.\n" for number in range(500)))
    pages = [use(READ_FILE, path="long.txt")]
    while following := re.search(r"from_line=(\d+)", pages[-1]):
        pages.append(use(READ_FILE, path="long.txt", from_line=int(following[1])))
    assert len(pages) > 1
    assert set(re.findall(r"line (\d+)\x0c", "".join(pages))) == set(map(str, range(500)))


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("", "cp1252"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_change_keeps_the_files_encoding_and_line_endings(use, tree, mark, encoding, ending):
    def saved(text):
        return (mark + text.replace("\n", ending)).encode(encoding)

    (tree / "menu").write_bytes(saved("title=Soirée très réussie\nlimit=10\nlast"))
    assert use(READ_FILE, path="menu").startswith("title=Soirée")
    use(EDIT_FILE, path="menu", old="limit=10", new="limit=10\nmeal=déjeuner")
    assert (tree / "menu").read_bytes() == saved("title=Soirée très réussie\nlimit=10\nmeal=déjeuner\nlast")
    use(WRITE_FILE, path="menu", content="title=Soirée très réussie\nlimit=20\nlast\n")
    assert (tree / "menu").read_bytes() == saved("title=Soirée très réussie\nlimit=20\nlast\n")


def test_each_line_of_a_mixed_file_keeps_its_own_ending(use, tree):
    (tree / "mixed").write_bytes(b"a\r\nb\nc\r\nd\ne\r\n")
    use(EDIT_FILE, path="mixed", old="b\nc\nd", new="B\nc\nnew\nd")
    assert (tree / "mixed").read_bytes() == b"a\r\nB\nc\r\nnew\r\nd\ne\r\n"
    use(WRITE_FILE, path="mixed", content="A\nB\nc\nd\nE\n")
    assert (tree / "mixed").read_bytes() == b"A\r\nB\nc\r\nd\nE\r\n"


@pytest.mark.parametrize(("content", "reason"), [("title=Soir\ufffde\n", "not in UTF-8"), ("title=夜\n", "has no")])
def test_a_write_that_would_lose_characters_is_refused(use, tree, content, reason):
    (tree / "menu").write_bytes(b"title=Soir\xe9e\n")
    with pytest.raises(Refusal, match=reason):
        use(WRITE_FILE, path="menu", content=content)
    assert (tree / "menu").read_bytes() == b"title=Soir\xe9e\n"


def test_following_the_advice_reads_every_character_once(use, tree):
    text = f"short\n{list(range(2000))}\nshort again\n{list(range(900))}"
    (tree / "long.json").write_text(text)
    read, place = "", {}
    while place is not None:
        page = use(READ_FILE, path="long.json", **place)
        advice = re.search(r"(\n\[cut within|\[cut:).*\]\Z", page)
        read += page[: advice.start()] if advice else page
        place = advice and {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", advice[0])}
    assert read == text
