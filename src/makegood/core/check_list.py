"""The file in a delivered project that lists its checks, so that `makegood check` needs no ledger."""

from typing import Literal

from pydantic import Field, field_validator

from makegood.core.checks import Check
from makegood.core.value import Value


class CheckList(Value):
    format: Literal[1]
    criteria: dict[str, str] = Field(default_factory=dict)  # the text of each, by id
    checks: tuple[Check, ...]
    start: str | None = None
    web: bool = False

    @field_validator("checks")
    @classmethod
    def _inside(cls, checks: tuple[Check, ...]) -> tuple[Check, ...]:
        for path in (path for check in checks for path in (check.path or "", check.folder, *check.frozen)):
            if path.startswith("/") or "\0" in path or ".." in path.split("/"):
                raise ValueError(f"{path!r} is not a path inside the project")
        return checks

    def text(self) -> str:
        return self.model_dump_json(exclude_defaults=True, indent=2) + "\n"
