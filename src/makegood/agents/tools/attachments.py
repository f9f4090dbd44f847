"""Tools that read an attachment, and copy one into the project."""

from itertools import accumulate

from pydantic import Field

from makegood.agents.attachments import lines_of
from makegood.agents.context import JobContext
from makegood.agents.excerpts import share
from makegood.agents.role import Arguments, Refusal, Tool, ToolResult
from makegood.agents.tools.files import opened
from makegood.core.attachments import Attachment

_SHOWN_CHARACTERS = 24_000
_AROUND = 3


class _Read(Arguments):
    name: str
    find: str | None = Field(default=None, description="Show only the lines around these words.")
    from_line: int = 1
    to_line: int | None = None
    picture: int | None = Field(default=None, description="Show this picture of a document: 1 for [picture 1].")


class _Copy(Arguments):
    name: str
    path: str = Field(description="Where in the project.")


def _named(context: JobContext, name: str) -> Attachment:
    readable = context.state.readable
    if name.strip() not in readable:
        raise Refusal(f"There is no attachment {name}. These are: {', '.join(readable)}.")
    return readable[name.strip()]


def _read(context: JobContext, arguments: _Read) -> str | ToolResult:
    attachment = _named(context, arguments.name)
    if number := arguments.picture or not attachment.text:
        if not 1 <= number <= len(attachment.pictures):
            raise Refusal(f"{attachment.name} has {len(attachment.pictures)} pictures.")
        return ToolResult(attachment.name, images=(attachment.pictures[number - 1],))
    lines = lines_of(context, attachment)
    places = list(range(max(0, arguments.from_line - 1), min(len(lines), arguments.to_line or len(lines))))
    if words := (arguments.find or "").strip().casefold():
        hits = (place for place in places if words in lines[place].casefold())
        places = sorted(
            {near for hit in hits for near in range(max(0, hit - _AROUND), min(len(lines), hit + _AROUND + 1))}
        )
    most = min(_SHOWN_CHARACTERS, share(context, 0.15))
    shown = [f"{place + 1}\t{lines[place][:most]}" for place in places[:most]]
    fitting = max(1, sum(size <= most for size in accumulate(map(len, shown))))
    more = [f"[cut; go on with from_line={places[fitting] + 1}]"] if fitting < len(places) else []
    return "\n".join([*shown[:fitting], *more]) or f"No such lines. It has {len(lines):,}."


def _copy(context: JobContext, arguments: _Copy) -> str:
    attachment = _named(context, arguments.name)
    if attachment.name not in context.charter.committed:
        raise Refusal(f"The operator agreed to commit only {', '.join(context.charter.committed)}.")
    with opened(context, arguments.path, writing=True) as path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(context.services.ledger.blob(attachment.original))
    return f"Copied {attachment.name} to {arguments.path}."


READ_ATTACHMENT = Tool(
    "read_attachment", "Read or search a file that the operator attached, or see its picture.", _Read, _read
)
COPY_ATTACHMENT = Tool(
    "copy_attachment",
    "Put an attached file into the project, byte for byte.",
    _Copy,
    _copy,
    writes=True,
    offered=lambda context: bool(context.state.charter and context.state.charter.committed),
)
