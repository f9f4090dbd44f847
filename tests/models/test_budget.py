import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.asking import BEGIN, after, halt, request
from support.server import error, say

from makegood.core.bounds import Bounds
from makegood.core.errors import Halt, Interrupted
from makegood.core.messages import Call, Prompt, Reply, Spend, Usage
from makegood.models import Budget, estimate_tokens

PRICE = {"price": {"input": 10, "output": 100, "cached": 1}}


class Script:
    def __init__(self, reply):
        self.reply = reply

    def answer(self, request, recorder, stop):
        return self.reply


def test_a_shorter_reply_is_asked_for_when_little_is_left(chat):
    chat.open(tokens=10_000, spent=Spend(input_tokens=5000)).ask()
    assert chat.sent[0]["max_tokens"] == 5000 - estimate_tokens(request())


def test_money_shortens_a_reply_too(chat):
    chat.open(usd=0.5, models=PRICE).ask()
    assert 4900 < chat.sent[0]["max_tokens"] < 5000


@pytest.mark.parametrize(
    ("options", "figure", "setting"),
    [
        ({"tokens": 1_000_000, "spent": Spend(input_tokens=999_000)}, "999,000", "tokens=2100000"),
        ({"tokens": 0}, "0 of its 0", "tokens=500000"),
        ({"usd": 20, "spent": Spend(usd=19.9), "models": PRICE}, "$19.90", "usd=41"),
        ({"run_minutes": 30, "seconds_run": 1801}, "30.0 minutes", "run_minutes=61"),
    ],
)
def test_a_spent_budget_halts_before_the_call_and_says_how_to_raise_it(chat, options, figure, setting):
    with pytest.raises(Halt) as caught:
        chat.open(**options).ask()
    stop = caught.value
    assert (stop.mechanism, stop.next, chat.sent) == ("budget", f"makegood resume --set bounds.{setting}", [])
    assert figure in stop.sentence


def test_a_cap_on_money_does_not_stop_a_model_with_no_price(chat):
    assert chat.open(usd=0).ask().usage.usd is None


def test_a_call_waits_for_the_room_that_another_holds(chat):
    reached, hold, queued = threading.Event(), threading.Event(), threading.Event()
    chat.server.cast["builder/first"] = [say("ok").but(reached=reached, hold=hold)]
    chat.open(tokens=40_000)
    chat.notes.waiting = lambda _: queued.set()
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(chat.ask, job="builder/first/1")
        assert reached.wait(20)
        second = pool.submit(chat.ask, job="builder/second/1")
        assert queued.wait(20)
        assert len(chat.sent) == 1
        hold.set()
        assert first.result().reply.text == second.result().reply.text == "ok"
    assert chat.sent[1]["max_tokens"] == 32_000


