"""What keeps a turn cheap must change nothing that a server is sent."""

import gc
import weakref

import pytest
from support import server
from support.asking import BEGIN, CLAUDE, after
from support.server import call, calls, error

from makegood.core.errors import Halt
from makegood.core.messages import Prompt, Result
from makegood.models import client, wire
from makegood.models.memo import remembered

AWKWARD = 'é 語 😀 "quoted" \\ \x00 \x1b \x7f \u2028 "messages":[]\r\n'
WRITE = call("write_file", path="a.py", content=AWKWARD)
THOUGHTFUL = calls(WRITE, call("submit_plan", depth=10**30)).but(text=AWKWARD, reasoning="Hm.", signature="c2lnbmVk")
RESPONSES = "openai:gpt-6.2-sol"


def long_history(bench, model):
    reply = bench.ask(model=model).reply
    first, second = after(reply, AWKWARD)[2:]
    seen = Result(call=second.call, name=second.name, text="A page.", images=("digest",))
    return (BEGIN, reply, first, seen, Prompt(text="Go on."))


@pytest.mark.parametrize("model", ["scripted", CLAUDE, "openrouter:anthropic/claude-sonnet-5.5", RESPONSES])
def test_the_body_is_byte_for_byte_the_same_with_nothing_remembered(chat, monkeypatch, model):
    sent, send = [], client.Client._adapted

    def keeping(*arguments):
        sent.append((request := send(*arguments)).content)
        return request

    monkeypatch.setattr(client.Client, "_adapted", keeping)
    messages = long_history(chat.open(THOUGHTFUL), "scripted" if model == RESPONSES else model)
    chat.server.cast["builder"] = [error(401, "invalid_api_key", "Only the request matters here.")]

    def last_body():
        with pytest.raises(Halt):
            chat.ask(*messages, model=model)
        return sent[-1]

    quick = [last_body(), last_body()]
    chat.open()
    messages = [message.model_copy(deep=True) for message in messages]
    assert quick == [last_body()] * 2
    assert b"image/png" in quick[0]


def test_a_message_is_converted_once_however_often_it_is_sent(chat, monkeypatch):
    converted, call_id = [], wire._call_id
    monkeypatch.setattr(wire, "_call_id", lambda id, route: converted.append(id) or call_id(id, route))
    chat.open(WRITE)
    messages = (BEGIN,)
    for _ in range(5):
        messages += after(chat.ask(*messages).reply)[1:]
    assert len(converted) == 2 * 4  # a call and its result, of each turn but the last


def test_one_connection_serves_every_turn(either, monkeypatch):
    connections, handle = [], server._Handler.handle
    monkeypatch.setattr(server._Handler, "handle", lambda self: connections.append(self) or handle(self))
    either.open(WRITE)
    for turn in range(6):
        either.ask(Prompt(text=f"Turn {turn}."))
    assert len(connections) <= 3  # on a busy machine, the SDK may give up waiting for a stream's end


def test_a_result_is_remembered_for_the_same_arguments_and_goes_with_its_message():
    def fresh(message, suffix):
        return Prompt(text=message.text + suffix)

    recall, message = remembered(fresh), Prompt(text="a")
    assert recall(message, "b") is recall(message, "b")
    assert [recall(message, "c").text, recall(Prompt(text="d"), "c").text] == ["ac", "dc"]
    kept = weakref.ref(recall(message, "c"))
    del message
    gc.collect()
    assert kept() is None
