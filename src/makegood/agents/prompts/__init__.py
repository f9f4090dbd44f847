"""Prompts are the files in this folder. A variable that is missing is an error, never a blank."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from makegood.agents.compact.withheld import withheld
from makegood.agents.context import JobContext
from makegood.agents.excerpts import conventions
from makegood.agents.role import Role
from makegood.core.messages import Prompt
from makegood.core.plan import CONTRACT
from makegood.ecosystems import registry


def render(role: Role, context: JobContext) -> tuple[str, Prompt]:
    """The system prompt, which a role's jobs share so that caches hit, and this job's opening."""
    variables: dict[str, Any] = {
        "state": context.state,
        "job": context.job,
        "bounds": context.bounds,
        "conventions": conventions(context),
    }
    variables |= role.variables(context)
    template = _environment().get_template(f"{role.prompt}.md")
    state = context.state
    if context.job.subject != CONTRACT:
        variables["state"] = withheld(state)
    system, opening = (
        "".join(template.blocks[block](template.new_context(variables))) for block in ("system", "opening")
    )
    return system.strip(), Prompt(text=opening.strip(), images=variables.get("images", ()))


def fragment(name: str, **variables: Any) -> str:
    return _environment().get_template(f"{name}.md").render(variables).strip()


@cache
def _environment() -> Environment:
    loader = PackageLoader("makegood.agents", "prompts")
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["fenced"] = fenced
    environment.globals |= {
        "ecosystems": registry.ECOSYSTEMS,
        "managers": list(registry.PACKAGE_MANAGERS.values()),
        "package_words": registry.PACKAGE_WORDS,
        "runners": registry.TEST_RUNNERS,
    }
    return environment


def fenced(text: str) -> str:
    """Wraps the text in a Markdown code fence that nothing in the text can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text.rstrip()}\n{fence}"
