"""Reads a server's error into a `Fault`, by its status and its codes.

An error may quote the request or the model's reply, so its text counts only where a provider gives no code: at the
start of the message, and to tell a request that is too long from other refusals.
"""

import json
import re
import time
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from makegood.models.faults import Fault, Kind

Error = dict[str, Any]
K = TypeVar("K")

_CODE_FIELDS = ("code", "type", "status", "status_code", "reason", "error_code", "error_type")
_CODES: dict[Kind, str] = {
    "rate_limit": r"in_flight_budget_exhausted",  # OpenRouter's 402 while other calls hold the credit
    "quota": r"insufficient_quota|credit_balance_exhausted|\w+_(spend|usage)_limit_(exceeded|reached)"
    r"|billing_(error|hard_limit_reached|not_active|disabled)|budget_exceeded",
    "filtered": r"content_filter|content_policy_violation|responsibleaipolicyviolation|(bio|cyber)_policy|refusal",
    "overflow": r"context_length_exceeded|exceed_context_size_error|request_too_large",
    "auth": r"invalid_api_key|api_key_(invalid|expired)",
    "unknown_model": r"model_not_found|deploymentnotfound",
    "server_error": r"tool_use_failed|output_parse_failed",  # a 400 for what the model wrote, not for the request
}
# These come as a 400, 403 or 429 with a code that says nothing more.
_OPENINGS: dict[Kind, str] = {
    "quota": r"your credit balance is too low|you have reached your specified \w* ?api usage limit|key limit exceeded"
    r"|your prepayment credits are depleted|your (project|billing account) has exceeded its \w* ?spending cap",
    "filtered": r"invalid prompt: your prompt was flagged|output blocked by content filtering",
    "auth": r"api key (not valid|expired)|incorrect api key",
}
# Inside a stream or a 200, an error's type stands for its status.
_STATUSES = {
    401: r"authentication_error|unauthenticated",
    403: r"permission_(error|denied)",
    404: r"not_found(_error)?",
    429: r"rate_limit\w*|resource_exhausted|too_many_requests",
    400: r"invalid_(request\w*|argument|prompt)",
}
_QUOTING = re.compile(r"pars(e|ing)\b|[\"']input[\"']:|input_value=")
_DAILY = re.compile(r"per[ _-]?(day|month)|daily|monthly")
_OVERFLOW = re.compile(
    r"context[_ ](length|size|window|limit)|(prompt|input|request) (is )?too (long|large)|max_model_len"
    r"|input token count.{0,40}exceeds|maximum (prompt|model|input) length|too many (input )?tokens(?! per)"
    r"|reduce the length|too large for model|must have less than \d+ tokens|max_new_tokens` must be <="
)
_WINDOW = re.compile(
    r"max_model_len\D{1,20}(\d+)|tokens > (\d+)|\d+ \+ \d+ > (\d+)|tokens allowed \(?(\d+)|must be <= (\d+)"
    r"|(?:context (?:length|size|window)|maximum (?:prompt|model|input) length)"
    r"(?: is| of)?(?: only)? \(?(\d[\d,]*\d)|\blimit (\d+), requested"
)
_DELAY = re.compile(r"(?:retry|try again)(?: in| after|_?delay|_after)\W{1,4}((?:[\d.]+ ?(?:ms|[hms])?[a-z]* ?){1,3})")
_UNIT_SECONDS = {"ms": 0.001, "mil": 0.001, "h": 3600, "m": 60, "s": 1, "": 1}


