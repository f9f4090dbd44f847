"""A model that is whoever answers `makegood relay`: a person with a chat window, or a coding assistant."""

from makegood.models.relay.driver import Relay
from makegood.models.relay.inbox import Inbox, Offer

__all__ = ["Inbox", "Offer", "Relay"]
