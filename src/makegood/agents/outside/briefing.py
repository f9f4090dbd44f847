"""Builds an outside agent's prompt: the role's own prompt, and how to call makegood's tools."""

import json
from collections.abc import Iterable
from typing import Any

from makegood.agents import prompts
from makegood.agents.context import JobContext
from makegood.agents.role import Role, Tool
from makegood.core.messages import Reply, Result
from makegood.core.text import clip, one_line

_DIGEST_CHARACTERS = 8000
_OURS = (
    "run_checks",
    "add_packages",
    "read_attachment",
    "copy_attachment",
)  # offered in addition to the tools that end the job


def tools_of(role: Role, context: JobContext) -> dict[str, Tool[Any]]:
    """The role's tools that an outside agent does not have itself."""
    return {tool.name: tool for tool in role.tools if (tool.ends or tool.name in _OURS) and tool.offered(context)}


def prompt_for(role: Role, context: JobContext, problems: Iterable[str]) -> str:
    """The agent's prompt. Its memory ends with its process, so after a restart this lists the calls so far."""
    transcript = context.transcript
    results = {message.call: message.text for message in transcript.messages if isinstance(message, Result)}
    done = [
        f"- {call.name} {one_line(json.dumps(call.arguments), 160)} -> {one_line(results[call.id][:400], 100)}"
        for message in transcript.messages
        if isinstance(message, Reply)
        for call in message.calls
        if call.id in results
    ]
    # Not stored with the rest, since our own loop may be the one that goes on from this transcript.
    commands = prompts.fragment("_outside", tools=[tool.spec for tool in tools_of(role, context).values()])
    parts = [transcript.system, commands, transcript.messages[0].text, *filter(None, problems)]
    if done:
        parts.append("# You were interrupted\nYour files are as you left them; read one again before you change it.")
        parts.append("So far:\n" + clip("\n".join(done), _DIGEST_CHARACTERS))
    return "\n\n".join(parts)
