"""Reads JSON Lines files whose first line gives their kind and format, even after an editor or git changed them."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from makegood.core.decode import decode
from makegood.core.errors import UsageError
from makegood.core.text import one_line, printable


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(printable(f"Cannot read {path}: {error.strerror}. Check the path.")) from None


def read_lines(data: bytes, path: Path, kind: str, format: int, noun: str) -> tuple[list[tuple[int, Any]], list[int]]:
    """Each value with its line's number, and the numbers of lines that were cut short."""
    values, torn = [], []
    for number, line in enumerate(decode(data, printable(str(path))).split("\n"), 1):
        if not (line := line.strip().strip("\ufeff")):
            continue
        try:
            values.append((number, json.loads(line)))
        except (ValueError, RecursionError) as error:
            if not values:
                values.append((number, None))
                break
            if not _is_torn(line, error):
                raise UsageError(f"{path}, line {number}: this is not a line of {noun}. Mend or remove it.") from None
            torn.append(number)
    if values:
        head = values[0][1]
        if not isinstance(head, dict) or head.get("kind") != kind:
            raise UsageError(printable(f"{path} is not {noun}: its first line does not say so. Check the path."))
        if not isinstance(head.get("format"), int):
            raise UsageError(f"{path}, line {values[0][0]}: `format` must be a whole number, such as {format}.")
        if head["format"] > format:
            raise UsageError(f"{path} has format {head['format']}, and this makegood reads {format}. Upgrade makegood.")
    return values, torn


def _is_torn(line: str, error: Exception) -> bool:
    """Whether the line was cut short. A whole line that was mistyped must not be skipped."""
    ran_out = isinstance(error, json.JSONDecodeError) and (error.pos >= len(line) or "Unterminated" in error.msg)
    return line.startswith("{") and (ran_out or not line.rstrip(",").endswith("}"))


def first_fault(error: ValidationError) -> str:
    detail = error.errors()[0]
    place = f"`{detail['loc'][-1]}`: " if detail["loc"] else ""
    return printable(one_line(f"{place}{detail['msg']}.", 300))
