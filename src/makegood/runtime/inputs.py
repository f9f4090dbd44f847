"""Reads and validates the operator's briefs and answers."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from makegood.core.charter import TOPICS
from makegood.core.decode import decode, from_argument
from makegood.core.errors import UsageError
from makegood.core.text import one_line, printable
from makegood.runtime.user_files import BLANK, LONGEST_FILE, nearest, plain_name, read_file, read_toml, refuse

_LONGEST_BRIEF = 200_000
_GIVE_BRIEF = 'Say what to build: makegood build "a tetris game", or @FILE, or - for standard input.'
_SHORTEN_BRIEF = "is over 200 kB. Shorten it to what the software must do; the interview asks for the rest."


def read_brief(argument: str) -> str:
    """Reads the brief from an argument, which is the text itself, @FILE, or - for standard input."""
    if argument == "-":
        name, data = "The brief", sys.stdin.buffer.read(LONGEST_FILE + 1) if sys.stdin else b""
    elif argument.startswith("@"):
        name, data = (
            argument[1:],
            read_file(Path(argument[1:]), " If the brief itself starts with @, put a space first."),
        )
    else:
        return clean_brief(argument)
    if len(data) > LONGEST_FILE:
        raise UsageError(f"The brief {_SHORTEN_BRIEF}")
    return clean_brief(decode(data, printable(name)))


def clean_brief(text: str) -> str:
    if (
        len(text) > LONGEST_FILE
        or len((brief := from_argument(text, "The brief").strip(BLANK)).encode()) > _LONGEST_BRIEF
    ):
        raise UsageError(f"The brief {_SHORTEN_BRIEF}")
    if not brief:
        raise UsageError(f"The brief is empty. {_GIVE_BRIEF}")
    return brief


def read_answers(path: Path) -> dict[str, str]:
    return clean_answers(read_toml(path, all_text=True), str(path))


def clean_answers(given: Mapping[str, Any], path: str = "answers") -> dict[str, str]:
    """Returns the answers by topic. A topic left blank has no answer."""
    answers, faults = {}, []
    for topic, value in ((plain_name(key), value) for key, value in given.items()):
        parts = value if isinstance(value, list) else [value]
        if isinstance(value, dict):
            faults.append(f'{path}: [{topic}] is a table. Remove that line, and write each answer as topic = "text".')
        elif topic not in TOPICS:
            guess = f" Did you mean `{near}`?" if (near := nearest(topic, TOPICS)) else ""
            faults.append(f"{path}: `{one_line(topic, 60)}` is not a topic.{guess} The topics: {', '.join(TOPICS)}.")
        elif not all(isinstance(part, str) or type(part) is int for part in parts):
            faults.append(f'{path}: `{topic}` must be text. Put it in quotes: {topic} = "...".')
        elif text := "\n".join(str(part).strip(BLANK) for part in parts).strip():
            answers[topic] = text
    refuse(faults)
    return answers
