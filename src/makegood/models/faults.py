"""Classifies failed calls. Servers disagree on statuses and codes, so the error's text is read too."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Literal

Kind = Literal[
    "auth",
    "quota",
    "overflow",
    "unknown_model",
    "refused",
    "endless",
    # The rest may be temporary, and are retried. Each name is also the mechanism that the fault is recorded under.
    "rate_limit",
    "server_error",
    "unreachable",
    "no_first_token",
    "stalled_stream",
    "cut_stream",
    "empty_stream",
    "unreadable_reply",
]


class Fault(Exception):
    """`summary` follows the model's name in a sentence. `detail` is the server's text, and may echo a key."""

    def __init__(
        self,
        kind: Kind,
        summary: str,
        detail: str = "",
        *,
        body: str = "",
        retry_seconds: float = 0,
        window: int | None = None,
    ) -> None:
        super().__init__(summary)
        self.kind: Kind = kind
        self.summary = summary
        self.detail = detail
        self.body = body
        self.retry_seconds = retry_seconds
        self.window = window

    @property
    def lasting(self) -> bool:
        return self.kind in ("auth", "quota", "overflow", "unknown_model", "refused", "endless")


_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|credits?|balance|funds)|credit balance|billing_(error|hard_limit|not_active)"
    r"|out of credits|(spend|spending|usage) limits?\b|budget (has been )?exceeded"
)
_DAILY = re.compile(r"per[ _-]?(day|month)|daily|monthly")
_BRIEF = re.compile(r"per[ _-]?(min|sec)|\b[rt]pm\b|rate[ _-]?limit|too many requests")
_BAD_KEY = re.compile(
    r"invalid[_ ](x-)?api[_ -]?key|api[_ ]key[_ ](not valid|invalid|expired)|incorrect api key"
    r"|authentication_error|permission_error|unauthenticated|unauthorized"
)
_OVERFLOW = re.compile(
    r"context[_ ](length|size|window|limit)|(prompt|input|request) (is )?too (long|large)|request_too_large"
    r"|input token count.{0,40}exceeds|maximum (prompt|model|input) length|too many (input )?tokens(?! per)"
    r"|reduce the length|too large for model|must have less than \d+ tokens|max_new_tokens` must be <="
)
_WINDOW = re.compile(
    r"n_ctx\W+(\d+)|tokens > (\d+)|\d+ \+ \d+ > (\d+)|tokens allowed \(?(\d+)|must be <= (\d+)"
    r"|(?:context (?:length|size|window)|maximum (?:prompt|model|input) length)"
    r"(?: is| of)?(?: only)? \(?(\d[\d,]*\d)|\blimit (\d+), requested"
)
_DELAY = re.compile(r"(?:retry|try again)(?: in| after|_?delay|_after)\W{1,4}((?:[\d.]+ ?(?:ms|[hms])?[a-z]* ?){1,3})")
_UNIT_SECONDS = {"ms": 0.001, "mil": 0.001, "h": 3600, "m": 60, "s": 1, "": 1}


def read_error(status: int, headers: Mapping[str, str], body: str) -> Fault:
    error = error_in(parse(body)) or {}
    summary = f"answered {status}" if status >= 300 else "sent an error in place of a reply"
    if status < 300:  # inside a stream or a 200, the status is at best in the body
        claimed = (str(error.get(field)) for field in ("code", "status", "status_code"))
        status = next((int(code) for code in claimed if re.fullmatch(r"[45]\d\d", code)), status)
    page = not error and re.search(r"<(!doctype|html|body)", body[:1000], re.IGNORECASE)
    detail = _page_title(body) if page else str(error.get("message") or body)
    words = (detail if page else body).lower()
    delay = _retry_seconds(headers, words)
    kind = _kind(status, words, delay)
    window = _window(words) if kind == "overflow" else None
    return Fault(kind, summary, detail, body=words, retry_seconds=delay, window=window)


def _kind(status: int, words: str, delay: float) -> Kind:
    if status == 402 or _NO_CREDIT.search(words):
        return "quota"
    if status == 401 or (status < 500 and _BAD_KEY.search(words)):
        return "auth"
    if status == 413 or (_OVERFLOW.search(words) and (status != 429 or "request too large" in words)):
        return "overflow"
    if status == 429 or (status in (200, 403) and (_BRIEF.search(words) or "quota" in words)):
        spent = "quota" in words and not delay and not _BRIEF.search(words) and "resource_exhausted" not in words
        return "quota" if spent or (_DAILY.search(words) and "minute" not in words) else "rate_limit"
    if status == 403:
        return "auth"
    if status == 404 or re.search(r"model_not_found|not_found_error", words):
        return "unknown_model"
    if status >= 500 or status in (408, 409, 425, 499) or "overloaded" in words:
        return "server_error"
    return "refused" if status >= 300 or "invalid_request" in words else "server_error"


def parse(body: str | bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def error_in(body: Any) -> dict[str, Any] | None:
    if isinstance(body, list):
        return next(filter(None, map(error_in, body)), None)
    if not isinstance(body, dict):
        return None
    error = body.get("error") or body.get("detail")
    if error:
        return error if isinstance(error, dict) else {"message": str(error)}
    return body if isinstance(body.get("message"), str) else None


def _page_title(page: str) -> str:
    title = re.search(r"<(?:title|h1)[^>]*>([^<]+)", page, re.IGNORECASE)
    return f"a web page titled {title[1].strip()!r}" if title else "a web page"


def _window(words: str) -> int | None:
    match = _WINDOW.search(words)
    window = int(next(filter(None, match.groups())).replace(",", "")) if match else 0
    return window if window >= 256 else None


def _retry_seconds(headers: Mapping[str, str], words: str) -> float:
    for header, unit_seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(header, "").strip()):
            return float(value) * unit_seconds
    try:
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        delay = _DELAY.search(words)
    amounts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|mil|[hms]|)", delay[1] if delay else "")
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in amounts)
