"""The tool that installs packages, which an agent cannot fetch itself."""

from typing import Any

from pydantic import Field, create_model

from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Tool
from makegood.ecosystems.declared import Unavailable
from makegood.ecosystems.registry import PACKAGE_MANAGERS


class _Packages(Arguments):
    dev: bool = Field(default=False, description="True if only tests and tools need them.")
    folder: str = Field(default="", description="The folder of the manifest, if that is not the root.")


_FOR_EACH_MANAGER: dict[str, Any] = {
    name: (list[str], Field(default=[], description=manager.argument)) for name, manager in PACKAGE_MANAGERS.items()
}
_Asked = create_model("_Asked", __base__=_Packages, **_FOR_EACH_MANAGER)


def _add(context: JobContext, arguments: _Packages) -> str:
    asked = arguments.model_dump(exclude={"dev", "folder"})
    if not any(asked.values()):
        raise Refusal(f"Name a package, under {' or '.join(f'`{name}`' for name in asked)}.")
    frozen = context.state.contract.frozen if context.state.contract else ()
    try:
        added = context.services.checker.dependencies.add(
            context.tree.path, asked, dev=arguments.dev, frozen=frozen, folder=arguments.folder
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
    f"They are declared in {', '.join(manager.files for manager in PACKAGE_MANAGERS.values())}, with their versions.",
    _Asked,
    _add,
    writes=True,
    offered=_may_add,
)