def read_error(status: int, headers: Mapping[str, str], body: str) -> Fault:
    summary = f"answered {status}" if status >= 300 else "sent an error in place of a reply"
    error = error_in(parse(body)) or {"message": _page_title(body) or body}
    # OpenRouter passes on the provider's own error as text.
    relayed = next(filter(None, (error_in(parse(str(raw))) for raw in _values(error, "raw"))), {})
    detail = ": ".join(str(each["message"]) for each in (error, relayed) if each.get("message")) or body
    codes = [str(code).lower() for code in _values([error, relayed], *_CODE_FIELDS) if isinstance(code, str | int)]
    if status < 300:
        status = _claimed_status(codes)
    words = _QUOTING.split(detail.lower())[0]
    if status >= 500:
        words = re.split(r"[{\n]|[ =][\"']", words)[0]
    if kind := _matching(_CODES, codes):
        delay = 0 if kind == "quota" else _retry_seconds(headers, error, words)
    else:
        delay = _retry_seconds(headers, error, words)
        kind = _kind(status, error, words)
    window = _window(error, words) if kind == "overflow" else None
    told = " ".join([words, str(error.get("param") or ""), *codes])
    return Fault(kind, summary, detail, words=told, retry_seconds=delay, window=window)


def _kind(status: int, error: Error, words: str) -> Kind:
    if status == 402:
        return "quota"
    if status == 401:
        return "auth"
    if status < 500 and (kind := next((kind for kind, start in _OPENINGS.items() if re.match(start, words)), None)):
        return kind
    if status == 429 and not words.startswith("request too large"):
        # Gemini names each quota that was met. A daily one may still give a delay, which the gateway obeys.
        quotas = [str(name).lower() for name in _values(error, "quotaId")] or [words]
        return "quota" if all(_DAILY.search(name) and "minute" not in name for name in quotas) else "rate_limit"
    if status == 403:
        return "filtered" if any(_values(error, "flagged_input", "patterns")) else "auth"
    if status == 413 or _OVERFLOW.search(words):
        return "overflow"
    if status == 404:
        return "unknown_model"
    return "server_error" if status >= 500 or status in (408, 409, 425, 499) else "refused"


def _claimed_status(codes: list[str]) -> int:
    number = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), None)
    return number or _matching(_STATUSES, codes) or 500


def _matching(table: Mapping[K, str], codes: list[str]) -> K | None:
    return next((key for key, pattern in table.items() if any(re.fullmatch(pattern, code) for code in codes)), None)


def _values(value: Any, *names: str, depth: int = 6) -> Iterator[Any]:
    """The values of the fields with these names, wherever a provider has put them."""
    if depth and isinstance(value, dict):
        yield from (value[name] for name in names if name in value)
        value = [item for name, item in value.items() if name != "input"]
    for item in value if depth and isinstance(value, list) else ():
        yield from _values(item, *names, depth=depth - 1)


def parse(body: str | bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def error_in(body: Any) -> Error | None:
    if isinstance(body, list):
        return next(filter(None, map(error_in, body)), None)
    if not isinstance(body, dict):
        return None
    error = body.get("error") or body.get("detail")
    if error:
        return error if isinstance(error, dict) else {"message": str(error)}
    return body if isinstance(body.get("message"), str) else None


def _page_title(body: str) -> str | None:
    if not re.search(r"<(!doctype|html|body)", body[:1000], re.IGNORECASE):
        return None
    title = re.search(r"<(?:title|h1)[^>]*>([^<]+)", body, re.IGNORECASE)
    return f"a web page titled {title[1].strip()!r}" if title else "a web page"


def _window(error: Error, words: str) -> int | None:
    match = _WINDOW.search(words)
    window = error.get("n_ctx") or (int(next(filter(None, match.groups())).replace(",", "")) if match else 0)
    return window if isinstance(window, int) and window >= 256 else None


def _retry_seconds(headers: Mapping[str, str], error: Error, words: str) -> float:
    after = headers.get("retry-after") or str(next(_values(error, "Retry-After", "retry-after"), ""))
    for value, unit_seconds in ((headers.get("retry-after-ms", ""), 0.001), (after, 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value.strip()):
            return float(value) * unit_seconds
    try:
        return max(0, parsedate_to_datetime(after).timestamp() - time.time())
    except ValueError:
        delay = str(next(_values(error, "retryDelay"), "")) or ((said := _DELAY.search(words)) and said[1])
    amounts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|mil|[hms]|)", delay or "")
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in amounts)
