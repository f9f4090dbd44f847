"""Asking for packages, which an agent cannot fetch itself."""

from pydantic import Field

from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Tool
from makegood.packages import Unavailable


class _Packages(Arguments):
    python: list[str] = Field(default=[], description='Requirements, such as "flask" or "django>=5,<6".')
    npm: list[str] = Field(default=[], description='Such as "express" or "ws@8".')
    dev: bool = Field(default=False, description="True if only tests and tools need them.")


def _add(context: JobContext, arguments: _Packages) -> str:
    if not arguments.python and not arguments.npm:
        raise Refusal("Name a package, under `python` or `npm`.")
    frozen = context.state.contract.frozen if context.state.contract else ()
    try:
        added = context.services.checker.dependencies.add(
            context.tree.path, arguments.python, arguments.npm, dev=arguments.dev, frozen=frozen
        )
    except Unavailable as failure:
        raise Refusal(f"Nothing was added. {failure}") from failure
    return added or "Their markers leave this machine out, so nothing was added."


def _may_add(context: JobContext) -> bool:
    amending = context.job.role == "architect" and context.state.contract  # only its frozen files would be kept
    return context.charter.packages and not amending


ADD_PACKAGES = Tool(
    "add_packages",
    "Install packages from the registry, for your commands and for the checks. "
    "They are declared in requirements.txt, pyproject.toml or package.json, with their versions.",
    _Packages,
    _add,
    writes=True,
    offered=_may_add,
)
