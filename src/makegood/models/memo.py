"""Caches what is computed from a message for as long as the message lives, since every turn sends all of them."""

import weakref
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

K = TypeVar("K")
V = TypeVar("V")
P = ParamSpec("P")


def remembered(work: Callable[Concatenate[K, P], V]) -> Callable[Concatenate[K, P], V]:
    """Caches the last result for each immutable first argument, by identity: hashing would cost as much as the work."""
    results: dict[int, tuple[Any, V, Any]] = {}

    def recall(value: K, /, *others: P.args, **named: P.kwargs) -> V:
        key = id(value)
        known = results.get(key)
        if not known or known[0] != (others, named):
            forget = weakref.ref(value, lambda _: results.pop(key, None))
            known = results[key] = ((others, named), work(value, *others, **named), forget)
        return known[1]

    return recall
