"""Reads the files that people type. A value is taken as it was typed, or refused with the cause."""

import difflib
import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from makegood.core.decode import decode
from makegood.core.errors import UsageError
from makegood.core.text import one_line, printable

# The longest brief still fits when it comes as UTF-32.
LONGEST_FILE = 1_000_000
BLANK = "\u200b\u2060\ufeff" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_CURLY = "\u201c\u201d\u201e\u2018\u2019"
_DEEPEST = 20
# tomllib takes minutes over one very long dotted name.
_DEEP_NAME = re.compile(
    rf"""(?:^|[\[{{,])(?:[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.){{{_DEEPEST * 5}}}""", re.M
)
# In a "basic string": a backslash that TOML takes for an escape, and that more likely belongs to a Windows path.
_ESCAPE = r"\\[btnfr]"
_PATH_WITH_ESCAPE = re.compile(
    rf"(?:(?<![\w\\])[A-Za-z]:|%\w+%|(?<![\w.\\)!?])(?:~|\.\.?)(?<!\.\.\.)|\0[\w.$-]+){_ESCAPE}\w"  # D:\temp, .\new
    rf"|\w{_ESCAPE}[\w-]*\.[a-z]\w{{1,3}}\b"  # data\new.db
    r"|\w\\(?:[bf]|r(?!\\n))\w"  # nobody means a backspace, a form feed or a lone return
)
_DOUBLE_BACKSLASHES = "Double each backslash, or put the text in 'single quotes'."


def read_toml(path: Path, *, all_text: bool = False) -> dict[str, Any]:
    """Keys become plain names. Numbers stay as typed in a table of variables, and everywhere with `all_text`."""
    data = read_file(path)
    if len(data) > LONGEST_FILE:
        refuse([f"{path} is over 1 MB. Check that it is the file you meant."])
    return parse_toml(_mended_text(decode(data, printable(str(path))), path), str(path), all_text=all_text)


def parse_toml(text: str, source: str, *, all_text: bool = False) -> dict[str, Any]:
    """Raises ValueError if it is not TOML."""
    _load(text, source)
    import tomlkit  # slow to load; unlike tomllib, it keeps each value as it was typed

    faults: list[str] = []
    table: dict[str, Any] = _plain(tomlkit.parse(f"{text}\n"), source, faults, as_text=all_text)
    refuse(faults)
    return table


def flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def expanded(path: Path | str) -> Path:
    """Expands `~`. Unlike `Path.expanduser`, it does not raise on an unknown ~user, which is just a missing path."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def plain_name(key: str) -> str:
    """Normalises a name's case, character width and word separators."""
    return re.sub(r"[\s_\u2010-\u2015-]+", "_", unicodedata.normalize("NFKC", key).strip(BLANK).casefold())


def nearest(word: str, names: Iterable[str], cutoff: float = 0.5) -> str | None:
    return next(iter(difflib.get_close_matches(word[:100], list(names), 1, cutoff)), None)


def refuse(faults: Sequence[str]) -> None:
    if faults:
        raise UsageError(printable("\n".join(faults)))


def read_file(path: Path, hint: str = "") -> bytes:
    try:
        with expanded(path).open("rb") as file:
            return file.read(LONGEST_FILE + 1)
    except OSError as error:
        raise UsageError(printable(f"Cannot read {path}: {error.strerror}. Check the path.{hint}")) from None


def _load(text: str, source: str) -> None:
    """Raises ValueError if it is not TOML, and refuses nesting that no setting has."""
    too_deep = UsageError(printable(f"{source} is nested more than {_DEEPEST} deep. Check that it is what you meant."))
    if _DEEP_NAME.search(text):
        raise too_deep
    try:
        level: list[Any] = [tomllib.loads(f"{text}\n")]
    except RecursionError:
        raise too_deep from None
    for _ in range(_DEEPEST):
        holders = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        level = [inner for holder in holders for inner in holder]
    if level:
        raise too_deep


