"""The architect, the contract's reviewer and the planner. They work from the examples, and call no model."""

from typing import Any

from makegood.agents.compact.moves import Move, call, render
from makegood.agents.compact.task import HELD_OUT, SHOWN, Task
from makegood.agents.context import JobContext
from makegood.core.levels import level_for
from makegood.core.messages import Result
from makegood.core.text import one_line

TESTS = "acceptance/test_examples.py"


def write(context: JobContext, task: Task) -> Move:
    if isinstance(last := context.transcript.messages[-1], Result):
        advice = "Reword the criterion with `makegood amend`, giving examples such as f(1) -> 2."
        return [call("give_up", reason=f"{one_line(last.text, 300)} {advice}")]
    files = {
        task.file: render("skeleton.py.jinja", task=task),
        TESTS: render("tests.py.jinja", task=task, examples=task.shown, held_out=False),
        "README.md": render("README.md.jinja", task=task, tests=TESTS),
        ".gitignore": "__pycache__/",
    }
    checks: list[dict[str, Any]] = [{"criterion": SHOWN, "kind": "unittest", "path": TESTS}] * bool(task.shown)
    if task.held_out:
        # These tests are the check's standard input, so they are in the ledger and in no tree or commit.
        tests = render("tests.py.jinja", task=task, examples=task.held_out, held_out=True)
        hidden = {"command": "python3 -I -", "stdin": tests, "stdout": "passed", "held_out": True}
        checks.append({"criterion": HELD_OUT, "kind": "example", **hidden})
    writes = [call("write_file", path=path, content=f"{content}\n") for path, content in files.items()]
    return [*writes, call("submit_contract", checks=checks)]


def review(context: JobContext, task: Task) -> Move:
    """Always approves: the checks are the examples that the operator approved, and makegood saw them fail."""
    return [call("submit_review", approve=True)]


def plan(context: JobContext, task: Task) -> Move:
    """Plans one unit. A replan submits one unit again, and its builders go on with other strategies."""
    state = context.state
    level = level_for(state, context.job.subject)
    criteria = [criterion.id for criterion in state.criteria if criterion.id in level.allowed]
    id = next((unit.id for unit in level.units if unit.id not in level.begun), f"code{len(level.units) or ''}")
    unit = {"id": id, "title": f"Write {task.file}", "goal": task.demand, "files": [task.file], "criteria": criteria}
    return [call("submit_plan", units=[unit])]
