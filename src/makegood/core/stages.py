"""The stages of a run, and every move between them.

A run only ever moves along a row of this table; the fold refuses any other move. Waiting is
not a stage: a run waits *at* a stage, with a stop, and goes on from there. Nothing leads to a
failed state, and only one row leads to `completed`.
"""

from typing import Literal, NamedTuple, get_args

from makegood.core.errors import RESUME, Mechanism
from makegood.core.value import Value

Stage = Literal[
    "intake", "contract", "planning", "plan_review", "approval", "executing", "integrating", "evaluating", "completed"
]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Move(NamedTuple):
    actor: str
    when: str


MOVES: dict[tuple[Stage, Stage], Move] = {
    ("intake", "contract"): Move("operator", "charter approved"),
    ("intake", "planning"): Move("system", "quick mode"),
    ("contract", "planning"): Move("system", "checks seen to fail, and reviewed"),
    ("planning", "plan_review"): Move("system", "every criterion covered"),
    ("plan_review", "planning"): Move("plan_reviewer", "blocking findings"),
    ("plan_review", "approval"): Move("system", "verdicts given"),
    ("approval", "planning"): Move("operator", "changes requested"),
    ("approval", "executing"): Move("operator", "plan approved"),
    ("executing", "integrating"): Move("system", "every leaf merged"),
    ("executing", "planning"): Move("system", "nothing can move"),
    ("planning", "executing"): Move("system", "remainder replanned"),
    ("executing", "intake"): Move("operator", "quick mode left"),
    ("integrating", "intake"): Move("operator", "quick mode left"),
    ("integrating", "evaluating"): Move("system", "all green on a clean checkout"),
    ("integrating", "planning"): Move("system", "still red"),
    ("evaluating", "integrating"): Move("operator", "criterion amended"),
    ("evaluating", "planning"): Move("evaluator", "criterion refused"),
    ("evaluating", "completed"): Move("evaluator", "every criterion met"),
}


class Stop(Value):
    stage: Stage
    mechanism: Mechanism
    sentence: str
    next: str = RESUME

    @property
    def for_operator(self) -> bool:
        """Whether the run can go on only once the operator responds or changes a setting."""
        return self.mechanism in ("needs_answer", "needs_approval", "replan_cap")


def diagram() -> str:
    """The table as a Mermaid state diagram."""
    rows = [f"    {start} --> {end}: {move.when}" for (start, end), move in MOVES.items()]
    return "\n".join(["stateDiagram-v2", f"    [*] --> {STAGES[0]}", *rows])
