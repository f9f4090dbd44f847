"""The tester and the seeder. A small model can do neither job, so bugs are made by rule, and nothing is attacked."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy

from makegood.agents.compact.moves import Move, call
from makegood.agents.compact.task import Task
from makegood.agents.context import JobContext
from makegood.agents.roles.seeder import to_seed

_SWAPS: dict[type[ast.AST], type[ast.AST]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Mod: ast.FloorDiv,
}


def skip(context: JobContext, task: Task) -> Move:
    return [call("give_up", reason="A model without tool calls cannot do it.")]


def seed(context: JobContext, task: Task) -> Move:
    """The criteria are only sets of examples, so the bugs are dealt out among them."""
    source = (context.services.repo.read(context.base, task.file) or b"").decode(errors="replace")
    ids = [criterion.id for criterion in to_seed(context.state)]
    bugs = [
        {"criterion": ids[place % len(ids)], "text": text, "path": task.file, "old": source, "new": new}
        for place, (text, new) in enumerate(mutants(source) if ids else ())
        if place < len(ids) * context.state.seeded_bugs
    ]
    return [call("submit_bugs", bugs=bugs, by_rule=True)]


def mutants(source: str) -> Iterator[tuple[str, str]]:
    """Each small change to a function in the source: a sentence on it, and the source with it."""
    with suppress(SyntaxError, ValueError):
        functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
        lines = source.encode().splitlines(keepends=True)  # a node's columns count bytes
        for node in (node for function in functions for node in ast.walk(function)):
            if isinstance(node, ast.expr | ast.stmt) and node.lineno == node.end_lineno and (new := _changed(node)):
                line, code = lines[node.lineno - 1], new if isinstance(node, ast.stmt) else f"({new})"
                changed = line[: node.col_offset] + code.encode() + line[node.end_col_offset :]
                text = f"Line {node.lineno} has `{new}` for `{ast.unparse(node)}`."
                yield text, b"".join([*lines[: node.lineno - 1], changed, *lines[node.lineno :]]).decode()


def _changed(original: ast.AST) -> str:
    match node := deepcopy(original):
        case ast.BinOp() | ast.BoolOp() | ast.AugAssign() if type(node.op) in _SWAPS:
            vars(node)["op"] = _SWAPS[type(node.op)]()
        case ast.Compare(ops=[first, *rest]) if type(first) in _SWAPS:
            vars(node)["ops"] = [_SWAPS[type(first)](), *rest]
        case ast.Constant(value=bool(value)):
            node.value = not value
        case ast.Constant(value=int(number)):
            node.value = number + 1
        case _:
            return ""
    return ast.unparse(node)
