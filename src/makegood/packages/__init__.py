"""A command's environment: the packages that its checkout declares, and the operator's `project` settings."""

from makegood.packages.declared import Files, Unavailable
from makegood.packages.dependencies import Dependencies
from makegood.packages.environment import Environment
from makegood.packages.permission import forbidding_words

__all__ = ["Dependencies", "Environment", "Files", "Unavailable", "forbidding_words"]
