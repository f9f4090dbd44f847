"""Renders a request for its reader: all of it, or only what they have not seen."""

import json
from typing import Any

from makegood.core.messages import Message, Prompt, Reply, Request, ToolSpec
from makegood.core.value import Value
from makegood.models.relay.mailbox import Mailbox, Seen, digest, images_of

_FORMAT = """\
Call tools like this, as many as you need. Other lines are your reply's text.
@call TOOL
@arg NAME: a value on one line, unquoted (JSON if it is not a string)
@arg NAME <<END
any lines, with nothing escaped
END
One JSON object after the @call line can stand for its @arg lines."""
_REMINDER = "@call TOOL, then a JSON object, `@arg NAME: VALUE` lines or `@arg NAME <<END` ... `END` blocks."


class View(Value):
    job: str
    turn: int
    whole: bool
    restarted: bool  # the history that the reader knew was condensed or changed
    system: str | None
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...]  # the tools that are new to the reader, or changed
    offered: tuple[str, ...]
    withdrawn: tuple[str, ...]
    images: dict[str, str]  # digest -> path

    def text(self, command: str) -> str:
        """The request as text. `command` is the shell command that takes the reply."""
        scope = "the whole request" if self.whole else "what is new since the last reply"
        parts = [f"=== {self.job}, turn {self.turn + 1}: {scope} ==="]
        if self.restarted:
            parts.append("The history was condensed or changed. This replaces what you have seen of this job.")
        if self.system:
            parts.append(f"--- system ---\n{self.system}")
        if self.whole and self.tools:
            parts.append("\n".join(["--- tools ---", *map(_tool, self.tools)]))
        parts += map(self._message, self.messages)
        if not self.whole and (self.tools or self.withdrawn):
            lines = [*map(_tool, self.tools), *(f"Withdrawn: {name}" for name in self.withdrawn)]
            parts.append("\n".join(["--- the tools have changed ---", *lines, f"Offered: {', '.join(self.offered)}"]))
        how = (_FORMAT if self.whole else _REMINDER) if self.offered else "Reply in plain text."
        parts.append(f"--- to reply ---\n{how}\nSend it on standard input to: {command}")
        return "\n\n".join(part.removesuffix("\n") for part in parts)

    def _message(self, message: Message) -> str:
        if isinstance(message, Reply):
            calls = (f"@call {call.name}\n{_compact(call.arguments)}" for call in message.calls)
            return "\n".join(filter(None, ["--- your earlier reply ---", message.text, *calls]))
        title = "user" if isinstance(message, Prompt) else f"result of {message.name}"
        images = (f"[image: {self.images[name]}]" for name in message.images)
        return "\n".join([f"--- {title} ---", message.text, *images])


def view_of(request: Request, seen: Seen | None, mailbox: Mailbox) -> View:
    known = seen if seen and seen.begins(request) else None
    messages = request.messages[known.messages if known else 0 :]
    if known and messages and isinstance(messages[0], Reply):
        messages = messages[1:]  # the reader wrote it
    had = known.tools if known else {}
    offered = tuple(tool.name for tool in request.tools)
    return View(
        job=request.job,
        turn=request.turn,
        whole=not known,
        restarted=bool(seen and not known),
        system=None if known else request.system,
        messages=messages,
        tools=tuple(tool for tool in request.tools if had.get(tool.name) != digest(tool)),
        offered=offered,
        withdrawn=tuple(name for name in had if name not in offered),
        images={name: str(mailbox.image(name)) for name in images_of(messages)},
    )


def _tool(tool: ToolSpec) -> str:
    return f"{tool.name}: {tool.description}\n  {_compact(_lean(tool.parameters))}"


def _lean(schema: Any) -> Any:
    """The schema without titles, which repeat the names. A property called "title" is not a string, so it stays."""
    if isinstance(schema, list):
        return list(map(_lean, schema))
    if isinstance(schema, dict):
        return {key: _lean(value) for key, value in schema.items() if not (key == "title" and isinstance(value, str))}
    return schema


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
