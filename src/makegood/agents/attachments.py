"""What a role is shown of the attachments when its job opens."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from makegood.agents.context import JobContext
from makegood.agents.excerpts import share
from makegood.core.attachments import Attachment
from makegood.models.tokens import BYTES_PER_TOKEN, IMAGE_TOKENS

_DATA_LINES = 60  # of each sheet
_MOST_PICTURES = 10


@dataclass(frozen=True)
class Shown:
    attachment: Attachment
    text: str
    is_whole: bool


def lines_of(context: JobContext, attachment: Attachment) -> list[str]:
    return context.services.ledger.text(attachment.text).split("\n") if attachment.text else []


def in_full(context: JobContext, fraction: float = 0.35) -> dict[str, Any]:
    """Prompt variables with the text and the pictures. What has no room is left to `read_attachment`."""
    attachments, room = context.state.attachments, share(context, fraction)
    texts = {
        each.name: _first_rows(lines_of(context, each)) if each.is_data else lines_of(context, each)
        for each in attachments
    }
    shown = {}
    # The shortest go first, so that what they leave is shared among the longest.
    for left, attachment in enumerate(sorted(attachments, key=lambda each: sum(map(len, texts[each.name])))):
        text = "\n".join(texts[attachment.name])
        kept = text[: room // (len(attachments) - left)]
        room -= len(kept)
        shown[attachment.name] = Shown(attachment, kept, kept == text)
    return {"attached": [shown[each.name] for each in attachments if each.text], **pictures(context)}


def cited_pictures(context: JobContext, criteria: Collection[str]) -> dict[str, Any]:
    """The mock-ups and other pictures that these criteria come from."""
    cited = {c.source.file for c in context.state.criteria if c.id in criteria and c.source}
    return pictures(context, [each for each in context.state.attachments if each.name in cited and not each.text])


def pictures(context: JobContext, of: Sequence[Attachment] | None = None) -> dict[str, Any]:
    """Those that were attached by themselves come before those inside documents."""
    attachments = sorted(context.state.attachments if of is None else of, key=lambda each: bool(each.text))
    named = [
        (f"picture {number} of {each.name}" if each.text else each.name, digest)
        for each in attachments
        for number, digest in enumerate(each.pictures, 1)
    ]
    named = named[: min(_MOST_PICTURES, share(context, 0.15) // (IMAGE_TOKENS * BYTES_PER_TOKEN))]
    return {"picture_names": [name for name, _ in named], "images": tuple(digest for _, digest in named)}


def _first_rows(lines: list[str]) -> list[str]:
    """The start and the end of each sheet: totals and notes often stand below the rows."""
    starts = [0, *(place for place, line in enumerate(lines) if place and re.match(r"\[sheet .*\]$", line))]
    kept = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        cut, rest = start + _DATA_LINES, end - _DATA_LINES // 6
        kept += (
            [*lines[start:cut], f"[lines {cut + 1} to {rest} left out]", *lines[rest:end]]
            if cut < rest
            else lines[start:end]
        )
    return kept
