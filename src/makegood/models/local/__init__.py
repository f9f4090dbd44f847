"""`--model local`: a model on this machine, fetched once and served by a child process."""

from makegood.models.local.catalog import LOCAL, is_local
from makegood.models.local.engine import Engine
from makegood.models.local.prepare import downloads_for, prepare, weights_of

__all__ = ["LOCAL", "Engine", "downloads_for", "is_local", "prepare", "weights_of"]
