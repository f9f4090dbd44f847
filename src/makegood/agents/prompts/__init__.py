"""Prompts are the files in this folder. A variable that is missing is an error, never a blank."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from makegood.agents.compact.withheld import withheld
from makegood.agents.context import JobContext
from makegood.agents.continuing import conversation_to_continue
from makegood.agents.excerpts import conventions, diff
from makegood.agents.role import Role
from makegood.core.messages import Prompt
from makegood.core.plan import CONTRACT
from makegood.ecosystems import registry
from makegood.store.transcript import Transcript


def render(role: Role, context: JobContext, *, may_continue: bool) -> tuple[str, Prompt, Transcript | None]:
    """The system prompt, which a role's jobs share so that caches hit; this job's opening; and what it continues."""
    state = context.state if context.job.subject == CONTRACT else withheld(context.state)
    variables: dict[str, Any] = {"state": state, "job": context.job, "bounds": context.bounds}
    variables |= {"conventions": conventions(context), **role.variables(context)}
    template = _environment().get_template(f"{role.prompt}.md")

    def block(name: str, **more: Any) -> str:
        return "".join(template.blocks[name](template.new_context(variables | more))).strip()

    system = block("system")
    if may_continue and (earlier := conversation_to_continue(context, role, system)):
        assert earlier.snapshot
        return (
            system,
            Prompt(text=block("again", since=diff(context, earlier.snapshot, context.tree.snapshot()))),
            earlier,
        )
    return system, Prompt(text=block("opening"), images=variables.get("images", ())), None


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
