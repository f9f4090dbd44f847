"""Our side of the Agent Client Protocol: one session and one prompt. The library is slow to import, so import late."""

import asyncio
import logging
import socket
from collections.abc import Callable
from typing import Any, cast

import acp
from acp import schema

_LONGEST_LINE = 64 * 1024 * 1024


class _Client:
    """It offers no files and no terminal, since those would be the host's."""

    async def request_permission(
        self, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Always grants permission: the sandbox is what confines the agent."""
        allowed = next((option for option in options if option.kind.startswith("allow")), None)
        if not allowed:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        outcome = schema.AllowedOutcome(outcome="selected", option_id=allowed.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def session_update(self, **_: Any) -> None:
        """Ignores updates. The transcript is written from what passes the proxy, which the agent cannot misreport."""


def talk(connection: socket.socket, folder: str, prompt: str | None, ready: Callable[[], None]) -> None:
    """Returns when the agent ends its turn. With no prompt, it only opens a session."""
    logger = logging.getLogger("acp")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())  # or each stray line from the agent would print a traceback
    asyncio.run(_talk(connection, folder, prompt, ready))


async def _talk(connection: socket.socket, folder: str, prompt: str | None, ready: Callable[[], None]) -> None:
    reader, writer = await asyncio.open_connection(sock=connection, limit=_LONGEST_LINE)
    agent = acp.connect_to_agent(cast(acp.Client, _Client()), writer, reader)
    try:
        version = (await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)).protocol_version
        if version != acp.PROTOCOL_VERSION:
            raise ValueError(f"it speaks version {version} of the protocol, and makegood {acp.PROTOCOL_VERSION}")
        session = await agent.new_session(cwd=folder, mcp_servers=[])
        ready()
        if prompt is not None:
            text = schema.TextContentBlock(type="text", text=prompt)
            await agent.prompt(session_id=session.session_id, prompt=[text])
    finally:
        writer.close()
        await agent.close()
