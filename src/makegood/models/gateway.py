"""Every model call passes through the gateway, which reserves its budget and retries, repairs and records it."""

import itertools
import math
import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

from makegood.core.errors import Halt, Interrupted
from makegood.core.messages import Prompt, Reply, Request, Usage
from makegood.core.settings import Settings
from makegood.models.account import Account
from makegood.models.asking import Answer, CallRecorder, NoTools, OutOfTime, Overflow, Source
from makegood.models.budget import POLL_SECONDS, Budget
from makegood.models.connections import Connection, Connections
from makegood.models.deadlines import Deadlines
from makegood.models.description import is_refusal_of_tools
from makegood.models.exchange import Counts, Exchange
from makegood.models.faults import Fault
from makegood.models.halts import describe, outage_halt, refusal_halt
from makegood.models.outage import Circuit, Outage
from makegood.models.overflow import can_condense, check_fit, room_for_reply, shortest_reply
from makegood.models.pairing import mend_history
from makegood.models.providers import Route, secret_variables
from makegood.models.repair import Draft
from makegood.models.scrub import Scrubber
from makegood.models.tokens import PrefixCache

PROBE_REPLY_TOKENS = 16
# An address that refuses connections at the start is more likely mistyped than down.
PROBE_CONNECTIONS = 5
# A quota that says when to try again is believed this often.
QUOTA_WAITS = 2
SHOW_THINKING_SECONDS = 10


@dataclass
class _Ask:
    account: Account
    outage: Outage
    seconds: float
    reply_tokens: int
    probe: bool


