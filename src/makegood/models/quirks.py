"""Learns from a server's refusals what it needs, and applies that to every later request."""

import re
import sys
import threading
from collections.abc import Collection
from typing import Any

from makegood.core.messages import Form, Request
from makegood.models.budget import SHORTEST_REPLY_TOKENS
from makegood.models.exchange import Counts, Exchange
from makegood.models.faults import Fault

_LIMITS = ("max_tokens", "max_completion_tokens")
# A reply is as good without any of these.
_OPTIONAL = ("stream_options", "temperature", "top_p", "parallel_tool_calls", "tool_choice", "store", "stream")
_NESTED = ("cache_control", "eager_input_streaming", "strict")
_UNSUPPORTED = re.compile(
    r"unsupported|not support|n't support|unknown|unrecognized|unexpected|not (permitted|allowed)|extra_forbidden"
    r"|must be verified|deprecated"
)
_TOO_MANY = re.compile(r"too (large|high|big)|at most|less than|exceed|range|maximum|between|<=|\d > \d")
_NEEDED = re.compile(r"missing|must be (passed|sent|provided|included)|required|pass(ed)? back")
# What a refusal calls each of the settings that ask for thinking, the narrowest first.
_THINKING = {
    "binding": r"block_binding|thinking-binding",
    "summary": r"summar|\bdisplay\b|include_?thoughts",
    "effort": r"effort|output_config|thinking_?(level|budget)|budget_tokens",
    "thinking": r"(?<!`)thinking(?![_`])|adaptive|enable_thinking|chat_template_kwargs",
}
_REASONING = re.compile(r"reasoning|signature|`(redacted_)?thinking`|encrypted.content")
_OUTPUT_COSTS_MORE = 5  # times as much as input, about
# Google documents this value for calls that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class Quirks:
    def __init__(self) -> None:
        self.window: int | None = None
        self.longest_reply: int | None = None
        self.takes_tools: bool | None = None
        self.learned: frozenset[str] = frozenset()
        self._stale_before: dict[str, int] = {}  # by job, the turn before which its reasoning is refused
        self._usd_a_token = 0.0
        self._lock = threading.Lock()

    def learn(self, fault: Fault, exchange: Exchange, request: Request) -> str | None:
        """Learns a change that may avoid this refusal. Returns its mechanism, or None if there is none."""
        words, sent = fault.words, exchange.sent_body()
        with self._lock:
            if longest := _longest_reply(fault, exchange.reply_tokens):
                self.longest_reply = min(longest, self.longest_reply or longest)
                return "reply_limit_lowered"
            if fault.kind not in ("refused", "unknown_model", "server_error"):
                return None
            for mechanism, lesson in _lessons(words, sent, request.job, exchange.asked_for):
                if lesson not in exchange.learned:
                    self.learned |= {lesson}
                    return mechanism
            return "reasoning_refused" if _REASONING.search(words) and self._forget_reasoning(request) else None

    def _forget_reasoning(self, request: Request) -> bool:
        before = self._stale_before.get(request.job)
        if before is not None and before >= request.turn:
            return False
        # If the very next turn's is refused too, then it was not stale: this server takes none.
        self._stale_before[request.job] = sys.maxsize if before == request.turn - 1 else request.turn
        return True

    def replies_with_reasoning(self, request: Request) -> int:
        """How many of the latest replies are sent back with their reasoning."""
        before = self._stale_before.get(request.job)
        return len(request.messages) if before is None else max(0, request.turn - before)

    def note_cost(self, counts: Counts) -> None:
        if counts.usd:
            rate = counts.usd / (counts.input + _OUTPUT_COSTS_MORE * counts.output or 1)
            self._usd_a_token = max(self._usd_a_token, rate)

    def likely_usd(self, input_tokens: int, reply_tokens: int) -> float:
        """A call's cost, from the costs that the server has reported. 0 if it has reported none."""
        return self._usd_a_token * (input_tokens + _OUTPUT_COSTS_MORE * reply_tokens)

    def drop_form_part(self, fault: Fault, exchange: Exchange, form: Form) -> bool:
        """Drops the prefill, then the JSON schema, then sampling: a refusal's wording does not say reliably which."""
        used = {"prefill": form.prefill, "json_schema": form.json_schema, "sampling": True}
        left = [part for part, value in used.items() if value and part not in exchange.learned]
        if fault.kind != "refused" or not left:
            return False
        with self._lock:
            self.learned |= {left[0]}
        return True

    def rewrite(self, body: dict[str, Any]) -> None:
        if not (learned := self.learned):
            return
        for name, other in (_LIMITS, _LIMITS[::-1]):
            if name in learned and name in body:
                body[other] = body.pop(name)
        for name in learned.intersection(_LIMITS + _OPTIONAL):
            body.pop(name, None)
        if "stream" in learned:
            body.pop("stream_options", None)
        _strip(body, learned.intersection(_NESTED))
        for message in body.get("messages", ()):
            if message["role"] == "developer" and "developer" in learned:
                message["role"] = "system"
            if message["role"] != "assistant":
                continue
            if "null_content" in learned and message.get("content") is None:
                message["content"] = ""
            if "reasoning_needed" in learned and not message.get("reasoning_content"):
                message["reasoning_content"] = message.pop("reasoning", None) or "(not recorded)"
            if "signature_needed" in learned and message.get("tool_calls"):
                message["tool_calls"][0].setdefault("extra_content", _NO_SIGNATURE)


