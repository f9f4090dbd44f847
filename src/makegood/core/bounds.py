"""Every limit on a run, with who enforces it and what happens when it is reached.

Reaching a bound is an outcome, never an exception. Prompts and validators read this same
object, so the system cannot order what it would refuse.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from makegood.core.messages import Spend
from makegood.core.value import Value


@dataclass(frozen=True)
class Effect:
    owner: Literal["decide", "agent", "gate", "gateway", "sandbox"]
    text: str


Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]

UNPRICED_TOKENS = 5_000_000
_AS_FOR_TURNS = "As for `job_turns`. Waiting on an outage, the relay or the operator does not count."


class Bounds(Value):
    interview_rounds: Annotated[Count, Effect("agent", "The interviewer can only submit.")] = 3
    plan_depth: Annotated[Positive, Effect("decide", "Units at the last level are built whole.")] = 5
    plan_width: Annotated[
        Positive,
        Effect("agent", "One correction, whose reply replaces the level. A level still too wide is kept, with a note."),
    ] = 10
    planning_jobs: Annotated[Count, Effect("decide", "The tree so far stands; unsplit units are built whole.")] = 40
    review_rounds: Annotated[
        Positive,
        Effect(
            "decide", "Open findings on a contract or plan go to the operator, as does a further dispute of one check."
        ),
    ] = 2
    planner_turns: Annotated[Positive, Effect("agent", "The unit stays whole; at the root, the plan is one unit.")] = 12
    job_turns: Annotated[
        Positive,
        Effect(
            "agent",
            "A builder's or integrator's files go to the gate. "
            "Any other role gets one fresh job, then the run waits with `no_usable_reply`.",
        ),
    ] = 80
    job_seconds: Annotated[
        Amount | None, Effect("agent", f"Unset: 600 for planners, 1800 for others. {_AS_FOR_TURNS}")
    ] = None
    repeats: Annotated[
        Annotated[int, Field(ge=2)],
        Effect(
            "agent", "The same calls with the same results get a nudge; then that tool is withdrawn; then the job ends."
        ),
    ] = 3
    context_tokens: Annotated[
        Annotated[int, Field(ge=1000)],
        Effect("agent", "Old turns are condensed, sooner if the model's window is smaller."),
    ] = 100_000
    unit_attempts: Annotated[Positive, Effect("decide", "The unit is dead; its siblings go on; then replanning.")] = 3
    replans: Annotated[Count, Effect("decide", "The run waits with `replan_cap` for one decision.")] = 2
    attack_rounds: Annotated[
        Count | None,
        Effect("decide", "Unset: 1, or 4 in `thorough`. The last repairs are not attacked, and the evidence says so."),
    ] = None
    seeding_rounds: Annotated[
        Positive | None, Effect("decide", "Unset: 1, or 3 in `thorough`. The last new checks meet no fresh bugs.")
    ] = None
    seeded_bugs: Annotated[
        Count | None, Effect("agent", "For each criterion. Unset: 3, or 6 in `thorough`. Further bugs are dropped.")
    ] = None
    first_token_seconds: Annotated[
        Amount | None,
        Effect(
            "gateway",
            "The longest [silence](models.md#thinking); twice that while the server pings. Unset: 60, or 1 to 3 times "
            "`outage_seconds` for a model that may be thinking. The fallback is used, or the call is retried.",
        ),
    ] = None
    outage_seconds: Annotated[
        Amount, Effect("gateway", "For one request, retries included. The run waits; no unit loses an attempt.")
    ] = 300
    command_seconds: Annotated[
        Amount, Effect("sandbox", "The process tree is ended; the agent gets the output so far.")
    ] = 120
    check_seconds: Annotated[Amount, Effect("sandbox", "The process tree is ended, and the check fails.")] = 600
    change_mb: Annotated[
        Positive,
        Effect("gate", "For the files that one unit or contract writes. It goes back, with the largest named."),
    ] = 100
    change_files: Annotated[Positive, Effect("gate", "As for `change_mb`, with the fullest folders named.")] = 10_000
    tokens: Annotated[
        Count | None,
        Effect(
            "gateway",
            "Reserved before each call. The run waits with `budget`. "
            f"Unset: {UNPRICED_TOKENS:,}, counting only tokens that are free or have no known price.",
        ),
    ] = None
    usd: Annotated[
        Annotated[float, Field(ge=0, allow_inf_nan=False)],
        Effect("gateway", "As for `tokens`, where the price is known."),
    ] = 20
    run_minutes: Annotated[Amount | None, Effect("gateway", "As for `tokens`. Only time spent running counts.")] = None
    parallel: Annotated[Positive, Effect("decide", "Jobs queue, the longest remaining path first.")] = 4

    @property
    def token_cap(self) -> int:
        return UNPRICED_TOKENS if self.tokens is None else self.tokens

    def counts_tokens_costing(self, usd: float | None) -> bool:
        """Whether the cap on tokens counts those of a call. Where they have a price, dollars bind by default."""
        return self.tokens is not None or not usd

    def counted_tokens(self, spend: Spend) -> int:
        return spend.tokens - (spend.priced_tokens if self.tokens is None else 0)

    def would_stop(self, tokens: int, usd: float | None) -> bool:
        return (self.counts_tokens_costing(usd) and tokens > self.token_cap) or (usd or 0) > self.usd

    def turns_for(self, role: str) -> int:
        return {"planner": self.planner_turns, "surveyor": min(self.job_turns, 20)}.get(role, self.job_turns)

    def seconds_for(self, role: str) -> float:
        return self.job_seconds or (600 if role == "planner" else 1800)


def effect_of(name: str, bounds: type[Bounds] = Bounds) -> Effect:
    for note in bounds.model_fields[name].metadata:
        if isinstance(note, Effect):
            return note
    raise LookupError(f"the bound `{name}` declares no Effect")
