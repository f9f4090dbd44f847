"""Puts the operator's steers into a conversation. They are only ever appended, so a cached prefix stays valid."""

from collections.abc import Sequence

from makegood.core.messages import Message, Prompt

_HEADING = "The operator has added this, verbatim"


def new_steers(steers: Sequence[str], messages: Sequence[Message]) -> str:
    heard = [message.text for message in messages if isinstance(message, Prompt)]
    told = (
        f"{_HEADING} ({number}). Heed it where it bears on your job; the criteria stand.\n{text}"
        for number, text in enumerate(steers, 1)
    )
    return "\n\n".join(words for words in told if not any(words in text for text in heard))


def is_steer(message: Message) -> bool:
    return isinstance(message, Prompt) and message.text.startswith(_HEADING)
