"""The ways of asking for code, in the order in which they are tried.

A small model that is told of its error mostly sends the same code again. It does better when its
reply is begun differently, or sampled. Adjacent strategies share a prompt, so the cache hits.
"""

from dataclasses import dataclass
from typing import Literal

from makegood.agents.compact.moves import Ask, render
from makegood.agents.compact.task import Task
from makegood.core.messages import Form

_END = "\n```\n"
_TRIAL_CALLS = ("\nprint(", "\nassert ", "\nif __name__")


@dataclass(frozen=True)
class FailedTry:
    code: str
    failure: str


@dataclass(frozen=True)
class _Strategy:
    prompt: Literal["tests", "prose", "mend"]
    opening: Literal["signature", "docstring", "steps", "fence"]
    temperature: float


_FIRST = (
    _Strategy("tests", "signature", 0),
    _Strategy("tests", "steps", 0),
    _Strategy("prose", "fence", 0),
)
_THEN_IN_TURN = (
    _Strategy("prose", "signature", 0.8),
    _Strategy("prose", "docstring", 0.6),
    _Strategy("mend", "signature", 0.7),
    _Strategy("tests", "signature", 0.9),
    _Strategy("tests", "steps", 0.7),
    _Strategy("tests", "fence", 0.9),
)


def strategy(number: int, task: Task, miss: FailedTry | None) -> Ask:
    """The request for code on the run's try `number`, counted from 0."""
    chosen = _FIRST[number] if number < len(_FIRST) else _THEN_IN_TURN[(number - len(_FIRST)) % len(_THEN_IN_TURN)]
    text = render("build.md", task=task, prose=chosen.prompt == "prose", miss=miss if chosen.prompt == "mend" else None)
    form = Form(
        prefill=_prefill(chosen, task),
        stop=(_END,) if task.is_tool else (_END, *_TRIAL_CALLS),
        temperature=chosen.temperature,
        seed=number + 1,
        # Enough for any right answer of this size, and it soon cuts off a model that rambles.
        reply_tokens=(300 + len(task.demand) // 2) * max(1, len(task.functions) + task.is_tool),
    )
    return Ask(text, form)


def _prefill(chosen: _Strategy, task: Task) -> str:
    """The start of the model's reply. It never ends in white space, which a tokenizer joins to what follows."""
    if chosen.opening == "fence":
        return "```python"
    imports = "import sys\n\n" * task.is_tool
    name = task.functions[0] if task.functions else "main"
    parameters = task.parameters(name) if task.functions else ""
    if parameters is None:
        return f"```python\n{imports}def {name}("
    head = f"```python\n{imports}def {name}({parameters}):"
    if chosen.opening == "docstring":
        return f'{head}\n    """'
    return f"{head}\n    # Step 1:" if chosen.opening == "steps" else head
