"""Adds code to a Python test file."""

import ast
from contextlib import suppress


def after_imports(source: str, code: str) -> str:
    """So that it comes before any fixture of the file's own, which then wins, and before any `unittest.main()`."""
    lines, place = source.splitlines(keepends=True), 0
    with suppress(SyntaxError, ValueError):
        for node in ast.parse(source).body:
            is_docstring = not place and isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if not (is_docstring or isinstance(node, ast.Import | ast.ImportFrom)):
                break
            place = node.end_lineno or 0
    head = "".join(lines[:place])
    return (f"{head.rstrip()}\n\n{code}" if head else f"{code}\n\n") + "".join(lines[place:])


def touching(variable: str, name: str) -> str:
    """A statement that makes a file of this name, in the folder that the variable names."""
    return f'__import__("pathlib").Path(__import__("os").environ["{variable}"], "{name}").touch()'
