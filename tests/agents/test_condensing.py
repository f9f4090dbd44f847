import pytest

from makegood.agents import condensing
from makegood.agents.steering import new_steers
from makegood.core.messages import Prompt
from makegood.models import estimate_tokens
from makegood.models.pairing import mend_history

LIMIT = 4000


def fit(transcript, limit=LIMIT):
    request = condensing.fit(transcript, (), limit)
    assert estimate_tokens(request) <= limit
    assert mend_history(request.messages)[1] == []
    return request


def test_cuts_are_rare_keep_the_operators_words_and_outlast_a_resume(talk):
    talk.begin()
    talk.turn("The operator said: in Celsius", name="ask_operator")
    talk.add(Prompt(text=new_steers(["Round to a degree."], talk.messages)))
    cuts, before = 0, fit(talk).messages
    for number in range(60):
        talk.turn("output " * 80, command=f"step {number}")
        request = fit(talk)
        cuts += request.messages[: len(before)] != before
        before = request.messages
        assert request.messages[-1] == talk.messages[-1]
    assert 2 <= cuts <= 6
    assert "Build it." in before[0].text
    assert "The operator said: in Celsius" in before[0].text
    assert "Round to a degree." in before[0].text
    assert fit(talk.resumed()) == request


@pytest.mark.parametrize("letter", ["x", "語", "😀"])
@pytest.mark.parametrize("part", ["system", "opening", "result"])
def test_one_part_that_is_too_big_keeps_its_two_ends(talk, part, letter):
    huge = {part: f"first {letter * 50_000} last"}
    talk.begin(huge.get("opening", "Build it."), huge.get("system", "You build."))
    talk.turn(huge.get("result", "Done."))
    request = fit(talk)
    text = {"system": request.system, "opening": request.messages[0].text, "result": request.messages[-1].text}[part]
    assert text.startswith("first")
    assert text.endswith("last")


def test_a_reply_that_is_too_big_becomes_a_line_and_the_nudge_after_it_stays(talk):
    talk.begin()
    talk.turn("Wrote a.py.", name="write_file", path="a.py", content="x" * 50_000)
    talk.add(Prompt(text="This is your last turn."))
    opening, nudge = fit(talk).messages
    assert "write_file a.py -> Wrote a.py." in opening.text
    assert nudge.text == "This is your last turn."


def test_a_server_that_finds_every_request_too_long_is_given_up_on(talk):
    talk.begin("words " * 2000)
    limit, sizes = LIMIT, []
    while request := condensing.fit(talk, (), limit):
        sizes.append(estimate_tokens(request))
        limit = condensing.shrink(request, None)
    assert 1 < len(sizes) < 6
    assert sizes == sorted(set(sizes), reverse=True)
