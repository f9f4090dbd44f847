"""Turns the checks that a model describes into checks that makegood can run."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from makegood.agents.role import Arguments
from makegood.checks.scripts import tidy
from makegood.core.checks import Check, Origin, all_under
from makegood.ecosystems import registry

DEFAULT_FROZEN = "acceptance/"
_BY_PATH = [name for name, runner in registry.CHECK_KINDS.items() if runner.given == "path"]
BY_COMMAND = [name for name in registry.CHECK_KINDS if name not in _BY_PATH]
if TYPE_CHECKING:
    _Kind = str
    ArchitectsKind = str
else:
    _Kind = Literal[(*registry.CHECK_KINDS, "example", "operator")]
    ArchitectsKind = Literal[(*registry.CHECK_KINDS, "example", "data", "operator")]


class CheckSpec(Arguments):
    kind: _Kind
    path: str | None = Field(default=None, description=f"For {', '.join(_BY_PATH)}: the test file.")
    command: str | None = Field(default=None, description=f"For example, {', '.join(BY_COMMAND)}: a shell command.")
    stdout: str | None = Field(default=None, description="For example: all that it must print.")
    stdin: str | None = None
    stderr: str | None = None
    exit_code: int = 0

    def faults(self, files: Mapping[str, int]) -> Iterator[str]:
        if self.kind in ("example", "data", *BY_COMMAND):
            if not (self.command or "").strip() or "\0" in (self.command or ""):
                yield f"A check of kind {self.kind} needs a `command`."
            if self.kind == "example" and self.stdout is None:
                yield f"The example `{self.command}` needs `stdout`: what it must print."
        elif self.kind != "operator":
            if not self.path:
                yield f"A check of kind {self.kind} needs a `path`."
            elif (path := tidy(self.path)) not in files and not all_under(files, (path,)):
                yield f"There is no file {self.path}. Write it first, and see that git does not ignore it."

    def as_check(self, origin: Origin, criterion: str | None = None, frozen: tuple[str, ...] = ()) -> Check:
        fields = {"example": {"command", "stdout", "stdin", "stderr", "exit_code"}} | {
            name: {"command"} for name in (*BY_COMMAND, "data")
        }
        given = self.model_dump(include=fields.get(self.kind, set()))
        path = tidy(self.path) if self.path and self.kind not in (*fields, "operator") else None
        return Check(kind=self.kind, origin=origin, criterion=criterion, path=path, frozen=frozen, **given)