def _mended_text(text: str, path: Path) -> str:
    """Repairs only the lines that TOML refuses, so valid text is never altered. No fault quotes a line's content."""
    lines = text.split("\n")
    faults: list[str] = []
    for _ in range(200):
        try:
            _load("\n".join(lines), str(path))
        except ValueError as error:
            place = re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", str(error), re.DOTALL)
            if not place:
                refuse([*faults, f"{path}: {error}. Check that each quote and bracket is closed."])
            assert place
            problem, at = place[1], int(place[2]) - 1
            if "escape" not in problem.lower() and (mended := _mended(lines[at])) != lines[at]:
                lines[at] = mended
                continue
            faults.append(f"{path}, line {at + 1}: {problem}. {_advice(problem, lines[at])}")
            if len(faults) == 10 or re.search(r"\"\"\"|'{3}|^\s*\[", lines[at]) or not lines[at]:
                break  # what follows would be misread without this line
            lines[at] = ""
        else:
            refuse(faults)
            return "\n".join(lines)
    raise UsageError(printable("\n".join(faults) or f"{path} is not TOML. {_advice('', '')}"))


def _mended(line: str) -> str:
    """Undo what a word processor or a chat window does: odd spaces, curly quotes, a code fence."""
    line = line.strip(BLANK)
    if re.fullmatch(r"```\w*", line):
        return ""
    if header := re.fullmatch(r"\[([^\[\]\"']+)\]\s*(#.*)?", line):
        return f"[{_quoted(header[1])}]"
    key, equals, value = line.partition("=")
    if not equals or re.search("[\"'#]", key):
        return line
    value = value.strip(BLANK)
    if curly := re.fullmatch('[\u201c\u201e]([^"]*)[\u201c\u201d]', value):
        value = f'"{curly[1]}"'
    elif curly := re.fullmatch('\u2018([^"]*)\u2019', value):
        value = '"{}"'.format(curly[1].replace("\\", "\\\\"))  # single quotes know no escapes
    return f"{_quoted(key)} = {value}"


def _quoted(key: str) -> str:
    """Quotes each part of a dotted key, so that it may hold any spaces and keeps its case."""
    return ".".join(json.dumps(part.strip(BLANK + _CURLY), ensure_ascii=False) for part in key.split("."))


def _advice(problem: str, line: str) -> str:
    if re.search("escape|hex value", problem, re.IGNORECASE):
        return _DOUBLE_BACKSLASHES
    if re.search("overwrite|twice|redefine", problem):
        return "Give each name once."
    if re.search(f"[{_CURLY}]", line):
        return 'Put straight quotes (") around the text, in place of the curly ones.'
    return 'Write name = "text" or name = 1000; text of several lines goes between """ and """.'


def _plain(value: Any, source: str, faults: list[str], *, as_text: bool, name: str = "") -> Any:
    """tomlkit's value as a plain one."""
    if isinstance(value, dict):
        return _folded(value, source, faults, as_text=as_text, keeps_names=name in ("env", "headers"))
    if isinstance(value, list):
        return [_plain(item, source, faults, as_text=as_text, name=name) for item in value]
    if isinstance(value, bool):
        return value
    typed = value.as_string()
    if typed.startswith('"') and _PATH_WITH_ESCAPE.search(typed.replace("\\\\", "\0")):
        fault = f"`{one_line(name, 60)}` seems to hold a Windows path, in which TOML reads \\t as a tab, and so on."
        faults.append(f"{source}: {fault} {_DOUBLE_BACKSLASHES}")
    return typed if as_text and not isinstance(value, str) else value.unwrap()


def _folded(
    table: Mapping[str, Any], source: str, faults: list[str], *, as_text: bool, keeps_names: bool
) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, item in table.items():
        name = key if keeps_names else plain_name(key)
        value, earlier = _plain(item, source, faults, as_text=as_text or keeps_names, name=name), result.get(name)
        if isinstance(earlier, dict) and isinstance(value, dict) and earlier.keys().isdisjoint(value):
            value = earlier | value
        elif name in result:
            faults.append(f"{source}: `{name}` is given twice, in different spellings. Keep one.")
        result[name] = value
    return result
