"""Tools that read and write files. They run on the host, so they follow no path or link out of the work tree."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from pydantic import Field

from makegood.agents.context import JobContext
from makegood.agents.excerpts import share
from makegood.agents.role import Arguments, Refusal, Tool
from makegood.core.checks import is_under
from makegood.core.text import count
from makegood.core.text_file import TextFile
from makegood.store.room import is_disk_full

_SHOWN_CHARACTERS = 40_000
_LARGEST_BYTES = 5_000_000
_LONGEST_PATH = 1000
_MOST_NAMES = 500
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"

# A comment that stands where code should be, such as "... rest of the code here".
_COMMENT = r"^[ \t]*(?:#|//|/\*|\{/\*|<!--|--|\.\.\.|…|\[|\()[ \t.…(\[*]*"
_THING = r"(?:code|file|functions?|methods?|class(?:es)?|implementation|content|logic|tests|module|styles|imports)"
_CLAIMS = (
    rf"(?:the )?(?:rest|remainder) of (?:\w+ ){{0,3}}{_THING}",
    rf"(?:keep )?(?:all )?(?:existing|previous|remaining|other|original) (?:\w+ )?{_THING}"
    r"(?=[ \t]*(?:\.\.\.|…|here|go|remain|stay|omitted|as before|(?:is |are )?unchanged))",
    rf"(?:{_THING}|rest|everything else) (?:is |remains |stays )?(?:unchanged|same as before|omitted for brevity)",
)
_FILLER = r"(?:[ \t]+(?:goes|go|here|is|are|remains?|stays?|the|same|as|before|unchanged|omitted|follows))*"
_LEFT_OUT = re.compile(rf"{_COMMENT}(?:{'|'.join(_CLAIMS)}){_FILLER}[ \t\r.…)\]*/}}>-]*$", re.IGNORECASE | re.MULTILINE)


class _Read(Arguments):
    path: str = Field(description="A file, or a folder to list. Relative to the project's root.")
    from_line: int = 1
    to_line: int | None = Field(default=None, description="With it, the lines are numbered.")
    from_column: int = 1


class _Write(Arguments):
    path: str
    content: str = Field(description="The whole file.")


class _Edit(Arguments):
    path: str
    old: str = Field(description="Text that occurs exactly once in the file.")
    new: str


def _read(context: JobContext, arguments: _Read) -> str:
    with opened(context, arguments.path) as path:
        if path.is_dir():
            names = sorted(each.name + "/" * each.is_dir() for each in path.iterdir() if each.name != ".git")
            more = [f"[and {len(names) - _MOST_NAMES:,} more]"] * (len(names) > _MOST_NAMES)
            return "\n".join(names[:_MOST_NAMES] + more) or "(empty)"
        lines = _text_file(path).lines
    first, column = max(1, arguments.from_line), max(1, arguments.from_column)
    if not (rest := lines[first - 1 :]):
        return f"(nothing: the file has {count(len(lines), 'line')})" if lines else "(empty)"
    rest[0] = rest[0][column - 1 :]
    if arguments.to_line is not None:
        rest = [f"{number}\t{line}" for number, line in zip(range(first, arguments.to_line + 1), rest, strict=False)]
    most = min(_SHOWN_CHARACTERS, share(context, 0.15))
    whole = sum(size <= most for size in accumulate(map(len, rest)))
    if whole == len(rest):
        return "".join(rest) or "(empty)"
    if whole:
        return "".join(rest[:whole]) + f"[cut: the file has {len(lines)} lines; go on with from_line={first + whole}]"
    shown = most - (0 if arguments.to_line is None else len(f"{first}\t"))
    return f"{rest[0][:most]}\n[cut within a long line; go on with from_line={first}, from_column={column + shown}]"


def _write(context: JobContext, arguments: _Write) -> str:
    with opened(context, arguments.path, writing=True) as path:
        if path.exists() and not path.is_file():
            raise Refusal(f"{arguments.path} is not a plain file.")
        readable = path.exists() and path.stat().st_size <= _LARGEST_BYTES
        old = (TextFile.of(path.read_bytes()) if readable else None) or TextFile()
        _refuse_placeholder(old.text, arguments.content)
        _save(path, old, arguments.content)
    return f"Wrote {arguments.path} ({count(len(arguments.content.splitlines()), 'line')})."


def _edit(context: JobContext, arguments: _Edit) -> str:
    with opened(context, arguments.path, writing=True) as path:
        file = _text_file(path)
        places = file.find(arguments.old)
        if not arguments.old or len(places) != 1:
            found = f"occurs {len(places)} times; include more of the lines around it" if places else "is not there"
            raise Refusal(
                f"In {arguments.path}, `old` {found if arguments.old else 'is empty'}. "
                "It must match exactly, spaces too."
            )
        _refuse_placeholder(file.text, arguments.new)
        [(start, end)] = places
        _save(path, file, file.text[:start] + arguments.new + file.text[end:])
    return f"Edited {arguments.path}."


def _save(path: Path, old: TextFile, text: str) -> None:
    if _UNREADABLE in text and _UNREADABLE not in old.text and path.exists() and _is_garbled_in_output(path):
        raise Refusal(
            f"{path.name} is not in UTF-8, so a command showed you {_UNREADABLE} in place of its own characters. "
            "Nothing was written. read_file shows them, and edit_file keeps them."
        )
    try:
        data = old.with_text(text)
    except UnicodeEncodeError as error:
        raise Refusal(
            f"{path.name} is in {old.encoding}, which has no {error.object[error.start]!a}. Nothing was written. "
            "Use an escape, or convert the file with a command if the brief calls for that."
        ) from None
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _refuse_placeholder(old: str, new: str) -> None:
    for match in _LEFT_OUT.finditer(new):
        if match[0].strip() not in old:
            raise Refusal(
                f"`{match[0].strip()}` stands in place of real code, which would be lost. Nothing was written. "
                "Write the code out in full, or change just a part with edit_file."
            )


def _is_garbled_in_output(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        return _UNREADABLE in file.read(_LARGEST_BYTES)


def _text_file(path: Path) -> TextFile:
    if not path.is_file():
        raise Refusal(f"{path.name} is not a plain file." if path.exists() else f"There is no file {path.name} there.")
    if path.stat().st_size > _LARGEST_BYTES:
        raise Refusal(f"{path.name} is too large to read whole.")
    if not (file := TextFile.of(path.read_bytes())):
        raise Refusal(f"{path.name} is not text in one encoding. To change it, use a command that works on bytes.")
    return file


@contextmanager
def opened(context: JobContext, name: str, *, writing: bool = False) -> Iterator[Path]:
    # No command of this job is running now, so no link can change between this check and the use.
    root = context.tree.path.resolve()
    if len(name) > _LONGEST_PATH:
        raise Refusal(f"A path has at most {_LONGEST_PATH} characters.")
    try:
        path = Path(os.path.realpath(root / name))
        # At a loop of links `realpath` gives up, and only tidies the rest of the path.
        if not path.is_relative_to(root) or name.startswith("~") or path != Path(os.path.realpath(path)):
            raise Refusal(f"{name} is outside the project. Paths are relative to its root.")
        relative = path.relative_to(root)
        if writing and ".git" in (part.casefold() for part in relative.parts):
            raise Refusal("The system keeps the history. Write nothing under .git.")
        if writing and (submodule := context.tree.submodule_of(relative.as_posix())):
            raise Refusal(f"{submodule} is a submodule: another repository, which this run cannot change.")
        if writing and is_under(relative.as_posix(), context.frozen):
            raise Refusal(f"{name} is frozen: it belongs to the checks. If a check is wrong, use dispute_check.")
        yield path
    except (OSError, ValueError, RecursionError) as error:
        if is_disk_full(error):
            raise
        raise Refusal(f"{name!r}: {getattr(error, 'strerror', None) or error}.") from error


READ_FILE = Tool("read_file", "Read a file, or list a folder.", _Read, _read)
WRITE_FILE = Tool("write_file", "Create or replace a file.", _Write, _write, writes=True)
EDIT_FILE = Tool("edit_file", "Replace one passage of a file.", _Edit, _edit, writes=True)
