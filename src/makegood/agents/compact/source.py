"""Turns a model's reply into a whole source file. A model's code is parsed here, and never run."""

import ast
import re
import warnings

from makegood.agents.compact.moves import render
from makegood.agents.compact.task import Task

_OPENING_FENCE = re.compile(r"^ *```(?:python3?|py)? *\n(?=.*\S)", re.MULTILINE | re.IGNORECASE)
_OFTEN_FORGOTTEN = ("collections", "datetime", "functools", "itertools", "json", "math", "os", "re", "string", "sys")
_GUARD = re.compile(r"""^if __name__ == ["']__main__["']:""", re.MULTILINE)
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


def parse(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def source_from(reply: str, prefill: str, task: Task) -> str | None:
    """The source file made from a reply, or None if the reply holds no code that is usable for the task."""
    begun = prefill.partition("\n")[2]
    # Some servers repeat the prefill, some go on from it, and some start afresh, with or without a fence.
    fenced = [reply[fence.end() :] for fence in _OPENING_FENCE.finditer(reply)]
    for reading in (*fenced[:1], begun + reply, reply):
        code = re.split(r"^ *```", reading, maxsplit=1, flags=re.MULTILINE)[0]
        if (tree := parse(code)) and not _ignores_input(tree, task) and (body := _body(code, tree, task)):
            return _whole(body, task)
    return None


def fingerprint(source: str) -> str:
    """A key that is the same for two files that differ only in layout, comments and docstrings."""
    if not (tree := parse(source)):
        return source
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)


def without_preamble(source: str) -> str:
    """What the model wrote, less the docstring and the ending that `_whole` gave it."""
    tree = parse(source)
    if tree and ast.get_docstring(tree) is not None:
        source = "\n".join(source.split("\n")[tree.body[0].end_lineno :])
    return source.replace(render("ending.py.jinja"), 'if __name__ == "__main__":\n    main()').strip()


def _ignores_input(tree: ast.Module, task: Task) -> bool:
    """Whether the code ignores its input. Such code can pass when there is only one example, so none is held out."""
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name in task.functions and node.args.args:
            used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            if not used & {parameter.arg for parameter in node.args.args}:
                return True
    is_given_input = any(example.kind == "command" and example.given.count(" ") > 1 for example in task.shown)
    return is_given_input and not re.search(r"argv|stdin|input|parse_args|open\(", ast.unparse(tree))


def _body(code: str, tree: ast.Module, task: Task) -> str | None:
    """The code without the trial calls that models add, which would run on every import."""
    defined = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
    kept = [node for node in tree.body if _belongs(node, defined, task)]
    lines, body = code.split("\n"), ""
    for before, node in zip([None, *kept], kept, strict=False):
        first = min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])
        if before and before.end_lineno == node.end_lineno:
            continue  # it shares a line
        apart = any(isinstance(each, ast.FunctionDef | ast.ClassDef) for each in (before, node))
        body += (
            "\n\n\n" if apart else "\n\n" if isinstance(before, ast.Import) != isinstance(node, ast.Import) else "\n"
        )
        body += "\n".join(line.rstrip() for line in lines[first - 1 : node.end_lineno])
    missing = [name for name in task.functions if name not in defined]
    if len(missing) == len(defined) == 1:
        return re.sub(rf"\b{defined[0]}(?=\()", missing[0], body).strip()
    does_something = any(not isinstance(node, ast.Import | ast.ImportFrom) for node in kept)
    return body.strip() if does_something and not missing else None


def _belongs(node: ast.stmt, defined: list[str], task: Task) -> bool:
    text = ast.unparse(node)
    if isinstance(node, ast.ImportFrom) and node.module == task.module:
        return False
    if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Call):
        return False
    if task.is_tool:
        return not re.fullmatch(r"(if __name__ == '__main__':\s+)?main\(\)", text) and not isinstance(node, ast.Assert)
    tries_it = re.search(rf"\b({'|'.join(['input', *defined])})\(", text)
    return isinstance(node, _DEFINITIONS) or (isinstance(node, ast.Assign | ast.AnnAssign) and not tries_it)


def _whole(body: str, task: Task) -> str:
    if task.is_tool and re.search(r"^def main\(\)", body, re.MULTILINE) and not _GUARD.search(body):
        body += f"\n\n\n{render('ending.py.jinja')}"
    forgotten = [
        f"import {name}\n"
        for name in _OFTEN_FORGOTTEN
        if re.search(rf"(?<![\w.]){name}\.\w", body)
        and not re.search(rf"import .*\b{name}\b|\b{name} *[=:,)]|\b{name} in\b", body)
    ]
    gap = "\n\n" * bool(forgotten and not body.startswith(("import", "from")))
    usage = render("usage.md", task=task).replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    usage += "\n" * ("\n" in usage or usage.endswith('"'))
    gap = gap or "\n" * body.startswith(("def", "class", "@"))
    return f'"""{usage}"""\n\n{"".join(forgotten)}{gap}{body}\n'
