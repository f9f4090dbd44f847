"""Acts as the model server for an outside agent. It only translates: the gateway makes every call."""

from makegood.models.proxy.protocol import Asked, Protocol
from makegood.models.proxy.server import Answering, Calling, Rejected, serve

__all__ = ["Answering", "Asked", "Calling", "Protocol", "Rejected", "serve"]
