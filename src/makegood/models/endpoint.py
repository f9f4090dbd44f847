"""Makes streamed calls to one model on one server."""

import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, cast
from urllib.parse import quote

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelEmptyResponseError, ModelRequestRejectedError, UserError
from pydantic_ai.messages import ModelMessage, ModelResponse, PartStartEvent, ThinkingPart
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings

from makegood.core.messages import Prompt, Reply, Request
from makegood.core.settings import Effort
from makegood.models import wire
from makegood.models.arguments import read_arguments
from makegood.models.client import Client
from makegood.models.exchange import Counts, Exchange, current
from makegood.models.faults import Fault
from makegood.models.prices import reports_cost
from makegood.models.providers import Route
from makegood.models.quirks import Quirks, no_images_in
from makegood.models.repair import Draft
from makegood.models.sdks import build_model
from makegood.models.thinking import thinking_settings

_THINKS = ("thinking_always_enabled", "thinking_enabled_by_default", "openai_supports_reasoning")
_WHY_REFUSED = ("finish_reason", "block_reason", "block_reason_message", "refusal_category", "refusal")


class Endpoint:
    def __init__(self, route: Route, quirks: Quirks, environ: Mapping[str, str]) -> None:
        self.route = route
        self._quirks = quirks
        self._client = Client(route, quirks)
        try:
            self._model, self._settings = build_model(route, self._client, environ)
            self._profile: Mapping[str, Any] = self._model.profile
        except UserError as error:
            raise Fault("unknown_model", "cannot be used", str(error)) from None
        # Only these providers' names say whether a model thinks.
        is_known = route.provider.name in ("anthropic", "openai", "google") and not route.redirected
        self._thinks = not is_known or any(self._profile.get(flag) for flag in _THINKS)

    def silent_effort(self, effort: Effort | None) -> Effort | None:
        """How hard the model may think with nothing to show for it. None for one that answers at once."""
        if self.route.local and self.route.provider.is_self_hosted:
            return "high"  # it may be reading the prompt on a CPU, or holding back a tool call until it is whole
        return effort or ("medium" if self._thinks else None)

    def call(self, request: Request, image: Callable[[str], bytes], exchange: Exchange) -> Coroutine[None, None, None]:
        """Converts the request on the caller's thread, which can read images. Returns the event loop's work."""
        blind, with_reasoning = (
            no_images_in(request.job) in exchange.learned,
            self._quirks.replies_with_reasoning(request),
        )
        request, formed = self._formed(request, exchange.learned)
        messages = wire.to_messages(request.messages, self.route, None if blind else image, with_reasoning)
        exchange.earlier_details = wire.earlier_details(request.messages, self.route, with_reasoning)
        exchange.asked_for = asked = thinking_settings(self.route, self._profile, request, exchange)
        headers = {"X-Makegood-Job": quote(request.job, safe="/", errors="replace")}
        settings = self._settings | {"max_tokens": exchange.reply_tokens, "extra_headers": headers}
        # llama.cpp and vLLM can hold a small model to the grammar of a call.
        forced = {"tool_choice": "required"} if request.needs_a_call and self.route.provider.is_self_hosted else {}
        for more in (formed, *asked.values(), {"extra_body": forced} if forced else {}):
            body = settings.get("extra_body", {}) | more.get("extra_body", {})
            settings |= more | ({"extra_body": body} if body else {})
        return self._stream(messages, settings, wire.to_parameters(request), exchange)

    def _formed(self, request: Request, refused: frozenset[str]) -> tuple[Request, dict[str, Any]]:
        """The request with its prefill added, and the settings for its sampling and JSON schema."""
        if not (form := request.form):
            return request, {}
        settings: dict[str, Any] = {}
        if "sampling" not in refused:
            settings = {"temperature": form.temperature, "seed": form.seed, "stop_sequences": list(form.stop) or None}
        if form.json_schema and "json_schema" not in refused and not self.route.provider.usual_model:
            schema = {"name": "reply", "schema": form.json_schema}
            settings["extra_body"] = {"response_format": {"type": "json_schema", "json_schema": schema}}
        if form.prefill:
            asked = Prompt(text=f"Begin your reply with:\n{form.prefill}")
            begun = asked if "prefill" in refused else Reply(text=form.prefill)
            request = request.model_copy(update={"messages": (*request.messages, begun)})
        return request, settings

    async def _stream(
        self,
        messages: list[ModelMessage],
        settings: dict[str, Any],
        parameters: ModelRequestParameters,
        exchange: Exchange,
    ) -> None:
        current.set(exchange)
        exchange.heard_at = time.monotonic()
        stream: StreamedResponse | None = None
        try:
            async with model_request_stream(
                self._model,
                messages,
                model_settings=cast(ModelSettings, settings),
                model_request_parameters=parameters,
                instrument=False,
            ) as stream:
                async for event in stream:
                    exchange.heard()
                    if isinstance(event, PartStartEvent):
                        exchange.thinking = isinstance(event.part, ThinkingPart)
        except Exception as error:
            fault = exchange.fault or _fault(error, exchange)
            # A connection that breaks after the reply's end has lost only the usage.
            if not (exchange.finished and exchange.fault and fault.kind == "cut_stream"):
                raise fault from None
        finally:
            if stream:
                response = stream.get()
                exchange.draft = wire.to_draft(response, self.route, exchange.details)
                exchange.counts = _counts(response, self.route)
        self._thinks = self._thinks or bool(exchange.draft.reasoning)
        _check_ending(response, exchange)

    async def close(self) -> None:
        await self._client.aclose()


def _counts(response: ModelResponse, route: Route) -> Counts:
    usage = response.usage
    # Until the stream ends, Anthropic's output count covers only the first token.
    output = usage.output_tokens if response.finish_reason else 0
    counts = (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, output)
    input, cached, written, output = (max(0, count) for count in counts)
    usd = float(usage.cost) if usage.cost is not None and reports_cost(route.provider) else None
    return Counts(input, cached, written, output, usd)


def _check_ending(response: ModelResponse, exchange: Exchange) -> None:
    # pydantic-ai reads a missing finish reason as `stop`; its details hold the server's own.
    details = response.provider_details or {}
    if response.finish_reason == "content_filter" or details.get("refusal"):
        said = (str(details[name]) for name in _WHY_REFUSED if details.get(name))
        raise Fault("filtered", "refused to answer, or its content filter did", ": ".join(said))
    if exchange.finished or details.get("finish_reason"):
        return
    if exchange.draft.empty:
        raise Fault("empty_stream", "sent an empty stream")
    if not (exchange.ended and _calls_are_whole(exchange.draft)):
        raise Fault("cut_stream", "ended its stream early")
    exchange.mended["no_finish_reason"] = "the stream ended in good order, but gave no reason"


def _calls_are_whole(draft: Draft) -> bool:
    try:
        return all(read_arguments(call.arguments) for call in draft.calls)
    except ValueError:
        return False


def _fault(error: Exception, exchange: Exchange) -> Fault:
    detail = f"{type(error).__name__}: {error}"
    if not exchange.sent:
        if isinstance(error, ModelRequestRejectedError | UserError):
            return Fault("refused", "cannot take this request", str(error), words=str(error).lower())
        raise error  # nothing was sent, so the bug is ours
    if isinstance(error, ModelEmptyResponseError):
        return Fault("empty_stream", "sent an empty stream")
    return Fault("cut_stream" if exchange.started else "unreadable_reply", "sent a reply that cannot be read", detail)