class Gateway:
    def __init__(
        self, settings: Settings, budget: Budget, stop: threading.Event, sources: Mapping[str, Source] = {}
    ) -> None:
        self._models = settings.models
        self._bounds = settings.bounds
        self._budget = budget
        self._stop = stop
        self._sources = sources
        environ = dict(os.environ)
        self._scrubber = Scrubber(environ, secret_variables(settings.models))
        self._connections = Connections(settings, environ, stop)
        self._quirks = self._connections.quirks
        self._prefixes = PrefixCache()
        self._probes = itertools.count(1)
        self._circuits: dict[str, Circuit] = defaultdict(Circuit)
        self._mended: set[tuple[str, str]] = set()
        self._refusals: dict[tuple[str, str], tuple[str, Halt]] = {}  # by job and model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connections.close()

    def ask(self, request: Request, model: str, recorder: CallRecorder, seconds: float) -> Answer:
        """Raises Halt, Overflow, NoTools, OutOfTime or Interrupted."""
        messages, faults = mend_history(request.messages)
        for fault in faults:
            if (request.job, fault) not in self._mended:  # it is mended again on every turn
                self._mended.add((request.job, fault))
                recorder.absorbed("broken_history", self._scrubber.evidence(fault))
        return self._answer(request.model_copy(update={"messages": messages}), model, recorder, seconds, probe=False)

    def probe(self, model: str, recorder: CallRecorder) -> None:
        """Checks that the model answers, by making a small real call. Raises Halt."""
        if model not in self._sources:
            job = f"probe/root/{next(self._probes)}"
            request = Request(job=job, turn=0, system="", messages=(Prompt(text="Say ok."),))
            self._answer(request, model, recorder, math.inf, probe=True)

    def window(self, model: str) -> int | None:
        return self._connections.window(model)

    def takes_tools(self, model: str) -> bool:
        if self._models.dialect != "auto" or model in self._sources:
            return self._models.dialect != "compact"
        quirks = self._quirks[model]
        with suppress(Fault):  # the job's first call meets it too, and waits
            if quirks.takes_tools is None:
                quirks.takes_tools = self._connections.describe(self._connections.route(model)).takes_tools
        return quirks.takes_tools is not False

    def _answer(self, request: Request, model: str, recorder: CallRecorder, seconds: float, *, probe: bool) -> Answer:
        account = Account(request, recorder, self._budget, self._models, self._scrubber)
        outage = Outage(model, self._models.fallback, self._circuits, self._bounds.outage_seconds)
        wanted = PROBE_REPLY_TOKENS if probe else request.form and request.form.reply_tokens
        ask = _Ask(account, outage, seconds, wanted or self._models.output_tokens, probe)
        # What a model refused is still in the job's history, and it would be paid to refuse that again.
        if fell_back := bool(outage.fallback and (request.job, model) in self._refusals):
            outage.rule_out(model, *self._refusals[request.job, model])
        answered = None
        try:
            while not answered:
                chosen = self._await_model(ask)
                if chosen != model and not fell_back:
                    fell_back = True
                    account.absorbed("fallback", f"{outage.trouble_of(model)}; {chosen} was asked")
                answered = self._from_source(ask, chosen) if chosen in self._sources else self._from_server(ask, chosen)
        finally:
            account.show("")
        return Answer(*answered)

    def _await_model(self, ask: _Ask) -> str:
        announced = False
        while not self._connections.stopped():
            if not (choice := ask.outage.next()):
                raise outage_halt(ask.outage)
            model, wait_seconds = choice
            if not wait_seconds:
                return model
            if not announced:
                announced, attempt = True, ask.outage.failures.total() + 1
                ask.account.show(f"{self._circuits[model].trouble}; attempt {attempt} in {math.ceil(wait_seconds)} s")
            self._stop.wait(min(wait_seconds, POLL_SECONDS))
        raise Interrupted

    def _reserve(self, ask: _Ask, model: str) -> AbstractContextManager[int]:
        account = ask.account
        longest = min(ask.reply_tokens, self._quirks[model].longest_reply or ask.reply_tokens)
        if window := self.window(model):
            longest = min(longest, max(room_for_reply(window, account.tokens), shortest_reply(window)))
        cost = partial(account.max_usd, model, self._quirks[model])
        return self._budget.reserve(account.tokens, longest, cost, self._stop, account.show)

    def _from_source(self, ask: _Ask, model: str) -> tuple[Reply, Usage]:
        account = ask.account
        if ask.probe:  # a source that is the fallback is always available, so it is not asked
            return Reply(), Usage(model=model, input_tokens=0, output_tokens=0)
        with self._reserve(ask, model):
            account.show("")
            try:
                draft = Draft.of(self._sources[model].answer(account.request, account.recorder, self._stop))
            finally:
                account.recorder.waiting("")  # a source reports its wait, but does not clear it
            return account.record(model, draft, Counts(cached=self._prefixes.repeated_tokens(account.request)))

    def _from_server(self, ask: _Ask, model: str) -> tuple[Reply, Usage] | None:
        """Makes one attempt. None means that another is worth making."""
        account, queued = ask.account, time.monotonic()
        if ask.seconds <= 0:
            raise OutOfTime
        route, exchange = self._connections.route(model), Exchange(0, frozenset())
        try:
            connection = self._connections.connect(route)
            with self._reserve(ask, model) as reply_tokens:
                if not ask.outage.failures:
                    account.show("")
                effort = None if ask.probe else self._models.effort_for(account.request.job.partition("/")[0])
                exchange = Exchange(reply_tokens, self._quirks[model].learned, effort)
                ask.outage.exclude_seconds(exchange.began - queued)
                self._call(ask, connection, exchange)
                return self._accept(ask, model, exchange)
        except Fault as raised:
            fault = raised
        self._absorb(ask, route, fault, exchange)
        return None

    def _call(self, ask: _Ask, connection: Connection, exchange: Exchange) -> None:
        account, endpoint, model = ask.account, connection.endpoint, connection.endpoint.route.name
        effort = endpoint.silent_effort(exchange.effort)
        deadlines = Deadlines.of(self._bounds, effort, ask.seconds, in_outage=bool(ask.outage.failures))
        if ask.probe:
            deadlines = deadlines.within(ask.outage.seconds_left(model))

        def watch() -> None:
            if self._connections.stopped():
                raise Interrupted
            deadlines.enforce(exchange)
            if not ask.outage.failures and time.monotonic() - exchange.began > SHOW_THINKING_SECONDS:
                account.show_thinking(model if exchange.thinking else "")

        try:
            if connection.login:
                exchange.token = connection.login.token()
                self._scrubber.add(exchange.token)
            connection.streamer.run(endpoint.call(account.request, account.recorder.image, exchange), watch)
            check_fit(account.request, account.tokens, exchange, endpoint.route, self.window(model))
        except (Fault, OutOfTime, Interrupted):
            if exchange.started or exchange.counts.input:
                account.waste(model, exchange.draft, exchange.counts)
            raise
        finally:
            account.show_thinking("")

    def _accept(self, ask: _Ask, model: str, exchange: Exchange) -> tuple[Reply, Usage]:
        self._circuits[model].answered()
        quirks = self._quirks[model]
        quirks.note_cost(exchange.counts)
        if quirks.window and exchange.counts.input > quirks.window:
            quirks.window = None  # it was wrongly guessed, or the server has been given more
        if ask.probe:
            return Reply(), ask.account.waste(model, exchange.draft, exchange.counts)
        reply, usage = ask.account.record(model, exchange.draft, exchange.counts)
        if usage.estimated:
            exchange.mended["usage_estimated"] = f"{model} reported no usage"
        for mechanism, evidence in exchange.mended.items():
            ask.account.absorbed(mechanism, evidence)
        return reply, usage

    def _absorb(self, ask: _Ask, route: Route, fault: Fault, exchange: Exchange) -> None:
        """Returns only if the request is worth another attempt."""
        model, account, outage = route.name, ask.account, ask.outage
        told = describe(model, fault, self._scrubber)
        empty_again = fault.kind == outage.latest.get(model) == "empty_stream" and can_condense(account.request)
        if empty_again or (fault.kind == "overflow" and not ask.probe):
            self._make_room(ask, model, fault, exchange, told)
        elif account.request.tools and self._models.dialect == "auto" and is_refusal_of_tools(fault):
            self._quirks[model].takes_tools = False
            account.absorbed("tools_refused", told)
            raise NoTools
        elif mechanism := self._quirks[model].learn(fault, exchange, account.request):
            account.absorbed(mechanism, told)
        elif (form := account.request.form) and self._quirks[model].drop_form_part(fault, exchange, form):
            account.absorbed("unsupported_parameter", told)
        elif not fault.lasting or _may_pass(fault, model, outage):
            outage.failed(model, fault, told, exchange)
            account.absorbed(fault.kind, told)
            if not ask.probe and fault.kind in ("no_first_token", "stalled_stream"):
                outage.leave_time()
            if ask.probe and fault.kind == "unreachable" and outage.failures[model] >= PROBE_CONNECTIONS:
                raise outage_halt(outage)
        elif fault.kind in ("quota", "filtered"):
            halt = refusal_halt(route, fault, told)
            if fault.kind == "filtered":
                self._refusals[account.request.job, model] = told, halt
            elif outage.fallback and model == outage.model:
                self._circuits[model].trip(told)
            outage.rule_out(model, told, halt)
            account.absorbed(fault.kind, told)
        else:
            raise refusal_halt(route, fault, told)

    def _make_room(self, ask: _Ask, model: str, fault: Fault, exchange: Exchange, told: str) -> None:
        quirks = self._quirks[model]
        quirks.window = fault.window or quirks.window
        room = room_for_reply(fault.window or 0, ask.account.tokens)
        # Some servers count the longest reply against the window, and then a shorter one is enough.
        names_the_reply = re.search(rf"\b{exchange.reply_tokens}\b", fault.words)
        if fault.window and names_the_reply and shortest_reply(fault.window) <= room < exchange.reply_tokens:
            ask.reply_tokens = room
            ask.account.absorbed("reply_limit_lowered", told)
        else:
            ask.account.absorbed("context_overflow", told)
            raise Overflow(fault.window)


def _may_pass(fault: Fault, model: str, outage: Outage) -> bool:
    """Whether a fault that usually lasts is worth another try with the same model."""
    if fault.kind == "filtered":  # a filter on the reply may let the next one through
        return not outage.fallback and outage.latest.get(model) != "filtered"
    has_time = 0 < fault.retry_seconds < outage.seconds_left(model)
    return fault.kind == "quota" and has_time and outage.failures[model] < QUOTA_WAITS
