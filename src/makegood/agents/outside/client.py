"""Our side of the Agent Client Protocol: one session and one prompt. The library is slow to import, so import late."""

import asyncio
import logging
import socket
from collections.abc import Callable
from typing import Any, cast

import acp
from acp import schema

_LONGEST_LINE = 64 * 1024 * 1024
_AUTH_REQUIRED = acp.RequestError.auth_required().code


class _Client:
    """It offers no files and no terminal, since those would be the host's."""

    async def request_permission(
        self, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Always grants permission: the sandbox is what confines the agent."""
        # A lasting permission comes last, since the agent may write it into the project's files.
        kinds = ("allow_once", "allow_always")
        allowed = next((option for kind in kinds for option in options if option.kind == kind), None)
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
        greeting = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        version = greeting.protocol_version
        if version != acp.PROTOCOL_VERSION:
            raise ValueError(f"it speaks version {version} of the protocol, and makegood {acp.PROTOCOL_VERSION}")
        session = await _open_session(agent, folder, greeting)
        ready()
        if prompt is not None:
            text = schema.TextContentBlock(type="text", text=prompt)
            await agent.prompt(session_id=session.session_id, prompt=[text])
    finally:
        writer.close()
        await agent.close()


async def _open_session(
    agent: acp.Agent, folder: str, greeting: schema.InitializeResponse
) -> schema.NewSessionResponse:
    """If the agent wants a login, tries its methods that take an API key. The others need a browser or a person."""
    try:
        return await agent.new_session(cwd=folder, mcp_servers=[])
    except acp.RequestError as error:
        if error.code != _AUTH_REQUIRED:
            raise
        refusal = error
    for method in greeting.auth_methods or ():
        if "key" in f"{method.id} {method.name}".lower():
            try:
                await agent.authenticate(method_id=method.id)
                return await agent.new_session(cwd=folder, mcp_servers=[])
            except acp.RequestError as error:  # it may read a variable that we do not set
                refusal = error
    raise refusal
