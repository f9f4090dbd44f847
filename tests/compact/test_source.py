"""From a reply to a file, and from a near miss to the right form."""

import pytest

from makegood.agents.compact.examples import find
from makegood.agents.compact.source import source_from
from makegood.agents.compact.task import Task

PREFILL = "```python\ndef f(x):"


def task(examples, demand="Write f(x)."):
    return Task(demand, "f.py", tuple(find(examples)), ())


def function(source):
    names = {}
    exec(source, names)
    return names["f"]


@pytest.mark.parametrize(
    "reply",
    [
        "\n    return math.floor(x)\n```\nThat rounds down.",
        "\n    return math.floor(x)\n```",
        "```python\ndef f(x):\n    return math.floor(x)",
        "Here it is:\n```py\nfrom f import f\ndef down(x):\n    return math.floor(x)\ny = down(input())\nprint(y)\n```",
        "def f(x):\n    return math.floor(x)\nassert f(1) == 2",
    ],
)
def test_a_reply_is_read_whatever_the_server_made_of_the_prefill(reply):
    demand = 'Round "down" \\N, as in """this"'

    source = source_from(reply, PREFILL, task("f(1.5) -> 1", demand))

    assert function(source)(2.7) == 2
    assert function(source).__globals__["__doc__"].strip() == demand


@pytest.mark.parametrize(
    "reply", ["", "I cannot.", "\n    return (x +", "\n    pass", "```python\nimport os\n```", "\0"]
)
def test_a_reply_without_usable_code_gives_no_file(reply):
    assert source_from(reply, PREFILL, task("f(1.5) -> 1")) is None
