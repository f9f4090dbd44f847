"""Rewords a message that was written for a terminal, so that it names a page's controls instead of flags."""

import re
import shlex
from itertools import pairwise

from makegood.core.errors import RESUME
from makegood.core.stages import Stop

_CONTROLS = {
    "resume": "Resume",
    "cancel": "Cancel this run",
    "status": "Overview",
    "log": "Log",
    "approve": "Approve",
    'approve --changes "…"': "Request changes",
    "amend": "Reword",
    "resume --pr": "Open a pull request",
    'build "…"': "Start, on the first page",
    'change "…"': "Start the change",
    "demo": "Watch the demo",
}
_FLAGS = {
    r"(?:[Gg]ive another|Name (?:another|its folder|the project's folder) with) --dir\b[.,]?": "",
    r"--model (?=[A-Z]{4}|local|relay)": "the model ",
    r"--model\b": "Model",
    r"--base-url URL": "the address",
    r"--base-url\b": "OpenAI-compatible server",
    r"--set (?=[\w.]+=)": "the setting ",
    r"--set\b": "Other settings",
    r"--check\b": "The check",
    r"--attach\b": "an attachment",
    r"--pr\b": "a pull request",
}
# A command that no control stands for stays as it is, and so does anything else in backticks.
_PARTS = re.compile(
    "|".join(
        [r"`makegood (?P<quoted>[^`\n]+)`", r"(?<=: )makegood (?P<last>[^`\n]+)$", r"`[^`\n]*`"]
        + [f"(?P<flag{number}>{pattern})" for number, pattern in enumerate(_FLAGS)]
    ),
    re.MULTILINE,
)
_TO_FILL_IN = re.compile(r"…|PROVIDER|COMMAND|URL")


def for_a_page(message: str) -> str:
    def reworded(match: re.Match[str]) -> str:
        if (part := match.lastgroup or "").startswith("flag"):
            return list(_FLAGS.values())[int(part.removeprefix("flag"))]
        control = _CONTROLS.get(match[part]) if part else None
        return f"“{control}”" if control else match[0]

    return _PARTS.sub(reworded, message).rstrip()


def proposed_settings(stop: Stop) -> dict[str, str]:
    """The settings in the command that the stop suggests, for a form. One that the operator must supply is blank."""
    words = shlex.split(stop.next) if stop.next.startswith(RESUME) else []
    pairs = (word.partition("=") for flag, word in pairwise(words) if flag == "--set")
    return {name: "" if _TO_FILL_IN.search(value) else value for name, _, value in pairs}
