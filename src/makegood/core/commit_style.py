"""How a project words the first line of its commits, so that makegood's are worded the same."""

import re
from collections.abc import Sequence
from typing import Literal

CommitStyle = Literal["sentence", "lower", "conventional"]
_CONVENTIONAL = re.compile(r"(feat|fix|chore|docs|test|refactor|perf|build|ci|style|revert)(\(.*\))?!?: ")
_OF_A_BOT = re.compile(r"(?i)(\w+\(deps(-dev)?\): )?bump |\[pre-commit\.ci\]")


def style_of(subjects: Sequence[str]) -> CommitStyle:
    own = [subject for subject in subjects if not _OF_A_BOT.match(subject)]
    if 2 * sum(bool(_CONVENTIONAL.match(subject)) for subject in own) > len(own):
        return "conventional"
    return "lower" if len(own) > 2 and 3 * sum(subject[:1].islower() for subject in own) > 2 * len(own) else "sentence"


def in_style(style: CommitStyle, kind: Literal["feat", "fix", "test", "build"], message: str) -> str:
    if style == "sentence" or _CONVENTIONAL.match(message):
        return message
    lowered = message[:1].lower() + message[1:] if re.match(r"[A-Z][a-z]*\b", message) else message
    kind = "fix" if kind == "feat" and re.match(r"fix|correct|repair", lowered) else kind
    return f"{kind}: {lowered}" if style == "conventional" else lowered
