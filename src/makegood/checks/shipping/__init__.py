"""Writes what a new project needs to be shipped: a CI workflow, and for a server a Dockerfile and its variables.

Code writes these from the project's manifests, README and checks. A file that anyone else has written or edited is
left alone, and so is one that the owner has deleted.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from makegood.checks.readme_text import instructions_in
from makegood.checks.shipping.container import DOCKERFILE, Container, container_of
from makegood.checks.shipping.workflow import WORKFLOW, workflow_of
from makegood.core.checks import Check
from makegood.ecosystems import registry
from makegood.ecosystems.files import Files
from makegood.git.disk import parents_of

__all__ = ["DOCKERFILE", "WORKFLOW", "Shipping", "shipping_of"]

_HEADING = "# Written by makegood, which keeps it up to date until you edit it ({}).\n"


@dataclass(frozen=True)
class Shipping:
    files: dict[str, str] = field(default_factory=dict)  # those that are makegood's to write
    container: Container | None = None  # if the Dockerfile is among them


def shipping_of(project: Files, checks: Sequence[Check], start: str | None, *, web: bool, is_new: bool) -> Shipping:
    deployments = [found for ecosystem in registry.ECOSYSTEMS if (found := ecosystem.deployment(project))]
    folders = {folder for path in project.names for folder in parents_of(path)}
    readme = instructions_in(project.text("README.md"), folders, start if web else None)
    container = container_of(project, deployments, readme, start) if start and web else None
    texts = {WORKFLOW: workflow_of(deployments, readme, checks), **(container.files if container else {})}
    files = {
        path: _HEADING.format(_digest(text)) + text
        for path, text in texts.items()
        if text and (_is_unedited(project.text(path)) if path in project.names else is_new)
    }
    return Shipping(files, container if DOCKERFILE in files else None)


def _is_unedited(text: str) -> bool:
    heading, _, rest = text.replace("\r\n", "\n").partition("\n")
    return f"{heading}\n" == _HEADING.format(_digest(rest))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
