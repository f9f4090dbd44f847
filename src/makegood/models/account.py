"""Reports one request's reply, faults and waits to its recorder, and charges its cost to the budget."""

import math

from makegood.core.messages import Reply, Request, Usage
from makegood.core.settings import ModelSettings
from makegood.models.asking import CallRecorder
from makegood.models.budget import Budget
from makegood.models.exchange import Counts
from makegood.models.prices import estimate_usd
from makegood.models.quirks import Quirks
from makegood.models.repair import Draft, repair
from makegood.models.scrub import Scrubber
from makegood.models.tokens import BYTES_PER_TOKEN, estimate_tokens


class Account:
    def __init__(
        self, request: Request, recorder: CallRecorder, budget: Budget, models: ModelSettings, scrubber: Scrubber
    ) -> None:
        self.request = request
        self.recorder = recorder
        self.tokens = estimate_tokens(request)
        self._budget = budget
        self._models = models
        self._scrubber = scrubber
        self._shown = ""
        self._thinker = ""

    def show(self, text: str) -> None:
        if text != self._shown:
            self._shown = text
            self.recorder.waiting(text)

    def show_thinking(self, model: str) -> None:
        if model != self._thinker:
            self._thinker = model
            self.recorder.thinking(model)

    def absorbed(self, mechanism: str, evidence: str) -> None:
        self.recorder.absorbed(mechanism, self._scrubber.evidence(evidence, 400))

    def max_usd(self, model: str, quirks: Quirks, reply_tokens: int) -> float:
        """The most that the call can cost: no input is read from the prompt cache, and all is written to it."""
        listed = estimate_usd(model, self._models, self.tokens, 0, reply_tokens, self.tokens)
        return listed or quirks.likely_usd(self.tokens, reply_tokens)

    def waste(self, model: str, draft: Draft, counts: Counts) -> Usage:
        usage = self._charge(model, draft, counts)
        self.recorder.wasted(usage)
        return usage

    def record(self, model: str, draft: Draft, counts: Counts) -> tuple[Reply, Usage]:
        usage = self._charge(model, draft, counts)
        repairs: list[tuple[str, str]] = []
        reply = repair(draft, self.request, self._scrubber, lambda *repaired: repairs.append(repaired))
        self.recorder.replied(reply, usage)  # first, since it is paid for
        for mechanism, evidence in repairs:
            self.absorbed(mechanism, evidence)
        return reply, usage

    def _charge(self, model: str, draft: Draft, counts: Counts) -> Usage:
        made = len(draft.text + draft.reasoning) + sum(len(f"{call.name}{call.arguments}") for call in draft.calls)
        input_tokens = counts.input or self.tokens
        output_tokens = counts.output or math.ceil(made / BYTES_PER_TOKEN)
        cached_tokens = min(counts.cached, input_tokens)
        listed = estimate_usd(model, self._models, input_tokens, cached_tokens, output_tokens, counts.written)
        usage = Usage(
            model=model,
            input_tokens=input_tokens,
            cached_tokens=cached_tokens,
            output_tokens=output_tokens,
            usd=listed if counts.usd is None else counts.usd,
            estimated=(input_tokens, output_tokens) != (counts.input, counts.output),
        )
        self._budget.charge(usage)
        return usage
