"""Runs checks in the sandbox, and decides from what was seen whether they passed."""

from makegood.checks.apps import Look, is_web
from makegood.checks.checker import Checker

__all__ = ["Checker", "Look", "is_web"]
