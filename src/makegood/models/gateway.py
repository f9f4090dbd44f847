"""Every model call passes through the gateway, which reserves its budget and retries, repairs and records it."""

import itertools
import math
import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

from makegood.core.errors import Interrupted
from makegood.core.messages import Prompt, Reply, Request, Usage
from makegood.core.settings import Settings
from makegood.models.account import Account
from makegood.models.asking import Answer, CallRecorder, NoTools, OutOfTime, Overflow, Source
from makegood.models.budget import POLL_SECONDS, SHORTEST_REPLY_TOKENS, Budget
from makegood.models.dialect import describes_itself_as_small, is_refusal_of_tools
from makegood.models.exchange import Counts, Exchange
from makegood.models.faults import Fault
from makegood.models.halts import describe, outage_halt, refusal_halt
from makegood.models.local import LOCAL, Engine, is_local
from makegood.models.outage import Circuit, Outage
from makegood.models.overflow import can_condense, check_fit, room_for_reply
from makegood.models.pairing import mend_history
from makegood.models.prices import listed_window
from makegood.models.providers import COMPATIBLE, Route, find_route
from makegood.models.quirks import Quirks
from makegood.models.repair import Draft
from makegood.models.scrub import Scrubber
from makegood.models.streamer import Deadlines, Streamer
from makegood.models.tokens import PrefixCache

if TYPE_CHECKING:
    from makegood.models.endpoint import Endpoint

