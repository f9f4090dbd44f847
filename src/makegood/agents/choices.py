"""The choices that a role made for the operator."""

from collections.abc import Iterable

from makegood.core.text import one_line

CHOICES = (
    "What you decided that a user would notice and that nobody had settled, such as a limit, a rounding rule or who "
    "may do what. A short sentence each, for the operator."
)
_MOST = 15


def choices_in(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(one_line(text, 300) for text in texts if text.strip()))[:_MOST]
