"""What models and users wrote stays text, and the description fits."""

import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from support import story
from support.run import Run
from support.server import Server

from makegood.views.pull_request import description_with, is_described, pull_request_of, title_of

CLOSING = re.compile(r"(?i)\b(clos|fix|resolv|implement|reopen)\w*:? +(issues? +)?\S*(#\W?\d|://|-\d)")


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    with Server(story.cast() | {"builder": [story.work({"kelvin.py": "KELVIN = 273\n"})]}) as server:
        run = Run(tmp_path_factory.mktemp("described") / "project", server)
        run.build(settings={"run.mode": "quick"})
        return run.state


def saying(state, text):
    return replace(state, brief=text, charter=state.charter.model_copy(update={"title": text, "summary": text}))


@pytest.mark.parametrize(
    "text",
    [
        "/merge",
        "Done.\n/merge\n/assign @all",
        "Thanks, @sam and @team/all.",
        "Fixes #5, closes: other/repo#6 and Resolves GH-7",
        "It `closes #5` and implements issue https://forge.test/a/b/-/issues/6",
        "<!-- hidden --> ![picture](https://other.test/a.png) <img src=x>",
    ],
)
def test_no_text_is_acted_on(state, text):
    said = saying(state, text)
    description, title = pull_request_of(said), title_of(said)

    assert not re.search(r"(?m)^\s*/", description)
    assert not re.search(r"@\w", description + title)
    assert not CLOSING.search(description + title)
    assert not re.search(r"<img|<!--|<a ", MarkdownIt().render(description))
    assert title.replace("\u200b", "") == " ".join(text.split())


def test_plain_words_and_code_are_left_as_they_are(state):
    assert title_of(saying(state, "Fix the `@cache` of closed files")).startswith("Fix the")
    assert "# Fix the `@cache` of closed files\n" in pull_request_of(saying(state, "Fix the `@cache` of closed files"))
    assert "https://a.test/ `b @sam`" in pull_request_of(saying(state, "https://a.test/`b @sam`"))


def test_an_issue_is_linked_and_not_quoted(state):
    said = replace(saying(state, "A private matter"), issue_url="https://forge.test/a/b/issues/7")
    description = pull_request_of(replace(said, charter=said.charter.model_copy(update={"title": "Add Kelvin"})))
    assert "- https://forge.test/a/b/issues/7\n" in description
    assert "private" not in description


def test_a_description_that_is_too_long_keeps_what_a_reviewer_must_know(state):
    long = replace(state, steers=("Many words. " * 200,) * 40)

    description = description_with("Mine.", [long], {}, 65_536)

    assert len(pull_request_of(long)) > 65_536 >= len(description)
    assert all(part in description for part in ("Mine.", "## Not verified", "cut short to fit"))
    assert is_described(long, description)
    assert description_with(description, [long], {}, 65_536) == description
    assert len(description_with("x" * 700, [long], {}, 1000)) <= 1000