def no_images_in(job: str) -> str:
    """A quirk of one job only: an image that is too large says nothing about other jobs."""
    return f"no images in {job}"


def _lessons(words: str, sent: dict[str, Any], job: str, asked_for: Collection[str]) -> list[tuple[str, str]]:
    lessons = []
    if _UNSUPPORTED.search(words) or "stream_options" in words:
        names = [*(name for name in _LIMITS + _OPTIONAL if name in sent), *_NESTED, "developer"]
        lessons += [("unsupported_parameter", name) for name in names if re.search(rf"\b{name}\b", words)]
    if not re.search(r"signature|\bblocks?\b", words):  # those are about reasoning that was sent back
        named = (name for name in _THINKING if name in asked_for and re.search(_THINKING[name], words))
        lessons = [*(("unsupported_parameter", name) for name in named), *lessons]
    if sent.get("tool_choice") == "required":  # servers word this refusal in many ways
        lessons.insert(0, ("unsupported_parameter", "tool_choice"))
    if re.search(r"image|\bvision|multi-?modal|content must be a string", words) and "image/png" in str(sent):
        lessons.append(("images_refused", no_images_in(job)))
    if "reasoning_content" in words and _NEEDED.search(words):
        lessons.append(("reasoning_required", "reasoning_needed"))
    elif re.search(r"thought_?signature", words) and _NEEDED.search(words):
        lessons.append(("reasoning_required", "signature_needed"))
    if re.search(r"\bcontent\b.{0,60}\b(null|none|string)", words):
        lessons.append(("unsupported_parameter", "null_content"))
    return lessons


def _longest_reply(fault: Fault, asked: int) -> int | None:
    words = fault.words
    if fault.kind == "quota" and (credit := re.search(r"can only afford (\d+)", words)):
        # OpenRouter holds credit for the longest reply. The balance falls as the run goes on.
        longest = min(int(credit[1]), asked) * 3 // 4
        return longest if longest >= SHORTEST_REPLY_TOKENS else None
    is_about_length = re.search(r"max_?(completion_|output_?)?tokens", words) and _TOO_MANY.search(words)
    if fault.kind not in ("refused", "server_error") or not is_about_length or "budget_tokens" in words:
        return None
    figures = [figure for figure in map(int, re.findall(r"\b\d{3,7}\b", words)) if 512 <= figure < asked]
    return max(figures, default=asked // 2 if asked > 2048 else None)


def _strip(value: Any, names: frozenset[str]) -> None:
    if names and isinstance(value, dict):
        for name in names:
            value.pop(name, None)
        # A tool's schema and a call's arguments are left alone, even if a field in them has one of these names.
        value = [item for key, item in value.items() if key not in ("input", "input_schema", "parameters")]
    if names and isinstance(value, list):
        for item in value:
            _strip(item, names)
