"""Learns from a server's refusals what it needs, and applies that to every later request."""

import re
import threading
from typing import Any

from makegood.core.messages import Form
from makegood.models.exchange import Exchange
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
# Google documents this value for calls that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class Quirks:
    def __init__(self) -> None:
        self.window: int | None = None
        self.longest_reply: int | None = None
        self.takes_tools: bool | None = None
        self.learned: frozenset[str] = frozenset()
        self._lock = threading.Lock()

    def learn(self, fault: Fault, exchange: Exchange, job: str) -> str | None:
        """Learns a change that may avoid this refusal. Returns its mechanism, or None if there is none."""
        if fault.kind not in ("refused", "unknown_model", "server_error"):
            return None
        words, sent = fault.body, exchange.sent_body()
        with self._lock:
            if longest := _longest_reply(words, sent):
                self.longest_reply = min(longest, self.longest_reply or longest)
                return "reply_limit_lowered"
            for mechanism, lesson in _lessons(words, sent, job):
                if lesson not in exchange.learned:
                    self.learned |= {lesson}
                    return mechanism
        return None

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


def job_quirk(job: str, what: str) -> str:
    """Names a quirk of one job only: an image too large or a stale signature says nothing about other jobs."""
    return f"no {what} in {job}"


def _lessons(words: str, sent: dict[str, Any], job: str) -> list[tuple[str, str]]:
    lessons = []
    if _UNSUPPORTED.search(words) or "stream_options" in words:
        names = [*(name for name in _LIMITS + _OPTIONAL if name in sent), *_NESTED, "developer"]
        lessons += [("unsupported_parameter", name) for name in names if re.search(rf"\b{name}\b", words)]
    if re.search(r"image|\bvision|multi-?modal|content must be a string", words) and "image/png" in str(sent):
        lessons.append(("images_refused", job_quirk(job, "images")))
    if "reasoning_content" in words and _NEEDED.search(words):
        lessons.append(("reasoning_required", "reasoning_needed"))
    elif re.search(r"thought_?signature", words) and _NEEDED.search(words):
        lessons.append(("reasoning_required", "signature_needed"))
    elif re.search(r"reasoning|signature|`(redacted_)?thinking`|encrypted.content", words):
        lessons.append(("reasoning_refused", job_quirk(job, "reasoning")))
    if re.search(r"\bcontent\b.{0,60}\b(null|none|string)", words):
        lessons.append(("unsupported_parameter", "null_content"))
    return lessons


def _longest_reply(words: str, sent: dict[str, Any]) -> int | None:
    asked: int | None = next((sent[name] for name in (*_LIMITS, "max_output_tokens") if name in sent), None)
    if not (asked and re.search(r"max_?(completion_|output_?)?tokens", words) and _TOO_MANY.search(words)):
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
