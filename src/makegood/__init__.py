"""makegood: from one line of brief to software that is proven to work.

The names in `__all__` are the public API. Every module below is private, and may change.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from makegood.api import (
        Evidence,
        Status,
        UsageError,
        amend,
        answer,
        approve,
        build,
        cancel,
        change,
        evidence,
        resume,
        status,
        steer,
        waive,
    )

__all__ = [
    "Evidence",
    "Status",
    "UsageError",
    "amend",
    "answer",
    "approve",
    "build",
    "cancel",
    "change",
    "evidence",
    "resume",
    "status",
    "steer",
    "waive",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `makegood --help` does not import the ledger's code.
    if name in __all__:
        if sys.platform == "win32":
            raise OSError(import_module("makegood.core.systems").USE_WSL)
        return getattr(import_module("makegood.api"), name)
    raise AttributeError(f"module 'makegood' has no attribute {name!r}")