FIRST_TOKEN_SECONDS = 60
SLOW_FIRST_TOKEN_SECONDS = 300
PROBE_REPLY_TOKENS = 16
# An address that refuses connections at the start is more likely mistyped than down.
PROBE_CONNECTIONS = 5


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
        self._environ = dict(os.environ)
        self._scrubber = Scrubber(self._environ)
        self._prefixes = PrefixCache()
        self._probes = itertools.count(1)
        self._circuits: dict[str, Circuit] = defaultdict(Circuit)
        self._quirks: dict[str, Quirks] = defaultdict(Quirks)
        self._mended: set[tuple[str, str]] = set()
        self._lock = threading.Lock()
        self._endpoints: dict[str, Endpoint] = {}
        self._engines: dict[str, Engine] = {}
        self._streamer: Streamer | None = None
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            streamer, self._streamer = self._streamer, None
        if streamer:
            streamer.close([endpoint.close() for endpoint in self._endpoints.values()])
        for engine in self._engines.values():
            engine.close()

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
        return self._quirks[model].window or listed_window(model)

    def takes_tools(self, model: str) -> bool:
        if self._models.dialect != "auto" or model in self._sources:
            return self._models.dialect != "compact"
        quirks = self._quirks[model]
        if quirks.takes_tools is None:
            with self._lock:
                route, key = self._route(model)
            quirks.takes_tools = not (route.provider is COMPATIBLE and describes_itself_as_small(route, key))
        return quirks.takes_tools

    def _stopped(self) -> bool:
        return self._stop.is_set() or self._closed

    def _answer(self, request: Request, model: str, recorder: CallRecorder, seconds: float, *, probe: bool) -> Answer:
        account = Account(request, recorder, self._budget, self._models, self._scrubber)
        outage = Outage(model, self._models.fallback, self._circuits, self._bounds.outage_seconds)
        wanted = PROBE_REPLY_TOKENS if probe else request.form and request.form.reply_tokens
        ask = _Ask(account, outage, seconds, wanted or self._models.output_tokens, probe)
        answered, fell_back = None, False
        try:
            while not answered:
                chosen = self._await_model(ask)
                if chosen != model and not fell_back:
                    fell_back = True
                    account.absorbed("fallback", f"{self._circuits[model].trouble}; {chosen} was asked")
                answered = self._from_source(ask, chosen) if chosen in self._sources else self._from_server(ask, chosen)
        finally:
            account.show("")
        return Answer(*answered)

    def _await_model(self, ask: _Ask) -> str:
        announced = False
        while not self._stopped():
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
            longest = min(longest, max(room_for_reply(window, account.tokens), min(SHORTEST_REPLY_TOKENS, window // 4)))
        return self._budget.reserve(account.tokens, longest, partial(account.max_usd, model), self._stop, account.show)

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
        endpoint, streamer = self._connect(model)
        with self._reserve(ask, model) as reply_tokens:
            if not ask.outage.failures:
                account.show("")
            exchange = Exchange(reply_tokens, self._quirks[model].learned)
            ask.outage.exclude_seconds(exchange.began - queued)
            try:
                work = endpoint.call(account.request, account.recorder.image, exchange)
                streamer.run(work, exchange, self._deadlines(ask, endpoint), self._stopped)
                check_fit(account.request, account.tokens, exchange, endpoint.route, self.window(model))
            except (Fault, OutOfTime, Interrupted) as error:
                if exchange.started or exchange.counts.input:
                    account.waste(model, exchange.draft, exchange.counts)
                if not isinstance(error, Fault):
                    raise
                fault = error
            else:
                return self._accept(ask, model, exchange)
        self._absorb(ask, endpoint, fault, exchange)
        return None

    def _connect(self, model: str) -> tuple["Endpoint", Streamer]:
        with self._lock:
            if self._closed:
                raise Interrupted
            if model in self._engines:
                self._engines[model].require_running()
            if model not in self._endpoints:
                route, key = self._route(model)
                os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
                from makegood.models.endpoint import Endpoint

                try:
                    self._endpoints[model] = Endpoint(route, key, self._quirks[model])
                except Fault as fault:
                    raise refusal_halt(route, fault, self._scrubber, self._environ) from None
            self._streamer = self._streamer or Streamer()
            return self._endpoints[model], self._streamer

    def _route(self, model: str) -> tuple[Route, str | None]:
        """The model's route and key. Called under the lock, since it starts a local model's engine."""
        if not is_local(model, self._models):
            route = find_route(model, self._models, self._environ)
            return route, route.key(self._environ)
        if model not in self._engines:
            self._engines[model] = Engine(model, self._stopped)
        return Route(model, COMPATIBLE, LOCAL, self._engines[model].url), self._engines[model].key

    def _deadlines(self, ask: _Ask, endpoint: "Endpoint") -> Deadlines:
        usual = self._bounds.first_token_seconds or (SLOW_FIRST_TOKEN_SECONDS if endpoint.slow else FIRST_TOKEN_SECONDS)
        left = ask.outage.seconds_left(endpoint.route.name)
        # A stream that has begun is not held to what little may be left of the outage's time,
        # and one that stalls leaves time to try again.
        stall = min(usual, self._bounds.outage_seconds / 2)
        return Deadlines(min(usual, left), stall, ask.seconds, in_outage=bool(ask.outage.failures))

    def _accept(self, ask: _Ask, model: str, exchange: Exchange) -> tuple[Reply, Usage]:
        self._circuits[model].answered()
        quirks = self._quirks[model]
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

    def _absorb(self, ask: _Ask, endpoint: "Endpoint", fault: Fault, exchange: Exchange) -> None:
        """Returns only if the request is worth another attempt."""
        model, account, outage = endpoint.route.name, ask.account, ask.outage
        told = describe(model, fault, self._scrubber)
        empty_again = fault.kind == outage.latest.get(model) == "empty_stream" and can_condense(account.request)
        if empty_again or (fault.kind == "overflow" and not ask.probe):
            self._make_room(ask, model, fault, exchange, told)
        elif account.request.tools and self._models.dialect == "auto" and is_refusal_of_tools(fault):
            self._quirks[model].takes_tools = False
            account.absorbed("tools_refused", told)
            raise NoTools
        elif mechanism := self._quirks[model].learn(fault, exchange, account.request.job):
            account.absorbed(mechanism, told)
        elif (form := account.request.form) and self._quirks[model].drop_form_part(fault, exchange, form):
            account.absorbed("unsupported_parameter", told)
        elif fault.lasting:
            raise refusal_halt(endpoint.route, fault, self._scrubber, self._environ)
        else:
            outage.failed(model, fault, told, exchange)
            account.absorbed(fault.kind, told)
            if ask.probe and fault.kind == "unreachable" and outage.failures[model] >= PROBE_CONNECTIONS:
                raise outage_halt(outage)

    def _make_room(self, ask: _Ask, model: str, fault: Fault, exchange: Exchange, told: str) -> None:
        quirks = self._quirks[model]
        quirks.window = fault.window or quirks.window
        room = room_for_reply(fault.window or 0, ask.account.tokens)
        # Some servers count the longest reply against the window, and then a shorter one is enough.
        if (
            re.search(rf"\b{exchange.reply_tokens}\b", fault.body)
            and SHORTEST_REPLY_TOKENS <= room < exchange.reply_tokens
        ):
            ask.reply_tokens = room
            ask.account.absorbed("reply_limit_lowered", told)
        else:
            ask.account.absorbed("context_overflow", told)
            raise Overflow(fault.window)
