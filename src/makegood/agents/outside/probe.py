"""Checks that an outside agent can work here, before anything is paid for."""

import tempfile
import threading
from pathlib import Path

from makegood.agents.outside.process import AgentProcess, Ended
from makegood.agents.outside.program import find_program
from makegood.agents.outside.settings import variables
from makegood.core.errors import RESUME, Halt, UsageError
from makegood.core.job_kinds import AGENT_ROLES
from makegood.core.settings import Settings, is_agent
from makegood.ecosystems.registry import install_command
from makegood.execution.environment import Environment
from makegood.models.proxy import Rejected
from makegood.sandbox import Sandbox


def check_agents(settings: Settings) -> None:
    """Checks the agent settings as far as is possible without running an agent. Raises UsageError."""
    models = settings.models
    for name, value in models:
        if name not in AGENT_ROLES and isinstance(value, str) and is_agent(value):
            raise UsageError(
                f"models.{name} must name a model. An agent can be the builder or the integrator: "
                '--set "models.builder=acp:COMMAND".'
            )
    for command in models.agents():
        find_program(command)


def probe_agent(command: str, sandbox: Sandbox, settings: Settings, scratch: Path, stop: threading.Event) -> None:
    """Starts the agent in the sandbox, and raises Halt unless it opens a session."""
    if "loopback" not in sandbox.offers:
        sentence = f"The agent `{command}` reaches its model over loopback, which this sandbox ({sandbox.name}) lacks."
        raise Halt("sandbox_lacks", sentence, install_command(["loopback"]))
    try:
        program = find_program(command)
    except UsageError as error:  # on a worker, which the driver's check did not cover
        raise Halt("provider_refused", str(error)) from error
    env = variables(sandbox, settings.bounds.context_tokens, settings.models.output_tokens)
    home, named = Path("~").expanduser().resolve(), (Path(mount).expanduser() for mount in settings.project.mounts)
    mounts = tuple(path for path in named if not home.is_relative_to(path.resolve()))  # a job refuses the others
    with (
        tempfile.TemporaryDirectory(prefix="agent-", dir=scratch) as tree,
        AgentProcess(Environment(sandbox, readable=mounts), program, Path(tree), env, prompt=None) as process,
    ):
        while not isinstance(happened := process.next(stop), Ended):
            if happened:
                happened.answer.set_exception(Rejected("no_job", "No job has begun."))
    if happened.trouble:
        role = next(role for role in AGENT_ROLES if settings.models.agent_for(role) == command)
        raise Halt(
            "provider_refused",
            f"`{command}` did not speak the Agent Client Protocol in the sandbox: {happened.trouble}. "
            "Give the command that starts it in that mode (such as `opencode acp`), with full paths; "
            "it has no network, home folder or login there.",
            f"{RESUME} --set 'models.{role}=acp:COMMAND'",
        )
