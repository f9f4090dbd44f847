"""Finds the commands in a README that install, start and test its project."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from makegood.ecosystems import registry

_SHELLS = ("sh", "bash", "shell", "zsh", "console", "shell-session")
_VARIABLES = re.compile(r"(\w+=\S* +)*")
_LIKE_A_COMMAND = re.compile(r"(\w+=\S* +)*[a-z.][\w./-]*( [^=]|$)")
_IN_A_VENV = re.compile(r"(?<!\S)(\./)?\.?v?env/bin/(?!activate)")
# These act on the reader's machine, need a person, or hold a placeholder.
_NOT_RUN = re.compile(
    r"(git clone|sudo|apt|apt-get|brew|dnf|docker|curl|wget|open|xdg-open|py|set) |.*(<\w[\w -]*>|\\Scripts|\.\.\. )"
    r"|.*\b(watch|watchAll)\b|.*--(headed|ui|debug)\b"
)
_ELSEWHERE = re.compile(r"(?i)production|deploy|docker|windows")
_SECTIONS = {"test": r"test|check", "start": r"\b(start|run|launch)", "install": r"install|set.?up|requirements"}


@dataclass
class Instructions:
    install: list[str] = field(default_factory=list)  # a package manager's commands
    set_up: list[str] = field(default_factory=list)  # the other steps of installing, such as a build
    start: list[str] = field(default_factory=list)
    test: list[str] = field(default_factory=list)
    ports: list[int] = field(default_factory=list)  # on which it says that the app listens


def instructions_in(text: str, folders: Collection[str], server: str | None) -> Instructions:
    """`server` is the contract's start command, if it serves a page. Inline code counts where no block gives a kind."""
    in_blocks, inline = Instructions(), Instructions()
    for section, command, is_inline in _commands(text):
        bare = _without_variables(command)
        found = inline if is_inline else in_blocks
        if _NOT_RUN.match(bare) or any(
            e.readme.prepare and re.match(e.readme.prepare, bare) for e in registry.ECOSYSTEMS
        ):
            continue
        if bare.startswith("cd ") and bare[3:].strip("./ ") not in (*folders, ""):
            continue  # into the clone itself
        if any(each.readme.install and re.match(each.readme.install, bare) for each in registry.ECOSYSTEMS):
            found.install.append(bare)
        elif _is_test(bare) or (section == "test" and not is_inline):
            found.test.append(command)
        elif (server and _program(bare) == _program(server)) or (section == "start" and not is_inline):
            found.start.append(command)
        elif section == "install" and not is_inline:
            found.set_up.append(command)
    start = in_blocks.start or inline.start[:1]
    ports = re.findall(r"(?:localhost|127\.0\.0\.1):(\d{2,5})\b", text) or re.findall(r"\b\d{4,5}\b", " ".join(start))
    return Instructions(
        install=in_blocks.install or inline.install,
        set_up=in_blocks.set_up,
        start=start,
        test=in_blocks.test or inline.test,
        ports=[port for port in map(int, dict.fromkeys(ports)) if port < 2**16],
    )


def _is_test(command: str) -> bool:
    patterns = ["make (test|check)$", *(each.readme.test for each in registry.ECOSYSTEMS if each.readme.test)]
    return any(re.match(pattern, command) for pattern in patterns)


def _without_variables(command: str) -> str:
    return _VARIABLES.sub("", command, count=1)


def _program(command: str) -> list[str]:
    """Its first two words that are not options, with no version in the first."""
    words = [word for word in _without_variables(command).split() if not word.startswith("-")]
    return [word.rstrip("0123456789.") for word in words[:2]]


def _commands(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each command, with the section that it is in, and whether it is inline code."""
    headings: dict[str, str] = {}  # those above this place, by tag, except the title
    tokens = MarkdownIt().parse(text)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if before and before.type == "heading_open":
            headings = {tag: words for tag, words in headings.items() if tag < before.tag}
            headings |= {before.tag: token.content} if before is not tokens[0] else {}
        if any(map(_ELSEWHERE.search, headings.values())):
            continue
        names = (
            name
            for words in reversed(headings.values())
            for name in _SECTIONS
            if re.search(_SECTIONS[name], words, re.I)
        )
        section = next(names, "")
        if token.type in ("fence", "code_block"):
            yield from ((section, command, False) for command in _in_block(token.content, token.info.strip().lower()))
        for span in (child.content for child in token.children or () if child.type == "code_inline"):
            if " " in span or re.search(rf"(?i)\b(run|with):? `{re.escape(span)}`", token.content):
                yield from ((section, command, True) for command in _in_block(span, "sh"))


def _in_block(block: str, language: str) -> Iterator[str]:
    lines = [line.strip() for line in block.replace("\\\n", " ").splitlines()]
    if prompted := [line[2:] for line in lines if line.startswith("$ ")]:
        lines = prompted
    elif not language:
        lines = list(filter(_LIKE_A_COMMAND.match, lines)) * (">>>" not in block)
    for line in lines if not language or language in _SHELLS else ():
        line = _IN_A_VENV.sub("", re.sub(r"""(^|\s+)#[^"']*$""", "", line))
        parts = [line] if re.search(r"""["'(]""", line) else line.split("&&")
        yield from (part.strip() for part in parts if part.strip() and not part.startswith("#"))
