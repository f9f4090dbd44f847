"""What requests to the API hold."""

from pydantic import Base64Bytes, ConfigDict, Field

from makegood.core.policy import Mode
from makegood.core.value import Value
from makegood.runtime.runs import Options


class Body(Value):
    model_config = ConfigDict(defer_build=False)  # FastAPI needs its schema as the route is made


class Flags(Body):
    """What `build` and `resume` both take. A blank is left out."""

    model: str | None = None
    base_url: str | None = None
    settings: dict[str, str | int | float] = Field(default_factory=dict, examples=[{"bounds.usd": 5}])
    overrides: tuple[str, ...] = Field(default=(), description="Further settings, each as for `--set`.")
    agreed: tuple[str, ...] | None = Field(
        default=None,
        description="With this, even empty, whatever needs consent is first asked in a 409. Repeat with its `key`.",
    )

    def options(self) -> Options:
        named = [f"{name}={value}" for name, value in self.settings.items() if str(value).strip()]
        overrides = [each.strip() for each in (*named, *self.overrides) if each.strip()]
        return Options((self.model or "").strip() or None, (self.base_url or "").strip() or None, overrides)

    def over(self, defaults: "Flags") -> "Flags":
        """These, with the defaults for whatever is not given."""
        given = {"models.default": self.model, "models.base_url": self.base_url}
        kept = [s for s in defaults.options().overrides if given.get(s.partition("=")[0].strip()) is None]
        return Flags(
            model=defaults.model if self.model is None else self.model,
            base_url=defaults.base_url if self.base_url is None else self.base_url,
            overrides=(*kept, *self.options().overrides),
            agreed=self.agreed,
        )

    def words(self) -> list[str]:
        """The command-line arguments. Each value is joined to its option, so that none can be read as an option."""
        given = self.options()
        pairs = [("model", given.model), ("base-url", given.base_url), *(("set", s) for s in given.overrides)]
        return [f"--{option}={value}" for option, value in pairs if value]


class Upload(Body):
    name: str
    data: Base64Bytes


class Task(Flags):
    """What `build` and `change` both take."""

    mode: Mode | None = None
    yes: bool = Field(default=False, description="Take every suggestion, and approve the charter and the plan.")
    pr: bool = Field(default=False, description="Once it is completed, push it and open a pull request.")
    checks: tuple[str, ...] = Field(default=(), description="Commands of your own, which pass on exit 0.")
    attachments: tuple[Upload, ...] = ()

    def own_words(self) -> list[str]:
        switches = [f"--{name}" for name, is_on in (("yes", self.yes), ("pr", self.pr)) if is_on]
        checks = [f"--check={command}" for command in self.checks if command.strip()]
        return [*switches, *checks, *([f"--mode={self.mode}"] if self.mode else [])]


class NewRun(Task):
    brief: str
    project: str | None = Field(
        default=None, description="A repository to work on: `.`, or a folder directly inside the served one."
    )


class Change(Task):
    text: str


class Answers(Body):
    answers: dict[str, str] = Field(min_length=1, examples=[{"Q1": "Only me."}])


class Approval(Body):
    changes: str | None = Field(default=None, description="Ask for this, and do not approve.")
    amend: dict[str, str] = Field(default_factory=dict, description="New text for criteria, stored first.")
    seen: str | None = Field(default=None, description="The run's `seen`. If that has changed, nothing is stored.")


class Text(Body):
    text: str
