"""Runs what a model wrote with no keys, no home folder and no network."""

from makegood.sandbox.backends import open_sandbox
from makegood.sandbox.command import Command, Finished
from makegood.sandbox.needs import install_command
from makegood.sandbox.sandbox import Sandbox

__all__ = ["Command", "Finished", "Sandbox", "install_command", "open_sandbox"]