def test_many_threads_never_spend_more_than_the_cap():
    budget, stop = Budget(Bounds(tokens=200_000), Spend(), 0), threading.Event()

    def spend(_):
        with pytest.raises(Halt):
            while True:
                with budget.reserve(1000, 9000, lambda _: 0, stop, lambda _: None) as reply_tokens:
                    budget.charge(Usage(model="m", input_tokens=1000, output_tokens=reply_tokens // 2))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(spend, range(8)))
    assert 197_000 < budget.spent.tokens <= 200_000


def test_a_stop_ends_the_wait_for_room():
    budget, stop = Budget(Bounds(tokens=5000), Spend(), 0), threading.Event()
    first, second = (budget.reserve(1, 4000, lambda _: 0, stop, lambda _: stop.set()) for _ in range(2))
    with first, pytest.raises(Interrupted), second:
        pass


def test_a_given_price_counts_the_cache(chat):
    step = say("ok").but(usage={"input": 1000, "cached": 800, "output": 10})
    assert chat.open(step, models=PRICE).ask().usage.usd == pytest.approx((200 * 10 + 800 + 10 * 100) / 1e6)


def test_a_listed_price_counts_what_is_read_from_the_cache_and_written_to_it(claude):
    claude.open(*(say("ok").but(usage={"input": 9000, **cache}) for cache in ({"cached": 8000}, {}, {"written": 8000})))
    read, plain, written = (claude.ask(Prompt(text=text)).usage for text in "abc")
    assert read.input_tokens == written.input_tokens == 9000
    assert 0 < read.usd < plain.usd < written.usd


def test_a_source_is_metered_as_an_api_would_be(chat):
    reply = Reply(calls=(Call(id="a", name="write_file", arguments={"content": "word " * 400}),))
    chat.open(sources={"relay": Script(reply)})
    first = chat.ask(model="relay").usage
    second = chat.ask(*after(reply), model="relay").usage
    other = chat.ask(Prompt(text="Something else."), job="builder/other/1", model="relay").usage
    assert (first.cached_tokens, first.estimated, first.usd) == (0, True, None)
    assert 500 < first.output_tokens < 520
    assert second.cached_tokens == first.input_tokens < second.input_tokens - 500
    assert other.cached_tokens == estimate_tokens(request(BEGIN).model_copy(update={"messages": ()}))
    assert (chat.budget.spent.requests, chat.sent) == (3, [])


def test_a_sources_reply_is_repaired_and_it_is_not_probed(chat):
    chat.open(sources={"relay": Script(Reply(text='{"name": "submit_plan", "arguments": {"depth": "2"}}'))})
    chat.gateway.probe("relay", chat.notes)
    assert chat.ask(model="relay").reply.calls[0].arguments == {"depth": 2}
    assert chat.notes.waste == []


def test_a_source_can_be_the_fallback(chat):
    chat.open(error(503, "down", "Down."), models={"fallback": "relay"}, sources={"relay": Script(Reply(text="Me."))})
    assert chat.ask().reply.text == "Me."


def test_where_the_price_is_known_dollars_bind_and_not_tokens(claude):
    cached = say("ok").but(usage={"input": 900_000, "cached": 899_000, "output": 100})
    claude.open(cached, usd=5)
    with pytest.raises(Halt) as caught:
        for turn in range(100):
            claude.ask(Prompt(text=f"Turn {turn}."))
    assert claude.budget.spent.tokens > 7_000_000
    assert "bounds.usd" in caught.value.next


def test_a_cap_on_tokens_that_the_operator_set_binds_whatever_the_price(claude):
    spent = Spend().plus(Usage(model="m", input_tokens=99_000, output_tokens=0, usd=0.1))
    assert "bounds.tokens" in halt(claude.open(tokens=100_000, spent=spent)).next


@pytest.mark.parametrize("model", ["scripted", "ollama:free"])
def test_tokens_that_dollars_cannot_bind_are_capped_by_default_and_counted_alone(chat, model):
    priced = Spend().plus(Usage(model="m", input_tokens=9_000_000, output_tokens=0, usd=3))
    assert chat.open(spent=priced).ask(model=model).reply.text == "ok"

    stop = halt(chat.open(spent=priced.plus(Usage(model=model, input_tokens=4_999_000, output_tokens=0))), model=model)
    assert "4,999,000 of its 5,000,000" in stop.sentence
    assert int(stop.next.rpartition("=")[2]) > 14_000_000  # once it is set, it counts them all


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-5.5", "not/in-the-table"])
@pytest.mark.parametrize(
    ("reported", "usd"),
    [
        ({"cost": 0.0123}, 0.0123),
        ({"cost": 0}, 0),
        ({"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}}, 0.021),
    ],
)
def test_openrouters_own_cost_is_the_one_that_counts(chat, model, reported, usd):
    chat.open(say("ok").but(usage={"more": reported}))
    assert chat.ask(model=f"openrouter:{model}").usage.usd == chat.budget.spent.usd == pytest.approx(usd)


def test_a_reported_cost_makes_dollars_bind_for_a_model_with_no_listed_price(chat):
    chat.open(say("ok").but(usage={"input": 1000, "output": 1000, "more": {"cost": 0.1}}), usd=1)
    with pytest.raises(Halt, match=r"of its \$1.00"):
        for turn in range(20):
            chat.ask(Prompt(text=f"Turn {turn}."), model="openrouter:not/in-the-table")
    assert 0.7 < chat.budget.spent.usd <= 1
