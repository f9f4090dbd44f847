"""Runs the operator's own coding agent as builder or integrator, through the Agent Client Protocol."""

from makegood.agents.outside.conversation import OutsideAgent
from makegood.agents.outside.probe import check_agents, probe_agent

__all__ = ["OutsideAgent", "check_agents", "probe_agent"]
