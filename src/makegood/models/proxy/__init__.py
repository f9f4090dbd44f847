"""Acts as the model server for an outside agent. It only translates: the gateway makes every call."""

from makegood.models.proxy.protocol import MADE_UP_ID, TOO_LONG, Asked, Protocol, Rejected
from makegood.models.proxy.server import Answering, Calling, serve

__all__ = ["MADE_UP_ID", "TOO_LONG", "Answering", "Asked", "Calling", "Protocol", "Rejected", "serve"]
