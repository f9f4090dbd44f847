"""Runs what a model wrote with no keys, no home folder and no network. Only this package knows how."""

from makegood.sandbox.backends import confines, is_automatic
from makegood.sandbox.command import Command, Finished
from makegood.sandbox.needs import Language
from makegood.sandbox.sandbox import Sandbox

__all__ = ["Command", "Finished", "Language", "Sandbox", "confines", "is_automatic"]
