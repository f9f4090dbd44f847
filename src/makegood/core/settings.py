"""What the operator can set. Settings are stored in the ledger, so none of them may hold a key."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, create_model

from makegood.core.bounds import Bounds, Positive
from makegood.core.job_kinds import AGENT_ROLES, JOB_KINDS, MODEL_ROLES
from makegood.core.policy import Mode
from makegood.core.value import Value

Usd = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(Value):
    """US dollars for a million tokens."""

    input: Usd
    output: Usd
    cached: Usd | None = None


Effort = Literal["low", "medium", "high"]
ProviderName = Literal[
    "compatible", "anthropic", "openai", "google", "openrouter", "ollama", "bedrock", "vertex", "azure"
]


class Server(Value):
    """A server that the operator has named, so that a model can be given as NAME:MODEL."""

    url: str
    provider: ProviderName = "compatible"  # whose API it speaks
    key_variable: str | None = None
    headers: dict[str, str] = Field(default={})
    price: Price | None = None
    window: Positive | None = None


class ModelSettings(Value):
    default: str | None = Field(default=None, description="The model of every role that names none; `--model` sets it.")
    base_url: str | None = Field(
        default=None, description="An OpenAI-compatible server, for model names with no provider."
    )
    headers: dict[str, str] = Field(
        default={}, description="Extra headers for the default model's server. `${NAME}` is read from the environment."
    )
    servers: dict[str, Server] = Field(default={}, description="[Named servers](models.md#named-servers-and-gateways).")
    fallback: str | None = Field(
        default=None,
        description="Used while a role's own model is down or out of quota, and for a job that it refuses.",
    )
    stronger: str | None = Field(default=None, description="Used for a unit's second and later attempts.")
    price: Price | None = Field(
        default=None, description="`{input, output, cached}` in USD a million tokens, for unknown prices."
    )
    effort: Effort | None = Field(
        default=None,
        description="How hard models think: `low`, `medium` or `high`. Unset, each provider's default. "
        "`builder_effort` and the like set it for one role.",
    )
    window: Positive | None = Field(
        default=None, description="The context window of your own server, in tokens. Ollama is set to it."
    )
    output_tokens: Positive = Field(default=32_000, description="The longest reply that is asked for.")
    dialect: Literal["auto", "tools", "compact"] = Field(
        default="auto",
        description="`auto` is `compact` where the server says that it has no tools or a small context, else `tools`.",
    )

    def for_role(self, role: str, *, retrying: bool = False) -> str:
        """The role's model. If an outside agent plays the role, this is the model that answers the agent."""
        own = getattr(self, role) if self.agent_for(role) is None else None
        name: str | None = (retrying and self.stronger) or own or self.default
        if not name and (other := JOB_KINDS[role].model_of):
            return self.for_role(other)
        assert name, "settings are resolved before a run starts"
        return name

    def effort_for(self, role: str) -> Effort | None:
        return getattr(self, f"{role}_effort", None) or self.effort

    def agent_for(self, role: str) -> str | None:
        """The command of the outside agent that plays this role, if one does."""
        name: str | None = getattr(self, role)
        return name.partition(":")[2].strip() if name and is_agent(name) else None

    def agents(self) -> list[str]:
        return list(dict.fromkeys(command for command in map(self.agent_for, AGENT_ROLES) if command is not None))

    @property
    def names_every_role(self) -> bool:
        return all(getattr(self, role) or JOB_KINDS[role].model_of for role in MODEL_ROLES) and not self.agents()

    @property
    def is_replay(self) -> bool:
        return self.default == RECORDING and not self.base_url

    def roster(self) -> list[str]:
        """Every model that the run may call, once each."""
        names = [*map(self.for_role, MODEL_ROLES), self.stronger, self.fallback]
        return list(dict.fromkeys(name for name in names if name))


if not TYPE_CHECKING:  # ModelSettings gains two settings for each role
    _ROLE_FIELDS = dict.fromkeys(MODEL_ROLES, (str | None, None)) | dict.fromkeys(
        AGENT_ROLES,
        (str | None, Field(default=None, description="A model, or `acp:COMMAND` for your own coding agent.")),
    )
    _ROLE_FIELDS |= {f"{role}_effort": (Effort | None, None) for role in MODEL_ROLES}
    ModelSettings = create_model("ModelSettings", __base__=ModelSettings, __module__=__name__, **_ROLE_FIELDS)


RECORDING = "recording"  # the model of a replay


def is_agent(name: str) -> bool:
    return name.partition(":")[0].strip().lower() == "acp"


class SandboxSettings(Value):
    kind: Literal["auto", "bubblewrap", "landlock", "sandbox-exec", "sandbox-exec-loopback", "unconfined"] = Field(
        default="auto",
        description="`auto` takes the first that works of `bubblewrap` and `landlock`, or on macOS "
        "`sandbox-exec`. It never takes `sandbox-exec-loopback` or `unconfined`.",
    )
    browser: Literal["auto", "off"] = Field(
        default="auto", description="`auto` offers Chromium where the machine has it."
    )
    memory_mb: Positive = Field(default=4096, description="Memory for one command and its children.")
    disk_mb: Positive = Field(default=1024, description="How much one command may write.")
    cache_mb: Positive = Field(
        default=10_240, description="The size of the cache of installed packages, and how much one install may write."
    )
    processes: Positive = Field(default=512, description="Processes and threads for one command.")


class ProjectSettings(Value):
    setup: str | None = Field(
        default=None, description="A command that is run on each fresh checkout, in the sandbox, with no network."
    )
    env: dict[str, str] = Field(
        default={}, description="Variables for every command. `PATH` goes before the sandbox's own. Never a key."
    )
    services: tuple[str, ...] = Field(
        default=(),
        description="Commands that start before every command. Each is waited for until it listens or exits.",
    )
    mounts: tuple[str, ...] = Field(default=(), description="Paths of this machine that every command may read.")
    test: str | None = Field(
        default=None,
        description="The command that runs an existing project's tests, or `none`. Unset (`null`), it is detected.",
    )
    surveyor: bool = Field(
        default=True, description="Let a model find the set-up that an existing project's tests need, if many fail."
    )
    lint: bool = Field(
        default=True, description="Hold the work to an existing project's linters, formatters and type checkers."
    )
    skip_filters: tuple[str, ...] = Field(
        default=(), description="Git filters, such as `nbstripout`, whose paths may be written although they never run."
    )
    slow_seconds: Annotated[float, Field(ge=0)] = Field(
        default=60,
        description="If the tests take longer, a unit's gate runs only the files that its change affects. "
        "A slower linter runs only at the end.",
    )


class DatabaseSettings(Value):
    # Left out of all that is stored, since it may hold a password.
    url: str | None = Field(
        default=None,
        exclude=True,
        repr=False,
        description="A PostgreSQL database for the ledger, through which [workers](scaling.md) join in.",
    )
    own_jobs: Annotated[int, Field(ge=0)] | None = Field(
        default=None, description="With that, how many jobs this machine does at once. Unset, all that no worker takes."
    )


class RunSettings(Value):
    mode: Mode = Field(
        default="standard", description="`quick`, `standard` or `thorough`: see [modes](modes.md). `--mode` sets it."
    )


class Settings(Value):
    run: RunSettings = Field(default_factory=RunSettings)
    models: ModelSettings = Field(default_factory=ModelSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    project: ProjectSettings = Field(default_factory=ProjectSettings)
    database: DatabaseSettings = Field(default_factory=DatabaseSettings)
    bounds: Bounds = Field(default_factory=Bounds)
